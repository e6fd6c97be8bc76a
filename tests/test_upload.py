"""The order of CUDA streams, on a double whose streams run as late as they may."""

import sys
from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest

from leastwise._backends.cuda.upload import Uploader


class Stream:
    """A queue that runs only when something waits for it, or at once if `eager`."""

    def __init__(self, eager):
        self.eager, self._queue, self._queued = eager, deque(), 0

    def enqueue(self, operation):
        self._queue.append(operation)
        self._queued += 1
        if self.eager:
            self.synchronize()

    def record(self):
        position = self._queued
        return SimpleNamespace(synchronize=lambda: self._run_to(position))

    def wait_event(self, event):
        self.enqueue(event.synchronize)

    def synchronize(self):
        self._run_to(self._queued)

    def _run_to(self, position):
        while self._queued - len(self._queue) < position:
            self._queue.popleft()()


class DeviceArray(np.ndarray):
    def set(self, host, stream):
        assert (host.shape, host.dtype, self.flags.c_contiguous) == (self.shape, self.dtype, True)
        stream.enqueue(lambda: np.copyto(self, host))


@pytest.mark.parametrize("eager_uploads", [False, True], ids=["late copies", "late arithmetic"])
def test_no_buffer_is_reused_too_early(monkeypatch, tune, rng, eager_uploads):
    compute = Stream(eager=False)
    cuda = SimpleNamespace(
        Stream=lambda non_blocking: Stream(eager_uploads), get_current_stream=lambda: compute
    )
    cupy = SimpleNamespace(cuda=cuda, empty=lambda n, dtype: np.empty(n, dtype).view(DeviceArray))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setitem(sys.modules, "cupyx", SimpleNamespace(empty_pinned=np.empty))
    tune(upload_copy_bytes=100)
    sizes = [40, 40, 40, 40, 39, 10, 10, 60, 40, 40]
    sent, seen, uploader = [rng.normal(size=(n_rows, 3)) for n_rows in sizes], [], Uploader()
    for host in sent:
        block = uploader.upload(host)
        compute.enqueue(lambda block=block: seen.append(block.tolist()))
    assert len(seen) < len(sent)  # the host ran ahead
    compute.synchronize()
    assert seen == [host.tolist() for host in sent]
