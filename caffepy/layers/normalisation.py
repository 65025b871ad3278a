"""Layers that rescale values by statistics of their neighbours."""

from collections.abc import Callable

from caffepy.errors import FieldError
from caffepy.graph import expr, ops
from caffepy.graph.core import Shape, Value
from caffepy.graph.expr import Expr, where
from caffepy.layers.context import LayerContext, canonical_axis, require_rank
from caffepy.layers.registry import register
from caffepy.schema import messages as pb


@register("Softmax")
def softmax(layer: LayerContext, x: Value) -> Value:
    return ops.Softmax(canonical_axis(layer.spec.softmax_param.axis, x))(x)


def _uses_stored(layer: LayerContext) -> bool:
    options = layer.spec.batch_norm_param
    return options.use_global_stats if options.HasField("use_global_stats") else not layer.training


def _per_channel(values: Value, x: Value) -> Value:
    return ops.align(values, min(1, x.rank - 1), x.rank)


def _inverse_deviation(variance: Value, eps: float) -> Value:
    return ops.apply(lambda variance: 1 / expr.sqrt(variance + eps), variance)


def _by_statistics(x: Value, mean: Value, variance: Value, eps: float) -> Value:
    statistics = _per_channel(mean, x), _per_channel(_inverse_deviation(variance, eps), x)
    return ops.apply(lambda x, mean, inverse: (x - mean) * inverse, x, *statistics)


def _by_batch(x: Value, eps: float, *, unbiased: bool = True) -> tuple[Value, Value, Value]:
    """Also gives the batch's mean and variance."""
    axes, channels = (0, *range(2, x.rank)), x.shape[1:2] or (1,)
    mean, variance = (ops.Moment(axes, order)(x) for order in (1, 2))
    count = x.size // max(1, channels[0])
    correction = count / (count - 1) if unbiased and count > 1 else 1
    reported = ops.apply(lambda x: x * correction, ops.reshape(variance, channels))
    return ops.Standardize(axes)(x, mean, _inverse_deviation(variance, eps)), ops.reshape(mean, channels), reported


def _track(layer: LayerContext, x: Value, at: int, formula: Callable[..., Expr], old: Value, *others: Value) -> None:
    """A batch of nothing, as a Filter may leave, has no statistics to add."""
    layer.update(at, ops.apply(formula, old, *others) if x.size else old)


def _affine(y: Value, gain: Value, offset: Value) -> Value:
    factors = [_per_channel(ops.flatten(x, 0, x.rank), y) for x in (gain, offset)]
    return ops.apply(lambda y, gain, offset: y * gain + offset, y, *factors)


@register("BatchNorm")
def batch_norm(layer: LayerContext, x: Value) -> Value:
    """BVLC's has no gain or offset. Its blobs are running sums of the mean and the variance, and their weight."""
    options = layer.spec.batch_norm_param
    require_rank(x, 1)
    channels = x.shape[1:2] or (1,)
    if options.scale_bias or options.HasField("scale_filler") or options.HasField("bias_filler"):
        return _nvcaffe_batch_norm(layer, x, channels)
    stored = [layer.param(shape, learned=False) for shape in (channels, channels, (1,))]

    def unweighted(sums: Expr, weight: Expr) -> Expr:
        return sums * where(weight.equals(0), 0, 1 / weight)

    if _uses_stored(layer):
        mean, variance = (ops.apply(unweighted, sums, stored[2]) for sums in stored[:2])
        return _by_statistics(x, mean, variance, options.eps)
    y, *moments = _by_batch(x, options.eps)
    keep = options.moving_average_fraction
    for at, moment in enumerate(moments):
        _track(layer, x, at, lambda old, new: old * keep + new, stored[at], moment)
    _track(layer, x, 2, lambda old: old * keep + 1, stored[2])
    return y


def _nvcaffe_batch_norm(layer: LayerContext, x: Value, channels: Shape) -> Value:
    """The blobs are the mean and the variance ready for use, one unused value, a gain and an offset."""
    options, specs = layer.spec.batch_norm_param, layer.spec.param
    stored = [layer.param(shape, fill, learned=False) for shape, fill in ((channels, 0), (channels, 0), ((1,), 1))]
    gain = layer.param(channels, options.scale_filler if options.HasField("scale_filler") else 1)
    offset = layer.param(channels, options.bias_filler)
    for at, spec in enumerate(specs):  # The fork overrules the prototxt.
        spec.lr_mult = spec.decay_mult = at >= len(stored)
    eps = max(options.eps, 1e-5)
    if _uses_stored(layer):
        y = _by_statistics(x, stored[0], stored[1], eps)
    else:
        y, *moments = _by_batch(x, eps)
        keep = ops.apply(lambda first: where(first > 0, 0, options.moving_average_fraction), layer.is_first_pass())
        for at, moment in enumerate(moments):
            _track(layer, x, at, lambda old, new, keep: old * keep + new * (1 - keep), stored[at], moment, keep)
    return _affine(y, gain, offset)


def is_pspnets(spec: pb.LayerParameter) -> bool:
    """Whether a BN layer is PSPNet's rather than SegNet's."""
    fields = ("slope_filler", "bias_filler", "momentum", "frozen", "eps")
    return any(field.name in fields for field, _ in spec.bn_param.ListFields()) or len(spec.param) == 4


@register("BN", tops=(1, 3), origin="SegNet and ENet; PSPNet")
def bn(layer: LayerContext, x: Value) -> list[Value]:
    """Two layers of one name, told apart by their fields. SegNet's has two blobs, and PSPNet's four."""
    options = layer.spec.bn_param
    require_rank(x, 2, 4)
    shape = (1, x.shape[1], 1, 1)
    if is_pspnets(layer.spec):
        return [_pspnet_bn(layer, x, shape)]
    gain, offset = layer.param(shape, options.scale_filler), layer.param(shape, options.shift_filler)
    if options.bn_mode == options.INFERENCE:  # The statistics have been folded into the blobs.
        return [_affine(x, gain, offset)]
    y, *moments = _by_batch(x, 1e-9, unbiased=False)
    return [_affine(y, gain, offset), *(ops.stop_gradient(ops.reshape(z, shape)) for z in moments)][: layer.top_count]


def _pspnet_bn(layer: LayerContext, x: Value, shape: Shape) -> Value:
    options = layer.spec.bn_param
    gain, offset = (
        layer.param(shape, x, learned=not options.frozen) for x in (options.slope_filler, options.bias_filler)
    )
    stored = [layer.param(shape, fill, learned=False) for fill in (0, 1)]
    if options.frozen or not layer.training:
        mean, variance = (ops.flatten(statistic, 0, 4) for statistic in stored)
        return _affine(_by_statistics(x, mean, variance, options.eps), gain, offset)
    y, *moments = _by_batch(x, options.eps, unbiased=False)
    keep = options.momentum
    for at, (old, new) in enumerate(zip(stored, moments, strict=True), 2):
        _track(layer, x, at, lambda old, new: old * keep + new * (1 - keep), old, ops.reshape(new, shape))
    return _affine(y, gain, offset)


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


@register("Normalize", origin="SSD")
def normalize(layer: LayerContext, x: Value) -> Value:
    """SSD's: to unit length over a sample, or over the channels of each pixel, then times a learned scale."""
    options = layer.spec.norm_param
    require_rank(x, 2)
    filler = options.scale_filler if options.HasField("scale_filler") else 1
    scale = ops.align(layer.param(() if options.channel_shared else x.shape[1:2], filler), 1, x.rank)
    squares = ops.reduce("sum", ops.multiply(x, x), range(1, x.rank if options.across_spatial else 2))
    inverse = ops.apply(lambda squares: 1 / expr.sqrt(squares + options.eps), squares)
    return ops.apply(lambda x, inverse, scale: x * inverse * scale, x, inverse, scale)
