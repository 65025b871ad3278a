"""Convolution and its relatives. `axis` is the channel axis; all later axes are spatial."""

import copy
from collections.abc import Callable
from typing import Any

from caffepy.errors import FieldError
from caffepy.formats.upgrade import put
from caffepy.graph import ops
from caffepy.graph.core import Op, Shape, Value
from caffepy.layers.context import LayerContext, canonical_axis, positive, require_rank, same_shape
from caffepy.layers.registry import register
from caffepy.schema import messages as pb


def _per_axis(options: pb.ConvolutionParameter, field: str, axes: int, default: int | None) -> Shape:
    sizes, stem = tuple(getattr(options, field)), field.removesuffix("_size")
    if field != "dilation" and (options.HasField(f"{stem}_h") or options.HasField(f"{stem}_w")):
        if sizes:
            raise FieldError(field, f"cannot be given together with {stem}_h and {stem}_w")
        if axes != 2:
            raise FieldError(f"{stem}_h", f"and {stem}_w need two spatial axes, but the bottom has {axes}")
        field, sizes = f"{stem}_h", (getattr(options, f"{stem}_h"), getattr(options, f"{stem}_w"))
        if stem != "pad" and 0 in sizes:
            raise FieldError(field, f"and {stem}_w must both be at least 1, got {sizes}")
    if not sizes:
        if default is None:
            raise FieldError(field, "is missing", help="set kernel_size, or kernel_h and kernel_w")
        sizes = (default,)
    if len(sizes) not in (1, axes):
        raise FieldError(field, f"must be given once, or once for each of {axes} spatial axes, got {len(sizes)}")
    if stem != "pad":
        positive(field, min(sizes))
    return sizes * axes if len(sizes) == 1 else sizes


def window_of(options: pb.ConvolutionParameter, axes: int) -> ops.Window:
    if not axes:
        return ops.ONE_TAP
    defaults = {"kernel_size": None, "stride": 1, "pad": 0, "dilation": 1}
    return ops.Window(*[_per_axis(options, field, axes, default) for field, default in defaults.items()])


def on_images(x: Value, axis: int, function: Callable[[Value], Value]) -> Value:
    """Apply a function of (batch, channels, *space), with one spatial axis at least."""
    flat = x.rank == axis + 1
    y = function(ops.flatten(ops.align(x, 0, x.rank + flat), 0, axis))
    return ops.reshape(y, x.shape[:axis] + y.shape[1 : y.rank - flat])


def _convolve(layer: LayerContext, options: pb.ConvolutionParameter, bottoms: tuple[Value, ...]) -> list[Value]:
    first, transposed = bottoms[0], layer.type == "Deconvolution"
    axis = canonical_axis(options.axis, first)
    axes, groups = first.rank - axis - 1, positive("group", options.group)
    inputs, outputs, window = first.shape[axis], positive("num_output", options.num_output), window_of(options, axes)
    if inputs % groups or outputs % groups:
        raise FieldError("group", f"{groups} must divide both the {inputs} input and the {outputs} output channels")
    same_shape(*bottoms)
    channels = (inputs, outputs // groups) if transposed else (outputs, inputs // groups)
    weights = ops.reshape(layer.param(channels + window.kernel[:axes], options.weight_filler), channels + window.kernel)
    op: Op = ops.Convolution(window, groups)
    if transposed:
        op = ops.TransposedConvolution(window, groups, (0,) * len(window.kernel))
    tops = [on_images(x, axis, lambda x: op(x, weights)) for x in bottoms]
    if not options.bias_term:
        return tops
    shape = (outputs,) if options.shared_bias else tops[0].shape[axis:]
    stored_shape = (1, 1, 1, 1, outputs) if layer.type == "Convolution3D" else shape
    bias = ops.align(ops.reshape(layer.param(stored_shape, options.bias_filler), shape), axis, first.rank)
    return [ops.add(y, bias) for y in tops]


@register("DepthwiseConvolution", bottoms=(1, None), tops=(1, None), origin="MobileNet ports")
@register("Deconvolution", bottoms=(1, None), tops=(1, None))
@register("Convolution", bottoms=(1, None), tops=(1, None))
def convolution(layer: LayerContext, *bottoms: Value) -> list[Value]:
    """Over any number of axes. With Paddle's `shared_bias: false`, each element of the output has a bias of its own."""
    return _convolve(layer, layer.spec.convolution_param, bottoms)


@register("ConvolutionDepthwise", origin="ShuffleNet and MobileNet ports")
def convolution_depthwise(layer: LayerContext, x: Value) -> list[Value]:
    """One filter for each channel, whatever `num_output` and `group` say."""
    options = copy.deepcopy(layer.spec.convolution_param)
    options.num_output = options.group = x.shape[canonical_axis(options.axis, x)]
    return _convolve(layer, options, (x,))


def options_in_3d(spec: pb.LayerParameter) -> pb.ConvolutionParameter:
    """A Convolution3D's, as a Convolution would have them."""
    given: Any = spec.convolution3d_param if spec.HasField("convolution3d_param") else None
    options = pb.ConvolutionParameter() if given else copy.deepcopy(spec.convolution_param)  # As in C3D 1.0.
    for field, value in given.ListFields() if given else ():
        if field.name != "filter_group":
            put(options, field.name, value)
    positive("kernel_depth", options.kernel_depth)
    in_time = (options.kernel_depth, positive("temporal_stride", options.temporal_stride), options.temporal_pad)
    for sizes, time, space in zip(
        (options.kernel_size, options.stride, options.pad), in_time, window_of(options, 2), strict=False
    ):
        sizes[:] = [time, *space]
    return options


@register("Convolution3D", origin="C3D")
def convolution_3d(layer: LayerContext, x: Value) -> list[Value]:
    """A convolution of (batch, channels, time, height, width)."""
    require_rank(x, 5, 5)
    return _convolve(layer, options_in_3d(layer.spec), (x,))
