"""The R-CNN family. A region is [image, x1, y1, x2, y2] in the input's pixels, with both ends inside it."""

import math

from caffepy.errors import FieldError, ShapeError
from caffepy.graph import expr, ops
from caffepy.graph.core import Value
from caffepy.graph.expr import Expr, where
from caffepy.layers.context import LayerContext, positive, require_rank
from caffepy.layers.param_str import ParamStr
from caffepy.layers.registry import register
from caffepy.layers.selection import checked_indices, rows_at
from caffepy.schema import messages as pb


def _pooled(layer: LayerContext, kind: str, maps: Value, regions: Value, bins: ops.Bins) -> Value:
    require_rank(regions, 1)
    if regions.size != 5 * regions.shape[0]:
        raise ShapeError(f"needs regions of five values each, got shape {regions.shape}")
    if not bins.scale > 0:
        raise FieldError("spatial_scale", f"must be positive, got {bins.scale:g}")
    images, corners = ops.split(ops.stop_gradient(ops.reshape(regions, (regions.shape[0], 5))), 1, [1, 4])
    images = checked_indices(layer, "image", ops.flatten(images, 0, 2), maps.shape[0])
    return ops.Reshape(2, 3, bins.grid)(ops.RegionPool(kind)(maps, images, bins(corners, ops.zeros_like(maps))))


@register("ROIPooling", bottoms=2, origin="Fast R-CNN")
def roi_pooling(layer: LayerContext, x: Value, regions: Value) -> Value:
    """The maxima over a grid of bins in each region."""
    options = layer.spec.roi_pooling_param
    require_rank(x, 4, 4)
    grid = positive("pooled_h", options.pooled_h), positive("pooled_w", options.pooled_w)
    maps = ops.Reshape(1, 1, (1,))(x)
    return _pooled(layer, "max", maps, regions, ops.Bins(grid, options.spatial_scale, rounds_first=False))


@register("PSROIPooling", bottoms=2, origin="R-FCN")
def position_sensitive_pooling(layer: LayerContext, x: Value, regions: Value) -> Value:
    """Each bin averages channels of its own."""
    options = layer.spec.psroi_pooling_param
    require_rank(x, 4, 4)
    side, outputs = positive("group_size", options.group_size), positive("output_dim", options.output_dim)
    if x.shape[1] != outputs * side**2:
        raise FieldError(
            "output_dim", f"{outputs} in {side}x{side} bins needs {outputs * side**2} channels, got {x.shape[1]}"
        )
    maps = ops.transpose(ops.Reshape(1, 2, (outputs, side**2))(x), (0, 2, 1, 3, 4))
    return _pooled(layer, "average", maps, regions, ops.Bins((side, side), options.spatial_scale, rounds_first=True))


def _anchor_sizes(options: pb.ProposalParameter) -> tuple[tuple[float, ...], ...]:
    """The widths and the heights."""
    ratios, scales = options.ratio or (0.5, 1, 2), options.scale or (8, 16, 32)
    for field, numbers in (("ratio", ratios), ("scale", scales)):
        if not all(0 < number < math.inf for number in numbers):
            raise FieldError(field, f"must be positive, got {list(numbers)}")
    widths = [round(math.sqrt(options.base_size**2 / ratio)) for ratio in ratios]
    heights = [round(width * ratio) for width, ratio in zip(widths, ratios, strict=True)]
    return tuple(tuple(side * scale for side in sides for scale in scales) for sides in (widths, heights))


def _proposed_ends(
    options: pb.ProposalParameter, deltas: Value, side: int, sizes: tuple[float, ...], limit: Value
) -> list[Value]:
    """Along x (side 0) or y. Deltas are (height, width, anchors, 4), and the ends (height, width, anchors, 1)."""
    shift, growth = (ops.take(deltas, [(at, at + 1, 1)], 3) for at in (side, side + 2))

    def end(direction: float) -> Value:
        def formula(shift: Expr, growth: Expr, size: Expr, cell: Expr, limit: Expr) -> Expr:
            centre = shift * size + (cell * options.feat_stride + options.base_size / 2)
            return expr.maximum(expr.minimum(centre + expr.exp(growth) * size * direction, limit - 1), 0)

        return ops.apply(
            formula, shift, growth, ops.Listed(sizes, (len(sizes), 1))(), ops.positions(deltas, 1 - side), limit
        )

    return [end(-0.5), end(0.5)]


def _propose(
    layer: LayerContext, options: pb.ProposalParameter, scores: Value, deltas: Value, info: Value
) -> list[Value]:
    require_rank(scores, 4, 4)
    widths, heights = _anchor_sizes(options)
    anchors, (images, _, *space) = len(widths), scores.shape
    if images != 1:
        raise ShapeError(f"takes one image at a time, got {images}")
    if scores.shape[1] != 2 * anchors or deltas.shape != (1, 4 * anchors, *space) or info.size < 3:
        raise ShapeError(
            f"{anchors} anchors need {2 * anchors} channels of scores, {4 * anchors} of deltas, and the image's "
            f"height, width and scale; got shapes {scores.shape}, {deltas.shape} and {info.shape}"
        )
    scores, deltas, info = map(ops.stop_gradient, (scores, deltas, info))
    height, width, zoom = ops.split(ops.flatten(info, 0, info.rank), 0, [1, 1, 1])
    deltas = ops.reshape(ops.transpose(deltas, (0, 2, 3, 1)), (*space, anchors, 4))
    left, right = _proposed_ends(options, deltas, 0, widths, width)
    top, bottom = _proposed_ends(options, deltas, 1, heights, height)
    x1, y1, x2, y2 = corners = [ops.flatten(end, 0, 4) for end in (left, top, right, bottom)]
    chances = ops.flatten(ops.transpose(ops.take(scores, [(anchors, None, 1)], 1), (0, 2, 3, 1)), 0, 4)

    def unless_small(chance: Expr, x1: Expr, y1: Expr, x2: Expr, y2: Expr, zoom: Expr) -> Expr:
        least = zoom * options.min_size
        return where(x2 - x1 + 1 >= least, where(y2 - y1 + 1 >= least, chance, -math.inf), -math.inf)

    past = [ops.apply(lambda end: end + 1, end) for end in (x2, y2)]
    boxes = ops.reshape(ops.concat([x1, y1, *past], 0), (1, 1, 4, x1.size))
    ranking = ops.reshape(ops.apply(unless_small, chances, *corners, zoom), (1, 1, x1.size))
    suppress = ops.Suppress(
        -math.inf, options.pre_nms_topn or None, options.nms_thresh, 1, options.post_nms_topn or None
    )
    survivors = ops.flatten(suppress(boxes, ranking), 0, 3)
    found = ops.apply(lambda at: where(at < 0, 0, 1), survivors)
    regions, chances = (
        rows_at(ops.concat([ops.align(column, 0, 2) for column in columns], 1), survivors)
        for columns in ([ops.zeros_like(x1), *corners], [chances])
    )
    return [ops.KeepRows()(rows, found) for rows in (regions, chances)][: layer.top_count]


@register("Proposal", bottoms=3, tops=(1, 2), dynamic=True, origin="Faster R-CNN, as OpenCV spells it")
def proposal(layer: LayerContext, scores: Value, deltas: Value, info: Value) -> list[Value]:
    """One image's best regions, from the scores and deltas of its anchors. A second top gets their scores."""
    return _propose(layer, layer.spec.proposal_param, scores, deltas, info)


@register(
    "rpn.proposal_layer.ProposalLayer", bottoms=3, tops=(1, 2), dynamic=True, origin="Faster R-CNN", stands_in=True
)
def python_proposal(layer: LayerContext, scores: Value, deltas: Value, info: Value) -> list[Value]:
    """Proposal, with `feat_stride`, `scales` and `ratios` from `param_str` and py-faster-rcnn's default settings."""
    given = ParamStr(layer, "feat_stride", "scales", "ratios")
    if not (stride := given.number("feat_stride")).is_integer() or not 0 < stride < 2**31:
        raise FieldError("param_str", f"needs a whole, positive feat_stride, got {stride:g}")
    options = pb.ProposalParameter(
        feat_stride=int(stride), scale=given.numbers("scales"), ratio=given.numbers("ratios")
    )
    if layer.training:
        options.pre_nms_topn, options.post_nms_topn = 12000, 2000
    return _propose(layer, options, scores, deltas, info)
