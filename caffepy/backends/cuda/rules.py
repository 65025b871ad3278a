"""For each op, the launches that compute it. An op without a rule runs its array definition on CuPy."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from caffepy.backends import placement
from caffepy.backends.cuda import products, reducing
from caffepy.backends.cuda.epilogues import Fused
from caffepy.backends.cuda.kernels import indexing, lattice, neighbours, ranking, reductions, regions, strided, windows
from caffepy.backends.cuda.kernels.pixels import Output
from caffepy.backends.cuda.lowering import Lowering
from caffepy.backends.cuda.mirrors import LEAST_SHIPPED
from caffepy.backends.cuda.rewrites import Blocked, Moments, has_no_values
from caffepy.backends.rewrites import RowProduct, is_depthwise
from caffepy.backends.tensors import FP32, Tensor, channels_last, common_order, natural
from caffepy.graph import expr, ops
from caffepy.graph.core import Op, Value
from caffepy.graph.passes.fusion import WithEpilogue, WithPrologue

_CHANNELWISE = (ops.Pool, ops.PoolGradient, ops.ChannelSum, ops.ResponseNorm, ops.ResponseNormGradient)
_MOST_NARROW_TAPS = 256
"""Whole numbers up to this are exact in both half precisions."""


def takes_epilogue(value: Value) -> bool:
    op = value.op
    if isinstance(op, ops.TransposedConvolution):
        return is_depthwise(op, value.inputs[1].shape)
    return isinstance(op, (ops.Convolution, RowProduct, *_CHANNELWISE))


def _pool_gradient(lowering: Lowering, op: ops.Pool, value: Value, output: Output) -> None:
    x, upstream = value.inputs[0], lowering.tensor(value.inputs[1])
    window, won = op.window_on(x.shape), None
    if op.kind == "max" and op.all_ties:
        maxima = lowering.program.temporary(upstream.shape, channels_last(x.rank))
        windows.slide(lowering.program, op.kind, window, lowering.tensor(x), None, Output(maxima))
        windows.spread(lowering.program, window, upstream, output, None, maxima, lowering.tensor(x))
        return
    if op.kind == "max":
        number_type = upstream.buffer.number_type if math.prod(window.kernel) <= _MOST_NARROW_TAPS else FP32
        won = lowering.program.temporary(upstream.shape, channels_last(x.rank), number_type)
        windows.winners(lowering.program, window, lowering.tensor(x), won, by_tap=True)
    windows.spread(lowering.program, window, upstream, output, None, won)


def _channelwise(lowering: Lowering, op: Op, value: Value) -> Tensor:
    """The kernels of our own that take any epilogue."""
    output = Output(lowering.place(value, channels_last(value.rank)))
    if isinstance(op, WithEpilogue):
        output = Output(output.tensor, op.formula, [*map(lowering.tensor, value.inputs[op.arity :])])
        op = op.core
    if isinstance(op, ops.Pool):
        x = lowering.tensor(value.inputs[0])
        windows.slide(lowering.program, op.kind, op.window_on(x.shape), x, None, output)
    elif isinstance(op, ops.PoolGradient):
        _pool_gradient(lowering, op.pool, value, output)
    elif isinstance(op, ops.ChannelSum | ops.ResponseNorm):
        neighbours.across_channels(lowering.program, op, lowering.tensor(value.inputs[0]), output)
    elif isinstance(op, ops.ResponseNormGradient):
        x, upstream = map(lowering.tensor, value.inputs[:2])
        neighbours.norm_gradient(lowering.program, op.norm, x, upstream, output)
    else:
        products.depthwise(lowering, op, value, output)
    return output.tensor


def _elementwise(lowering: Lowering, op: ops.Elementwise, value: Value) -> Tensor:
    if reducing.summed_at_once(lowering, value):
        return lowering.tensors[value]
    operands = [lowering.tensor(source) for source in value.inputs]
    out = lowering.place(value, common_order(operands, value.shape))
    strided.elementwise(lowering.program, op.formula, operands, out)
    return out


def _simultaneous(lowering: Lowering, op: ops.Simultaneous, value: Value) -> Tensor:
    results = [lowering.bundled.get((value, position)) for position in range(value.shape[0])]
    outs = [lowering.place(x, natural(x.rank)) if x else lowering.program.temporary(value.shape[1:]) for x in results]
    strided.elementwise(lowering.program, op.formula, [*map(lowering.tensor, value.inputs)], *outs)
    return outs[0]


def _softmax(lowering: Lowering, op: ops.Softmax, value: Value) -> Tensor:
    x = lowering.tensor(value.inputs[0])
    out = lowering.place(value, x.order)
    reductions.softmax(lowering.program, op.axis, x, out)
    return out


def _paste(lowering: Lowering, op: ops.Paste, value: Value) -> Tensor:
    x = lowering.tensor(value.inputs[0])
    out = lowering.place(value, x.order)
    strided.paste(lowering.program, x, out, op.part.cuts(value.shape))
    return out


def _blocked(lowering: Lowering, op: Blocked, value: Value) -> Tensor:
    out = lowering.place(value, channels_last(value.rank))
    windows.blocked(lowering.program, op.block, op.pad, lowering.tensor(value.inputs[0]), out)
    return out


def _pool_winner(lowering: Lowering, op: ops.PoolWinner, value: Value) -> Tensor:
    x, out = lowering.tensor(value.inputs[0]), lowering.program.temporary(value.shape, channels_last(value.rank))
    windows.winners(lowering.program, op.pool.window_on(x.shape), x, out, by_tap=False)
    return out


def _indexing(kernel: Callable[..., None], lowering: Lowering, op: Any, value: Value) -> Tensor:
    follows_data = isinstance(op, ops.Gather | ops.Scatter)
    x = lowering.tensor(value.inputs[0])
    out = lowering.temporary(value, x.order) if follows_data else lowering.program.temporary(value.shape)
    kernel(lowering.program, getattr(op, "axis", op), *map(lowering.tensor, value.inputs), out)
    return out


def _bins(lowering: Lowering, op: ops.Bins, value: Value) -> Tensor:
    out, (corners, maps) = lowering.program.temporary(value.shape), value.inputs
    regions.locate_bins(lowering.program, op, maps.shape[-2:], lowering.tensor(corners), out)
    return out


def _region_pool(lowering: Lowering, op: ops.RegionPool, value: Value) -> Tensor:
    (x, images, bins), out = map(lowering.tensor, value.inputs), lowering.temporary(value, (0, 2, 1))
    regions.pool(lowering.program, op.kind, x, images, bins, out)
    return out


def _region_pool_gradient(lowering: Lowering, op: ops.RegionPoolGradient, value: Value) -> Tensor:
    x, images, bins, upstream = map(lowering.tensor, value.inputs)
    out = lowering.program.temporary(value.shape, (0, 3, 4, 1, 2))
    regions.unpool(lowering.program, op.kind, x, images, bins, upstream, out)
    return out


def _lattice_filter(lowering: Lowering, op: ops.LatticeFilter, value: Value) -> Tensor:
    (x, points), order = value.inputs, channels_last(value.rank)
    if (points, op.scales) not in lowering.lattices:
        tables = lowering.lattices[points, op.scales] = lowering.program.temporary(lattice.table_shape(points.shape))
        lowering.on_host(partial(lattice.build, lowering.device.xp, op.scales), [points], tables, numpy=False)
    out, rows = lowering.program.temporary(value.shape, order), (x.shape[0], math.prod(x.shape[2:]), x.shape[1])
    source = lowering.arranged(x, order, lowering.number_type(x))
    matrices = [Tensor.dense(tensor.buffer, rows)._replace(offset=tensor.offset) for tensor in (source, out)]
    lattice.apply(lowering.program, op, lowering.lattices[points, op.scales], *matrices)
    return out


def _uniform(lowering: Lowering, op: ops.Uniform, value: Value) -> Tensor:
    out = lowering.program.temporary(value.shape)
    indexing.uniform(lowering.program, lowering.arranged(value.inputs[0], (0,), FP32), out)
    return out


def given_indices(value: Value) -> list[Value]:
    """If these are checked indices among a few values that the caller gives: the way from that Input to here.

    The host checks those before the pass, which then need not stop for them.
    """
    if not isinstance(value.op, ops.CheckedIndex):
        return []
    way = [value.inputs[0], value]
    while isinstance(way[0].op, ops.Reshape | ops.Slice):
        way.insert(0, way[0].inputs[0])
    return way if isinstance(way[0].op, ops.Input) and way[0].size < LEAST_SHIPPED else []


def _checked_index(lowering: Lowering, op: ops.CheckedIndex, value: Value) -> Tensor:
    if not given_indices(value):
        return _by_definition(lowering, value)
    out = lowering.program.temporary(value.shape)
    strided.elementwise(lowering.program, expr.node("trunc", strided.COPY), [lowering.tensor(value.inputs[0])], out)
    return out


def _by_definition(lowering: Lowering, value: Value) -> Tensor:
    out, numpy = lowering.program.temporary(value.shape), has_no_values(value)
    lowering.on_host(partial(value.op.compute, np if numpy else lowering.device.xp), value.inputs, out, numpy=numpy)
    return out


_RULES: dict[type, Callable[[Lowering, Any, Value], Tensor]] = {
    **placement.RULES,
    **dict.fromkeys((WithEpilogue, *_CHANNELWISE), _channelwise),
    **dict.fromkeys((ops.Convolution, ops.TransposedConvolution, ops.ConvolutionWeightGradient), products.product),
    **dict.fromkeys((Fused, ops.MatMul, RowProduct), products.product),
    Blocked: _blocked,
    Moments: reducing.reduce,
    WithPrologue: reducing.reduce,
    ops.Bins: _bins,
    ops.CheckedIndex: _checked_index,
    ops.Elementwise: _elementwise,
    ops.Gather: partial(_indexing, indexing.gather),
    ops.LatticeFilter: _lattice_filter,
    ops.Paste: _paste,
    ops.PoolWinner: _pool_winner,
    ops.Reduce: reducing.reduce,
    ops.RegionPool: _region_pool,
    ops.RegionPoolGradient: _region_pool_gradient,
    ops.Scatter: partial(_indexing, indexing.scatter),
    ops.ScatterAdd: partial(_indexing, indexing.scatter_add),
    ops.Simultaneous: _simultaneous,
    ops.Softmax: _softmax,
    ops.Suppress: partial(_indexing, ranking.suppress),
    ops.TopIndices: partial(_indexing, ranking.top_indices),
    ops.Uniform: _uniform,
}


def lower(lowering: Lowering, value: Value) -> Tensor:
    if value in lowering.lowered:
        return lowering.tensors[value]
    if 0 in value.shape:
        return lowering.program.temporary(value.shape)
    if type(value.op) not in _RULES or has_no_values(value):
        return _by_definition(lowering, value)
    return _RULES[type(value.op)](lowering, value.op, value)
