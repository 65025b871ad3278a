"""How far two results are apart."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

TOLERANCE = 1e-4
_LEAST_SCALE = 1e-3
_REACH = 8
_MARKERS = 1e37  # An empty pooling window holds -FLT_MAX, which must not set the scale.


def deviations(got: NDArray[Any], want: NDArray[Any]) -> NDArray[Any]:
    """Each difference, over the largest expected value. Equal infinities and NaNs agree."""
    with np.errstate(all="ignore"):
        sizes = np.abs(want)
        scale = sizes.max(initial=_LEAST_SCALE, where=sizes < _MARKERS)
        errors = np.asarray(np.abs(got.astype(np.float32, copy=False) - want) / scale)
    if not np.isfinite(errors.max(initial=0)):
        errors[np.isnan(errors)] = math.inf
        errors[(got == want) | (np.isnan(got) & np.isnan(want))] = 0
    return errors


def difference(got: NDArray[Any], want: NDArray[Any]) -> float:
    return float(deviations(got, want).max(initial=0)) if got.shape == want.shape else math.inf


def detections_apart(got: NDArray[Any], want: NDArray[Any]) -> float:
    """As `difference`, but neighbouring rows may have changed places if their scores agree."""
    if got.shape != want.shape:
        return math.inf
    nearest = np.min([deviations(np.roll(got, shift, -2), want).max(-1) for shift in range(-_REACH, _REACH + 1)], 0)
    return max(difference(got[..., 2], want[..., 2]), float(nearest.max(initial=0)))
