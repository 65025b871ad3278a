"""Layers that rearrange, cut and join blobs."""

from itertools import pairwise
from typing import Any

from caffepy.errors import FieldError, ShapeError
from caffepy.graph import ops
from caffepy.graph.core import Value
from caffepy.layers.context import LayerContext, canonical_axis, positive, require_rank
from caffepy.layers.registry import register


@register("Split", tops=(1, None), view=True)
def split(layer: LayerContext, x: Value) -> list[Value]:
    return [x] * layer.top_count


@register("Silence", bottoms=(1, None), tops=0)
def silence(layer: LayerContext, *bottoms: Value) -> list[Value]:
    return []


@register("Flatten", view=True)
def flatten(layer: LayerContext, x: Value) -> Value:
    options = layer.spec.flatten_param
    first, last = canonical_axis(options.axis, x), canonical_axis(options.end_axis, x, "end_axis")
    if last < first - 1:
        raise FieldError("end_axis", f"{options.end_axis} comes before axis {options.axis}")
    return ops.flatten(x, first, last + 1)


@register("Reshape", view=True)
def reshape(layer: LayerContext, x: Value) -> Value:
    """A dim of 0 copies the bottom's, counting from `axis`, and -1 takes the rest. axis -1 is past the last."""
    options = layer.spec.reshape_param
    dims = list(options.shape.dim)
    start = options.axis if options.axis >= 0 else x.rank + options.axis + 1
    stop = x.rank if options.num_axes == -1 else start + options.num_axes
    if not 0 <= start <= stop <= x.rank:
        raise FieldError("axis", f"{options.axis} with num_axes {options.num_axes} is out of range for {x.shape}")
    if dims.count(-1) > 1 or min(dims, default=0) < -1:
        raise FieldError("dim", f"may be -1 only once, and never lower, got {dims}")
    if 0 in dims[x.rank - start :]:
        raise FieldError("dim", f"0 copies an axis that a bottom of shape {x.shape} lacks")
    return ops.Reshape(start, stop, tuple(dim or None for dim in dims))(x)


@register("Permute", origin="SSD")
def permute(layer: LayerContext, x: Value) -> Value:
    """The axes that `order` leaves out follow in ascending order."""
    order = list(layer.spec.permute_param.order)
    if len(set(order)) < len(order) or max(order, default=-1) >= x.rank:
        raise FieldError("order", f"{order} must name distinct axes of a bottom of shape {x.shape}")
    return ops.transpose(x, order + [axis for axis in range(x.rank) if axis not in order])


def _axis(options: Any, old_name: str, x: Value) -> int:
    if not options.HasField(old_name):
        return canonical_axis(options.axis, x)
    if options.HasField("axis"):
        raise FieldError(old_name, "cannot be given together with axis")
    return canonical_axis(getattr(options, old_name), x, old_name)


@register("Concat", bottoms=(1, None))
def concat(layer: LayerContext, *bottoms: Value) -> Value:
    return ops.concat(bottoms, _axis(layer.spec.concat_param, "concat_dim", bottoms[0]))


@register("Slice", tops=(1, None))
def slice_(layer: LayerContext, x: Value) -> list[Value]:
    options, count = layer.spec.slice_param, layer.top_count
    axis = _axis(options, "slice_dim", x)
    size, points = x.shape[axis], list(options.slice_point)
    if not points:
        if size % count:
            raise ShapeError(
                f"cannot cut {size} into {count} equal parts, on axis {axis} of {x.shape}", help="set slice_point"
            )
        return ops.split(x, axis, [size // count] * count)
    sizes = [stop - start for start, stop in pairwise([0, *points, size])]
    if len(sizes) != count or min(sizes[:-1]) < 1 or sizes[-1] < 0:
        raise FieldError("slice_point", f"needs {count - 1} rising values from 1 to {size}, got {points}")
    return ops.split(x, axis, sizes)


@register("Tile")
def tile(layer: LayerContext, x: Value) -> Value:
    """Repeat the whole input along one axis: [a, b] becomes [a, b, a, b]."""
    options = layer.spec.tile_param
    axis = canonical_axis(options.axis, x)
    repeated = (*x.shape[:axis], positive("tiles", options.tiles), *x.shape[axis:])
    return ops.flatten(ops.broadcast(ops.Reshape(axis, axis, (1,))(x), repeated), axis, axis + 2)


@register("Crop", bottoms=2)
def crop(layer: LayerContext, x: Value, like: Value) -> Value:
    """To the second bottom's sizes, from `axis` on."""
    options = layer.spec.crop_param
    axes, offsets = x.rank - canonical_axis(options.axis, x), tuple(options.offset) or (0,)
    if like.rank != x.rank:
        raise ShapeError(f"needs bottoms with equally many axes, got {x.shape} and {like.shape}")
    if len(offsets) not in (1, axes):
        raise FieldError("offset", f"must be given once, or once for each of {axes} cropped axes, got {len(offsets)}")
    return ops.Crop(offsets * axes if len(offsets) == 1 else offsets)(x, ops.zeros_like(like))


@register("CropCenter", origin="waifu2x")
def crop_center(layer: LayerContext, x: Value) -> Value:
    """waifu2x's: takes `crop_size` off both ends of each axis."""
    margins = list(layer.spec.crop_center_param.crop_size)
    if len(margins) != x.rank or any(2 * margin > size for margin, size in zip(margins, x.shape, strict=True)):
        raise FieldError("crop_size", f"{margins} does not fit a bottom of shape {x.shape}")
    return ops.take(x, [(margin, -margin or None, 1) for margin in margins])


@register("ShuffleChannel", origin="ShuffleNet")
def shuffle_channel(layer: LayerContext, x: Value) -> Value:
    """Deals the channels out: first the first of each group, then the second, and so on."""
    groups = positive("group", layer.spec.shuffle_channel_param.group)
    require_rank(x, 2)
    if x.shape[1] % groups:
        raise FieldError("group", f"{groups} must divide the {x.shape[1]} channels")
    dealt = ops.transpose(ops.Reshape(1, 2, (groups, -1))(x), (0, 2, 1, *range(3, x.rank + 1)))
    return ops.flatten(dealt, 1, 3)
