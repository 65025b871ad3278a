"""Named arrays in a .safetensors file: the length of a JSON header, the header, and the values.

The format's own library copies every array on the way in and on the way out.
"""

import json
from typing import Any, BinaryIO

import numpy as np

from caffepy.formats import files, reals
from caffepy.formats.keyed import Arrays

_METADATA = "__metadata__"
_TYPES = {f"{kind.upper()}{8 * size}": f"<{kind}{size}" for kind in "fiu" for size in (1, 2, 4, 8)}
del _TYPES["F8"]


def is_safetensors(content: memoryview) -> bool:
    return bytes(content[4:9]) == b"\0\0\0\0{"


def _header_end(content: memoryview) -> int:
    return 8 + int.from_bytes(content[:8], "little")


def _header(content: memoryview) -> dict[str, Any]:
    return dict(json.loads(bytes(_stretch(content, 8, _header_end(content)))))


def _stretch(content: memoryview, start: int, stop: int) -> memoryview:
    if stop > len(content):
        raise ValueError(f"it ends at least {stop - len(content)} bytes too early")
    return content[start:stop]


def metadata(content: memoryview) -> dict[str, str]:
    return dict(_header(content).get(_METADATA) or {})


def metadata_of_file(path: files.PathLike) -> dict[str, str]:
    start = files.read(path, 9)
    return metadata(files.read(path, _header_end(start))) if is_safetensors(start) else {}


def read(content: memoryview) -> Arrays:
    """The arrays are views of the content, but for bfloat16, which becomes float32."""
    arrays = Arrays()
    for key, entry in _header(content).items():
        if key == _METADATA:
            continue
        values = _stretch(content[_header_end(content) :], *entry["data_offsets"])
        if entry["dtype"] == "BF16":
            flat = np.left_shift(np.frombuffer(values, "<u2"), 16, dtype=np.uint32).view(np.float32)
        elif entry["dtype"] in _TYPES:
            flat = np.frombuffer(values, _TYPES[entry["dtype"]])
        else:
            raise ValueError(f'"{key}" has the type {entry["dtype"]}')
        arrays[key] = flat.reshape(entry["shape"])
    return arrays


def write(file: BinaryIO, arrays: Arrays, metadata: dict[str, str]) -> None:
    # The widest first, so that all are aligned without gaps, which the format forbids.
    order = sorted(arrays, key=lambda key: -arrays[key].itemsize)
    ends = dict(zip(order, np.cumsum([arrays[key].nbytes for key in order]).tolist(), strict=True))
    header: dict[str, Any] = {_METADATA: metadata} if metadata else {}
    for key, array in arrays.items():
        dtype = f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        header[key] = {"dtype": dtype, "shape": array.shape, "data_offsets": (ends[key] - array.nbytes, ends[key])}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    file.writelines([len(text).to_bytes(8, "little"), text])
    file.writelines(reals.to_bytes(arrays[key]) for key in order)
