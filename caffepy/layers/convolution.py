"""Convolution and its relatives. `axis` is the channel axis; all later axes are spatial."""

from collections.abc import Callable

from caffepy.errors import FieldError, ShapeError
from caffepy.graph import ops
from caffepy.graph.core import Op, Shape, Value
from caffepy.layers.context import LayerContext, canonical_axis, positive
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
        return ops.Window((1,), (1,), (0,), (1,))
    defaults = {"kernel_size": None, "stride": 1, "pad": 0, "dilation": 1}
    return ops.Window(*[_per_axis(options, field, axes, default) for field, default in defaults.items()])


def _on_images(x: Value, axis: int, function: Callable[[Value], Value]) -> Value:
    """Apply a function of (batch, channels, *space), with one spatial axis at least."""
    flat = x.rank == axis + 1
    y = function(ops.flatten(ops.align(x, 0, x.rank + flat), 0, axis))
    return ops.reshape(y, x.shape[:axis] + y.shape[1 : y.rank - flat])


def _convolve(layer: LayerContext, bottoms: tuple[Value, ...], transposed: bool) -> list[Value]:
    options, first = layer.spec.convolution_param, bottoms[0]
    axis = canonical_axis(options.axis, first)
    axes, groups = first.rank - axis - 1, positive("group", options.group)
    inputs, outputs, window = first.shape[axis], positive("num_output", options.num_output), window_of(options, axes)
    if inputs % groups or outputs % groups:
        raise FieldError("group", f"{groups} must divide both the {inputs} input and the {outputs} output channels")
    if any(x.shape != first.shape for x in bottoms):
        raise ShapeError(f"needs bottoms of one shape, got {' and '.join(str(x.shape) for x in bottoms)}")
    channels = (inputs, outputs // groups) if transposed else (outputs, inputs // groups)
    weights = ops.reshape(layer.param(channels + window.kernel[:axes], options.weight_filler), channels + window.kernel)
    bias = layer.param((outputs,), options.bias_filler) if options.bias_term else None
    op: Op = ops.Convolution(window, groups)
    if transposed:
        op = ops.TransposedConvolution(window, groups, (0,) * len(window.kernel))

    def convolve(x: Value) -> Value:
        return ops.add(op(x, weights), ops.align(bias, 1, x.rank)) if bias else op(x, weights)

    return [_on_images(x, axis, convolve) for x in bottoms]


@register("DepthwiseConvolution", bottoms=(1, None), tops=(1, None))
@register("Convolution", bottoms=(1, None), tops=(1, None))
def convolution(layer: LayerContext, *bottoms: Value) -> list[Value]:
    return _convolve(layer, bottoms, transposed=False)


@register("Deconvolution", bottoms=(1, None), tops=(1, None))
def deconvolution(layer: LayerContext, *bottoms: Value) -> list[Value]:
    return _convolve(layer, bottoms, transposed=True)


@register("Im2col")
def im2col(layer: LayerContext, x: Value) -> Value:
    """Each channel becomes one channel for each position in the kernel."""
    axis = canonical_axis(layer.spec.convolution_param.axis, x)
    window = window_of(layer.spec.convolution_param, x.rank - axis - 1)

    def unfold(x: Value) -> Value:
        padded = ops.Reshape(2, 2, (1,))(ops.pad(x, window.pad, window.pad))
        taps = [ops.take(padded, spans, 3) for _, spans in window.taps(window.output(x.shape[2:]))]
        return ops.flatten(ops.concat(taps, 2), 1, 3)

    return _on_images(x, axis, unfold)
