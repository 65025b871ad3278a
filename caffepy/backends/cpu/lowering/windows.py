"""The arguments by which a kernel finds its windows."""

import math
from functools import lru_cache

import numpy as np

from caffepy.backends.tensors import FIXED, Buffer, Tensor
from caffepy.graph.core import Array, Shape
from caffepy.graph.ops import Window
from caffepy.graph.sizes import opaque

_OUTSIDE = -(2**56)


@lru_cache(maxsize=512)
def _steps(size: int, outputs: int, run: int, kernel: int, stride: int, pad: int, gap: int) -> Array:
    """(outputs, 1, kernel): the input row that each tap meets along one axis, or -1."""
    runs, phases = np.divmod(np.arange(outputs), run)
    at = np.add.outer(runs * run * stride + phases - pad, np.arange(0, kernel * gap, gap))
    return np.where((at >= 0) & (at < size), at, -1)[:, None]


@opaque
def _row_table(shape: Shape, strides: Shape, window: Window, space: Shape, run: int) -> Array:
    """By (image, output row) and then by tap, in all spatial axes but the last."""
    offsets: Array = np.arange(shape[0], dtype=np.int64) * strides[0]
    runs = (*[1] * (len(space) - 2), run)
    for size, step, outputs, *rest in zip(shape[2:-1], strides[2:], space, runs, *window, strict=False):
        at = _steps(size, outputs, *rest)
        offsets = offsets.reshape(len(offsets), 1, -1, 1) + np.where(at < 0, _OUTSIDE, at * step)
        offsets = offsets.reshape(len(offsets) * outputs, -1)
    return offsets


@opaque
def _address(table: Array) -> int:
    return int(table.ctypes.data)


def source(x: Tensor, window: Window, space: Shape, blank: Tensor, run: int = 1) -> list[object]:
    """For `kernels.source.Source`. `space` is the output's size, and `blank` what a padded pixel reads.

    Along the last axis but one, a `run` of windows start side by side, and then skip as many strides.
    """
    table = _row_table(x.shape, x.strides, window, space, run)
    owner = Tensor(Buffer(FIXED, array=table), _address(table) // 4, (), ())
    kernel, stride, pad, dilation = (sizes[-1] for sizes in window)
    row_taps = math.prod(window.kernel[:-1])
    return [x, owner, blank, x.shape[-1], x.strides[-1], pad, row_taps, kernel, stride, dilation, space[-1]]
