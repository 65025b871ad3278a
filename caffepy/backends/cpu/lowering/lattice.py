"""Launches that build a permutohedral lattice and filter on it."""

import math
from collections.abc import Sequence
from functools import partial

from caffepy.backends.cpu.kernels import lattice as kernels
from caffepy.backends.cpu.lowering import strided
from caffepy.backends.cpu.lowering.context import Lowering, Output
from caffepy.backends.cpu.memory import LINE, round_up
from caffepy.backends.cpu.program import Program
from caffepy.backends.tensors import Tensor, natural
from caffepy.graph import ops
from caffepy.graph.core import Value
from caffepy.graph.ops.lattice import points_built

_PIECES_PER_THREAD = 4


def _span(pixels: int) -> int:
    return round_up(pixels + 1 + kernels.AHEAD, LINE)


def _build(scales: tuple[float, ...], program: Program, points: Tensor, tables: Tensor) -> None:
    images, pixels, families = points.shape[0], math.prod(points.shape[2:]), len(scales) + 1
    span, items = _span(pixels), images * families
    size = 1 << (span * 5 // 4).bit_length()
    names, known, slots, followers, following = (
        program.temporary((items * length,)) for length in (2 * span, 2 * span, size, span, families * span)
    )
    program.barely_used.update(x.buffer for x in (known, slots, followers, following))
    common = {"span": span, "tables": tables, "families": families}
    index = {"slots": slots, "size": size, "known": known}
    points = strided.dense(program, points, natural(len(points.shape)))
    call = kernels.locate(points=points, pixels=pixels, span=span, tables=tables, names=names, scales=scales)
    program.run_items(call, images * -(-(pixels + 1) // kernels.BLOCK), 20 * kernels.BLOCK)
    call = kernels.number(names=names, points=points_built(pixels), followers=followers, **index, **common)
    program.run_items(call, items, 20 * pixels)
    program.run_items(kernels.link(following=following, followers=followers, **index, **common), items, 20 * pixels)
    program.run_items(kernels.chain(following=following, followers=followers, **common), items, 10 * pixels)


def _pack_matrix(program: Program, matrix: Tensor, out: Tensor) -> None:
    count = matrix.shape[0]
    rows = out.reshaped((count, out.size // count))
    assert rows
    strided.paste(program, matrix.permuted((1, 0)), rows, [ops.Cut(0, count)] * 2)


def _splatting_tasks(images: int, families: int, threads: int) -> int:
    """For each image. Neighbouring pixels wait for each other on a vertex, so a task wants several families."""
    choices = [tasks for tasks in range(1, families + 1) if not families % tasks]
    return min(choices, key=lambda tasks: -(-images * tasks // threads) * (2 + families // tasks))


def apply(lowering: Lowering, op: ops.LatticeFilter, inputs: Sequence[Value], output: Output) -> None:
    """A third input is the matrix of a `MixingFilter`."""
    program, x, points = lowering.program, lowering.as_matrix(lowering.tensor(inputs[0])), inputs[1]
    images, channels, pixels = x.shape[0], x.shape[1], math.prod(x.shape[2:])
    families, vectors, span = len(op.scales) + 1, -(-channels // program.lanes), _span(pixels)
    size = points.shape[0] * kernels.table_size(families, span)
    build = partial(lowering.packed, points, ("lattice", op.scales), size, partial(_build, op.scales))
    tables = lowering.shared((points, op.scales), build)
    # There is room for every pixel to have vertices of its own. Few do, so most of these pages are never touched.
    room = images * families * span * vectors * program.lanes
    values = lowering.shared(("vertices", families, room), partial(program.temporary, (room,)))
    program.barely_used.update((tables.buffer, values.buffer))
    further = tables, int(points.shape[0] == 1), span, values
    static = {"families": families, "vectors": vectors}
    tasks = _splatting_tasks(images, families, program.machine.threads)
    call = kernels.splat(
        *further, x=x, x_stride=x.pixel_stride, pixels=pixels, channels=channels, together=families // tasks, **static
    )
    program.run_items(call, images * tasks, 4 * pixels * vectors * families / tasks)
    for matrix in inputs[2:]:
        padded = lowering.packed(matrix, "mix", channels * vectors * program.lanes, _pack_matrix)
        program.run_items(
            kernels.mix(*further, matrix=padded, channels=channels, **static), images * families, 4 * pixels
        )
    pieces = -(-program.machine.threads * _PIECES_PER_THREAD // images)
    for axis in op.axes:
        call = kernels.blur(*further, axis=axis, pieces=pieces, **static)
        program.run_items(call, images * pieces, 8 * pixels * vectors / pieces)
    epilogue = output.epilogue(channels % program.lanes != 0)
    call = kernels.slice_(*further, *output.arguments(), pixels=pixels, channels=channels, epilogue=epilogue, **static)
    program.run_items(call, images * -(-pixels // kernels.BLOCK), 3 * families * vectors * kernels.BLOCK)
