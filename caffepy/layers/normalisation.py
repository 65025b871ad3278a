"""Layers that rescale values by statistics of their neighbours."""

from caffepy.errors import FieldError
from caffepy.graph import expr, ops
from caffepy.graph.core import Value
from caffepy.graph.expr import Expr, where
from caffepy.layers.context import LayerContext, canonical_axis, require_rank
from caffepy.layers.registry import register


@register("Softmax")
def softmax(layer: LayerContext, x: Value) -> Value:
    return ops.Softmax(canonical_axis(layer.spec.softmax_param.axis, x))(x)


def _moments(x: Value, axes: tuple[int, ...]) -> tuple[Value, Value]:
    """Both sums in one pass, around the mean of an eighth of the batch.

    That is within three deviations of the true mean, so subtracting the squares costs at most three bits.
    """
    guess = ops.mean(ops.take(x, [(0, -(-x.shape[0] // 8), 1)]), axes)
    error = ops.mean(ops.apply(lambda x, guess: x - guess, x, guess), axes)
    squares = ops.mean(ops.apply(lambda x, guess: (x - guess) ** 2, x, guess), axes)
    return ops.add(guess, error), ops.apply(lambda squares, error: expr.maximum(squares - error**2, 0), squares, error)


@register("BatchNorm")
def batch_norm(layer: LayerContext, x: Value) -> Value:
    """It has no gain or offset. Its blobs are running sums of the mean and the variance, and their weight."""
    options = layer.spec.batch_norm_param
    require_rank(x, 1)
    channels = x.shape[1:2] or (1,)
    stored = [layer.param(shape, learned=False) for shape in (channels, channels, (1,))]

    def unweighted(sums: Expr, weight: Expr) -> Expr:
        return sums * where(weight.equals(0), 0, 1 / weight)

    if options.use_global_stats if options.HasField("use_global_stats") else not layer.training:
        sums, squares = (ops.align(blob, min(1, x.rank - 1), x.rank) for blob in stored[:2])
        inverse = ops.apply(lambda *args: 1 / expr.sqrt(unweighted(*args) + options.eps), squares, stored[2])
        return ops.apply(
            lambda x, mean, inverse: (x - mean) * inverse, x, ops.apply(unweighted, sums, stored[2]), inverse
        )

    axes = (0, *range(2, x.rank))
    mean, variance = _moments(x, axes)
    count, keep = x.size // max(1, channels[0]), options.moving_average_fraction
    unbiased = count / (count - 1) if count > 1 else 1
    layer.update(0, ops.apply(lambda old, new: old * keep + new, stored[0], ops.reshape(mean, channels)))
    layer.update(1, ops.apply(lambda old, new: old * keep + new * unbiased, stored[1], ops.reshape(variance, channels)))
    layer.update(2, ops.apply(lambda old: old * keep + 1, stored[2]))
    return ops.Standardize(axes)(x, mean, ops.apply(lambda variance: 1 / expr.sqrt(variance + options.eps), variance))


@register("LRN")
def lrn(layer: LayerContext, x: Value) -> Value:
    options = layer.spec.lrn_param
    size = options.local_size
    require_rank(x, 4, 4)
    if size % 2 == 0:
        raise FieldError("local_size", f"must be odd, got {size}")
    if options.norm_region == options.ACROSS_CHANNELS:
        return ops.ResponseNorm(size, options.alpha, options.beta, options.k)(x)
    around = ops.Pool("average", ops.Window((size, size), (1, 1), (size // 2,) * 2, (1, 1)))
    ignoring_k = ops.ResponseNorm(size, options.alpha, options.beta, 1)
    return ops.apply(ignoring_k.formula, x, around(ops.multiply(x, x)))


@register("MVN")
def mvn(layer: LayerContext, x: Value) -> Value:
    """The top always has four axes, and eps is added outside the root."""
    options = layer.spec.mvn_param
    require_rank(x, 0, 4)
    x = ops.reshape(x, (*x.shape, 1, 1, 1, 1)[:4])
    axes = range(1 if options.across_channels else 2, 4)
    centred = ops.apply(lambda x, mean: x - mean, x, ops.mean(x, axes))
    if not options.normalize_variance:
        return centred
    variance = ops.mean(ops.multiply(centred, centred), axes)
    deviation = ops.apply(lambda variance: where(variance > 0, expr.sqrt(variance), 0), variance)  # No slope at 0.
    return ops.apply(lambda x, deviation: x / (deviation + options.eps), centred, deviation)


@register("Normalize")
def normalize(layer: LayerContext, x: Value) -> Value:
    """SSD's: to unit length over a sample, or over the channels of each pixel, then times a learned scale."""
    options = layer.spec.norm_param
    require_rank(x, 2)
    filler = options.scale_filler if options.HasField("scale_filler") else 1
    scale = ops.align(layer.param(() if options.channel_shared else x.shape[1:2], filler), 1, x.rank)
    squares = ops.reduce("sum", ops.multiply(x, x), range(1, x.rank if options.across_spatial else 2))
    inverse = ops.apply(lambda squares: 1 / expr.sqrt(squares + options.eps), squares)
    return ops.apply(lambda x, inverse, scale: x * inverse * scale, x, inverse, scale)
