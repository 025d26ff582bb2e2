"""Writing files so that a crash never leaves half of one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def check_writable(name: str, path: object) -> Path:
    """A path where a file can be put."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{name} must be a path, not {path!r}")
    checked = Path(path)
    if checked.is_dir():
        raise ValueError(f"{name} must be a file, and {checked} is a directory")
    if checked.exists() and not checked.is_file():  # renaming would replace a device or a pipe
        raise ValueError(f"{name} must be an ordinary file, and {checked} is not")
    folder = checked.resolve().parent
    if not folder.is_dir():
        raise ValueError(f"{name} is in the directory {folder}, which does not exist")
    if not all(os.access(place, os.W_OK) for place in (folder, checked) if place.exists()):
        raise ValueError(f"{name} is {checked}, which you have no permission to write")
    return checked


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` once it is whole and on disk."""
    path = path.resolve()  # a link stays a link
    temporary = path.with_name(f".pybas-{secrets.token_hex(6)}.partial")
    try:
        with temporary.open("xb") as file:
            if path.exists():
                temporary.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
