"""The state of a long enumeration in a file, from which it resumes after a kill."""

import hashlib
import os
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from pybas._files import atomic_write, check_writable
from pybas._version import __version__

_SECONDS_BETWEEN_WRITES = 5.0


class Checkpoint:
    """A NumPy archive that belongs to one problem. Without a path it does nothing."""

    def __init__(self, path: str | os.PathLike[str] | None, problem: Sequence[Any]) -> None:
        self._path = None if path is None else check_writable("checkpoint", path)
        self._fingerprint = "" if path is None else _fingerprint([__version__, problem])
        self._next_write = time.monotonic()

    def read(self) -> dict[str, Any]:
        """What was last written; empty if there is no file yet."""
        if self._path is None or not self._path.exists():
            return {}
        try:
            with self._path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                saved = {name: archive[name] for name in archive.files}
            fingerprint = str(saved.pop("fingerprint"))
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise ValueError(
                f"checkpoint {self._path} is damaged or is not a checkpoint: choose another path"
            ) from error
        if fingerprint != self._fingerprint:
            raise ValueError(
                f"checkpoint {self._path} belongs to another problem: its data, priors, "
                "constraints, keep or version of pybas differ. Delete it or choose another path"
            )
        return {name: value if value.ndim else value.item() for name, value in saved.items()}

    def write(self, state: Callable[[], dict[str, Any]], is_final: bool) -> None:
        """Replace the file, unless that was done moments ago."""
        if self._path is not None and (is_final or time.monotonic() >= self._next_write):
            with atomic_write(self._path) as file:
                np.savez(file, fingerprint=self._fingerprint, **state())
            self._next_write = time.monotonic() + _SECONDS_BETWEEN_WRITES


def _fingerprint(problem: Any) -> str:
    digest = hashlib.sha256()
    for part in _parts(problem):
        digest.update(part)
    return digest.hexdigest()


def _parts(value: Any) -> Iterator[bytes]:
    yield type(value).__name__.encode()
    if isinstance(value, np.ndarray):
        yield repr(value.shape).encode() + value.tobytes()
    elif is_dataclass(value):
        yield from _parts([getattr(value, field.name) for field in fields(value)])
    elif isinstance(value, list | tuple):
        yield str(len(value)).encode()
        for item in value:
            yield from _parts(item)
    else:
        yield repr(value).encode()
