"""Layers that change the height and the width of a map."""

from caffepy.errors import FieldError, ShapeError
from caffepy.graph import ops
from caffepy.graph.core import Shape, Value
from caffepy.layers.context import LayerContext, positive, require_rank, same_shape
from caffepy.layers.registry import register
from caffepy.layers.selection import checked_indices
from caffepy.schema import messages as pb


def _pair(options: pb.UpsampleParameter, stem: str) -> Shape:
    """Empty if neither is given."""
    sizes = getattr(options, f"{stem}_h"), getattr(options, f"{stem}_w")
    if any(sizes) and not all(sizes):
        raise FieldError(f"{stem}_{'h' if sizes[0] else 'w'}", f"needs both {stem}_h and {stem}_w")
    return sizes if all(sizes) else ()


@register("Upsample", bottoms=(1, 2), origin="SegNet and ENet; YOLO ports")
def upsample(layer: LayerContext, x: Value, mask: Value | None = None) -> Value:
    """With a MAX Pooling's mask it puts each value back where it came from. Without, it repeats each pixel."""
    options = layer.spec.upsample_param
    require_rank(x, 4, 4)
    scale = positive("scale", options.scale) if options.HasField("scale") else 2 if mask else 1
    (images, channels, height, width), (down, across) = x.shape, _pair(options, "scale") or (scale, scale)
    space = _pair(options, "upsample") or (height * down - options.pad_out_h, width * across - options.pad_out_w)
    if mask is None:
        if space != (height * down, width * across):
            raise FieldError("upsample_param", "can set the size only if the second bottom is a pooling's mask")
        spread = ops.Reshape(2, 4, (height, 1, width, 1))(x)
        repeated = ops.broadcast(spread, (images, channels, height, down, width, across))
        return ops.flatten(ops.flatten(repeated, 4, 6), 2, 4)
    same_shape(x, mask)
    pixels = space[0] * space[1]
    if not pixels:
        raise ShapeError(f"a bottom of shape {x.shape} leaves no output")
    places = checked_indices(layer, "index", mask, pixels, exempt=-1)
    return ops.Reshape(2, 3, space)(ops.Scatter(2, pixels)(ops.flatten(x, 2, 4), ops.flatten(places, 2, 4)))


def _interpolated_size(options: pb.InterpParameter, size: int, field: str) -> int:
    shrinks, zooms = options.HasField("shrink_factor"), options.HasField("zoom_factor")
    if shrinks == zooms and options.HasField("height") and options.HasField("width"):
        return positive(field, getattr(options, field))
    if not (shrinks or zooms):
        raise FieldError("interp_param", "needs zoom_factor, shrink_factor, or height and width")
    return (size - 1) // positive("shrink_factor", options.shrink_factor) * positive(
        "zoom_factor", options.zoom_factor
    ) + 1


@register("Interp", origin="DeepLab, PSPNet")
def interp(layer: LayerContext, x: Value) -> Value:
    """Bilinear, with the corners aligned. `pad_beg` and `pad_end` are negative, and crop the bottom first."""
    options = layer.spec.interp_param
    require_rank(x, 4, 4)
    for field in ("pad_beg", "pad_end"):
        if getattr(options, field) > 0:
            raise FieldError(field, f"must be 0 or negative, got {getattr(options, field)}")
    if min(x.shape[2:]) + options.pad_beg + options.pad_end < 1:
        raise ShapeError(f"pad_beg and pad_end leave nothing of a bottom of shape {x.shape}")
    if options.pad_beg or options.pad_end:
        x = ops.take(x, [(-options.pad_beg, options.pad_end or None, 1)] * 2, 2)
    height, width = (_interpolated_size(options, *side) for side in zip(x.shape[2:], ("height", "width"), strict=True))
    return ops.Interpolate(2, height)(ops.Interpolate(3, width)(x))
