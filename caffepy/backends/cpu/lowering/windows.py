"""The arguments by which a kernel finds its windows."""

from functools import lru_cache

import numpy as np

from caffepy.backends.cpu.tensors import Tensor
from caffepy.graph.core import Shape
from caffepy.graph.ops import Window


@lru_cache(maxsize=128)
def _row_table(shape: Shape, strides: Shape, window: Window, space: Shape) -> Tensor:
    """By (image, output row) and then by tap, in all spatial axes but the last."""
    offsets = np.arange(shape[0])[:, None] * strides[0]
    for size, step, outputs, kernel, stride, pad, gap in zip(shape[2:-1], strides[2:], space, *window, strict=False):
        at = np.arange(-pad, outputs * stride - pad, stride)[:, None] + np.arange(0, kernel * gap, gap)
        along = np.where((at >= 0) & (at < size), at * step, -(2**56))
        offsets = (offsets[:, None, :, None] + along[:, None, :]).reshape(len(offsets) * outputs, -1)
    return Tensor.of(np.maximum(offsets, -1, dtype=np.int64))


def source(x: Tensor, window: Window, space: Shape, blank: Tensor) -> list[object]:
    """For `kernels.source.Source`. `space` is the output's size, and `blank` what a padded pixel reads."""
    table = _row_table(x.shape, x.strides, window, space)
    kernel, stride, pad, dilation = (sizes[-1] for sizes in window)
    return [x, table, blank, x.shape[-1], x.strides[-1], pad, table.shape[1], kernel, stride, dilation, space[-1]]
