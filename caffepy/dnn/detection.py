"""The heads of SSD and Faster R-CNN, with OpenCV 4's numbers and rows."""

import math
from dataclasses import dataclass, replace
from typing import Any

from caffepy.graph import expr, ops
from caffepy.graph.core import Array, Op, Shape, Value
from caffepy.layers import rcnn, ssd
from caffepy.layers.context import LayerContext, require_rank
from caffepy.layers.registry import LayerFunction
from caffepy.schema import messages as pb


def prior_box(spec: pb.LayerParameter) -> LayerFunction:
    """Sizes keep their fractions, `clip` is the default, and `img_size` has no effect."""
    options = spec.prior_box_param
    options.clip = options.clip or not options.HasField("clip")
    options.img_size = options.img_h = options.img_w = 0

    def layer(context: LayerContext, cells: Value, image: Value) -> Value:
        truncated = ssd.prior_box(context, cells, image).op
        assert isinstance(truncated, ssd.Priors)
        return replace(truncated, sizes=ssd.prior_sizes(options, float))(cells, image)

    return layer


def proposal(spec: pb.LayerParameter) -> LayerFunction:
    """Small boxes stay, and zeros fill the tops up to `post_nms_topn` rows."""
    options = spec.proposal_param
    options.min_size = 0

    def padded(rows: Value, found: Value) -> Value:
        rows = ops.apply(lambda x, found: expr.where(found > 0, x, 0), rows, ops.align(found, 0, 2))
        if (lacking := options.post_nms_topn - rows.shape[0]) <= 0:
            return rows
        zeros = ops.broadcast(ops.zeros_like(ops.take(rows, [(0, 1, 1)])), (lacking, rows.shape[1]))
        return ops.concat([rows, zeros], 0)

    return lambda context, *bottoms: [padded(*top.inputs) for top in rcnn.proposal(context, *bottoms)]


@dataclass(frozen=True)
class PaddedDetections(Op):
    """The detections by image and falling score, and then zeros, up to `keep_top_k` rows for each image."""

    found: ssd.Detections
    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        images, *room = shapes[2]
        return 1, 1, images * (math.prod(room) if self.found.keep_top_k is None else self.found.keep_top_k), 7

    def compute(self, xp: Any, *arrays: Array) -> Array:
        rows = self.found.compute(xp, *arrays)[0, 0]
        rows = rows[rows[:, 1] >= 0]
        result = xp.zeros(self.shape(*(array.shape for array in arrays)), arrays[0].dtype)
        result[0, 0, : len(rows)] = rows[xp.lexsort(xp.stack([-rows[:, 2], rows[:, 0]]))]
        return result


def _grown(corners: Value, axis: int) -> Value:
    """In pixels a box includes its last row and column, so it is one larger than its corners say."""
    low, high = ops.split(corners, axis, [2, 2])
    return ops.concat([low, ops.apply(lambda x: x + 1, high)], axis)


def _clipped(boxes: Value, image: Value) -> Value:
    require_rank(image, 4, 4)
    limits = [size - 1 for size in image.shape[:1:-1]] * 2
    sides = zip(ops.split(boxes, 2, [1] * 4), limits, strict=True)
    return ops.concat([_clamped(side, limit) for side, limit in sides], 2)


def _clamped(x: Value, most: int) -> Value:
    return ops.apply(lambda x: expr.minimum(expr.maximum(x, 0), most), x)


def detection_output(spec: pb.LayerParameter) -> LayerFunction:
    """`eta` has no effect. With `normalized_bbox: false`, which is for Faster R-CNN, corners are pixels."""
    options = spec.detection_output_param
    in_pixels = not options.normalized_bbox
    clips_to_image = options.clip and in_pixels
    options.clip = options.clip and not in_pixels
    options.ClearField("normalized_bbox")
    options.nms_param.ClearField("eta")

    def layer(context: LayerContext, loc: Value, conf: Value, priors: Value, image: Value | None = None) -> Value:
        require_rank(priors, 3)
        if in_pixels and options.code_type == pb.PriorBoxParameter.CENTER_SIZE:
            corners = ops.Reshape(1, 2, (-1, 4))(ops.flatten(ops.take(priors, [(0, 1, 1)], 1), 1, priors.rank))
            corners = ops.reshape(_grown(corners, 2), (priors.shape[0], 1, *priors.shape[2:]))
            priors = ops.concat([corners, ops.take(priors, [(-1, None, 1)], 1)], 1)
        elif priors.shape[1] == 1 and options.variance_encoded_in_target:
            priors = ops.concat([priors, priors], 1)  # In the place of the variances, which are not read.
        found = ssd.detection_output(context, loc, conf, priors)
        assert isinstance(found.op, ssd.Detections)
        boxes, scores, survivors = found.inputs
        if in_pixels:
            boxes = _clipped(boxes, image) if clips_to_image and image else boxes
            survivors = survivors.op(_grown(boxes, 2), scores)
        return PaddedDetections(found.op)(boxes, scores, survivors)

    return layer
