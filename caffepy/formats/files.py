"""Reading and writing whole files, with errors that name the file."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from caffepy.errors import FileError, FormatError

PathLike = str | os.PathLike[str]


def _named(path: PathLike) -> PathLike:
    """Python refuses such a name with a ValueError."""
    if "\0" in os.fspath(path):
        raise FileError(f"{os.fspath(path)!r} cannot be a file's name, since it holds a zero byte")
    return path


def read(path: PathLike, most: int = -1) -> memoryview:
    """The file's bytes, or the first `most`. It refuses what failed downloads leave in a model's place."""
    try:
        with open(_named(path), "rb") as file:
            # NumPy asks for huge pages, which makes large files several times as quick to read.
            content = np.fromfile(file, np.uint8, most).data if file.seekable() else memoryview(file.read(most))
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None
    start = bytes(content[:64]).lstrip().lower()
    if not content.nbytes:
        raise FormatError(f"{path} is empty")
    if start.startswith(b"version https://git-lfs"):
        raise FormatError(f"{path} is a Git LFS pointer, not the file itself", help="fetch it with `git lfs pull`")
    if start.startswith((b"<!doctype html", b"<html")):
        raise FormatError(f"{path} is a web page, not the file itself", help="download the raw file")
    return content


class MemoryFile(io.RawIOBase):
    """For libraries that want a file. `io.BytesIO` would copy the content."""

    def __init__(self, content: memoryview) -> None:
        self._content, self._at = content, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = max(0, (0, self._at, len(self._content))[whence] + offset)
        return self._at

    def read(self, size: int = -1) -> bytes:
        return bytes(self._take(len(self._content) if size < 0 else size))

    def readinto(self, buffer: Any) -> int:
        taken = self._take(len(buffer))
        memoryview(buffer).cast("B")[: len(taken)] = taken
        return len(taken)

    def _take(self, size: int) -> memoryview:
        taken = self._content[self._at : self._at + size]
        self._at += len(taken)
        return taken


def is_text(content: memoryview) -> bool:
    """Binary messages are full of control characters."""
    return not re.search(rb"[\x00-\x08\x0e-\x1a]", content[:4096])


def read_text(path: PathLike) -> str:
    return io.TextIOWrapper(io.BytesIO(read(path)), "utf-8-sig", "replace").read()


def check_writable(path: PathLike, help: str = "") -> None:
    """So that a long job fails before it starts, rather than at its end."""
    probe = _partial(Path(os.path.realpath(_named(path))))
    try:
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}", help=help) from None


def _partial(target: Path) -> Path:
    return target.parent / f".{target.name[:200]}.{os.urandom(6).hex()}.partial"


@contextmanager
def write_atomically(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete and on disk."""
    target = Path(os.path.realpath(_named(path)))
    partial = _partial(target)
    try:
        if target.exists() and not target.is_file():
            raise FileError(f"cannot write {path}: it is not a regular file")
        with open(partial, "x+b") as file:
            try:
                if target.exists():
                    partial.chmod(target.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
                file.close()
                partial.replace(target)
            finally:
                partial.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror or error}") from None
