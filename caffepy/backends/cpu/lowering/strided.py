"""Launches of the kernels that take any layout."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from caffepy.backends.cpu.kernels import strided as kernels
from caffepy.backends.cpu.program import Program
from caffepy.backends.tensors import Axis, Tensor, merged_axes
from caffepy.graph import expr
from caffepy.graph.core import Shape
from caffepy.graph.expr import Expr
from caffepy.graph.ops import Cut
from caffepy.graph.sizes import decided, least, most, opaque

COPY = expr.operand(0)
_BLOCK = 4096


@lru_cache(maxsize=1024)
def lift_literals(formula: Expr, operands: int) -> tuple[Expr, tuple[Tensor, ...]]:
    formula, numbers = expr.lift_literals(formula, operands)
    with np.errstate(over="ignore"):
        return formula, tuple(Tensor.of(np.array(number, np.float32)) for number in numbers)


@opaque
def _block_height(rows: int, width: int, area: int) -> int:
    return min(rows, area // max(width, 16) // 16 * 16 or max(1, area // width))


def blocks(tensors: Sequence[Tensor], axes: list[Axis], widest: int, area: int) -> tuple[list[object], int, int, int]:
    """The arguments of a block kernel, its number of outer axes, its items, and the rows times columns of one."""
    axes = axes + [(1, (0,) * len(tensors))] * (4 - len(axes))
    (columns, _), (rows, _), *outer = axes
    width = least(columns, widest)
    height = _block_height(rows, width, area)
    arguments: list[object] = [columns, width, rows, height, *[size for size, _ in outer]]
    for at, tensor in enumerate(tensors):
        arguments += [tensor, *[strides[at] for _, strides in axes]]
    items = -(-columns // width) * -(-rows // height) * math.prod([size for size, _ in outer])
    return arguments, len(outer), items, height * most(width, 16)


def elementwise(program: Program, formula: Expr, operands: Sequence[Tensor], out: Tensor, *more: Tensor) -> None:
    """A bundle's further outputs, and its operands, have the layout of the first or are scalars."""
    formula, scalars = lift_literals(formula, len(operands))
    tensors = [out, *more, *[operand.broadcast(out.shape) for operand in (*operands, *scalars)]]
    axes = merged_axes(tensors)
    inner = axes[0][1] if axes else (0,)
    for at, stride in enumerate(inner[1:] if inner[0] == 1 else (), 1):
        adjacent = [axis for axis in axes if axis[1][at] == 1]
        if stride not in (0, 1) and adjacent:
            if formula is COPY and len(operands) == 1:
                axes.remove(adjacent[0])
                arguments, outer, items, area = blocks(tensors, [axes[0], adjacent[0], *axes[1:]], 64, 4 * _BLOCK)
                program.run_items(kernels.transpose(*arguments, outer=outer), items, 60 + area * 4 / program.lanes)
                return
            tensors[at] = copied(program, operands[at - 1], out.order).broadcast(out.shape)
    axes = merged_axes(tensors) if any(stride not in (0, 1) for stride in inner) else axes
    if not axes or axes[0][1][0] != 1 or any(stride not in (0, 1) for stride in axes[0][1]):
        axes.insert(0, (1, (0,) * len(tensors)))  # Nothing is adjacent, so a vector holds one element.
    arguments, outer, items, area = blocks(tensors, axes, _BLOCK, _BLOCK)
    call = kernels.elementwise(
        *arguments, formula=formula, varying=tuple(map(bool, axes[0][1][1 + len(more) :])), outer=outer
    )
    work = 3 + sum(12 if part.kind in expr.TRANSCENDENTAL else 0.5 for part in (*formula.parts, formula))
    program.run_items(call, items, 60 + area * work / program.lanes)


def softmax(program: Program, axis: int, x: Tensor, out: Tensor) -> None:
    """The axis is innermost in both."""
    length = x.shape[axis]
    others = merged_axes([tensor.sliced([Cut(0, 1)], axis) for tensor in (out, x)])
    arguments, outer, items, area = blocks([out, x], [(length, (1, 1)), *others], length, _BLOCK)
    call = kernels.softmax(*arguments, vectors=decided(-(-length // program.lanes)), outer=outer)
    program.run_items(call, items, area * 30 / program.lanes)


def copy(program: Program, x: Tensor, out: Tensor) -> None:
    if out.size:
        # Reading forwards, and writing backwards instead, keeps the input's elements adjacent.
        if x.shape == out.shape and min(x.strides, default=0) < 0:
            axes = zip(x.shape, x.strides, strict=True)
            cuts = [Cut(size - 1, size, -1) if step < 0 else Cut(0, size) for size, step in axes]
            x, out = x.sliced(cuts), out.sliced(cuts)
        elementwise(program, COPY, [x], out)


def copied(program: Program, x: Tensor, order: Shape) -> Tensor:
    """A dense copy. The order may have more axes than x, which then gains axes of size 1."""
    out = program.temporary((1,) * (len(order) - len(x.shape)) + x.shape, order)
    copy(program, x, out)
    return out


def dense(program: Program, x: Tensor, order: Shape) -> Tensor:
    return x if x.is_dense(order) else copied(program, x, order)


def paste(program: Program, x: Tensor, out: Tensor, cuts: Sequence[Cut]) -> None:
    """Zeros around x."""
    elementwise(program, expr.ZERO, [], out)
    copy(program, x, out.sliced(cuts))
