"""The rules that choose weights, on plain arrays.

Each gives a mask: true where a weight stays, and false where it goes or is zero already. NaN always stays.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from caffepy.formats.reals import Reals

Mask = NDArray[np.bool_]

JACINTO_CAP = 0.2
"""The default of both `sparsity_threshold_maxratio` and `sparsity_threshold_value_max`."""
_JACINTO_WIDE = 32


def by_threshold(weights: Reals, threshold: float) -> Mask:
    """Drops |w| <= threshold. As in Caffe the threshold is a float32, unless the weights are doubles."""
    kind = np.result_type(weights.dtype, np.float32)
    return _above(weights, kind.type(min(threshold, float(np.finfo(kind).max))))


def _above(weights: Reals, bound: np.floating) -> Mask:
    mask: Mask = weights <= bound
    mask &= weights >= -bound
    np.logical_not(mask, out=mask)
    return mask


def by_fraction(arrays: Sequence[Reals], fraction: float) -> Iterator[Mask]:
    """A mask for each array, so that exactly this fraction of them all is zero, unless more is already.

    One threshold serves them all. Weights that equal it go at even intervals, as quantised files have many.
    """
    return _without_smallest(arrays, round(fraction * sum(array.size for array in arrays)))


def by_fraction_of_rows(rows: Reals, fraction: float) -> Mask:
    """Likewise for one array, whose rows along axis 0 each lose their share, to within one weight."""
    counts = np.diff(np.rint(np.linspace(0, fraction * rows.size, len(rows) + 1)).astype(int))
    return np.stack([next(_without_smallest([row], count)) for row, count in zip(rows, counts, strict=True)])


def _without_smallest(arrays: Sequence[Reals], wanted: int) -> Iterator[Mask]:
    cut, below, equal = _ranked(arrays, wanted) if wanted else (np.float32(0), 0, 0)
    seen = 0
    for weights in arrays:
        mask = _above(weights, cut)
        if cut and below + equal > wanted:
            ties = np.flatnonzero(np.abs(weights) == cut)
            turns = np.arange(seen, seen + len(ties) + 1) * ((below + equal - wanted) / equal)
            mask.flat[ties[np.diff(np.rint(turns)) > 0]] = True
            seen += len(ties)
        yield mask


def _ranked(arrays: Sequence[Reals], rank: int) -> tuple[np.floating, int, int]:
    """The magnitude of that rank, counted from 1, and how many lie below it and equal it."""
    magnitudes = np.empty(sum(array.size for array in arrays), np.result_type(np.float32, *{x.dtype for x in arrays}))
    start = 0
    for array in arrays:
        np.abs(array, out=magnitudes[start : start + array.size].reshape(array.shape))
        start += array.size
    magnitudes.partition(rank - 1)
    cut = np.fmin(magnitudes[rank - 1], np.inf)
    return cut, int(np.count_nonzero(magnitudes[:rank] < cut)), int(np.count_nonzero(magnitudes == cut))


def by_pattern(weights: Reals, kept: int, group: int, axis: int = 1) -> Mask:
    """Keeps the `kept` largest of every `group` neighbours along the axis, and likewise of a shorter last group."""
    magnitudes = np.moveaxis(np.abs(weights), axis, 0)
    np.fmin(magnitudes, np.inf, out=magnitudes)
    beaten = np.zeros_like(magnitudes, np.uint8)
    for first, second in combinations(range(group), 2):
        later = magnitudes[second::group]
        later_wins = later > magnitudes[first::group][: len(later)]
        beaten[first::group][: len(later)] += later_wins
        beaten[second::group] += ~later_wins
    mask: Mask = weights != 0
    mask &= np.moveaxis(beaten, 0, axis) < kept
    return mask


def jacinto_fraction(shape: Sequence[int], group: int, fraction: float) -> float:
    """The fraction that caffe-jacinto takes from a Convolution with weights of this shape: all, half or none of it."""
    outputs, inputs = shape[0], shape[1] * group
    if max(inputs, outputs) < _JACINTO_WIDE or group >= outputs or min(shape[2:], default=0) <= 2:
        return 0.0
    return fraction if min(inputs, outputs) >= _JACINTO_WIDE else fraction / 2


def by_channel(weights: Reals, fraction: float, max_ratio: float = JACINTO_CAP, value_max: float = JACINTO_CAP) -> Mask:
    """caffe-jacinto's rule: at most this fraction of each row along axis 0 goes, and equal magnitudes go together.

    Only weights below both caps go: `value_max`, and `max_ratio` times the row's largest magnitude.
    """
    size = math.prod(weights.shape[1:])
    if not weights.size:
        return np.zeros(weights.shape, np.bool_)
    magnitudes = np.abs(weights, dtype=np.result_type(weights.dtype, np.float32)).reshape(-1, size)
    real = magnitudes.dtype.type
    bound = np.minimum(real(value_max), real(min(max_ratio, 1)) * magnitudes.max(1))
    shares = np.arange(1, size + 1).astype(np.float32) / np.float32(size)
    if (count := int(np.count_nonzero(shares <= np.float32(fraction)))) < size:
        bound = np.minimum(bound, [np.partition(row, count)[count] for row in magnitudes])
    dropped = magnitudes < bound[:, None]
    dropped |= magnitudes == 0
    mask: Mask = np.logical_not(dropped, out=dropped)
    return mask.reshape(weights.shape)
