"""Backends by name, and the choice of one for a call."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy

import array_api_compat
import numpy as np

from .base import Backend, BackendUnavailableError
from .blocks import Array
from .cupy_backend import open_cupy, view_in_cupy
from .numpy_backend import NumPyBackend
from .torch_backend import can_be_viewed, open_torch

_BUILT_IN: dict[str, Callable[[], Backend]] = {
    "numpy": NumPyBackend,
    "cupy": open_cupy,
    "torch": open_torch,
}
_registered: dict[str, Callable[[], Backend]] = {}
_DLPACK_CUDA = (2, 13)  # device memory, and managed memory


class BackendFallbackWarning(UserWarning):
    """The backend that was asked for cannot run here, so NumPy did the work."""


def register_backend(name: str, factory: Callable[[], Backend]) -> None:
    """Make `backend=name` known to every estimator, replacing any earlier one of that name.

    `factory` is called whenever the backend is needed. It returns a `Backend`, or raises
    `BackendUnavailableError` if that cannot run on this machine.
    """
    if not isinstance(name, str) or not callable(factory):
        raise TypeError("register_backend takes a name, and a function that returns a Backend.")
    if name == "auto" or name.partition(":")[0] in _BUILT_IN:
        raise ValueError(f"The backend name {name!r} is built in. Choose another.")
    _registered[name] = factory


def get_backend(name: str) -> Backend:
    """The backend of that name. Raises `BackendUnavailableError` if it cannot run here."""
    if not isinstance(name, str):
        raise TypeError(f"backend must be a name such as 'numpy' or 'cupy', not {name!r}.")
    factories = _BUILT_IN | _registered
    if name in factories:
        return _opened(name, factories[name])
    family, _, index = name.partition(":")
    if family == "cupy" and index.isdecimal():
        return open_cupy(int(index))
    if family == "torch" and index:
        return open_torch(index)
    raise ValueError(
        f"Unknown backend {name!r}. The known ones are {', '.join(map(repr, factories))}, "
        "'cupy:1' or 'torch:cuda:1' for other GPUs and, for an estimator, 'auto'."
    )


def _opened(name: str, factory: Callable[[], Backend]) -> Backend:
    if not isinstance(backend := factory(), Backend):
        raise TypeError(f"The factory of backend {name!r} must return a Backend, not {backend!r}.")
    if name not in _BUILT_IN:
        backend = copy(backend)  # a factory may hand out one backend under several names
        backend.key = name
    return backend


def reopen(key: str) -> Backend:
    """Where a model was fitted or, on a machine or in a program that lacks that, the host."""
    try:
        return get_backend(key)
    except (BackendUnavailableError, ValueError):
        return NumPyBackend()


def solving_place(backend: Backend, n_features: int) -> Backend:
    """Where to factor and solve."""
    return backend if n_features >= backend.least_order else NumPyBackend()


def backend_names() -> list[str]:
    return [*_BUILT_IN, *_registered]


def available_backends() -> list[str]:
    """The names of the backends that can run on this machine."""
    names = []
    for name in backend_names():
        with suppress(BackendUnavailableError):
            get_backend(name)
            names.append(name)
    return names


def adopt(array: Array) -> tuple[Array, Backend]:
    """The backend on which a DLPack array lies, and a view of the array that it can use."""
    if array_api_compat.is_cupy_array(array):
        return array, open_cupy(array.device.id)
    for name, factory in _registered.items():
        with suppress(BackendUnavailableError):
            if array_api_compat.is_array_api_obj(array) and (
                backend := _opened(name, factory)
            ).owns(array):
                return array, backend
    if not array_api_compat.is_torch_array(array):
        return _through_dlpack(array)
    if "strided" not in str(array.layout):
        raise TypeError("A sparse tensor cannot be fitted. Pass a SciPy or CuPy sparse matrix.")
    tensor = array.detach()
    with suppress(BackendUnavailableError):
        if can_be_viewed(tensor):
            return _through_dlpack(tensor)
    with suppress(BackendUnavailableError):
        return tensor, open_torch(tensor.device)
    return adopt(tensor.cpu())


def _through_dlpack(array: Array) -> tuple[Array, Backend]:
    device_type, index = array.__dlpack_device__()
    if device_type in _DLPACK_CUDA:
        return view_in_cupy(array, index)
    return np.from_dlpack(array, device="cpu"), NumPyBackend()


def choose_backend(name: str, home: Backend) -> tuple[Backend, BackendFallbackWarning | None]:
    """Where to compute on data that lies on `home`, and a warning if that is a fallback."""
    if name in ("auto", home.key.partition(":")[0]):
        return home, None
    try:
        return get_backend(name), None
    except BackendUnavailableError as error:
        return NumPyBackend(), BackendFallbackWarning(
            f"Computing on NumPy, because backend {name!r} cannot run here: {error}. "
            "To choose NumPy without this warning, pass backend='auto'."
        )
