"""Arrays of weights, and their three number types."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from caffepy.errors import WeightsError

Reals = NDArray[np.floating]

_CHUNK = 2**16


def chunks(size: int) -> Iterator[slice]:
    """Stretches of a flat array that stay in the cache over several passes."""
    return (slice(start, start + _CHUNK) for start in range(0, size, _CHUNK))


def bits(values: Reals) -> NDArray[np.unsignedinteger]:
    return values.view(f"u{values.itemsize}")


def count_zeros(values: Reals) -> int:
    flat = bits(values.reshape(-1))
    return flat.size - sum(int(np.count_nonzero(flat[chunk] << 1 != 0)) for chunk in chunks(flat.size))


def to_bytes(values: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(values, values.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data


def from_numbers(values: NDArray[Any]) -> Reals:
    """Integers become the float type that holds them."""
    if values.dtype.kind not in "biuf" or values.itemsize > 8:
        raise ValueError(f"it holds {values.dtype}")
    dtype = np.dtype(f"f{values.itemsize}") if values.dtype.kind == "f" else np.result_type(values, np.float32)
    return values.astype(dtype, copy=False)


def cast(values: Reals, dtype: DTypeLike, what: str) -> Reals:
    """Rounded to nearest even. Widening and narrowing again gives the same bits, those of a NaN too."""
    if values.dtype == dtype:
        return values
    result: Reals = np.empty(values.shape, dtype)
    source, target = values.reshape(-1), result.reshape(-1)
    with np.errstate(all="ignore"):
        for chunk in chunks(source.size):
            old, new = source[chunk], target[chunk]
            new[...] = _round_tiny(old) if new.itemsize == 2 else old
            if not _all_finite(new):
                if (lost := old[np.isinf(new) & np.isfinite(old)]).size:
                    most = float(np.finfo(new.dtype).max)
                    raise WeightsError(f"{what} holds {float(lost[0]):g}, but {new.dtype} ends at {most:g}")
                _copy_nans(old, new)
    return result


def _round_tiny(values: Reals) -> Reals:
    """To float16's denormals. NumPy's conversion is 30 times slower for each value that it must round to one."""
    return np.where(np.abs(values) < 2.0**-14, np.rint(values * 2.0**24) * 2.0**-24, values)


def _all_finite(values: Reals) -> bool:
    """By the bits, because NumPy's arithmetic on float16 is slow."""
    return bool((bits(values) << 1).max() < bits(np.array([np.inf], values.dtype))[0] << 1)


def _copy_nans(old: Reals, new: Reals) -> None:
    """The processor's own conversion sets a NaN's quiet bit."""
    nans = np.isnan(old)
    old_width, new_width = np.finfo(old.dtype).nmant, np.finfo(new.dtype).nmant
    payloads = bits(old)[nans].astype(np.uint64) << (64 - old_width) >> (64 - new_width)
    # A payload that narrowing cuts to nothing would spell infinity.
    payloads[payloads == 0] = 1 << (new_width - 1)
    bits(new)[nans] = bits(new)[nans] >> new_width << new_width | payloads
