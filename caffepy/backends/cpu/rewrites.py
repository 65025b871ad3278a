"""Ops that the CPU spells in terms of others, so that a few kernels serve them all."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

from caffepy.backends.rewrites import Ordered, RowProduct, pool, pool_gradient, top_index, unpool
from caffepy.graph import ops
from caffepy.graph.core import Array, Value

_PER_PIXEL = ops.Convolution(ops.Window((1, 1), (1, 1), (0, 0), (1, 1)), 1)
_SHORT_AXIS = 32
_LEAST_ROW, _MOST_ROW = 8, 160
"""A softmax of such a length is one kernel, which holds a row in registers."""


def _product(left: Value, right: Value) -> Value:
    if left.op != ops.Transpose((1, 0)) or left.constant:
        return RowProduct()(left, ops.transpose(right))
    # A sum over the rows of both, as in the gradient of weights: the gradient of a 1x1 convolution's.
    rows = [ops.align(x, 0, 3) for x in (left.inputs[0], right)]
    return ops.transpose(ops.flatten(ops.ConvolutionWeightGradient(ops.ONE_TAP, 1)(*rows), 1, 3))


def _across_vectors(x: Value, axis: int) -> Value:
    """Lay a short axis out so that reducing over it combines whole vectors."""
    if x.shape[axis] > _SHORT_AXIS or x.size < _SHORT_AXIS * x.shape[axis]:
        return x
    others = [other for other in range(x.rank) if other != axis]
    others.insert(axis if math.prod(x.shape[axis + 1 :]) >= _SHORT_AXIS else 0, axis)
    return Ordered(tuple(others))(x)


def _interleave(first: Any, second: Any) -> tuple[int, ...]:
    return tuple(itertools.chain.from_iterable(zip(first, second, strict=True)))


def _phase_weights(op: ops.TransposedConvolution, weights: Value) -> Value:
    """(groups, *phases, outputs of a group, inputs of a group, *taps)"""
    window, rank = op.window, weights.rank - 2
    if window.extent != window.kernel:
        spans = tuple((None, None, gap) for gap in (1, 1, *window.dilation))
        weights = ops.Paste(ops.Slice(spans), (*weights.shape[:2], *window.extent))(weights)
    taps = [-(-extent // stride) for extent, stride in zip(window.extent, window.stride, strict=True)]
    spare = [-extent % stride for extent, stride in zip(window.extent, window.stride, strict=True)]
    shape = (op.groups, weights.shape[0] // op.groups, weights.shape[1], *_interleave(taps, window.stride))
    split = ops.reshape(ops.pad(weights, [0] * rank, spare), shape)
    moved = ops.transpose(split, (0, *range(4, 4 + 2 * rank, 2), 2, 1, *range(3, 3 + 2 * rank, 2)))
    return ops.take(moved, [(None, None, -1)] * rank, 3 + rank)


def _transposed_convolution(op: ops.TransposedConvolution, value: Value) -> Value:
    """The output pixels of one phase of the stride are a plain convolution with a part of the kernel.
    So convolve to all phases at once, as further channels, and then interleave those.
    """
    x, rank, strides = value.inputs[0], value.rank - 2, op.window.stride
    if max(op.window.kernel) == 1 < max(strides) and not any(op.window.pad):  # All phases but one are zero.
        dense = ops.TransposedConvolution(op.window._replace(stride=op.window.kernel), op.groups, op.window.pad)
        return ops.Paste(ops.Slice(tuple((None, None, step) for step in (1, 1, *strides))), value.shape)(
            dense(*value.inputs)
        )
    weights, phases = _phase_weights(op, value.inputs[1]), math.prod(strides)
    taps, ones, per_group = weights.shape[-rank:], (1,) * rank, value.shape[1] // op.groups
    # Whole steps that are cut off at both ends are never computed.
    margins = [max(0, pad - extra) for pad, extra in zip(op.window.pad, op.extra, strict=True)]
    skipped = [min(margin // stride, count - 1) for margin, stride, count in zip(margins, strides, taps, strict=True)]
    pads = tuple(count - 1 - skip for count, skip in zip(taps, skipped, strict=True))
    convolve = ops.Convolution(ops.Window(taps, ones, pads, ones), op.groups)
    if op.groups == x.shape[1] == value.shape[1] > 1 and phases < 16:  # Depthwise: one phase at a time fills vectors.
        by_phase = ops.split(ops.reshape(weights, (op.groups, phases, *taps)), 1, [1] * phases)
        y, groups, per_group = ops.concat([convolve(x, part) for part in by_phase], 1), 1, op.groups
    else:
        y, groups = (
            convolve(x, ops.reshape(weights, (value.shape[1] * phases, x.shape[1] // op.groups, *taps))),
            op.groups,
        )
    if phases > 1:
        space = y.shape[2:]
        y = ops.reshape(y, (x.shape[0], groups, *strides, per_group, *space))
        y = ops.transpose(y, (0, 1, 2 + rank, *_interleave(range(3 + rank, 3 + 2 * rank), range(2, 2 + rank))))
        y = Ordered((0, *range(3, 3 + 2 * rank), 1, 2))(y)
        y = ops.reshape(y, (*value.shape[:2], *(size * stride for size, stride in zip(space, strides, strict=True))))
    starts = [pad - skip * stride for pad, skip, stride in zip(op.window.pad, skipped, strides, strict=True)]
    stops = [start + size for start, size in zip(starts, value.shape[2:], strict=True)]
    y = ops.pad(y, [0] * rank, [max(0, stop - size) for stop, size in zip(stops, y.shape[2:], strict=True)])
    return y if y.shape == value.shape else ops.take(y, [(*span, 1) for span in zip(starts, stops, strict=True)], 2)


@dataclass(frozen=True)
class MixingFilter(ops.LatticeFilter):
    """Also multiplies the channels by a third input, a matrix. It does so on the vertices, which are the fewer."""

    def compute(self, xp: Any, *arrays: Array) -> Array:
        return xp.einsum("oi,ni...->no...", arrays[2], super().compute(xp, *arrays[:2]))


def _lattice_filter(op: ops.LatticeFilter, value: Value) -> Value:
    (x, points), channels = value.inputs, value.shape[1]
    if x.op != _PER_PIXEL or x.inputs[0].shape != x.shape or channels > _SHORT_AXIS:
        return value
    return MixingFilter(op.scales, op.transposed)(x.inputs[0], points, ops.reshape(x.inputs[1], (channels, channels)))


def rewrite(value: Value) -> Value:
    op = value.op
    if 0 in value.shape or isinstance(op, ops.Elementwise | ops.Convolution):
        return value
    if isinstance(op, ops.Pool):
        return pool(op, value)
    if isinstance(op, ops.MatMul):
        return _product(*value.inputs)
    if isinstance(op, ops.PoolGradient):
        return pool_gradient(op.pool, value)
    if isinstance(op, ops.Scatter):
        return unpool(op, value)
    if isinstance(op, ops.TransposedConvolution):
        return _transposed_convolution(op, value)
    if type(op) is ops.LatticeFilter:
        return _lattice_filter(op, value)
    if isinstance(op, ops.TopIndices) and op.count == 1:
        return top_index(op, _across_vectors(value.inputs[0], op.axis))
    if isinstance(op, ops.Softmax):
        if _LEAST_ROW <= value.shape[op.axis] <= _MOST_ROW:
            return value
        return op.expand(_across_vectors(value.inputs[0], op.axis))
    if isinstance(op, ops.ChannelSum | ops.ResponseNorm) and op.size < _SHORT_AXIS and getattr(op, "beta", True):
        return value
    if isinstance(op, ops.Composite):
        return op.expand(*value.inputs)
    return value
