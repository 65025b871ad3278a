"""`caffe.io.resize_image`, with the pixels that pycaffe gets from scikit-image and SciPy.

Smoothing and interpolation are linear and separable, so each axis is one product with a banded matrix.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import ThreadpoolController

from caffepy.blob import Floats
from caffepy.errors import InputError

Doubles = NDArray[np.float64]
Kernel = Callable[[Doubles], Doubles]

_BAND_ROWS = 32
_GAUSSIAN_SIGMAS = 4
_HIGHEST_ORDER = 5
_libraries = cache(ThreadpoolController)


class _Band(NamedTuple):
    """Some rows of the matrix, without the columns that are zero in all of them."""

    rows: slice
    columns: slice
    weights: Floats


def _b_spline(order: int, distance: Doubles) -> Doubles:
    knots = np.arange(order + 2)
    signed = [(-1) ** knot * math.comb(order + 1, knot) for knot in range(order + 2)]
    ramps = np.maximum(0, (order + 1) / 2 - np.abs(distance)[..., None] - knots)
    return np.asarray((ramps**order * signed).sum(-1) / math.factorial(order))


def _catmull_rom(distance: Doubles) -> Doubles:
    x = np.abs(distance)
    return np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)


def _mirrored(index: NDArray[np.intp], size: int) -> NDArray[np.intp]:
    """About the centres of the outermost pixels."""
    period = max(1, 2 * size - 2)
    return np.minimum(index % period, -index % period)


def _sampling(places: Doubles, size: int, order: int, kernel: Kernel, sigma: float = 0) -> Doubles:
    """The matrix that smooths by a Gaussian and then reads at these places."""
    taps = np.floor(places - (order - 1) / 2).astype(np.intp)[:, None] + np.arange(order + 1)
    weights = kernel(places[:, None] - taps) if order else np.ones(taps.shape)
    reach = int(_GAUSSIAN_SIGMAS * sigma + 0.5)
    offsets = np.arange(-reach, reach + 1)
    bell = np.exp(-0.5 * (offsets / sigma) ** 2) if reach else np.ones(1)
    matrix = np.zeros((len(places), size))
    cells = np.arange(len(places))[:, None, None], _mirrored(taps[..., None] + offsets, size)
    np.add.at(matrix, cells, weights[..., None] * (bell / bell.sum()))
    return matrix


@lru_cache(32)
def _bands(old: int, new: int, sigma: float, order: int, is_picture: bool) -> list[_Band]:
    """A picture keeps its edges in place, and other arrays the centres of their corner pixels."""
    margin = (old / new - 1) / 2 if is_picture else 0
    places = np.linspace(margin, old - 1 - margin, new, dtype=np.float64)
    kernel: Kernel = _catmull_rom if is_picture and order == 3 else partial(_b_spline, order)
    to_coefficients = None
    if order > 1 and kernel is not _catmull_rom:  # These splines do not pass through their coefficients.
        to_coefficients = np.linalg.inv(_sampling(np.arange(old, dtype=np.float64), old, order, kernel))
    bands = []
    for first in range(0, new, _BAND_ROWS):
        rows = slice(first, first + _BAND_ROWS)
        matrix = _sampling(places[rows], old, order, kernel, sigma)
        matrix = matrix if to_coefficients is None else matrix @ to_coefficients
        used = np.flatnonzero(np.abs(matrix).max(0) > 1e-12)
        columns = slice(used[0], used[-1] + 1)
        weights = matrix[:, columns]
        bands.append(_Band(rows, columns, np.where(np.abs(weights) > 1e-12, weights, 0).astype(np.float32)))
    return bands


def _resample(values: Floats, sizes: Sequence[int], sigmas: Sequence[float], order: int, is_picture: bool) -> Floats:
    for size, sigma in zip(sizes, sigmas, strict=True):
        flat = values.reshape(len(values), -1)
        result = np.empty((size, flat.shape[1]), np.float32)
        for rows, columns, weights in _bands(len(values), size, sigma, order, is_picture):
            np.matmul(weights, flat[columns], out=result[rows])
        values = result.reshape(size, *values.shape[1:]).transpose(1, 2, 0)
    return np.ascontiguousarray(values.transpose(1, 2, 0))


def resize_image(im: ArrayLike, new_dims: Sequence[int] | NDArray[Any], interp_order: int = 1) -> Floats:
    """From (height, width, channels) to `new_dims`, a height and a width. Order 0 is nearest, 1 linear and 3 cubic."""
    given = np.asarray(im)
    if given.ndim not in (2, 3) or not given.size:
        raise InputError(f"an image has the shape (height, width, channels), but this one has {given.shape}")
    if len(new_dims) < 2 or min(new_dims[:2]) < 1:
        raise InputError(f"an image cannot be resized to {tuple(map(int, new_dims))}", help="give (height, width)")
    if interp_order not in range(_HIGHEST_ORDER + 1):
        raise InputError(f"interp_order must be from 0 to {_HIGHEST_ORDER}, got {interp_order}")
    height, width = int(new_dims[0]), int(new_dims[1])
    if given.shape[:2] == (height, width):
        return given.astype(np.float32)
    values = np.atleast_3d(given).astype(np.float32, copy=False)
    is_picture = values.shape[2] in (1, 3)
    factors = (len(values) / height, values.shape[1] / width)
    sigmas = [max(0, (factor - 1) / 2) if is_picture else 0 for factor in factors]
    # BLAS's threads would go on spinning through the forward pass that follows.
    with _libraries().limit(limits=1, user_api="blas"):
        if interp_order > 1 and any(sigmas):  # These overshoot, and are held to the range of the smoothed picture.
            values, sigmas = _resample(values, values.shape[:2], sigmas, 0, is_picture), [0, 0]
        result = _resample(values, (height, width), sigmas, interp_order, is_picture)
    if is_picture:
        np.clip(result, values.min(), values.max(), out=result)
    return result.reshape(height, width, *given.shape[2:])
