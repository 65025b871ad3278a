"""Named arrays in NumPy's zip file."""

import zipfile
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from caffepy import limits
from caffepy.formats import compact, reals
from caffepy.formats.keyed import NOTE, Arrays


def is_zip(content: memoryview) -> bool:
    return bytes(content[:4]) in (b"PK\x03\x04", b"PK\x05\x06")


def read(archive: zipfile.ZipFile) -> tuple[Arrays, str | None]:
    arrays = Arrays()
    limits.require_memory(sum(member.file_size for member in archive.infolist()), "its arrays")
    for member in archive.infolist():
        if member.is_dir():
            continue
        if not member.filename.endswith(".npy"):
            raise ValueError(f'"{member.filename}" is not an array')
        with archive.open(member) as entry:
            arrays[member.filename.removesuffix(".npy")] = npy.read_array(entry)
            entry.read()  # The checksum is tested at the end.
    return arrays, arrays.pop(NOTE).tobytes().decode() if NOTE in arrays else None


def is_compressed(archive: zipfile.ZipFile) -> bool:
    return all(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist())


def write(file: BinaryIO, arrays: Arrays, note: str | None, compressed: bool) -> None:
    """`np.savez` compresses all or nothing, and only the bitmaps and the note repay the time."""
    if note:
        arrays = arrays | {NOTE: np.frombuffer(note.encode(), np.uint8)}
    with zipfile.ZipFile(file, "w", compresslevel=1) as archive:
        for key, array in arrays.items():
            deflate = compressed or key in (NOTE, *compact.BITMAPS)
            archive.compression = zipfile.ZIP_DEFLATED if deflate else zipfile.ZIP_STORED
            with archive.open(f"{key}.npy", "w", force_zip64=array.nbytes > 2**30) as entry:
                header = {"descr": array.dtype.newbyteorder("<").str, "fortran_order": False, "shape": array.shape}
                npy.write_array_header_1_0(entry, header)
                entry.write(reals.to_bytes(array))
