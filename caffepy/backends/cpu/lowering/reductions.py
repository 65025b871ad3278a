"""Launches for sums and maxima. Long ones go in stages, which is both parallel and accurate."""

import math
from collections.abc import Sequence

from caffepy.backends.cpu.kernels import strided as kernels
from caffepy.backends.cpu.lowering import strided
from caffepy.backends.cpu.program import Program
from caffepy.backends.tensors import Tensor, common_order
from caffepy.graph.core import Shape
from caffepy.graph.expr import Expr, unbundled
from caffepy.graph.sizes import least, nth, opaque

_LONGEST_ROW = 4096
_WIDEST = 2048


def _first_run(shape: Shape, order: Shape, axes: Sequence[int]) -> tuple[Shape, Shape] | None:
    """The outermost reduced axes that lie together: (outer, length, inner) around them, and the shape they leave."""
    left = [at for at, axis in enumerate(order) if axis in axes and shape[axis] > 1]
    if not left:
        return None
    stop = left[0]
    while stop < len(order) and (order[stop] in axes or shape[order[stop]] == 1):
        stop += 1
    parts = order[: left[0]], order[left[0] : stop], order[stop:]
    sizes = tuple(math.prod([shape[axis] for axis in part]) for part in parts)
    return sizes, tuple(1 if axis in parts[1] else size for axis, size in enumerate(shape))


@opaque
def _block(outer: int, length: int, inner: int) -> tuple[int, int]:
    """Rows and columns of one item. Where there is little to share out, items are narrower."""
    rows = min(length, 256 if inner < 256 else 64)
    return rows, min(inner, _WIDEST if outer * length >= 8 * rows else 256)


def _stage(program: Program, kind: str, formula: Expr, operands: Sequence[Tensor]) -> Tensor:
    """From (outer, length, inner) to (outer, fewer, inner), with a bundle's results side by side."""
    outer, length, inner = operands[0].shape
    if inner == 1 and formula is strided.COPY:
        chunk = least(length, _LONGEST_ROW)
        out = program.temporary((outer, -(-length // chunk), 1))
        call = kernels.reduce_columns(x=operands[0], out=out, columns=length, chunk=chunk, kind=kind)
        program.run_items(call, out.size, 40 + 3 * chunk / program.lanes)
        return out
    formula, scalars = strided.lift_literals(formula, len(operands))
    operands = [*operands, *(scalar.broadcast(operands[0].shape) for scalar in scalars)]
    rows, columns = (nth(_block(outer, length, inner), at) for at in (0, 1))
    out = program.temporary((outer, -(-length // rows), inner * len(unbundled(formula))))
    arguments: list[object] = [inner, columns, length, rows, outer]
    for tensor in (out, *operands):
        arguments += [tensor, *tensor.strides[::-1]]
    call = kernels.reduce_rows(
        *arguments, result_step=inner, kind=kind, formula=formula, varying=tuple(bool(x.strides[2]) for x in operands)
    )
    program.run_items(call, outer * out.shape[1] * -(-inner // columns), 60 + rows * (2 + 4 * columns / program.lanes))
    return out


def _finished(program: Program, kind: str, partial: Tensor) -> Tensor:
    while partial.shape[1] > 1:
        partial = _stage(program, kind, strided.COPY, [partial])
    return partial


def reduce(program: Program, kind: str, x: Tensor, axes: Sequence[int]) -> Tensor:
    order = x.order
    x = strided.dense(program, x, order)
    while run := _first_run(x.shape, order, axes):
        rows = Tensor.dense(x.buffer, run[0])._replace(offset=x.offset)
        x = Tensor.dense(_finished(program, kind, rows).buffer, run[1], order)
    return x


def reduce_formula(
    program: Program, kind: str, formula: Expr, operands: Sequence[Tensor], shape: Shape, axes: Sequence[int]
) -> list[Tensor]:
    """Reduce a formula of the operands, or each of a bundle; if their layouts allow, without storing it."""
    order, results = common_order(operands, shape), []
    run, formulas = _first_run(shape, order, axes), unbundled(formula)
    if run and run[0][2] > 1 and (len(formulas) == 1 or run[0][0] == 1):
        views = [x.broadcast(shape).permuted(order).reshaped(run[0]) for x in operands]
        if len(fitting := [x for x in views if x and x.strides[2] in (0, 1)]) == len(views):
            first = Tensor.dense(
                _finished(program, kind, _stage(program, kind, formula, fitting)).buffer, run[1], order
            )
            results = [first._replace(offset=at * run[0][2]) for at in range(len(formulas))]
    for own in () if results else formulas:
        results.append(program.temporary(shape, order))
        strided.elementwise(program, own, operands, results[-1])
    return [reduce(program, kind, x, axes) for x in results]
