"""For each op, the launches that compute it. An op without a rule runs by its array definition."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from caffepy.backends import placement, rewrites
from caffepy.backends.cpu.kernels import boxes, random
from caffepy.backends.cpu.kernels.channelwise import WEIGHTED
from caffepy.backends.cpu.lowering import (
    channelwise,
    choices,
    gradients,
    indexing,
    pairs,
    product,
    reductions,
    separable,
    strided,
    tilings,
    winograd,
)
from caffepy.backends.cpu.lowering.context import Lowering, Output
from caffepy.backends.cpu.rewrites import MixingFilter
from caffepy.backends.tensors import Tensor, common_order, natural
from caffepy.graph import ops
from caffepy.graph.core import Array, Value
from caffepy.graph.passes.fusion import WithEpilogue, WithPrologue
from caffepy.graph.sizes import decided

_ROW_PRODUCT = ops.Convolution(ops.ONE_TAP, 1)


def _convolution(lowering: Lowering, op: ops.Convolution, inputs: Sequence[Value], output: Output) -> None:
    if inputs[0] in lowering.inlined:
        separable.convolve(lowering, inputs[0], inputs[1], output)
        return
    x, weights, window = lowering.tensor(inputs[0]), inputs[1], op.window
    shape, lanes = output.tensor.shape, lowering.program.lanes
    paired = pairs.suits(lowering, weights, op.groups)
    if channelwise.suits(op, weights.shape) or channelwise.mixes_within_vectors(op, weights.shape, lanes):
        channelwise.slide(lowering, WEIGHTED, window, x, weights, output)
    elif choices.wants_sparse(lowering, op, weights, shape):
        from caffepy.backends.cpu.lowering import sparse  # Dense nets start sooner without it.

        sparse.convolve(lowering, op, x, weights, output)
    elif product.is_pointwise(window):
        product.pointwise(lowering, inputs[0], weights, op.groups, output)
    elif tiling := decided(tilings.choose(op, weights.shape, shape, lanes, weights.constant, paired)):
        winograd.convolve(lowering, tiling, op, x, weights, output)
    else:
        product.direct(lowering, op, inputs[0], weights, output)


def _pool(lowering: Lowering, op: ops.Pool, inputs: Sequence[Value], output: Output) -> None:
    channelwise.slide(lowering, op.kind, op.window_on(inputs[0].shape), lowering.tensor(inputs[0]), None, output)


def _response_norm(lowering: Lowering, op: ops.ResponseNorm, inputs: Sequence[Value], output: Output) -> None:
    channelwise.response_norm(lowering, op, lowering.tensor(inputs[0]), output)


def _row_product(lowering: Lowering, op: rewrites.RowProduct, inputs: Sequence[Value], output: Output) -> None:
    _convolution(lowering, _ROW_PRODUCT, inputs, output)


def _lattice_filter(lowering: Lowering, op: ops.LatticeFilter, inputs: Sequence[Value], output: Output) -> None:
    from caffepy.backends.cpu.lowering import lattice  # Other nets start sooner without it.

    lattice.apply(lowering, op, inputs, output)


_WITH_EPILOGUE: dict[type, Callable[[Lowering, Any, Sequence[Value], Output], None]] = {
    ops.Convolution: _convolution,
    ops.LatticeFilter: _lattice_filter,
    MixingFilter: _lattice_filter,
    ops.Pool: _pool,
    ops.ChannelSum: _response_norm,
    ops.ResponseNorm: _response_norm,
    rewrites.RowProduct: _row_product,
}


def takes_epilogue(value: Value) -> bool:
    return type(value.op) in _WITH_EPILOGUE


def _with_epilogue(lowering: Lowering, op: WithEpilogue, value: Value) -> Tensor:
    output = lowering.output(value, op.formula, value.inputs[op.arity :])
    _WITH_EPILOGUE[type(op.core)](lowering, op.core, value.inputs[: op.arity], output)
    return output.tensor


def _elementwise(lowering: Lowering, op: ops.Elementwise, value: Value) -> Tensor:
    operands = [lowering.tensor(source) for source in value.inputs]
    out = lowering.place(value, common_order(operands, value.shape))
    lowering.allow_in_place(out, operands)
    strided.elementwise(lowering.program, op.formula, operands, out)
    return out


def _simultaneous(lowering: Lowering, op: ops.Simultaneous, value: Value) -> Tensor:
    results = [lowering.bundled.get((value, position)) for position in range(value.shape[0])]
    order = natural(value.rank - 1)
    outs = [lowering.place(x, order) if x else lowering.program.temporary(value.shape[1:]) for x in results]
    strided.elementwise(lowering.program, op.formula, [lowering.dense(source) for source in value.inputs], *outs)
    return outs[0]


def _with_prologue(lowering: Lowering, op: WithPrologue, value: Value) -> Tensor:
    operands = [lowering.tensor(source) for source in value.inputs]
    shape = ops.Elementwise(op.formula).shape(*[source.shape for source in value.inputs])
    results = reductions.reduce_formula(lowering.program, op.core.kind, op.formula, operands, shape, op.core.axes)
    for position, tensor in enumerate(results):
        if result := lowering.bundled.get((value, position)):
            lowering.tensors[result] = tensor
    return results[0]


def _uniform(lowering: Lowering, op: ops.Uniform, value: Value) -> Tensor:
    out = lowering.program.temporary(value.shape)
    call = random.uniform(seed=lowering.dense(value.inputs[0]), out=out, count=value.size)
    lowering.program.run_items(call, -(-value.size // random.BLOCK), 12 * random.BLOCK / lowering.program.lanes)
    return out


def _paste(lowering: Lowering, op: ops.Paste, value: Value) -> Tensor:
    x = lowering.tensor(value.inputs[0])
    out = lowering.place(value, x.order)
    strided.paste(lowering.program, x, out, op.part.cuts(value.shape))
    return out


def _softmax(lowering: Lowering, op: ops.Softmax, value: Value) -> Tensor:
    x = lowering.tensor(value.inputs[0])
    order = (*(axis for axis in x.order if axis != op.axis), op.axis)
    x = x if x.strides[op.axis] == 1 else strided.copied(lowering.program, x, order)
    out = lowering.place(value, order)
    out = out if out.strides[op.axis] == 1 else lowering.temporary(value, order)
    strided.softmax(lowering.program, op.axis, x, out)
    return out


def _suppress(lowering: Lowering, op: ops.Suppress, value: Value) -> Tensor:
    program, (images, classes, places), count = lowering.program, value.shape, value.inputs[1].shape[2]
    out, top_k = program.temporary(value.shape), op.candidates(count)
    call = boxes.suppress(
        boxes=lowering.dense(value.inputs[0]), scores=lowering.dense(value.inputs[1]), out=out, count=count,
        top_k=top_k, places=places, classes=classes, box_sets=value.inputs[0].shape[1],
        limits=Tensor.of(np.array([op.least_score, op.most_overlap, op.decay], np.float32)),
        heap=program.scratch(2 * count), kept=program.scratch(4 * places, 2 * count),
    )  # fmt: skip
    program.run_items(call, images * classes, 4 * count + 20 * top_k * math.log2(count))
    return out


def _on_host(lowering: Lowering, value: Value) -> Tensor:
    op, out = value.op, lowering.place(value, natural(value.rank))

    def step(result: Array, *arrays: Array) -> None:
        with np.errstate(all="ignore"):
            result[...] = op.compute(np, *arrays)

    lowering.program.on_host(step, [out, *map(lowering.tensor, value.inputs)])
    return out


_RULES: dict[type, Callable[[Lowering, Any, Value], Tensor]] = {
    **placement.RULES,
    WithEpilogue: _with_epilogue,
    WithPrologue: _with_prologue,
    ops.Elementwise: _elementwise,
    ops.Paste: _paste,
    ops.ConvolutionWeightGradient: gradients.weight_gradient,
    ops.PoolGradient: gradients.pool_gradient,
    ops.Reduce: lambda lowering, op, value: reductions.reduce(
        lowering.program, op.kind, lowering.tensor(value.inputs[0]), op.axes
    ),
    **dict.fromkeys((ops.Gather, ops.Scatter, ops.ScatterAdd), indexing.move),
    ops.PoolWinner: channelwise.winners,
    ops.RegionPool: indexing.region_pool,
    ops.RegionPoolGradient: indexing.region_pool_gradient,
    ops.Simultaneous: _simultaneous,
    ops.Softmax: _softmax,
    ops.Uniform: _uniform,
    ops.Suppress: _suppress,
}


def lower(lowering: Lowering, value: Value) -> Tensor:
    op = WithEpilogue(value.op, len(value.inputs), strided.COPY) if takes_epilogue(value) else value.op
    if 0 in value.shape:
        return lowering.program.temporary(value.shape)
    if type(op) not in _RULES or any(0 in source.shape for source in value.inputs):
        return _on_host(lowering, value)
    return _RULES[type(op)](lowering, op, value)
