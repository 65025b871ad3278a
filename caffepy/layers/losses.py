"""Losses and Accuracy. Their tops have no axes, and labels get no gradient."""

import math

from caffepy.errors import FieldError, ShapeError
from caffepy.formats import paths
from caffepy.formats.blobproto import read_blob
from caffepy.graph import expr, ops
from caffepy.graph.core import FLOAT_MIN, Value
from caffepy.graph.expr import Expr, where
from caffepy.layers.context import LayerContext, canonical_axis, require_rank
from caffepy.layers.registry import register
from caffepy.layers.selection import checked_indices, rows_at
from caffepy.schema import messages as pb

_LEAST_PROBABILITY = 1e-20


class _Classes:
    """Scores as (samples, classes, positions), beside their labels."""

    def __init__(self, layer: LayerContext, x: Value, labels: Value, axis: int, ignored: int | None = None) -> None:
        self.scores = ops.flatten(ops.flatten(x, axis + 1, x.rank), 0, axis)
        samples, classes, positions = self.scores.shape
        if labels.size != samples * positions:
            raise ShapeError(f"scores of shape {x.shape} need {samples * positions} labels, got shape {labels.shape}")
        self.labels = checked_indices(layer, "label", ops.reshape(labels, (samples, 1, positions)), classes, ignored)
        self.counted = ops.apply(
            lambda label: 1 if ignored is None else where(label.equals(ignored), 0, 1), self.labels
        )
        self.one_hot = ops.apply(
            lambda at, label: where(at.equals(label), 1, 0), ops.positions(self.scores, 1), self.labels
        )

    def of_label(self, x: Value) -> Value:
        return ops.reduce("sum", _masked(x, self.one_hot), [1])


def _masked(x: Value, mask: Value) -> Value:
    return ops.apply(lambda x, mask: where(mask > 0, x, 0), x, mask)


def _ignored(options: pb.LossParameter | pb.AccuracyParameter) -> int | None:
    return options.ignore_label if options.HasField("ignore_label") else None


def _normalisation(options: pb.LossParameter, default: int) -> int:
    if options.HasField("normalize") and not options.HasField("normalization"):
        return options.VALID if options.normalize else options.BATCH_SIZE
    return options.normalization if options.HasField("normalization") else default


def _divisor(options: pb.LossParameter, mode: int, terms: Value) -> float:
    """If all terms count."""
    fixed: dict[int, float] = {options.BATCH_SIZE: terms.shape[0], options.NONE: 1}
    return max(1, (fixed | {options.PRE_FIXED: options.pre_fixed_normalizer}).get(mode, terms.size))


def _normalised_loss(layer: LayerContext, terms: Value, counted: Value, x: Value, slope: Value, default: int) -> Value:
    """The sum of the counted terms over what `loss_param` asks for. `slope` is a term's derivative by x."""
    options = layer.spec.loss_param
    mode = _normalisation(options, default)

    def divided(x: Value) -> Value:
        if mode != options.VALID or not options.HasField("ignore_label"):
            return ops.apply(lambda x: x / _divisor(options, mode, terms), x)
        return ops.apply(lambda x, count: x / expr.maximum(count, 1), x, ops.total(counted))

    return ops.with_slopes(divided(ops.total(_masked(terms, counted))), (x, divided(_masked(slope, counted))))


def _per_sample(terms: Value, samples: int) -> Value:
    return ops.apply(lambda total: total / samples, ops.total(terms))


@register("SoftmaxWithLoss", bottoms=2, tops=(1, 2), loss=True)
def softmax_loss(layer: LayerContext, x: Value, labels: Value) -> list[Value]:
    """The probability is clamped in the loss but not in its gradient. A second top gets the probabilities."""
    classes = _Classes(
        layer, x, labels, canonical_axis(layer.spec.softmax_param.axis, x), _ignored(layer.spec.loss_param)
    )
    chances = ops.Softmax(1)(classes.scores)
    terms = ops.apply(lambda p: -expr.log(expr.maximum(p, FLOAT_MIN)), classes.of_label(chances))
    slope = ops.apply(lambda p, hot: p - hot, chances, classes.one_hot)
    loss = _normalised_loss(layer, terms, classes.counted, classes.scores, slope, pb.LossParameter.VALID)
    return [loss, ops.stop_gradient(ops.reshape(chances, x.shape))][: layer.top_count]


def _gain_file(layer: LayerContext) -> Value:
    options = layer.spec.infogain_loss_param
    if not options.HasField("source"):
        raise FieldError("infogain_loss_param", "needs a source, since there is no third bottom")
    return layer.table(lambda: read_blob(paths.find(options.source, layer.folders)))


@register("InfogainLoss", bottoms=(2, 3), tops=(1, 2), loss=True)
def infogain_loss(layer: LayerContext, x: Value, labels: Value, gains: Value | None = None) -> list[Value]:
    """Softmax, then cross-entropy against the label's row of a matrix. A second top gets the probabilities."""
    axis = canonical_axis(layer.spec.infogain_loss_param.axis, x)
    classes, gains = _Classes(layer, x, labels, axis, _ignored(layer.spec.loss_param)), gains or _gain_file(layer)
    samples, count, positions = classes.scores.shape
    if gains.size != count * count:
        raise ShapeError(f"{count} classes need a {count} x {count} matrix of gains, got shape {gains.shape}")
    rows = rows_at(ops.reshape(gains, (count, count)), _masked(classes.labels, classes.counted))
    rows = ops.transpose(ops.reshape(rows, (samples, positions, count)), (0, 2, 1))
    chances = ops.Softmax(1)(classes.scores)
    terms = ops.apply(lambda gain, p: -gain * expr.log(expr.maximum(p, _LEAST_PROBABILITY)), rows, chances)
    slope = ops.apply(lambda p, total, gain: p * total - gain, chances, ops.reduce("sum", rows, [1]), rows)
    terms = ops.reduce("sum", terms, [1])
    loss = _normalised_loss(layer, terms, classes.counted, classes.scores, slope, pb.LossParameter.VALID)
    return [loss, ops.stop_gradient(ops.reshape(chances, x.shape))][: layer.top_count]


def _flat_classes(layer: LayerContext, x: Value, labels: Value) -> _Classes:
    require_rank(x, 1)
    return _Classes(layer, ops.flatten(x, 1, x.rank), labels, 1)


@register("MultinomialLogisticLoss", bottoms=2, loss=True)
def multinomial_loss(layer: LayerContext, x: Value, labels: Value) -> Value:
    """On probabilities, which are clamped in both the loss and its gradient."""
    classes = _flat_classes(layer, x, labels)
    chance = ops.apply(lambda p: expr.maximum(p, _LEAST_PROBABILITY), classes.of_label(classes.scores))
    slope = _masked(ops.apply(lambda p: -1 / p / x.shape[0], chance), classes.one_hot)
    return ops.with_slopes(_per_sample(ops.apply(lambda p: -expr.log(p), chance), x.shape[0]), (classes.scores, slope))


@register("HingeLoss", bottoms=2, loss=True)
def hinge_loss(layer: LayerContext, x: Value, labels: Value) -> Value:
    options, classes = layer.spec.hinge_loss_param, _flat_classes(layer, x, labels)
    power = 2 if options.norm == options.L2 else 1
    terms = ops.apply(lambda x, hot: expr.rectify(1 + where(hot > 0, -x, x)) ** power, classes.scores, classes.one_hot)
    return _per_sample(terms, x.shape[0])


def _like(x: Value, other: Value) -> Value:
    require_rank(x, 1)
    if other.shape[:1] != x.shape[:1] or other.size != x.size:
        raise ShapeError(f"needs bottoms with equally many samples and values, got {x.shape} and {other.shape}")
    return ops.reshape(other, x.shape)


@register("EuclideanLoss", bottoms=2, loss=True)
def euclidean_loss(layer: LayerContext, x: Value, target: Value) -> Value:
    return _per_sample(ops.apply(lambda x, target: (x - target) ** 2, x, _like(x, target)), 2 * x.shape[0])


@register("SmoothL1Loss", bottoms=(2, 4), tops=(1, 2), loss=True, origin="Faster R-CNN, R-FCN, SSD")
def smooth_l1_loss(layer: LayerContext, x: Value, target: Value, *weights: Value) -> list[Value]:
    """Further bottoms weigh the differences, and then the terms. A second top gets the sums over the channels."""
    sharpness, options = layer.spec.smooth_l1_loss_param.sigma**2, layer.spec.loss_param
    require_rank(x, 1, 4)
    if not sharpness > 0:
        raise FieldError("sigma", "cannot be 0")

    def term(x: Expr, target: Expr, inner: expr.Term = 1, outer: expr.Term = 1) -> Expr:
        gap = abs((x - target) * inner)
        return where(gap < 1 / sharpness, gap * gap * (sharpness / 2), gap - 0.5 / sharpness) * outer

    terms = ops.apply(term, x, _like(x, target), *(ops.stop_gradient(_like(x, weight)) for weight in weights))
    sums = ops.reduce("sum", ops.align(terms, 0, 4), [1])
    mode = _normalisation(options, options.VALID if layer.spec.HasField("loss_param") else options.BATCH_SIZE)
    loss = ops.apply(lambda total: total / _divisor(options, mode, sums), ops.total(terms))
    return [loss, ops.stop_gradient(sums)][: layer.top_count]


@register("SigmoidCrossEntropyLoss", bottoms=2, loss=True)
def sigmoid_loss(layer: LayerContext, x: Value, target: Value) -> Value:
    ignored, target = _ignored(layer.spec.loss_param), _like(x, target)

    def counted(target: Expr) -> expr.Term:
        if ignored is None:
            return 1
        past = abs(target) if ignored == 0 else (target - ignored) * math.copysign(1, ignored)
        return where(past < 0, 1, where(past < 1, 0, 1))  # Caffe truncates the target before comparing.

    terms = ops.apply(lambda x, t: x * (where(x >= 0, 1, 0) - t) + expr.log(1 + expr.exp(-abs(x))), x, target)
    slope = ops.apply(lambda x, t: expr.sigmoid(x) - t, x, target)
    return _normalised_loss(layer, terms, ops.apply(counted, target), x, slope, pb.LossParameter.BATCH_SIZE)


@register("ContrastiveLoss", bottoms=3, loss=True)
def contrastive_loss(layer: LayerContext, a: Value, b: Value, similar: Value) -> Value:
    """Pulls similar pairs together, and pushes the others `margin` apart."""
    options, b, samples = layer.spec.contrastive_loss_param, _like(a, b), a.shape[0]
    if similar.size != samples:
        raise ShapeError(f"{samples} pairs need {samples} labels, got shape {similar.shape}")
    difference = ops.apply(lambda a, b: a - b, a, b)
    squared = ops.reduce("sum", ops.multiply(difference, difference), range(1, a.rank))

    def shortfall(squared: Expr) -> Expr:
        return expr.rectify(options.margin - (squared if options.legacy_version else expr.sqrt(squared)))

    def term(squared: Expr, similar: Expr) -> Expr:
        return where(abs(similar) >= 1, squared, shortfall(squared) ** (1 if options.legacy_version else 2))

    def pull(squared: Expr, similar: Expr) -> Expr:
        gap = shortfall(squared)
        push = where(gap > 0, 1, 0) if options.legacy_version else gap / (expr.sqrt(squared) + 1e-4)
        return where(abs(similar) >= 1, 1, -push) / samples

    similar = ops.reshape(similar, squared.shape)
    slope = ops.multiply(difference, ops.apply(pull, squared, similar))
    return ops.with_slopes(_per_sample(ops.apply(term, squared, similar), 2 * samples), (difference, slope))


@register("Accuracy", bottoms=2, tops=(1, 2))
def accuracy(layer: LayerContext, x: Value, labels: Value) -> list[Value]:
    """A class that ties with the label's counts against it. A second top gets the accuracy of each class."""
    options = layer.spec.accuracy_param
    classes = _Classes(layer, ops.stop_gradient(x), labels, canonical_axis(options.axis, x), _ignored(options))
    count = classes.scores.shape[1]
    if not 1 <= options.top_k <= count:
        raise FieldError("top_k", f"must be from 1 to the {count} classes, got {options.top_k}")
    rivals = ops.apply(lambda x, own: where(x < own, 0, 1), classes.scores, classes.of_label(classes.scores))
    hits = ops.apply(lambda rank: where(rank > options.top_k, 0, 1), ops.reduce("sum", rivals, [1]))

    def rate(mask: Value, axes: list[int]) -> Value:
        sums = [ops.reduce("sum", x, axes) for x in (_masked(hits, mask), mask)]
        return ops.apply(lambda hits, cases: hits / expr.maximum(cases, 1), *sums)

    per_class = rate(ops.multiply(classes.one_hot, classes.counted), [0, 2])
    return [ops.reshape(rate(classes.counted, [0, 2]), ()), ops.reshape(per_class, (count,))][: layer.top_count]
