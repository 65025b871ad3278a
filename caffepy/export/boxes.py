"""The heads of detectors."""

import itertools
import math

import numpy as np

from caffepy.export.model import Operand, Tensor
from caffepy.export.translation import Result, Translator, inexpressible, rule
from caffepy.graph import ops
from caffepy.graph.core import Value
from caffepy.layers.ssd import Detections, Priors
from caffepy.layers.yolo import RankedDetections

_MOST_PICKED = 256


def _best(g: Translator, scores: Operand, axis: int, most: int | None) -> list[Tensor]:
    """The values and their places. Of equals, the first comes first."""
    count = g.size(scores, axis)
    return g.several(2, "TopK", scores, count if most is None else g("Min", count, most), axis=axis)


@rule(Priors)
def priors(g: Translator, op: Priors, y: Value, cells: Value, image: Value) -> Result:
    """Only for a dynamic size; otherwise they are a constant."""
    halves = np.repeat(np.array(op.sizes) / 2, len(op.offsets), 0)
    offsets = np.tile(np.array(op.offsets, float), (len(op.sizes), 2))
    counts, sides = (g("Gather", g("Shape", x), [3, 2, 3, 2]).floats() for x in (cells, image))
    fixed_sides, fixed_steps = np.array(op.image * 2, float), np.array(op.step * 2, float)
    sides = g("Where", fixed_sides > 0, fixed_sides, sides) if fixed_sides.any() else sides
    steps = g("Where", fixed_steps > 0, fixed_steps, sides / counts) if fixed_steps.any() else sides / counts
    columns = g("Reshape", g.count_to(cells.shape[3]).floats(), [-1, 1, 1]) * np.array([1.0, 0, 1, 0])
    rows = g("Reshape", g.count_to(cells.shape[2]).floats(), [-1, 1, 1, 1]) * np.array([0.0, 1, 0, 1])
    boxes = ((rows + (columns + offsets)) * steps + np.hstack([-halves, halves])) / sides
    boxes = g("Clip", boxes, 0.0, 1.0) if op.clip else boxes
    variances = g("Expand", np.array(op.variances, float), g("Shape", boxes))
    return g("Reshape", g("Concat", boxes, variances, axis=0), [1, 2, -1])


def _overlaps(g: Translator, corners: Tensor, place: Tensor) -> Tensor:
    """Of all boxes (groups, boxes, 4) with the one of each group at `place` (groups, 1, 1), as (groups, 1, boxes)."""
    pairs = [(g.part(x, 2, 0, 2), g.part(x, 2, 2, 4)) for x in (corners, g("GatherND", corners, place, batch_dims=1))]
    (low, high), (own_low, own_high) = pairs
    extents = high - low, own_high - own_low, g("Relu", g("Min", high, own_high) - g("Max", low, own_low))
    area, own_area, shared = (g("ReduceProd", sides, axes=[2]) for sides in extents)
    return g("Transpose", g("Where", shared > 0.0, shared / (area + own_area - shared), 0.0), perm=(0, 2, 1))


def _survivors(g: Translator, op: ops.Suppress, corners: Tensor, scores: Tensor) -> Tensor:
    """1 for those of the sorted boxes that stay. While the limit still decays, they are picked one at a time."""
    count, limit, worst = g.size(scores, 2), float(op.most_overlap), g.tensor(0.0)
    marks = g("ConstantOfShape", g("Shape", scores))
    for picked in itertools.count():
        if not (op.decay < 1 and limit > 0.5):
            break
        if picked == _MOST_PICKED:
            raise inexpressible("suppression with an eta so near to 1")
        first, limit = g("ArgMax", scores, axis=2), limit * op.decay
        is_first = g("Equal", g.count_to(count), first)
        marks = marks + (is_first & (scores > float(op.least_score))).floats()
        worst = g("Max", worst, _overlaps(g, corners, first))
        scores = g("Where", g("Or", is_first, worst > limit), -math.inf, scores)
    limits = (np.array([number], float) for number in (min(limit, 1), op.least_score))
    chosen = g("NonMaxSuppression", corners, scores, count, *limits)
    return g("ScatterND", marks, chosen, g("Expand", 1.0, g.size(chosen, 0)))


@rule(ops.Suppress)
def suppress(g: Translator, op: ops.Suppress, y: Value, boxes: Value, scores: Value) -> Result:
    """NonMaxSuppression has no `top_k`, so each image and class is a batch entry of its own best boxes."""
    best, places = _best(g, scores, 2, op.top_k)
    count, rows, shared = g.size(places, 2), g("Transpose", boxes, perm=(0, 1, 3, 2)), boxes.shape[1] == 1
    rows = g("Squeeze", rows, [1]) if shared else rows
    corners = g("GatherND", rows, g("Unsqueeze", places, [3]), batch_dims=1 if shared else 2)
    low, high = g.part(corners, 3, 0, 2), g.part(corners, 3, 2, 4)
    corners = g("Concat", low, g("Max", low, high), axis=3)  # An inverted box overlaps nothing; ONNX would flip it.
    corners = g("Reshape", corners, g("Concat", [-1], count, [4], axis=0))
    marks = _survivors(g, op, corners, g("Reshape", best, g("Concat", [-1, 1], count, axis=0)))
    # Distinct keys, since not every runtime's TopK keeps equals in order.
    keys = g("Reshape", marks, g("Shape", places)) * (count - g.count_to(count)).floats()
    survives, order = _best(g, keys, 2, op.most_survivors)
    return g("Where", survives > 0.0, g("GatherElements", places, order, axis=2), -1).floats()


def _or_placeholders(g: Translator, rows: Tensor, images: int) -> Tensor:
    """With no detection at all, each image gets a row of its number and then -1s."""
    numbers = g("Unsqueeze", g.count_to(images).floats(), [1])
    placeholders = g("Pad", numbers, [0, 0, 0, 6], -1.0)
    needed = g("Where", g.size(rows, 0) > 0, [0], [images])
    return g("Unsqueeze", g("Concat", rows, g("Slice", placeholders, [0], needed, [0]), axis=0), [0, 1])


@rule(Detections)
def detections(g: Translator, op: Detections, y: Value, boxes: Value, scores: Value, survivors: Value) -> Result:
    places = g.tensor(survivors).integers()
    kept = places >= 0
    if op.keep_top_k is not None:
        contenders = g("Flatten", g("Where", kept, g("GatherElements", scores, places, axis=2), -math.inf), axis=1)
        _, best = _best(g, contenders, 1, op.keep_top_k)
        ones = g("Expand", 1.0, g("Shape", best))
        marks = g("ScatterElements", g("ConstantOfShape", g("Shape", contenders)), best, ones, axis=1)
        kept = kept & (g("Reshape", marks, g("Shape", places)) > 0.0)
    found = g("Transpose", g("NonZero", kept), perm=(1, 0))
    image, label, prior = g.part(found, 1, 0, 1), g.part(found, 1, 1, 2), g("GatherND", places, found)
    prior = g("Unsqueeze", prior, [1])
    score = g("Unsqueeze", g("GatherND", scores, g("Concat", image, label, prior, axis=1)), [1])
    box_places = g("Concat", image, g("Mod", label, boxes.shape[1]), prior, axis=1)
    corners = g("GatherND", g("Transpose", boxes, perm=(0, 1, 3, 2)), box_places)
    number = label.floats() + (label >= op.background).floats()
    return _or_placeholders(g, g("Concat", image.floats(), number, score, corners, axis=1), scores.shape[0])


@rule(RankedDetections)
def ranked_detections(g: Translator, op: RankedDetections, y: Value, columns: Value, survivors: Value) -> Result:
    places = g.tensor(survivors).integers()
    rows = g("Transpose", g("Gather", columns, g("Compress", places, places >= 0), axis=1), perm=(1, 0))
    return _or_placeholders(g, g("Pad", rows, [0, 1, 0, 0]), op.images)
