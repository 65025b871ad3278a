"""Layers that move windows of an image into its channels, or into a sequence."""

import math

from caffepy import limits
from caffepy.errors import FORK_OPTION, FieldError, ShapeError
from caffepy.graph import ops
from caffepy.graph.core import Value
from caffepy.graph.expr import where
from caffepy.layers.context import LayerContext, canonical_axis, positive, require_rank
from caffepy.layers.convolution import on_images, window_of
from caffepy.layers.registry import register


@register("Im2col")
def im2col(layer: LayerContext, x: Value) -> Value:
    """Each channel becomes one channel for each position in the kernel."""
    axis = canonical_axis(layer.spec.convolution_param.axis, x)
    window = window_of(layer.spec.convolution_param, x.rank - axis - 1)
    limits.require_unrollable(math.prod(window.kernel), "positions in its kernel")

    def unfold(x: Value) -> Value:
        padded = ops.Reshape(2, 2, (1,))(ops.pad(x, window.pad, window.pad))
        taps = [ops.take(padded, spans, 3) for _, spans in window.taps(window.output(x.shape[2:]))]
        return ops.flatten(ops.concat(taps, 2), 1, 3)

    return on_images(x, axis, unfold)


def _blocks(x: Value, axis: int, block: int, stride: int, pad: int) -> Value:
    """The axis becomes two: the blocks, whose number rounds up, and the place in a block."""
    count = 1 + max(0, -((block - x.shape[axis] - 2 * pad) // stride))
    reach, later = (count - 1) * stride + 1, [0] * (x.rank - axis - 1)
    x = ops.pad(x, [pad, *later], [max(0, reach + block - 1 - pad - x.shape[axis]), *later])
    if count == 1:
        return ops.Reshape(axis, axis, (1,))(ops.take(x, [(0, block, 1)], axis))
    limits.require_unrollable(block, "pixels along a side of a block")
    x = ops.Reshape(axis + 1, axis + 1, (1,))(x)
    return ops.concat([ops.take(x, [(at, at + reach, stride)], axis) for at in range(block)], axis + 1)


@register("BlockExpand", tops=(1, 2), origin="Paddle")
def block_expand(layer: LayerContext, x: Value) -> list[Value]:
    """An image's blocks as time steps: (steps, images, values of a block). A second top is LSTM's `cont`."""
    options = layer.spec.block_expand_param
    require_rank(x, 4, 4)
    for axis, side in ((3, "w"), (2, "h")):
        block, stride = (positive(field, getattr(options, field)) for field in (f"block_{side}", f"stride_{side}"))
        pad = getattr(options, f"pad_{side}")
        ops.Window((block,), (stride,), (pad,), (1,)).slack((0,))  # It refuses absurd sizes.
        x = _blocks(x, axis, block, stride, pad)
    steps = ops.flatten(ops.flatten(ops.transpose(x, (2, 4, 0, 1, 3, 5)), 3, 6), 0, 2)
    like = ops.flatten(ops.take(steps, [(0, 1, 1)], 2), 1, 3)
    cont = ops.broadcast(ops.apply(lambda at: where(at > 0, 1, 0), ops.positions(like, 0)), like.shape)
    return [steps, cont][: layer.top_count]


@register("Reorg", origin="YOLO ports")
def reorg(layer: LayerContext, x: Value) -> Value:
    """Darknet's order, which is not space-to-depth."""
    options = layer.spec.reorg_param
    require_rank(x, 4, 4)
    step, (images, channels, height, width) = positive("stride", options.stride), x.shape
    if options.reverse:
        raise FieldError("reverse", FORK_OPTION)
    if channels % step**2 or height % step or width % step:
        raise ShapeError(
            f"a stride of {step} needs channels that {step**2} divides and sides that {step} does, got {x.shape}"
        )
    split = ops.Reshape(1, 4, (channels // step**2, height, step, width, step))(x)
    return ops.reshape(
        ops.transpose(split, (0, 3, 5, 1, 2, 4)), (images, channels * step**2, height // step, width // step)
    )
