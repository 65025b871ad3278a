"""The compact form of pruned weights: a bit for each value, and the values that are not zero.

All arrays share one `mask` and one list for each number type, so that a net of many small layers pays for few headers.
Each array's bits start a new byte. `signs` has the same layout, and exists only if some zero is negative.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from caffepy.formats import reals

BITMAPS = _MASK, _SIGNS = "mask", "signs"
_TYPES = "float16", "float32", "float64"

Index = list[tuple[str, str, tuple[int, ...]]]
"""The name, the number type and the shape of each array."""


def pack(arrays: dict[str, NDArray[Any]]) -> tuple[dict[str, NDArray[Any]], Index]:
    masks, signs = [np.empty(0, np.uint8)], [np.empty(0, np.uint8)]
    packed: dict[str, NDArray[Any]] = {}
    # Pages that stay empty cost nothing.
    room = {name: np.empty(sum(x.size for x in arrays.values() if x.dtype == name), name) for name in _TYPES}
    for array in arrays.values():
        flat, name = reals.bits(array.reshape(-1)), array.dtype.name
        filled = len(packed.get(name, ()))
        for chunk in reals.chunks(flat.size):
            stretch = np.require(flat[chunk], requirements="A")
            kept = stretch << 1 != 0
            found = stretch[np.flatnonzero(kept)]
            reals.bits(room[name])[filled : filled + found.size] = found
            filled += found.size
            masks.append(np.packbits(kept))
            signs.append(np.packbits(stretch != 0) ^ masks[-1])
        packed[name] = room[name][:filled]
    packed[_MASK] = np.concatenate(masks)
    if any(chunk.any() for chunk in signs):
        packed[_SIGNS] = np.concatenate(signs)
    return packed, [(key, array.dtype.name, array.shape) for key, array in arrays.items()]


def unpack(packed: dict[str, NDArray[Any]], index: Index) -> dict[str, NDArray[Any]]:
    size = sum(-(-math.prod(shape) // 8) for _, _, shape in index)
    mask, signs = packed[_MASK], packed.get(_SIGNS)
    left = {name: packed[name] for _, name, _ in index}
    if any(x.shape != (size,) for x in (mask, signs) if x is not None) or any(x.dtype != n for n, x in left.items()):
        raise ValueError("its mask or its values do not fit its list of blobs")
    arrays, at = {}, 0
    for key, name, shape in index:
        arrays[key] = np.zeros(shape, name)
        flat = reals.bits(arrays[key].reshape(-1))
        for chunk in reals.chunks(flat.size):
            stretch = flat[chunk]
            here = slice(at, at := at + -(-stretch.size // 8))
            if signs is not None:
                stretch[...] = np.unpackbits(signs[here], count=stretch.size)
                stretch <<= 8 * flat.itemsize - 1
            places = np.flatnonzero(np.unpackbits(mask[here], count=stretch.size).view(bool))
            if places.size > left[name].size:
                raise ValueError("it has fewer values than its mask asks for")
            stretch[places], left[name] = reals.bits(left[name][: places.size]), left[name][places.size :]
    if any(values.size for values in left.values()):
        raise ValueError("it has more values than its mask asks for")
    return arrays
