"""Elementwise formulas and copies, between any layouts and number types."""

import math
from collections.abc import Sequence

from caffepy.backends.cuda.kernels.source import Source, lanes_for
from caffepy.backends.cuda.program import Program
from caffepy.backends.tensors import Axis, Tensor, merged_axes
from caffepy.graph import expr, ops
from caffepy.graph.expr import Expr

COPY = expr.operand(0)
_ROWS_PER_THREAD, _ROWS_APART = 4, 32
_LEAST_ROWS = 1024
"""Rows are rounded up to whole sets of those above."""
_THREADS_PER_PROCESSOR = 2048


def along(axes: Sequence[Axis], tensors: Sequence[Tensor]) -> list[Tensor]:
    """The tensors with these axes in place of their own."""
    shape = tuple(size for size, _ in axes)
    return [Tensor(x.buffer, x.offset, shape, tuple(steps[at] for _, steps in axes)) for at, x in enumerate(tensors)]


def elementwise(
    program: Program, formula: Expr, operands: Sequence[Tensor], *outs: Tensor, after: Sequence[Tensor] = ()
) -> None:
    """A bundle has several outputs. The launch waits for earlier writes to `after`."""
    if not outs[0].size:
        return
    tensors = [*outs, *[operand.broadcast(outs[0].shape) for operand in operands]]
    tensors = along(merged_axes(tensors) or [(1, (0,) * len(tensors))], tensors)
    columns, *outer = tensors[0].shape
    k = Source(lanes_for(columns, tensors))
    targets = [k.access(x, 0, written=True) for x in tensors[: len(outs)]]
    sources = [k.access(x, 0) for x in tensors[len(outs) :]]
    for tensor in after:
        k.access(tensor)

    # A thread keeps its column, so it loads what is given per channel once for several rows.
    vectors, rows = columns // k.lanes, math.prod(outer)
    fixed = [at for at, x in enumerate(sources) if not any(x.strides[1:])]
    busy = vectors * rows >= _ROWS_PER_THREAD * _THREADS_PER_PROCESSOR * program.processors
    busy = busy and rows >= _LEAST_ROWS
    own = _ROWS_PER_THREAD if busy and any(sources[at].strides[0] for at in fixed) else 1
    threads = vectors * (rows if own == 1 else -(-rows // (own * _ROWS_APART)) * _ROWS_APART)
    thread = k.thread(threads)
    first, vector = k.divide(thread, vectors) if outer else ("0", thread)
    column, last = f"{vector} * LANES", k.number(rows - 1)
    loaded = {at: k.let("const Lanes", sources[at].load([column, *[None] * len(outer)])) for at in fixed}
    if own > 1:
        first = k.let("const int", f"({first} & -{_ROWS_APART}) * {own} + ({first} & {_ROWS_APART - 1})")
    # An output may be an input, so the compiler cannot start the loads of later rows early by itself.
    work = []
    for row in (f"{first} + {at * _ROWS_APART}" for at in range(own)):
        index = [column, *k.unravel(k.let("const int", f"min({row}, {last})"), outer)]
        values = [loaded.get(at) or k.let("const Lanes", x.load(index)) for at, x in enumerate(sources)]
        work.append((row, index, values))
    for row, index, values in work:
        results = k.apply(formula, values)
        with k.block(f"if ({row} <= {last})" if own > 1 else ""):
            k.line(*(y.store(index, result) for y, result in zip(targets, results, strict=True)))
    k.launch(program, threads, pointwise=True)


def copy(program: Program, x: Tensor, out: Tensor) -> None:
    elementwise(program, COPY, [x], out)


def paste(program: Program, x: Tensor, out: Tensor, cuts: Sequence[ops.Cut]) -> None:
    """Zeros around x."""
    elementwise(program, expr.ZERO, [], out)
    elementwise(program, COPY, [x], out.sliced(cuts), after=[out])
