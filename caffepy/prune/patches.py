"""A linear layer as a matrix product: the inputs that each output position is made of."""

import math

import numpy as np
from numpy.typing import NDArray

from caffepy.blob import Floats
from caffepy.layers.convolution import options_in_3d, window_of
from caffepy.prune.model import groups_of
from caffepy.schema import messages as pb


def channel_axis(spec: pb.LayerParameter, rank: int) -> int:
    return (spec.inner_product_param if spec.type == "InnerProduct" else spec.convolution_param).axis % rank


def patches(spec: pb.LayerParameter, x: Floats, y: Floats, chosen: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """At the chosen positions of the top `y`, what the layer read and what it gave: (groups, positions, values)."""
    axis = channel_axis(spec, x.ndim)
    space, channels = y.shape[axis + 1 :], y.shape[axis]
    image, position = np.divmod(chosen, math.prod(space))
    results = y.reshape(-1, channels, math.prod(space))[image, :, position]
    if space:
        sources, inside = _sources(spec, x.shape[axis + 1 :], np.unravel_index(position, space))
        planes = (image[:, None] * x.shape[axis] + np.arange(x.shape[axis])) * math.prod(x.shape[axis + 1 :])
        read = x.take(planes[:, :, None] + sources[:, None])
        read *= inside[:, None]
    else:
        read = x.reshape(math.prod(x.shape[:axis]), -1)[image]
    by_group = (len(chosen), groups_of(spec, channels), -1)
    return read.reshape(by_group).swapaxes(0, 1), results.reshape(by_group).swapaxes(0, 1)


def _sources(
    spec: pb.LayerParameter, space: tuple[int, ...], positions: tuple[NDArray[np.intp], ...]
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """For each position and tap, the place in an input plane, and whether there is one."""
    window = window_of(options_in_3d(spec) if spec.type == "Convolution3D" else spec.convolution_param, len(space))
    taps = np.indices(window.kernel).reshape(len(space), -1)
    sources, inside = np.zeros(1, np.intp), np.ones(1, np.bool_)
    for size, position, tap, stride, pad, dilation in zip(space, positions, taps, *window[1:], strict=True):
        if spec.type == "Deconvolution":
            source, between = np.divmod(position[:, None] + pad - tap * dilation, stride)
            inside = inside & (between == 0)
        else:
            source = position[:, None] * stride - pad + tap * dilation
        inside = inside & (source >= 0) & (source < size)
        sources = sources * size + source
    return sources * inside, inside
