"""Ops that a GPU spells in terms of others."""

import math
from dataclasses import dataclass
from typing import Any

from caffepy.backends import rewrites
from caffepy.graph import ops
from caffepy.graph.core import Array, Op, Shape, Value

_FEW_CHANNELS = 4
_MOST_BLOCKED = 64
_LONGEST_SOFTMAX = 2**15
_WIDEST_NEIGHBOURHOOD = 32


@dataclass(frozen=True)
class Blocked(Op):
    """A padded map, with each block of pixels moved into the channels, and zeros after those up to `channels`."""

    block: Shape
    pad: Shape
    space: Shape
    channels: int

    def shape(self, *shapes: Shape) -> Shape:
        return shapes[0][0], self.channels, *self.space

    def compute(self, xp: Any, *arrays: Array) -> Array:
        (x,) = arrays
        ends = [count * size for count, size in zip(self.space, self.block, strict=True)]
        padded = xp.pad(x, [(0, 0), (0, 0), *zip(self.pad, ends, strict=True)])
        taps = ops.Window(self.block, self.block, self.pad, (1,) * len(ends)).taps(self.space)
        y = xp.concatenate([ops.linear.spatial(padded, spans) for _, spans in taps], 1)
        return xp.pad(y, [(0, 0), (0, self.channels - y.shape[1]), *[(0, 0)] * len(ends)])


@dataclass(frozen=True)
class Moments(Op):
    """A stack for `ops.Result`: the mean, and the sum of the squared distances from it."""

    axes: tuple[int, ...]

    def shape(self, *shapes: Shape) -> Shape:
        return (2, *ops.Reduce("sum", self.axes).shape(*shapes))

    def compute(self, xp: Any, *arrays: Array) -> Array:
        mean = arrays[0].mean(self.axes, keepdims=True)
        return xp.stack([mean, ((arrays[0] - mean) ** 2).sum(self.axes, keepdims=True)])


def has_no_values(value: Value) -> bool:
    return any(0 in x.shape for x in (value, *value.inputs))


def _on_blocks(op: ops.Convolution | ops.ConvolutionWeightGradient, value: Value, lanes: int) -> Value:
    """Tensor cores need whole vectors of channels, which a picture lacks. A stride supplies them, or else padding."""
    x, other = value.inputs
    window, channels, rank = op.window, x.shape[1], value.rank - 2
    dense = window.extent == window.kernel and channels * math.prod(window.stride) <= _MOST_BLOCKED
    block = window.stride if dense else (1,) * rank
    blocked_channels = -(-channels * math.prod(block) // lanes) * lanes
    kernel = tuple(-(-size // step) for size, step in zip(window.kernel, block, strict=True))
    nothing = (0,) * rank
    if dense:
        space = tuple(size + count - 1 for size, count in zip(window.output(x.shape[2:]), kernel, strict=True))
        x = Blocked(block, window.pad, space, blocked_channels)(x)
        window = ops.Window(kernel, (1,) * rank, nothing, window.dilation)
    else:
        x = Blocked(block, nothing, x.shape[2:], blocked_channels)(x)
    if isinstance(op, ops.Convolution):
        return ops.Convolution(window, 1)(x, Blocked(block, nothing, kernel, blocked_channels)(other))
    gradient = ops.take(ops.ConvolutionWeightGradient(window, 1)(x, other), [(0, channels * math.prod(block), 1)], 1)
    gradient = ops.reshape(gradient, (value.shape[0], *block, channels, *kernel))
    order = (0, 1 + rank, *(axis for at in range(rank) for axis in (2 + rank + at, 1 + at)))
    whole = (*value.shape[:2], *(count * size for count, size in zip(kernel, block, strict=True)))
    return ops.take(ops.reshape(ops.transpose(gradient, order), whole), [(0, size, 1) for size in value.shape[2:]], 2)


def _product(value: Value) -> Value:
    """The other two directions stay a MatMul."""
    left, right = value.inputs
    by_rows = right.constant or right.op == ops.Transpose((1, 0))
    return rewrites.RowProduct()(left, ops.transpose(right)) if by_rows else value


def _transposed(value: Value) -> Value:
    """An InnerProduct's weights and their gradient then stay the way round that they are stored."""
    (x,) = value.inputs
    if x.op == value.op:
        return x.inputs[0]
    return ops.matmul(*map(ops.transpose, reversed(x.inputs))) if isinstance(x.op, ops.MatMul) else value


def rewrite(value: Value, lanes: int) -> Value:
    """`lanes` numbers of the libraries' type fill a vector."""
    op = value.op
    if has_no_values(value):
        return value
    if isinstance(op, ops.Convolution | ops.ConvolutionWeightGradient):
        channels = value.inputs[0].shape[1]
        few = op.groups == 1 and channels <= _FEW_CHANNELS and channels % lanes and value.rank <= 5
        weights = value.inputs[1] if isinstance(op, ops.Convolution) else value
        return _on_blocks(op, value, lanes) if few and not rewrites.is_depthwise(op, weights.shape) else value
    if isinstance(op, ops.Scatter):
        return rewrites.unpool(op, value)
    if isinstance(op, ops.Pool):
        return rewrites.pool(op, value)
    if isinstance(op, ops.PoolGradient):
        return rewrites.pool_gradient(op.pool, value)
    if isinstance(op, ops.MatMul):
        return _product(value)
    if op == ops.Transpose((1, 0)):
        return _transposed(value)
    if isinstance(op, ops.Moment):
        total = ops.Result(op.order - 1)(Moments(op.axes)(*value.inputs))
        return total if op.order == 1 else ops.apply(lambda x: x / (value.inputs[0].size // value.size), total)
    if isinstance(op, ops.TopIndices) and op.count == 1:
        return rewrites.top_index(op, *value.inputs)
    if isinstance(op, ops.Softmax) and value.shape[op.axis] <= _LONGEST_SOFTMAX:
        return value
    if isinstance(op, ops.ChannelSum | ops.ResponseNorm) and op.size < _WIDEST_NEIGHBOURHOOD:
        return value
    if isinstance(op, ops.ResponseNormGradient) and op.norm.size < _WIDEST_NEIGHBOURHOOD // 2:
        return value
    return op.expand(*value.inputs) if isinstance(op, ops.Composite) else value
