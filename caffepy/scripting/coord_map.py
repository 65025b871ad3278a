"""`caffe.coord_map`: how the pixels of a NetSpec's tops line up, and the Crop that follows from that.

A map is (axis, scale, shift): after the channel axis, x becomes scale * x + shift. The last two have one number for
each spatial axis, or one for all. The axis is None if any would do.
"""

from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from caffepy.errors import InputError, NetError
from caffepy.formats.coordinates import layer_maps
from caffepy.schema import messages as pb
from caffepy.scripting.net_spec import Function, Top, layers, set_keywords

__all__ = [
    "AxisMismatchException",
    "UndefinedMapException",
    "compose",
    "coord_map",
    "coord_map_from_to",
    "crop",
    "inverse",
]

Map = tuple[int | None, Any, Any]

_WINDOW_FIELDS = ("kernel_size", "stride", "pad", "dilation")
_IDENTITY: Map = (None, np.array([Fraction(1)]), np.array([Fraction(0)]))


class UndefinedMapException(NetError):
    """A layer, such as InnerProduct, does not keep pixels in place."""


class AxisMismatchException(NetError):
    """Two layers disagree on which axes are spatial."""


class CropError(InputError, AssertionError):
    """pycaffe asserts."""


def _each_axis(layer: pb.LayerParameter, axes: int) -> Iterator[pb.LayerParameter]:
    """Square windows, each with the sizes of one axis of the layer's."""
    for at in range(axes):
        square = pb.LayerParameter(name=layer.name, type=layer.type)
        for field in _WINDOW_FIELDS:
            sizes = getattr(layer.convolution_param, field)
            getattr(square.convolution_param, field).extend(sizes[at : at + 1] or sizes[:1])
        yield square


def _exact_map(fn: Function) -> Map:
    """In fractions, since a third in floating point would spoil the test for a whole offset."""
    layer = pb.LayerParameter(name=fn.type_name, type=fn.type_name)
    set_keywords(layer, fn.params)
    if layer.type == "Crop":
        offsets = [Fraction(-offset) for offset in layer.crop_param.offset or [0]]
        return layer.crop_param.axis - 1, _IDENTITY[1], np.array(offsets)
    if layer.concat_param.axis > 1 or layer.slice_param.axis > 1:
        raise UndefinedMapException(f"a {layer.type} along a spatial axis moves its parts by their sizes")
    axes = max(len(getattr(layer.convolution_param, field)) for field in _WINDOW_FIELDS)
    try:
        maps = layer_maps(layer) if axes <= 2 else [layer_maps(square)[0] for square in _each_axis(layer, axes)]
    except NetError as error:
        raise UndefinedMapException(error.message) from None
    if not (layer.HasField("convolution_param") or layer.HasField("pooling_param")):
        return _IDENTITY
    scales, shifts = np.array(maps[:1] if axes < 2 and maps[0] == maps[1] else maps).T
    return layer.convolution_param.axis, scales, shifts


def _in_floats(exact: Map) -> Map:
    axis, scale, shift = exact
    return (None, 1, 0) if axis is None else (axis, scale.astype(float), shift.astype(float))


def coord_map(fn: Function) -> Map:
    """From a layer's bottom to its top."""
    return _in_floats(_exact_map(fn))


def compose(base_map: Map, next_map: Map) -> Map:
    """`base_map` applied to the result of `next_map`."""
    (axis, scale, shift), (next_axis, next_scale, next_shift) = base_map, next_map
    if None not in (axis, next_axis) and axis != next_axis:
        raise AxisMismatchException(f"one layer has its channels on axis {axis}, and another on axis {next_axis}")
    return next_axis if axis is None else axis, scale * next_scale, scale * next_shift + shift


def inverse(coord_map: Map) -> Map:
    axis, scale, shift = coord_map
    return axis, 1 / scale, -shift / scale


def _ancestors(top: Top) -> dict[Top, Map]:
    """The maps to this top from those that it descends from, the nearest first."""
    maps, waiting = {top: _IDENTITY}, deque([top])
    while waiting:
        top = waiting.popleft()
        try:
            step = compose(maps[top], _exact_map(top.fn))
        except UndefinedMapException:
            continue
        for bottom in top.fn.inputs[: 1 if top.fn.type_name == "Crop" else None]:
            if bottom not in maps:
                maps[bottom] = step
                waiting.append(bottom)
    return maps


def _between(top_from: Top, top_to: Top) -> Map:
    sources, targets = _ancestors(top_from), _ancestors(top_to)
    common = next((top for top in targets if top in sources), None)
    if common is None:
        raise NetError("the two tops descend from no common blob by layers that keep pixels in place")
    return compose(targets[common], inverse(sources[common]))


def coord_map_from_to(top_from: Top, top_to: Top) -> Map:
    return _in_floats(_between(top_from, top_to))


def crop(top_from: Top, top_to: Top) -> Top:
    """A Crop layer that cuts the first top to the size of the second, so that their pixels line up."""
    axis, scales, shifts = _between(top_from, top_to)
    if any(scales != 1):
        raise CropError(f"cannot crop: the second top has {' by '.join(map(str, scales))} times the resolution")
    if any(shift > 0 or shift.denominator != 1 for shift in shifts):
        raise CropError(f"cannot crop at the offset {', '.join(map(str, -shifts))}: it must be whole, and at least 0")
    options = {"axis": (1 if axis is None else axis) + 1, "offset": [int(-shift) for shift in shifts]}
    result: Top = layers.Crop(top_from, top_to, crop_param=options)
    return result
