"""Layers that add and multiply whole blobs."""

import math
from functools import reduce

from caffepy.errors import FieldError, ShapeError
from caffepy.graph import ops
from caffepy.graph.core import Shape, Value
from caffepy.graph.expr import where
from caffepy.layers.context import LayerContext, canonical_axis, positive, require_rank
from caffepy.layers.registry import register
from caffepy.schema import messages as pb


def project(x: Value, weights: Value, bias: Value | None = None) -> Value:
    """Rows times weights of shape (outputs, inputs)."""
    product = ops.matmul(x, ops.transpose(weights))
    return ops.add(product, bias) if bias else product


@register("InnerProduct")
def inner_product(layer: LayerContext, x: Value) -> Value:
    options = layer.spec.inner_product_param
    axis, outputs = canonical_axis(options.axis, x), positive("num_output", options.num_output)
    shape = (outputs, math.prod(x.shape[axis:]))
    weights = layer.param(shape[::-1] if options.transpose else shape, options.weight_filler)
    bias = layer.param((outputs,), options.bias_filler) if options.bias_term else None
    rows = ops.flatten(ops.flatten(x, axis, x.rank), 0, axis)
    y = project(rows, ops.transpose(weights) if options.transpose else weights, bias)
    return ops.reshape(y, (*x.shape[:axis], outputs))


@register("Eltwise", bottoms=(2, None))
def eltwise(layer: LayerContext, *bottoms: Value) -> Value:
    options = layer.spec.eltwise_param
    for name, x in zip(layer.spec.bottom, bottoms, strict=True):
        if x.shape != bottoms[0].shape:
            raise ShapeError(
                f'needs equal shapes, but "{layer.spec.bottom[0]}" is {bottoms[0].shape} and "{name}" is {x.shape}'
            )
    if len(options.coeff) not in (0, len(bottoms)):
        raise FieldError("coeff", f"must be given once for each of {len(bottoms)} bottoms, got {len(options.coeff)}")
    if options.operation == options.PROD:
        if options.coeff:
            raise FieldError("coeff", "does not apply to PROD")
        return reduce(ops.multiply, bottoms)
    if options.operation == options.MAX:  # In a tie the second bottom beats the first, and the later ones lose.
        pair = ops.apply(lambda a, b: where(a > b, a, b), *bottoms[:2])
        return reduce(lambda best, x: ops.apply(lambda best, x: where(x > best, x, best), best, x), bottoms[2:], pair)
    return reduce(ops.add, map(_scaled, bottoms, options.coeff) if options.coeff else bottoms)


def _scaled(x: Value, factor: float) -> Value:
    return ops.apply(lambda x: x * factor, x)


def _span(options: pb.ScaleParameter | pb.BiasParameter, x: Value, given: Value | None) -> tuple[int, Shape]:
    """The first axis of x that a scale or a bias covers, and its shape."""
    if given and not given.rank:
        return 0, ()
    axis = canonical_axis(options.axis, x)
    if given:
        if x.shape[axis : axis + given.rank] != given.shape:
            raise ShapeError(f"the second bottom, {given.shape}, does not match the first, {x.shape}, from axis {axis}")
        return axis, given.shape
    if not -1 <= options.num_axes <= x.rank - axis:
        raise FieldError("num_axes", f"{options.num_axes} is out of range from axis {axis} of shape {x.shape}")
    return axis, x.shape[axis:] if options.num_axes == -1 else x.shape[axis : axis + options.num_axes]


@register("Scale", bottoms=(1, 2))
def scale(layer: LayerContext, x: Value, given: Value | None = None) -> Value:
    options = layer.spec.scale_param
    axis, shape = _span(options, x, given)
    factor = ops.align(given or layer.param(shape, options.filler if options.HasField("filler") else 1), axis, x.rank)
    if not options.bias_term:
        return ops.multiply(x, factor)
    offset = ops.align(layer.param(shape, options.bias_filler), axis, x.rank)
    return ops.apply(lambda x, factor, offset: x * factor + offset, x, factor, offset)


@register("Bias", bottoms=(1, 2))
def bias(layer: LayerContext, x: Value, given: Value | None = None) -> Value:
    axis, shape = _span(layer.spec.bias_param, x, given)
    return ops.add(x, ops.align(given or layer.param(shape, layer.spec.bias_param.filler), axis, x.rank))


@register("Axpy", bottoms=3, origin="SENet")
def axpy(layer: LayerContext, a: Value, x: Value, b: Value) -> Value:
    """SENet's a * x + b, with one a for each image and channel."""
    require_rank(x, 2)
    if a.shape[:2] != x.shape[:2] or math.prod(a.shape[2:]) != 1 or b.shape != x.shape:
        raise ShapeError(f"needs bottoms (N, C), (N, C, H, W) and (N, C, H, W), got {a.shape}, {x.shape} and {b.shape}")
    return ops.apply(lambda a, x, b: a * x + b, ops.align(ops.flatten(a, 1, a.rank), 0, x.rank), x, b)


@register("Reduction")
def reduction(layer: LayerContext, x: Value) -> Value:
    """Over all axes from `axis` on."""
    options = layer.spec.reduction_param
    axis = canonical_axis(options.axis, x)
    if options.operation in (options.ASUM, options.SUMSQ):
        x = ops.apply(abs if options.operation == options.ASUM else lambda x: x * x, x)
    axes = range(axis, x.rank)
    y = ops.mean(x, axes) if options.operation == options.MEAN else ops.reduce("sum", x, axes)
    return _scaled(ops.reshape(y, x.shape[:axis]), options.coeff)
