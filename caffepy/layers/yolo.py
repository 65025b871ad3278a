"""The head of MobileNet-YOLO's port of YOLOv3."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from caffepy.errors import FieldError, ShapeError
from caffepy.graph import expr, ops
from caffepy.graph.core import Array, Op, Shape, Value
from caffepy.graph.expr import Expr
from caffepy.layers.context import LayerContext, positive, require_rank
from caffepy.layers.registry import register
from caffepy.schema import messages as pb


@dataclass(frozen=True)
class RankedDetections(Op):
    """From columns of [label, score, x1, y1, x2, y2] and a list of survivors, to DetectionOutput's rows."""

    images: int
    dynamic = True
    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        return 1, 1, 1, 7

    def compute(self, xp: Any, *arrays: Array) -> Array:
        columns, survivors = arrays
        rows = xp.pad(columns[:, survivors[survivors >= 0].astype(xp.intp)].T, [(0, 0), (1, 0)])
        if not len(rows):
            rows = xp.array([[image, *[-1] * 6] for image in range(self.images)]).reshape(-1, 7)
        return rows[None, None]


def _anchors(options: pb.Yolov3DetectionOutputParameter, scale: int) -> list[tuple[float, ...]]:
    """The widths and the heights, in cells of that bottom."""
    first = scale * (len(options.mask) // positive("mask_group_num", options.mask_group_num))
    chosen = options.mask[first : first + options.num_box]
    if len(chosen) < options.num_box or 2 * max(chosen) + 2 > len(options.biases):
        raise FieldError("mask", f"must name {options.num_box} pairs of biases for bottom {scale}, got {list(chosen)}")
    if scale >= len(options.anchors_scale):
        raise FieldError("anchors_scale", "must be given for each bottom")
    step = positive("anchors_scale", options.anchors_scale[scale])
    return [tuple(options.biases[2 * at + side] / step for at in chosen) for side in (0, 1)]


def _candidates(options: pb.Yolov3DetectionOutputParameter, scale: int, x: Value) -> Value:
    """(6, images, boxes). A box's other classes overlap its best one wholly, so they could never survive."""
    require_rank(x, 4, 4)
    count, classes = positive("num_box", options.num_box), positive("num_classes", options.num_classes)
    if x.shape[1] != count * (5 + classes):
        raise ShapeError(f"{count} boxes of {classes} classes need {count * (5 + classes)} channels, got {x.shape}")
    cells = ops.Reshape(3, 4, (count, 5 + classes))(ops.transpose(ops.stop_gradient(x), (0, 2, 3, 1)))
    *box, presence, logits = ops.split(cells, 4, [1, 1, 1, 1, 1, classes])
    label = ops.apply(lambda at: at + 1, ops.TopIndices(4, 1)(logits))
    score = ops.apply(lambda a, b: expr.sigmoid(a) * expr.sigmoid(b), presence, ops.reduce("max", logits, [4]))
    sizes = _anchors(options, scale)

    def end(side: int, direction: float) -> Value:
        def formula(shift: Expr, growth: Expr, size: Expr, cell: Expr) -> Expr:
            return (cell + expr.sigmoid(shift) + expr.exp(growth) * size * direction) / cells.shape[2 - side]

        size = ops.Listed(sizes[side], (count, 1))()
        return ops.apply(formula, box[side], box[side + 2], size, ops.positions(cells, 2 - side))

    columns = [label, score, *(end(side, direction) for direction in (-0.5, 0.5) for side in (0, 1))]
    return ops.concat([ops.Reshape(0, 0, (1,))(ops.flatten(column, 1, 5)) for column in columns], 0)


@register("Yolov3DetectionOutput", bottoms=(1, None), dynamic=True, origin="YOLO ports")
def yolov3_detection_output(layer: LayerContext, *bottoms: Value) -> Value:
    """DetectionOutput's rows, by falling score. It suppresses across classes, and takes a batch for one image."""
    options = layer.spec.yolov3_detection_output_param
    if not 0 < options.nms_threshold <= 1:
        raise FieldError("nms_threshold", f"must be above 0 and at most 1, got {options.nms_threshold:g}")
    columns = ops.flatten(ops.concat([_candidates(options, at, x) for at, x in enumerate(bottoms)], 2), 1, 3)
    _, scores, boxes = (ops.Reshape(0, 0, (1,))(part) for part in ops.split(columns, 0, [1, 1, 4]))
    just_below = float(np.nextafter(np.float32(options.nms_threshold), np.float32(0)))
    survivors = ops.Suppress(options.confidence_threshold, None, just_below, 1)(ops.Reshape(0, 0, (1,))(boxes), scores)
    return RankedDetections(bottoms[0].shape[0])(columns, ops.flatten(survivors, 0, 3))
