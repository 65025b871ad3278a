"""Pooling, and the pyramid of it. The size rule itself is `ops.Pool`'s."""

from typing import Any

from caffepy.errors import FieldError, ShapeError
from caffepy.graph import expr, ops
from caffepy.graph.core import FLOAT_MIN, Shape, Value
from caffepy.layers.context import LayerContext, positive, require_rank
from caffepy.layers.registry import register
from caffepy.schema import messages as pb


def _pair(options: Any, field: str) -> Shape:
    stem = field.removesuffix("_size")
    given = [options.HasField(f"{stem}_{axis}") for axis in "hw"]
    if any(given) and (options.HasField(field) or not all(given)):
        raise FieldError(f"{stem}_{'h' if given[0] else 'w'}", f"needs both {stem}_h and {stem}_w, and no {field}")
    return (
        (getattr(options, f"{stem}_h"), getattr(options, f"{stem}_w")) if any(given) else (getattr(options, field),) * 2
    )


def _window(options: pb.PoolingParameter) -> ops.Window | None:
    kernel, stride, pad = _pair(options, "kernel_size"), _pair(options, "stride"), _pair(options, "pad")
    if options.global_pooling:
        if any(kernel) or any(pad) or stride != (1, 1):
            raise FieldError("global_pooling", "cannot be used with a kernel size, a stride or padding")
        return None
    if not any(kernel):
        raise FieldError("kernel_size", "is missing", help="set kernel_size, or global_pooling: true")
    positive("kernel_size", min(kernel))
    positive("stride", min(stride))
    if pad[0] >= kernel[0] or pad[1] >= kernel[1]:
        raise FieldError("pad", f"{pad} must be smaller than the kernel, {kernel}")
    return ops.Window(kernel, stride, pad, (1, 1))


def _stochastic(layer: LayerContext, x: Value, window: ops.Window | None, round_up: bool) -> Value:
    """An element drawn in proportion to its value, or in testing the expectation of that."""
    if not layer.training:
        sums = ops.Pool("sum", window, round_up)
        return ops.apply(lambda squares, total: squares / (total + FLOAT_MIN), sums(ops.multiply(x, x)), sums(x))
    # In a race of exponential clocks, each wins in proportion to its rate.
    speeds = ops.apply(lambda x, chance: x / -expr.log(chance), x, layer.random(x))
    winners = ops.PoolWinner(ops.Pool("max", window, round_up))(speeds)
    return ops.reshape(ops.Gather(2)(ops.flatten(x, 2, 4), ops.flatten(winners, 2, 4)), winners.shape)


def _pool(layer: LayerContext, method: int, x: Value, window: ops.Window | None, round_up: bool = True) -> Value:
    if method == pb.PoolingParameter.STOCHASTIC:
        return _stochastic(layer, x, window, round_up)
    return ops.Pool("max" if method == pb.PoolingParameter.MAX else "average", window, round_up)(x)


@register("Pooling", tops=(1, 2))
def pooling(layer: LayerContext, x: Value) -> list[Value]:
    """MAX can also give, as a second top, where in its plane each maximum is."""
    options = layer.spec.pooling_param
    require_rank(x, 4, 4)
    window, round_up = _window(options), options.ceil_mode and options.round_mode == options.CEIL
    y = _pool(layer, options.pool, x, window, round_up)
    if layer.top_count == 2 and options.pool == options.MAX:
        return [y, ops.PoolWinner(ops.Pool("max", window, round_up))(x)]
    return [y]


@register("SPP")
def spatial_pyramid(layer: LayerContext, x: Value) -> Value:
    """Level i pools to 2^i bins a side, with a padded fixed kernel rather than adaptively."""
    options = layer.spec.spp_param
    require_rank(x, 4, 4)
    levels = []
    for level in range(positive("pyramid_height", options.pyramid_height)):
        bins = 2**level
        kernel = tuple(-(-size // bins) for size in x.shape[2:])
        pad = tuple((side * bins - size + 1) // 2 for side, size in zip(kernel, x.shape[2:], strict=True))
        if pad[0] >= kernel[0] or pad[1] >= kernel[1]:
            raise ShapeError(f"a map of {x.shape[2:]} cannot be cut into {bins} bins a side")
        levels.append(_pool(layer, options.pool, x, ops.Window(kernel, kernel, pad, (1, 1))))
    return ops.concat([ops.flatten(y, 1, 4) for y in levels], 1) if len(levels) > 1 else levels[0]
