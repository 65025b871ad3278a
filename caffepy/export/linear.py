"""Convolutions and matrix products, which take in the scaling and the offset that follow them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from caffepy.export.model import Operand, Tensor
from caffepy.export.sizes import is_fixed
from caffepy.export.translation import Affine, Numbers, Result, Translator, rule
from caffepy.graph import ops
from caffepy.graph.core import Shape, Value

_EPSILON = 1e-5


def _by_channel(values: Numbers, shape: Shape) -> Numbers | None:
    """One for each channel, if that is all that they vary with."""
    sizes = (1,) * (len(shape) - values.ndim) + values.shape
    if len(shape) < 2 or not is_fixed(shape[1]) or values.size != sizes[1]:
        return None
    return np.broadcast_to(values.reshape(-1), shape[1])


def scaled(g: Translator, x: Tensor, shape: Shape, factor: Numbers, offset: Numbers) -> Tensor:
    gains, offsets = _by_channel(factor, shape), _by_channel(offset, shape)
    if gains is not None and offsets is not None and factor.size > 1 and len(shape) > 2:
        statistics = np.zeros(shape[1]), np.full(shape[1], 1 - _EPSILON)
        weights = g.tensor(gains, "weight"), g.tensor(offsets, "bias")
        return g("BatchNormalization", x, *weights, *statistics, epsilon=_EPSILON)
    x = x if (factor == 1).all() else x * g.tensor(factor, "weight")
    return x + g.tensor(offset, "bias") if offset.any() else x


def _linear(
    g: Translator, y: Value, write: Callable[..., Tensor], weights: Numbers, times: Callable[[Numbers], Numbers]
) -> Affine:
    """`write` takes the weights and perhaps a bias. `times` gives the weights with each output's factor in them."""

    def folded(factor: Numbers, offset: Numbers) -> Tensor:
        gains, offsets = _by_channel(factor, y.shape), _by_channel(offset, y.shape)
        if gains is None:
            return scaled(g, write(g.tensor(weights, "weight")), y.shape, factor, offset)
        own = g.tensor(weights if (gains == 1).all() else times(gains.astype(np.float32)), "weight")
        if offsets is None or not offsets.any():
            return scaled(g, write(own), y.shape, np.ones(()), offset)
        return write(own, g.tensor(offsets, "bias"))

    return Affine(folded, g.scope)


def _geometry(window: ops.Window, groups: int) -> dict[str, Any]:
    sides = {"kernel_shape": window.kernel, "strides": window.stride, "pads": window.pad * 2}
    return {**sides, "dilations": window.dilation, "group": groups}


@rule(ops.Convolution)
def convolution(g: Translator, op: ops.Convolution, y: Value, x: Value, weights: Value) -> Result:
    source, values = g.tensor(x), g.known(weights)

    def write(*parameters: Operand) -> Tensor:
        return g("Conv", source, *parameters, **_geometry(op.window, op.groups))

    if values is None:
        return write(weights)
    return _linear(g, y, write, values, lambda gains: values * gains.reshape(-1, *[1] * (x.rank - 1)))


@rule(ops.TransposedConvolution)
def deconvolution(g: Translator, op: ops.TransposedConvolution, y: Value, x: Value, weights: Value) -> Result:
    source, values = g.tensor(x), g.known(weights)
    attributes = _geometry(op.window, op.groups) | ({"output_padding": op.extra} if any(op.extra) else {})

    def write(*parameters: Operand) -> Tensor:
        return g("ConvTranspose", source, *parameters, **attributes)

    if values is None:
        return write(weights)

    def times(gains: Numbers) -> Numbers:
        grouped = values.reshape(op.groups, len(values) // op.groups, values.shape[1], -1)
        return np.reshape(grouped * gains.reshape(op.groups, 1, -1, 1), values.shape)

    return _linear(g, y, write, values, times)


@rule(ops.MatMul)
def product(g: Translator, op: ops.MatMul, y: Value, left: Value, right: Value) -> Result:
    source, values = g.tensor(left), g.known(right)
    if values is None:
        return g("MatMul", source, right)

    def write(*parameters: Operand) -> Tensor:
        return g("Gemm", source, *parameters, transB=1)

    return _linear(g, y, write, values.T, lambda gains: values.T * gains[:, None])
