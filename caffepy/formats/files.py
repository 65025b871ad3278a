"""Reading and writing whole files, with errors that name the file."""

import codecs
import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from caffepy import limits
from caffepy.errors import FileError, FormatError, LimitError

PathLike = str | os.PathLike[str]
_PRECIOUS = {".binaryproto", ".caffemodel", ".h5", ".mdb", ".npy", ".npz", ".prototxt", ".safetensors", ".solverstate"}
_UTF16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
_SNIFFED = 4096


def size_of(path: PathLike) -> int:
    """0 for what cannot be measured, such as a pipe."""
    return os.path.getsize(path) if os.path.isfile(path) else 0


def _named(path: PathLike) -> PathLike:
    """Python refuses such a name with a ValueError."""
    if "\0" in os.fspath(path):
        raise FileError(f"{os.fspath(path)!r} cannot be a file's name, since it holds a zero byte")
    return path


def read(path: PathLike, most: int = -1) -> memoryview:
    """The file's bytes, or the first `most`. It refuses what failed downloads leave in a model's place."""
    size = size_of(path) if most < 0 else min(most, size_of(path))
    limits.require_memory(size, f"reading {path}", help="")
    try:
        with open(_named(path), "rb") as file:
            # NumPy asks for huge pages, which makes large files several times as quick to read.
            content = np.fromfile(file, np.uint8, size).data if file.seekable() else memoryview(file.read(most))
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
    return bytes(content[:2]) in _UTF16_MARKS or not re.search(rb"[\x00-\x08\x0e-\x1a]", content[:_SNIFFED])


def is_text_file(path: PathLike) -> bool:
    return is_text(read(path, _SNIFFED))


def was_binary(text: str) -> bool:
    """Of a file that has been read as text."""
    return not is_text(memoryview(to_bytes(text[:_SNIFFED])))


def read_text(path: PathLike, largest: int = limits.LARGEST_TEXT, *, exact: bool = False, help: str = "") -> str:
    """UTF-8, or UTF-16 with its mark. With `exact`, other bytes survive as surrogates, as a file's name needs."""
    if size_of(path) > largest or len(content := read(path, largest + 1)) > largest:
        raise LimitError(f"{path} is larger than the {limits.amount(largest)} that such a file may be", help=help)
    wide = bytes(content[:2]) in _UTF16_MARKS
    text = str(content, "utf-16" if wide else "utf-8-sig", "surrogateescape" if exact and not wide else "replace")
    # Files that were joined keep their marks.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")


def read_prototxt(path: PathLike) -> str:
    """Exactly, so that a comment in another encoding can be written back."""
    help = "weights belong in a weights file, which comes after the net"
    return read_text(path, limits.LARGEST_PROTOTXT, exact=True, help=help)


def to_bytes(text: str) -> bytes:
    """Also of what was read exactly."""
    return text.encode(errors="surrogateescape")


def check_message_size(path: PathLike, size: int, action: str, help: str) -> None:
    if size > limits.LARGEST_PROTOBUF:
        sizes = f"it takes {limits.amount(size)}, but protobuf's format holds less than 2 GB"
        raise FileError(f"cannot {action} {path}: {sizes}", help=help)


def same_file(first: PathLike, second: PathLike) -> bool:
    """Neither has to exist. Where a file system ignores case, two names may differ and still be one file."""
    if os.path.exists(first) and os.path.exists(second):
        return os.path.samefile(first, second)
    return os.path.realpath(first) == os.path.realpath(second)


def check_writable(path: PathLike, help: str = "") -> None:
    """So that a long job fails before it starts, rather than at its end."""
    probe = partial_name(Path(os.path.realpath(_named(path))))
    try:
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}", help=help) from None


def check_output(path: PathLike, *suffixes: str) -> None:
    """For a result that may have any name. Mixed-up arguments must not cost a file of another kind."""
    if os.path.isfile(path) and (suffix := Path(path).suffix.lower()) in _PRECIOUS - set(suffixes):
        raise FileError(f"{path} would be overwritten, and the result is no {suffix} file", help="name another output")
    check_writable(path)


def check_text_output(path: PathLike) -> None:
    check_output(path, ".prototxt")
    if size_of(path) and not is_text_file(path):
        raise FileError(f"{path} is a binary file, and would be overwritten with text", help="name another output")


def partial_name(target: Path) -> Path:
    """For what is still being written."""
    return target.parent / f".{target.name[:200]}.{os.urandom(6).hex()}.partial"


@contextmanager
def write_atomically(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete and on disk."""
    target = Path(os.path.realpath(_named(path)))
    partial = partial_name(target)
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


def write(path: PathLike, *pieces: bytes | memoryview) -> None:
    with write_atomically(path) as file:
        file.writelines(pieces)


def write_text(path: PathLike, text: str) -> None:
    write(path, to_bytes(text))


def write_message(path: PathLike, pieces: Sequence[bytes | memoryview], help: str) -> None:
    """`help` says what to do if it is too large for protobuf."""
    check_message_size(path, sum(map(len, pieces)), "write", help)
    write(path, *pieces)
