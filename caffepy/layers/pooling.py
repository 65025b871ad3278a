"""Pooling, and the pyramid of it. The size rule itself is `ops.Pool`'s."""

import operator
from dataclasses import replace

from caffepy.errors import FieldError, ShapeError
from caffepy.graph import expr, ops
from caffepy.graph.core import FLOAT_MIN, Shape, Value
from caffepy.layers.context import LayerContext, positive, require_rank
from caffepy.layers.registry import register
from caffepy.schema import messages as pb


def _per_axis(options: pb.PoolingParameter, field: str, axes: int) -> Shape:
    stem = field.removesuffix("_size")
    given = [options.HasField(f"{stem}_{axis}") for axis in "hw"]
    if options.HasField(f"{stem}_shape"):
        sizes = tuple(getattr(options, f"{stem}_shape").dim)
        if any(given) or options.HasField(field):
            raise FieldError(f"{stem}_shape", f"cannot be given together with {field}, {stem}_h or {stem}_w")
        if len(sizes) != axes or min(sizes) < 0:
            raise FieldError(f"{stem}_shape", f"needs a size for each of {axes} spatial axes, got {list(sizes)}")
        return sizes
    if not any(given):
        return (getattr(options, field),) * axes
    if options.HasField(field) or not all(given):
        raise FieldError(f"{stem}_{'h' if given[0] else 'w'}", f"needs both {stem}_h and {stem}_w, and no {field}")
    if axes != 2:
        raise FieldError(f"{stem}_h", f"and {stem}_w need two spatial axes, but the bottom has {axes}")
    return getattr(options, f"{stem}_h"), getattr(options, f"{stem}_w")


def _checked_window(kernel: Shape, stride: Shape, pad: Shape) -> ops.Window:
    positive("kernel_size", min(kernel))
    positive("stride", min(stride))
    if any(map(operator.ge, pad, kernel)):
        raise FieldError("pad", f"{pad} must be smaller than the kernel, {kernel}")
    return ops.Window(kernel, stride, pad, (1,) * len(kernel))


def _window(options: pb.PoolingParameter, axes: int) -> ops.Window | None:
    kernel, stride, pad = (_per_axis(options, field, axes) for field in ("kernel_size", "stride", "pad"))
    if options.global_pooling:
        if any(kernel) or any(pad) or stride != (1,) * axes:
            raise FieldError("global_pooling", "cannot be used with a kernel size, a stride or padding")
        return None
    if not any(kernel):
        raise FieldError("kernel_size", "is missing", help="set kernel_size, or global_pooling: true")
    return _checked_window(kernel, stride, pad)


def _stochastic(layer: LayerContext, x: Value, maxima: ops.Pool) -> Value:
    """An element drawn in proportion to its value, or in testing the expectation of that."""
    require_rank(x, 4, 4)
    if not layer.training:
        sums = replace(maxima, kind="sum")
        return ops.apply(lambda squares, total: squares / (total + FLOAT_MIN), sums(ops.multiply(x, x)), sums(x))
    # In a race of exponential clocks, each wins in proportion to its rate.
    speeds = ops.apply(lambda x, chance: x / -expr.log(chance), x, layer.random(x))
    winners = ops.PoolWinner(maxima)(speeds)
    return ops.reshape(ops.Gather(2)(ops.flatten(x, 2, 4), ops.flatten(winners, 2, 4)), winners.shape)


def _pool(layer: LayerContext, method: int, x: Value, maxima: ops.Pool) -> Value:
    """Over the windows of `maxima`."""
    if method == pb.PoolingParameter.STOCHASTIC:
        return _stochastic(layer, x, maxima)
    return (maxima if method == pb.PoolingParameter.MAX else replace(maxima, kind="average"))(x)


@register("Pooling", tops=(1, 2))
def pooling(layer: LayerContext, x: Value) -> list[Value]:
    """Over all axes after the second. MAX can also give, as a second top, where in its channel each maximum is."""
    options = layer.spec.pooling_param
    require_rank(x, 3)
    round_up = options.ceil_mode and options.round_mode == options.CEIL
    maxima = ops.Pool("max", _window(options, x.rank - 2), round_up, not options.exclude_pad, options.all_ties)
    y = _pool(layer, options.pool, x, maxima)
    return [y, ops.PoolWinner(maxima)(x)] if layer.top_count == 2 and options.pool == options.MAX else [y]


@register("Pooling3D", origin="C3D")
def pooling_3d(layer: LayerContext, x: Value) -> Value:
    """It never drops a last window, and each of equal maxima gets the gradient."""
    require_rank(x, 5, 5)
    spec = layer.spec
    options = spec.pooling3d_param if spec.HasField("pooling3d_param") else spec.pooling_param  # As in C3D 1.0.
    if options.pad and options.pool != options.AVE:
        raise FieldError("pad", "is for AVE only")
    kernel = (positive("kernel_depth", options.kernel_depth), options.kernel_size, options.kernel_size)
    stride = (positive("temporal_stride", options.temporal_stride), options.stride, options.stride)
    window = _checked_window(kernel, stride, (0, options.pad, options.pad))
    return _pool(layer, options.pool, x, ops.Pool("max", window, all_ties=True, keeps_last=True))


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
        levels.append(_pool(layer, options.pool, x, ops.Pool("max", ops.Window(kernel, kernel, pad, (1, 1)))))
    return ops.concat([ops.flatten(y, 1, 4) for y in levels], 1) if len(levels) > 1 else levels[0]
