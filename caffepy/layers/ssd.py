"""The head of an SSD detector. Boxes are (x1, y1, x2, y2) as fractions of the image."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from caffepy.errors import FieldError, ShapeError
from caffepy.graph import expr, ops
from caffepy.graph.core import Array, Op, Shape, Value
from caffepy.layers.context import LayerContext, positive, require_rank
from caffepy.layers.registry import register
from caffepy.schema import messages as pb

Pair = tuple[float, float]


@dataclass(frozen=True)
class Priors(Op):
    """From a map and the image. Pairs are (x, y); in `image` and `step`, 0 means as the shapes imply."""

    sizes: tuple[Pair, ...]
    image: Pair
    step: Pair
    offsets: tuple[Pair, ...]
    clip: bool
    variances: tuple[float, ...]
    reads_data = False

    def shape(self, *shapes: Shape) -> Shape:
        return 1, 2, math.prod(shapes[0][2:]) * len(self.sizes) * len(self.offsets) * 4

    def compute(self, xp: Any, *arrays: Array) -> Array:
        cells, given_image = (xp.array(array.shape[:1:-1]) for array in arrays)
        image = xp.where(xp.array(self.image) > 0, xp.array(self.image), given_image)
        step = xp.where(xp.array(self.step) > 0, xp.array(self.step), image / cells)
        centres = (xp.stack(xp.meshgrid(*map(xp.arange, cells)), -1)[:, :, None, None] + xp.array(self.offsets)) * step
        halves = xp.array(self.sizes)[:, None] / 2
        boxes = xp.concatenate([(centres - halves) / image, (centres + halves) / image], -1)
        variances = xp.broadcast_to(xp.array(self.variances), boxes.shape)
        return xp.stack([boxes.clip(0, 1) if self.clip else boxes, variances]).reshape(1, 2, -1)


def _listed(options: pb.PriorBoxParameter, x: str, y: str) -> tuple[Pair, ...]:
    """OpenCV's pairs of fields."""
    if len(getattr(options, x)) != len(getattr(options, y)):
        raise FieldError(x, f"must be given as often as {y}")
    return tuple(zip(getattr(options, x), getattr(options, y), strict=True))


def prior_sizes(options: pb.PriorBoxParameter, rounded: Callable[[float], float] = int) -> tuple[Pair, ...]:
    """The fork truncates both sizes."""
    if listed := _listed(options, "width", "height"):
        return listed
    if not options.min_size or not all(0 < size < math.inf for size in options.min_size):
        raise FieldError("min_size", "must be given, and be positive")
    pairs = zip(options.min_size, options.max_size, strict=False)
    if len(options.max_size) not in (0, len(options.min_size)) or not all(low < high < math.inf for low, high in pairs):
        raise FieldError("max_size", "must be left out, or given for each min_size and be larger")
    ratios = [1.0]
    for ratio in options.aspect_ratio:
        if not 0 < ratio < math.inf:
            raise FieldError("aspect_ratio", f"must be positive, got {ratio:g}")
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if options.flip else [ratio]
    sizes: list[Pair] = []
    for at, side in enumerate(map(rounded, options.min_size)):
        sizes.append((side, side))
        sizes += [(math.sqrt(side * rounded(high)),) * 2 for high in options.max_size[at : at + 1]]
        sizes += [(side * math.sqrt(ratio), side / math.sqrt(ratio)) for ratio in ratios[1:]]
    return tuple(sizes)


@register("PriorBox", bottoms=2, origin="SSD")
def prior_box(layer: LayerContext, cells: Value, image: Value) -> Value:
    """One top for the whole batch: the boxes in channel 0 and their variances in channel 1."""
    options = layer.spec.prior_box_param
    require_rank(cells, 4, 4)
    require_rank(image, 4, 4)
    if len(options.variance) not in (0, 1, 4):
        raise FieldError("variance", f"must be given once or four times, got {len(options.variance)}")
    size = (options.img_w or options.img_size, options.img_h or options.img_size)
    step = (options.step_w or options.step, options.step_h or options.step)
    offsets = _listed(options, "offset_w", "offset_h") or ((options.offset, options.offset),)
    variances = tuple(options.variance) or (0.1,)
    return Priors(prior_sizes(options), size, step, offsets, options.clip, variances)(cells, image)


@dataclass(frozen=True)
class Detections(Op):
    """From the inputs and the result of `ops.Suppress`, whose classes leave out the background, to rows of
    [image, label, score, x1, y1, x2, y2], by image, label and falling score.
    """

    background: int
    keep_top_k: int | None
    dynamic = True
    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        return 1, 1, 1, 7

    def compute(self, xp: Any, *arrays: Array) -> Array:
        boxes, scores, survivors = arrays
        found = []
        for image, chosen in enumerate(survivors):
            classes, ranks = xp.nonzero(chosen >= 0)
            priors = chosen[classes, ranks].astype(xp.intp)
            best = xp.sort(xp.argsort(-scores[image, classes, priors], kind="stable")[: self.keep_top_k])
            classes, priors = classes[best], priors[best]
            rows = xp.full((len(best), 7), image, boxes.dtype)
            rows[:, 1] = classes + (classes >= self.background)
            rows[:, 2] = scores[image, classes, priors]
            rows[:, 3:] = boxes[image, classes % boxes.shape[1], :, priors]
            found.append(rows)
        if not any(map(len, found)):
            found = [xp.array([[image, *[-1] * 6] for image in range(len(scores))]).reshape(-1, 7)]
        return xp.concatenate(found)[None, None]


def _decode(options: pb.DetectionOutputParameter, offsets: Value, priors: Value) -> Value:
    """Offsets are (images, sets, 4, priors), and so are the boxes."""
    corners, variances = ops.split(ops.transpose(ops.Reshape(2, 3, (-1, 4))(priors), (0, 1, 3, 2)), 1, [1, 1])
    low, high = ops.split(corners, 2, [2, 2])
    variances = ops.apply(lambda variance: 1 if options.variance_encoded_in_target else variance, variances)
    pairs = zip(ops.split(offsets, 2, [2, 2]), ops.split(variances, 2, [2, 2]), strict=True)
    first, second = (ops.multiply(*pair) for pair in pairs)
    size = ops.apply(lambda low, high: 1 if options.code_type == pb.PriorBoxParameter.CORNER else high - low, low, high)
    if options.code_type == pb.PriorBoxParameter.CENTER_SIZE:
        centre = ops.apply(lambda shift, size, low, high: shift * size + (low + high) / 2, first, size, low, high)
        half = ops.apply(lambda growth, size: expr.exp(growth) * size / 2, second, size)
        ends = [ops.apply(lambda centre, half: centre - half, centre, half), ops.add(centre, half)]
    else:
        ends = [ops.add(ops.multiply(shift, size), end) for shift, end in ((first, low), (second, high))]
    boxes = ops.concat(ends, 2)
    return ops.apply(lambda x: expr.minimum(expr.maximum(x, 0), 1), boxes) if options.clip else boxes


def _without(x: Value, index: int) -> Value:
    parts = [ops.take(x, [span], 1) for span in ((0, index, 1), (index + 1, None, 1))]
    return ops.concat([part for part in parts if part.shape[1]] or parts, 1)


@register("DetectionOutput", bottoms=(3, 4), dynamic=True, origin="SSD")
def detection_output(layer: LayerContext, loc: Value, conf: Value, priors: Value, image: Value | None = None) -> Value:
    """It draws nothing and writes no file, so it has no use for a fourth bottom."""
    options, nms = layer.spec.detection_output_param, layer.spec.detection_output_param.nms_param
    require_rank(loc, 1)
    require_rank(priors, 3)
    if not priors.shape[0]:
        raise ShapeError(f"needs a set of priors, got shape {priors.shape}")
    images, classes, count = loc.shape[0], positive("num_classes", options.num_classes), priors.shape[2] // 4
    sets = 1 if options.share_location else classes
    if priors.size != 8 * count * priors.shape[0] or (loc.size, conf.size) != (
        images * count * sets * 4,
        images * count * classes,
    ):
        raise ShapeError(
            f"priors of shape {priors.shape} and {classes} classes need {count * sets * 4} offsets and "
            f"{count * classes} scores an image, got shapes {loc.shape} and {conf.shape}"
        )
    offsets = ops.transpose(ops.reshape(loc, (images, count, sets, 4)), (0, 2, 3, 1))
    boxes = _decode(options, offsets, ops.flatten(ops.take(priors, [(0, 1, 1)]), 2, priors.rank))
    background = options.background_label_id if options.background_label_id >= 0 else classes
    scores = _without(ops.transpose(ops.reshape(conf, (images, count, classes)), (0, 2, 1)), background)
    boxes = boxes if options.share_location else _without(boxes, background)
    least = options.confidence_threshold if options.HasField("confidence_threshold") else -math.inf
    top_k = nms.top_k if nms.HasField("top_k") and nms.top_k >= 0 else None
    survivors = ops.Suppress(least, top_k, nms.nms_threshold, nms.eta)(boxes, scores)
    return Detections(background, options.keep_top_k if options.keep_top_k >= 0 else None)(boxes, scores, survivors)
