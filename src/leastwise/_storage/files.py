"""The archive: a JSON header that refers to arrays, written whole or not at all."""

import io
import json
import os
import uuid
import zipfile
from pathlib import Path

import numpy as np

from .._data import UserData
from .records import Stored, from_stored, to_stored
from .version_1 import upgrade_version_1

FORMAT_VERSION = 2


def save(item: UserData, path: str | os.PathLike[str], *, keep_digest: bool = False) -> None:
    """Write a fitted model or a `Digest` to `path`. An earlier file stays until the new is whole.

    A digest says much about the data, so a model's is left out unless `keep_digest`. Without
    it, the loaded model cannot go on with `partial_fit`.
    """
    arrays: dict[str, Stored] = {}
    content = _encode(to_stored(item, keep_digest), arrays)
    header = json.dumps({"version": FORMAT_VERSION, "content": content})
    target = Path(path).resolve()
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            np.savez(file, leastwise=np.frombuffer(header.encode(), np.uint8), **arrays)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> UserData:
    """Read a model or a `Digest` that `save` wrote. No code in the file is run."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                header = json.loads(_read_array(archive, "leastwise").tobytes())
                if (version := header["version"]) <= FORMAT_VERSION:
                    content = _decode(header["content"], archive)
                    return from_stored(upgrade_version_1(content) if version == 1 else content)
        except MemoryError:
            raise
        except Exception as error:  # damage can make zipfile raise almost anything
            raise ValueError(
                f"{path} was not written by leastwise.save, or is cut off or damaged ({error})."
            ) from error
    raise ValueError(
        f"{path} has format version {version}, and this leastwise reads up to {FORMAT_VERSION}. "
        "Upgrade leastwise."
    )


def _read_array(archive: zipfile.ZipFile, name: str) -> Stored:
    """An entry's checksum is tested only at its end, so read all of it before parsing it."""
    return np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)[()]


def _encode(value: Stored, arrays: dict[str, Stored]) -> Stored:
    if isinstance(value, np.ndarray | np.float64):
        arrays[name := str(len(arrays))] = value
        return {"array": name}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, tuple | list):
        return [_encode(part, arrays) for part in value]
    if isinstance(value, dict):
        return {"fields": {name: _encode(part, arrays) for name, part in value.items()}}
    return value


def _decode(value: Stored, archive: zipfile.ZipFile) -> Stored:
    if isinstance(value, list):
        return tuple(_decode(part, archive) for part in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return _read_array(archive, value["array"])
    return {name: _decode(part, archive) for name, part in value["fields"].items()}
