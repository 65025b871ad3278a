"""Launches for the ops whose data says where to look: gathering, scattering and pooling over regions."""

from caffepy.backends.cpu.kernels import indexing as kernels
from caffepy.backends.cpu.kernels import regions
from caffepy.backends.cpu.lowering import strided
from caffepy.backends.cpu.lowering.context import Lowering
from caffepy.backends.cpu.memory import LINE
from caffepy.backends.tensors import Tensor, merged_axes
from caffepy.graph import expr, ops
from caffepy.graph.core import Value

_KINDS = {ops.Gather: kernels.GATHER, ops.ScatterAdd: kernels.ADD, ops.Scatter: kernels.PUT}
_MAPS, _POOLED = (0, 3, 4, 1, 2), (0, 2, 1)


def move(lowering: Lowering, op: ops.Gather | ops.ScatterAdd | ops.Scatter, value: Value) -> Tensor:
    program, kind, axis = lowering.program, _KINDS[type(op)], op.axis
    x, indices = map(lowering.tensor, value.inputs)
    out = lowering.place(value, x.order)
    plain, chosen = (out, x) if kind == kernels.GATHER else (x, out)
    if kind != kernels.GATHER:
        strided.elementwise(program, expr.ZERO, [], out)
    tensors = [plain, indices.broadcast(plain.shape), chosen]
    columns, *outer = merged_axes([tensor.sliced([ops.Cut(0, 1)], axis) for tensor in tensors]) or [(1, (0, 0, 0))]
    rows = plain.shape[axis], (plain.strides[axis], tensors[1].strides[axis], 0)
    whole_rows = columns[1] == (1, 0, 1)
    # Rows may meet in a scatter, so they stay in one task, in order.
    area = 4096 if kind == kernels.GATHER else 2**60
    arguments, count, items, area = strided.blocks(tensors, [columns, rows, *outer], LINE << 4 * whole_rows, area)
    call = kernels.move(
        *arguments, size=chosen.shape[axis], step=chosen.strides[axis], kind=kind, whole_rows=whole_rows, outer=count
    )
    program.run_items(call, items, area * (0.3 if whole_rows else 3))
    return out


def _bins(lowering: Lowering, x: Value, images: Value, bins: Value) -> list[object]:
    _, groups, channels, height, width = x.shape
    return [
        lowering.dense(images),
        lowering.dense(bins),
        bins.size // 4,
        bins.shape[1],
        height,
        width,
        groups,
        channels,
    ]


def region_pool(lowering: Lowering, op: ops.RegionPool, value: Value) -> Tensor:
    program, (count, channels, bins) = lowering.program, value.shape
    out = program.temporary(value.shape, _POOLED)
    call = regions.pool(
        *_bins(lowering, *value.inputs), x=lowering.dense(value.inputs[0], _MAPS), out=out, kind=op.kind
    )
    program.run_items(call, count * bins, 50 + 20 * channels / program.lanes)
    return out


def region_pool_gradient(lowering: Lowering, op: ops.RegionPoolGradient, value: Value) -> Tensor:
    program, (x, images, bins, upstream) = lowering.program, value.inputs
    out = program.temporary(value.shape, _MAPS)
    strided.elementwise(program, expr.ZERO, [], out)
    maps = lowering.dense(x, _MAPS) if op.kind == "max" else out
    call = regions.unpool(
        *_bins(lowering, x, images, bins), x=maps, upstream=lowering.dense(upstream, _POOLED), out=out, kind=op.kind
    )
    program.run_items(call, -(-x.shape[2] // program.lanes), 15 * bins.size)
    return out
