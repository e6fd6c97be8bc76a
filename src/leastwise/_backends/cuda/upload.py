"""Upload a stream of host blocks while the GPU works on the one before."""

from dataclasses import dataclass
from threading import Event

import numpy as np
from numpy.typing import NDArray

from ..._tuning import TUNING
from ..blocks import Array
from ..numpy_backend import NumPyBackend


@dataclass
class _Slot:
    """A pinned host buffer and a device buffer, both of bytes."""

    pinned: NDArray[np.uint8] | None = None
    device: Array = None
    uploaded: Array = None
    """The event after which `pinned` may be filled again."""
    consumed: Array = None
    """The event after which `device` may be filled again."""


class Uploader:
    """Two slots take turns. Queue all work on a block before asking for the next."""

    def __init__(self) -> None:
        import cupy

        self._stream = cupy.cuda.Stream(non_blocking=True)
        self._slots = [_Slot(), _Slot()]

    def upload(self, host: Array) -> Array:
        """`host` on the device, ready for any work that is queued on the current stream."""
        import cupy
        import cupyx

        if not host.size:
            return cupy.empty(host.shape, dtype=host.dtype)
        compute = cupy.cuda.get_current_stream()
        slot, previous = self._slots
        previous.consumed = compute.record()
        if slot.uploaded is not None:
            slot.uploaded.synchronize()
        size = host.nbytes
        if slot.pinned is None or slot.pinned.size < size:
            slot.pinned = cupyx.empty_pinned(size, np.uint8)
        # Give memory back when blocks shrink, since they shrink for the lack of it.
        if slot.device is None or not size <= slot.device.size < 1.5 * size:
            slot.device = None
            slot.device = cupy.empty(size, dtype=np.uint8)
            slot.consumed = previous.consumed  # queued work may still use what the pool gave us

        # Copying in the block's own order keeps the copy a plain one.
        by_columns = abs(host.strides[0]) < abs(host.strides[1])
        source = host.T if by_columns else host
        _copy(source, slot.pinned[:size].view(host.dtype).reshape(source.shape))
        self._stream.wait_event(slot.consumed)
        slot.device[:size].set(slot.pinned[:size], stream=self._stream)
        slot.uploaded = self._stream.record()
        compute.wait_event(slot.uploaded)
        self._slots.reverse()
        block = slot.device[:size].view(host.dtype).reshape(source.shape)
        return block.T if by_columns else block


def _copy(source: Array, target: Array) -> None:
    """On threads, because one core copies more slowly than the bus uploads."""
    step = max(len(source) * TUNING.upload_copy_bytes // source.nbytes, 1)

    def copy(start: int) -> None:
        target[start : start + step] = source[start : start + step]

    list(NumPyBackend().map(copy, range(0, len(source), step), 0, Event()))
