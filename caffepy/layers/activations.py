"""Layers that map each element by itself."""

import math

from caffepy.errors import FieldError
from caffepy.graph import expr, ops
from caffepy.graph.core import Value
from caffepy.graph.expr import where
from caffepy.layers.context import LayerContext, require_rank
from caffepy.layers.param_str import ParamStr
from caffepy.layers.registry import register


def _leaky(x: expr.Expr, slope: float) -> expr.Expr:
    return where(x > 0, x, x * slope) if slope else expr.rectify(x)


@register("ReLU")
def relu(layer: LayerContext, x: Value) -> Value:
    return ops.apply(lambda x: _leaky(x, layer.spec.relu_param.negative_slope), x)


@register("ReLU6", origin="MobileNet ports")
def relu6(layer: LayerContext, x: Value) -> Value:
    slope = layer.spec.relu6_param.negative_slope
    return ops.apply(lambda x: where(x >= 6, 6, _leaky(x, slope)), x)


@register("PReLU")
def prelu(layer: LayerContext, x: Value) -> Value:
    options = layer.spec.prelu_param
    require_rank(x, 2)
    slope = layer.param(
        () if options.channel_shared else x.shape[1:2], options.filler if options.HasField("filler") else 0.25
    )
    return ops.apply(lambda x, slope: where(x > 0, x, x * slope), x, ops.align(slope, 1, x.rank))


@register("ELU")
def elu(layer: LayerContext, x: Value) -> Value:
    options = layer.spec.elu_param
    return ops.apply(lambda x: where(x > 0, x * getattr(options, "lambda"), (expr.exp(x) - 1) * options.alpha), x)


@register("Sigmoid")
def sigmoid(layer: LayerContext, x: Value) -> Value:
    return ops.apply(expr.sigmoid, x)


@register("TanH")
def tanh(layer: LayerContext, x: Value) -> Value:
    return ops.apply(expr.tanh, x)


@register("Swish")
def swish(layer: LayerContext, x: Value) -> Value:
    return ops.apply(lambda x: x * expr.sigmoid(x * layer.spec.swish_param.beta), x)


@register("BNLL")
def bnll(layer: LayerContext, x: Value) -> Value:
    """log(1 + exp(x)), without overflow."""
    return ops.apply(lambda x: expr.rectify(x) + expr.log(1 + expr.exp(where(x > 0, -x, x))), x)


@register("AbsVal")
def absval(layer: LayerContext, x: Value) -> Value:
    return ops.apply(abs, x)


@register("Threshold")
def threshold(layer: LayerContext, x: Value) -> Value:
    return ops.apply(lambda x: where(x > layer.spec.threshold_param.threshold, 1, 0), x)


@register("Clip")
def clip(layer: LayerContext, x: Value) -> Value:
    options = layer.spec.clip_param
    if not (options.HasField("min") and options.HasField("max")):
        raise FieldError("clip_param", "needs both min and max")
    return ops.apply(lambda x: expr.maximum(expr.minimum(x, options.max), options.min), x)


@register("Power")
def power(layer: LayerContext, x: Value) -> Value:
    """(scale * x + shift) ** power"""
    options = layer.spec.power_param
    return ops.apply(
        lambda x: ((x * options.scale if options.scale else expr.ZERO) + options.shift) ** options.power, x
    )


def _log_of_base(base: float) -> float:
    if base != -1 and not base > 0:
        raise FieldError("base", f"must be positive, or -1 for e, got {base:g}")
    return 1 if base == -1 else math.log(base)


@register("Exp")
def exp(layer: LayerContext, x: Value) -> Value:
    options = layer.spec.exp_param
    return ops.apply(lambda x: expr.exp((x * options.scale + options.shift) * _log_of_base(options.base)), x)


@register("Log")
def log(layer: LayerContext, x: Value) -> Value:
    options = layer.spec.log_param
    if options.base == 1:
        raise FieldError("base", "cannot be 1")
    return ops.apply(lambda x: expr.log(x * options.scale + options.shift) / _log_of_base(options.base), x)


@register("Dropout")
def dropout(layer: LayerContext, x: Value) -> Value:
    """Scales in training, or with Faster R-CNN's `scale_train: false` in testing."""
    options = layer.spec.dropout_param
    ratio = options.dropout_ratio
    if not (layer.training or options.sample_weights_test) or ratio == 0:
        return x if options.scale_train else ops.apply(lambda x: x * (1 - ratio), x)
    if not 0 < ratio < 1:
        raise FieldError("dropout_ratio", f"must be at least 0 and below 1, got {ratio:g}")
    gain = 1 / (1 - ratio) if options.scale_train else 1
    return ops.apply(lambda x, chance: x * where(chance < ratio, 0, gain), x, layer.random(x))


@register("spatial_dropout.SpatialDropoutLayer", origin="ENet", stands_in=True)
def spatial_dropout(layer: LayerContext, x: Value) -> Value:
    """Drops whole channels if its own `phase` is TRAIN, and scales by 1 / (1 - p) in either case."""
    options = ParamStr(layer, "p", "phase")
    require_rank(x, 2)
    ratio = options.number("p")
    if not 0 <= ratio < 1:
        raise FieldError("param_str", f"needs a p of at least 0 and below 1, got {ratio:g}")
    if options.text("phase") != "TRAIN":
        return ops.apply(lambda x: x * (1 / (1 - ratio)), x)
    chances = layer.random(ops.take(x, [(0, 1, 1)] * (x.rank - 2), 2))
    return ops.apply(lambda x, chance: x * where(chance < ratio, 0, 1 / (1 - ratio)), x, chances)
