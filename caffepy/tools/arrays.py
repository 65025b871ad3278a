"""NumPy's files."""

import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from caffepy import limits
from caffepy.blob import Floats, Shape
from caffepy.errors import FileError, FormatError
from caffepy.formats import files
from caffepy.formats.keyed import is_plain

Array = NDArray[Any]
_CHUNK = 2**22


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror or error}") from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise FormatError(f"{path} is not a whole {path.suffix} file of numbers: {error}") from None


def _numbers(array: Array) -> Array:
    if array.dtype.kind not in "biuf":
        raise ValueError(f"it holds {array.dtype}")
    return array


def is_npy(path: Path) -> bool:
    return bytes(files.read(path, 6)) == b"\x93NUMPY"


def read_npy(path: Path) -> Array:
    """Mapped, so that it may be larger than memory."""
    with _reading(path):
        return _numbers(npy.open_memmap(path, "r"))


def npz_keys(path: Path) -> list[str]:
    with _reading(path), zipfile.ZipFile(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist()]


def read_npz(path: Path, names: Collection[str]) -> dict[str, Array]:
    """Those of the names that it has, which must be some."""
    with _reading(path), zipfile.ZipFile(path) as archive:
        keys = {name.removesuffix(".npy"): name for name in archive.namelist()}
        size = sum(archive.getinfo(name).file_size for key, name in keys.items() if key in names)
        limits.require_memory(size, f"reading {path}", help="a .npy file is mapped, and may be larger than memory")
        arrays = {key: _numbers(npy.read_array(archive.open(name))) for key, name in keys.items() if key in names}
    if not arrays:
        raise FormatError(f"{path} holds {', '.join(keys)}, but none of {', '.join(names)}")
    return arrays


class NpzWriter:
    """Collects arrays batch by batch in temporary files, so that they may be larger than memory."""

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self._folder = folder
        self._cleanup = cleanup
        self._spools: dict[str, tuple[IO[bytes], list[Shape], int | None]] = {}

    def append(self, name: str, values: Floats, axis: int | None = 0) -> None:
        """Batches are joined along `axis`, before which all sizes must be 1. With none they are kept apart."""
        if name not in self._spools:
            self._spools[name] = self._cleanup.enter_context(tempfile.TemporaryFile(dir=self._folder)), [], axis  # noqa: SIM115
        spool, shapes, _ = self._spools[name]
        spool.write(values.astype("<f4", copy=False).tobytes())
        shapes.append(values.shape)

    def write(self, archive: zipfile.ZipFile) -> None:
        taken: set[str] = set()
        for name, (spool, shapes, axis) in self._spools.items():
            spool.seek(0)
            for key, shape in _entries(_as_path(name), shapes, axis):
                while key in taken or (key != name and key in self._spools):
                    key += "~"
                taken.add(key)
                with archive.open(f"{key}.npy", "w", force_zip64=True) as entry:
                    npy.write_array_header_1_0(entry, {"descr": "<f4", "fortran_order": False, "shape": shape})
                    size = 4 * int(np.prod(shape))
                    for start in range(0, size, _CHUNK):
                        entry.write(spool.read(min(_CHUNK, size - start)))


def _as_path(name: str) -> str:
    """A name such as "../x" would lead out of the folder that the archive is unpacked in."""
    return name if is_plain(name) else quote(name[:100], safe="").replace(".", "%2E") or "%"


def _entries(name: str, shapes: list[Shape], axis: int | None) -> list[tuple[str, Shape]]:
    first = shapes[0]
    if not first:
        return [(name, (len(shapes),) if len(shapes) > 1 else ())]
    if axis is None:
        return [(f"{name}/{number}" if len(shapes) > 1 else name, shape) for number, shape in enumerate(shapes)]
    if all(shape[axis + 1 :] == first[axis + 1 :] for shape in shapes):
        return [(name, (*first[:axis], sum(shape[axis] for shape in shapes), *first[axis + 1 :]))]
    rows = [(1, *shape[1:]) for shape in shapes for _ in range(shape[0])]
    return [(f"{name}/{number}", shape) for number, shape in enumerate(rows)]


@contextmanager
def write_npz(path: Path) -> Iterator[NpzWriter]:
    with files.write_atomically(path) as file, ExitStack() as cleanup:
        writer = NpzWriter(path.resolve().parent, cleanup)
        yield writer
        with zipfile.ZipFile(file, "w") as archive:
            writer.write(archive)
