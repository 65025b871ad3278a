"""Sums and maxima of a formula, and softmax. Long ones go in stages, in a fixed order and with no atomics."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from caffepy.backends.cuda.kernels.source import LOWEST, THREADS, Source, lanes_for
from caffepy.backends.cuda.kernels.strided import along
from caffepy.backends.cuda.program import Program
from caffepy.backends.tensors import Axis, Tensor, merged_axes
from caffepy.graph import expr, ops
from caffepy.graph.core import Shape
from caffepy.graph.expr import Expr

_BLOCKS_PER_PROCESSOR = 4
_LEAST_TERMS, _MOST_UNSHARED_TERMS = 8, 32
_LINE = 8
"""Vectors in a cache line."""
_KINDS = {"max": (LOWEST, "fmaxf({}, {})"), "sum": ("0", "{} + {}")}


class Results(NamedTuple):
    """Where a reduction's totals go, through a formula of them and of further operands. All have the reduced shape."""

    tensors: Sequence[Tensor]
    formula: Expr
    operands: Sequence[Tensor] = ()

    @staticmethod
    def plain(tensors: Sequence[Tensor]) -> "Results":
        return Results(tensors, expr.bundle(*map(expr.operand, range(len(tensors)))))


class _Sharing(NamedTuple):
    """How threads share out the columns, each of which gives one total."""

    by_column: bool
    """Whether neighbouring threads, and a thread's lanes, have neighbouring columns rather than terms."""
    sharers: int
    """The threads of a block that add up one column."""
    chunk: int
    """The terms of a column that one block gets."""


def _power_of_two(least: int) -> int:
    return min(THREADS, 1 << (least - 1).bit_length())


def _axes(tensors: Sequence[Tensor], chosen: Sequence[int]) -> list[Axis]:
    """Those axes, innermost first. The axes over which the first tensor is broadcast go outermost."""
    merged = merged_axes([tensor.permuted(chosen) for tensor in tensors])
    return sorted(merged, key=lambda axis: not axis[1][0]) or [(1, (0,) * len(tensors))]


def reduce(
    program: Program,
    kind: str,
    formula: Expr,
    operands: Sequence[Tensor],
    axes: Shape,
    into: Results,
    stored: Sequence[Tensor] = (),
) -> None:
    """The formula may be a bundle. Its last results, one for each tensor in `stored`, go there whole instead."""
    shape = ops.Elementwise(formula).shape(*[x.shape for x in operands])
    tensors = [x.broadcast(shape) for x in (*operands, *stored, *into.tensors, *into.operands)]
    count, written = len(operands) + len(stored), len(into.tensors)
    lead = max(tensors[:count], key=lambda x: math.prod(n for n, step in zip(shape, x.strides, strict=True) if step))
    tensors.insert(0, lead)
    kept, reduced = _axes(tensors, [axis for axis in range(len(shape)) if axis not in axes]), _axes(tensors, axes)
    by_column = kept[0][0] > 1 and abs(kept[0][1][0]) <= abs(reduced[0][1][0] or math.inf)
    k = Source(lanes_for((kept if by_column else reduced)[0][0], operands))
    columns, length = (math.prod(size for size, _ in part) for part in (kept, reduced))
    columns, length = (columns // k.lanes, length) if by_column else (columns, length // k.lanes)
    sharers = min(_power_of_two(length), THREADS // min(_LINE, _power_of_two(columns)) if by_column else THREADS)
    blocks, terms = -(-columns * sharers // THREADS), -(-length // sharers)
    wanted_chunks = min(-(-_BLOCKS_PER_PROCESSOR * program.processors // blocks), terms // _LEAST_TERMS)
    chunk = -(-terms // wanted_chunks) * sharers if terms > _MOST_UNSHARED_TERMS else length
    chunks = -(-length // chunk)

    ends = [x.broadcast((1, *x.shape)) for x in along(kept, tensors)[1 + count :]]
    now = final = Results(ends[:written], into.formula, ends[written:])
    if chunks > 1:
        sizes, order = (chunks, *ends[0].shape[1:]), (0, *range(len(kept), 0, -1))
        now = Results.plain([program.temporary(sizes, order) for _ in expr.unbundled(formula)[len(stored) :]])
    whole = along(kept + reduced, tensors)[1 : 1 + count]
    _stage(k, kind, formula, whole[: len(operands)], whole[len(operands) :], now, _Sharing(by_column, sharers, chunk))
    k.launch(program, blocks * THREADS, chunks)
    if chunks > 1:
        reduce(program, kind, now.formula, now.tensors, (0,), final)


def _combine_in_block(k: Source, kind: str, terms: Sequence[str], share: str, sharers: str, step: str) -> list[str]:
    """Over the `sharers` threads that lie `step` apart. The first of them, whose `share` is 0, gets the totals."""
    parts = k.fresh_name()
    k.line(f"__shared__ float {parts}[{len(terms)}][{THREADS}];")
    k.line(*(f"{parts}[{at}][threadIdx.x] = {term};" for at, term in enumerate(terms)))
    with k.block(f"for (int half = {sharers} / 2; half; half /= 2)"):
        own, other = f"{parts}[p][threadIdx.x]", f"{parts}[p][threadIdx.x + half * {step}]"
        k.line("__syncthreads();", f"if ({share} < half) for (int p = 0; p < {len(terms)}; ++p)")
        k.line(f"{own} = {_KINDS[kind][1].format(own, other)};")
    return [f"{parts}[{at}]" for at in range(len(terms))]


def _stage(
    k: Source,
    kind: str,
    formula: Expr,
    operands: Sequence[Tensor],
    stored: Sequence[Tensor],
    into: Results,
    sharing: _Sharing,
) -> None:
    """From (*kept, *reduced) to (chunks, *kept)."""
    (by_column, sharers, chunk), (start, combine) = sharing, _KINDS[kind]
    rank = len(into.tensors[0].shape) - 1
    axis, sizes = 0 if by_column else rank, list(operands[0].shape)
    sizes[axis] //= k.lanes
    sources, targets = [k.access(x, axis) for x in operands], [k.access(y, axis, written=True) for y in stored]
    high, low = k.divide("threadIdx.x", THREADS // sharers if by_column else sharers)
    own, share = (low, high) if by_column else (high, low)
    across, count, size = map(k.number, (THREADS // sharers, sharers, chunk))
    column = k.let("const unsigned", f"blockIdx.x * {across} + {own}")
    wanted = k.let("const bool", f"{column} < {k.number(math.prod(sizes[:rank]))}")
    place = k.unravel(f"int({column})", sizes[:rank])
    place[0] += " * LANES" * by_column

    totals = [k.let("Lanes", f"splat({start})") for _ in expr.unbundled(formula)[len(stored) :]]
    end = f"min((blockIdx.y + 1) * {size}, unsigned({k.number(math.prod(sizes[rank:]))}))"
    end = k.let("const unsigned", f"{wanted} ? {end} : 0")
    k.line("#pragma unroll 4")
    with k.block(f"for (unsigned term = blockIdx.y * {size} + {share}; term < {end}; term += {count})"):
        position = k.unravel("int(term)", sizes[rank:])
        position[0] += " * LANES" * (not by_column)
        results = k.apply(formula, [k.let("const Lanes", x.load([*place, *position])) for x in sources])
        k.line(*(y.store([*place, *position], x) for y, x in zip(targets, results[len(totals) :], strict=True)))
        for total, result in zip(totals, results, strict=False):
            k.line(f"EACH {total}.v[j] = {combine.format(f'{total}.v[j]', f'{result}.v[j]')};")
    for total in () if by_column else totals:
        k.line(f"EACH if (j) {total}.v[0] = {combine.format(f'{total}.v[0]', f'{total}.v[j]')};")

    terms = [f"{total}.v[{lane}]" for total in totals for lane in range(k.lanes if by_column else 1)]
    combined = _combine_in_block(k, kind, terms, share, count, across if by_column else "1")
    k.line(f"if ({share} || !{wanted}) return;")
    k.line(*(f"{term} = {row}[threadIdx.x];" for term, row in zip(terms, combined, strict=True)))
    index, lanes_axis = ["int(blockIdx.y)", *place], 1 if by_column else None
    values = [*totals, *(k.let("const Lanes", k.access(x, lanes_axis).load(index)) for x in into.operands)]
    for tensor, result in zip(into.tensors, k.apply(into.formula, values), strict=True):
        k.line(k.access(tensor, lanes_axis, written=True).store(index, result))


def softmax(program: Program, axis: int, x: Tensor, out: Tensor) -> None:
    """A short axis gets one thread, and a long one a block."""
    length, others = x.shape[axis], [other for other in range(len(x.shape)) if other != axis]
    shared = length > _MOST_UNSHARED_TERMS
    kept = _axes([x, out], others)
    x, out = along([(length, (x.strides[axis], out.strides[axis])), *kept], [x, out])
    k, columns = Source(), x.size // length
    place = k.unravel("int(blockIdx.x)" if shared else k.thread(columns), x.shape[1:])
    term = f"widen(*({k.access(x).at(['int(i)', *place])}))"
    first, step = ("threadIdx.x", THREADS) if shared else (0, 1)
    loop = f"for (unsigned i = {first}; i < {k.number(length)}; i += {step})"

    def total(kind: str, term: str) -> str:
        result = k.let("float", _KINDS[kind][0])
        k.line(loop, f"{result} = {_KINDS[kind][1].format(result, term)};")
        if shared:
            (row,) = _combine_in_block(k, kind, [result], "threadIdx.x", str(THREADS), "1")
            k.line("__syncthreads();", f"{result} = {row}[0];")
        return result

    power = f"expf({term} - {total('max', term)})"
    divisor = total("sum", power)
    k.line(loop, f"narrow(*({k.access(out, written=True).at(['int(i)', *place])}), {power} / {divisor});")
    k.launch(program, columns * step)
