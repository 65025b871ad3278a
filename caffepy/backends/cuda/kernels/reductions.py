"""Sums, maxima and moments of a formula, and softmax. Long ones go in stages, in a fixed order and with no atomics."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from caffepy.backends.cuda.kernels.source import LOWEST, Source, lanes_for
from caffepy.backends.cuda.kernels.strided import along
from caffepy.backends.cuda.program import THREADS, Program
from caffepy.backends.tensors import Axis, Tensor, merged_axes
from caffepy.graph import expr, ops
from caffepy.graph.core import Shape
from caffepy.graph.expr import Expr

BLOCKS_PER_PROCESSOR = 2
_LEAST_TERMS, _MOST_UNSHARED_TERMS = 8, 32
_TERMS_AT_ONCE = 4
_LINE, _SECTOR = 8, 2
"""Vectors in a cache line, and in the least that the cache fetches."""
_FEW_VECTORS = 2**15
"""Up to so many, the time goes on waiting for each load in turn, so more blocks beat longer lines."""


def _lane(names: Sequence[str], lane: object) -> list[str]:
    return [f"{name}.v[{lane}]" for name in names]


class _Kind(NamedTuple):
    """A total may take several numbers."""

    empty: tuple[str, ...]
    merge: str
    """Adds the total b to the total a."""
    weigh: str = ""
    """What has to come first. It reads only counts, so lanes with equal counts share it."""

    def merged(self, into: Sequence[str], other: Sequence[str]) -> str:
        return f"{{ {(self.weigh + self.merge).format(a=into, b=other)} }}"

    def merged_lanes(self, into: Sequence[str], other: Sequence[str]) -> str:
        first, each = ({"a": _lane(into, lane), "b": _lane(other, lane)} for lane in "0j")
        return f"{{ {self.weigh.format(**first)} EACH {{ {self.merge.format(**each)} }} }}"

    def grouped(self, names: Sequence[str]) -> list[Sequence[str]]:
        return [names[at : at + len(self.empty)] for at in range(0, len(names), len(self.empty))]


_KINDS = {
    "max": _Kind((LOWEST,), "{a[0]} = fmaxf({a[0]}, {b[0]});"),
    "sum": _Kind(("0",), "{a[0]} += {b[0]};"),
    # A mean, the sum of the squared distances from it, and a count. Chan's update subtracts no large squares.
    "moments": _Kind(
        ("0", "0", "0"),
        "const float gap = {b[0]} - {a[0]}; {a[0]} += gap * share;{a[1]} += {b[1]} + gap * (gap * mass); {a[2]} = all;",
        "const float all = {a[2]} + {b[2]}, share = {a[2]} ? __fdividef({b[2]}, all) : 1, mass = share * {a[2]};",
    ),
}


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


def power_of_two(least: int) -> int:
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
    uneven = kind == "moments" and not by_column and formula.args[2].operands  # Its lanes' counts would differ.
    k = Source(1 if uneven else lanes_for((kept if by_column else reduced)[0][0], operands), BLOCKS_PER_PROCESSOR)
    columns, length = (math.prod(size for size, _ in part) for part in (kept, reduced))
    columns, length = (columns // k.lanes, length) if by_column else (columns, length // k.lanes)
    line = _SECTOR if columns * length <= _FEW_VECTORS else _LINE
    sharers = min(power_of_two(length), THREADS // min(line, power_of_two(columns)) if by_column else THREADS)
    blocks, terms = -(-columns * sharers // THREADS), -(-length // sharers)
    chunks = min(max(1, BLOCKS_PER_PROCESSOR * program.processors // blocks), terms // _LEAST_TERMS)
    chunks = chunks if terms > _MOST_UNSHARED_TERMS else 1

    ends = [x.broadcast((1, *x.shape)) for x in along(kept, tensors)[1 + count :]]
    now = final = Results(ends[:written], into.formula, ends[written:])
    if chunks > 1:
        sizes, order = (chunks, *ends[0].shape[1:]), (0, *range(len(kept), 0, -1))
        now = Results.plain([program.temporary(sizes, order) for _ in expr.unbundled(formula)[len(stored) :]])
    whole = along(kept + reduced, tensors)[1 : 1 + count]
    _stage(k, kind, formula, whole[: len(operands)], whole[len(operands) :], now, _Sharing(by_column, sharers))
    k.launch(program, blocks * THREADS, chunks)
    if chunks > 1:
        reduce(program, kind, now.formula, now.tensors, (0,), final)


def _combine_in_block(k: Source, kind: _Kind, terms: Sequence[str], share: str, sharers: str, step: str) -> list[str]:
    """Over the `sharers` threads that lie `step` apart. The first of them, whose `share` is 0, gets the totals."""
    parts = k.fresh_name()
    rows = [f"{parts}[{at}]" for at in range(len(terms))]
    k.line(f"__shared__ float {parts}[{len(terms)}][{THREADS}];")
    k.line(*(f"{row}[threadIdx.x] = {term};" for row, term in zip(rows, terms, strict=True)))
    with k.block(f"for (int half = {sharers} / 2; half; half /= 2)"):
        k.line("__syncthreads();")
        with k.block(f"if ({share} < half)"):
            # All loads come before the first store, or each would have to wait for the last.
            others = [k.let("const float", f"{row}[threadIdx.x + half * {step}]") for row in rows]
            k.line(*map(kind.merged, kind.grouped(terms), kind.grouped(others)))
            k.line(*(f"{row}[threadIdx.x] = {term};" for row, term in zip(rows, terms, strict=True)))
    return rows


def sum_in_block(k: Source, terms: Sequence[str], share: str, sharers: int, step: int) -> None:
    _combine_in_block(k, _KINDS["sum"], terms, share, k.number(sharers), k.number(step))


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
    (by_column, sharers), rule = sharing, _KINDS[kind]
    rank = len(into.tensors[0].shape) - 1
    axis, sizes = 0 if by_column else rank, list(operands[0].shape)
    sizes[axis] //= k.lanes
    sources, targets = [k.access(x, axis) for x in operands], [k.access(y, axis, written=True) for y in stored]
    high, low = k.divide("threadIdx.x", THREADS // sharers if by_column else sharers)
    own, share = (low, high) if by_column else (high, low)
    across, count = map(k.number, (THREADS // sharers, sharers))
    column = k.let("const unsigned", f"block.x * {across} + {own}")
    wanted = k.let("const bool", f"{column} < {k.number(math.prod(sizes[:rank]))}")
    place = k.unravel(f"int({column})", sizes[:rank])
    place[0] += " * LANES" * by_column

    groups = rule.grouped([k.fresh_name() for _ in expr.unbundled(formula)[len(stored) :]])
    totals = [name for group in groups for name in group]
    k.line(*(f"Lanes {x} = splat({start});" for group in groups for x, start in zip(group, rule.empty, strict=True)))
    # All blocks go backwards together, so that they start on what the last launch has left in the cache.
    first = f"{k.number(math.prod(sizes[rank:]) - 1)} - int(block.y * {count} + {share})"
    step = k.number(sharers * into.tensors[0].shape[0])
    with k.block(f"for (int term = {wanted} ? {first} : -1; term >= 0; term -= {_TERMS_AT_ONCE} * {step})"):
        # Nothing branches between the loads, so they all wait for memory together. Those past the end are ignored.
        fetched = []
        for term in (f"term - {at} * {step}" for at in range(_TERMS_AT_ONCE)):
            position = k.unravel(k.let("const int", f"max({term}, 0)"), sizes[rank:])
            index = [*place, position[0] + " * LANES" * (not by_column), *position[1:]]
            fetched.append((f"{term} >= 0", index, [k.let("const Lanes", x.load(index)) for x in sources]))
        stores = []
        for real, index, values in fetched:
            results = k.apply(formula, values)
            stores += [f"if ({real}) {y.store(index, x)}" for y, x in zip(targets, results[len(totals) :], strict=True)]
            for group, terms in zip(groups, rule.grouped(results), strict=False):
                given = [f"{real} ? {x} : splat({empty})" for x, empty in zip(terms, rule.empty, strict=True)]
                k.line(rule.merged_lanes(group, [k.let("const Lanes", x) for x in given]))
        k.line(*stores)
    for group in () if by_column else groups:
        k.line(f"EACH if (j) {rule.merged(_lane(group, 0), _lane(group, 'j'))}")

    terms = [x for group in groups for lane in range(k.lanes if by_column else 1) for x in _lane(group, lane)]
    _combine_in_block(k, rule, terms, share, count, across if by_column else "1")
    k.line(f"if ({share} || !{wanted}) return;")
    index, lanes_axis = ["int(block.y)", *place], 1 if by_column else None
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
    place = k.unravel("int(block.x)" if shared else k.thread(columns), x.shape[1:])
    term = f"widen(*({k.access(x).at(['int(i)', *place])}))"
    first, step = ("threadIdx.x", THREADS) if shared else (0, 1)
    loop = f"for (unsigned i = {first}; i < {k.number(length)}; i += {step})"

    def total(kind: str, term: str) -> str:
        result = k.let("float", _KINDS[kind].empty[0])
        k.line(loop, _KINDS[kind].merged([result], [term]))
        if shared:
            (row,) = _combine_in_block(k, _KINDS[kind], [result], "threadIdx.x", str(THREADS), "1")
            k.line("__syncthreads();", f"{result} = {row}[0];")
        return result

    power = f"expf({term} - {total('max', term)})"
    divisor = total("sum", power)
    k.line(loop, f"narrow(*({k.access(out, written=True).at(['int(i)', *place])}), {power} / {divisor});")
    k.launch(program, columns * step)
