"""Sums and maxima of a formula. Long ones go in stages, in a fixed order and with no atomics."""

import math
from collections.abc import Sequence

from caffepy.backends.cuda.kernels import strided
from caffepy.backends.cuda.kernels.source import LOWEST, THREADS, Source, lanes_for
from caffepy.backends.cuda.program import Program
from caffepy.backends.tensors import Axis, Tensor, merged_axes
from caffepy.graph import expr, ops
from caffepy.graph.core import Shape
from caffepy.graph.expr import Expr

_BLOCKS_PER_PROCESSOR = 4
_LEAST_TERMS, _MOST_UNSHARED_TERMS = 8, 32
_LINE = 8
"""Vectors in a cache line."""


def _power_of_two(least: int) -> int:
    return min(THREADS, 1 << (least - 1).bit_length())


def _axes(tensors: Sequence[Tensor], chosen: Sequence[int]) -> list[Axis]:
    """Those axes, innermost first. The axes over which the first tensor is broadcast go outermost."""
    merged = merged_axes([tensor.permuted(chosen) for tensor in tensors])
    return sorted(merged, key=lambda axis: not axis[1][0]) or [(1, (0,) * len(tensors))]


def reduce(program: Program, kind: str, formula: Expr, operands: Sequence[Tensor], axes: Shape, out: Tensor) -> None:
    """`out` has the operands' axes, with size 1 for those reduced, after a first one for the results of a bundle."""
    shape = ops.Elementwise(formula).shape(*[x.shape for x in operands])
    operands = [x.broadcast(shape) for x in operands]
    lead = max(operands, key=lambda x: math.prod(size for size, step in zip(shape, x.strides, strict=True) if step))
    first_result = Tensor(out.buffer, out.offset, out.shape[1:], out.strides[1:])
    tensors = [lead, first_result.broadcast(shape), *operands]
    kept, reduced = _axes(tensors, [axis for axis in range(len(shape)) if axis not in axes]), _axes(tensors, axes)
    # Neighbouring threads, and a thread's lanes, follow whichever kind of axis is innermost in memory.
    by_column = kept[0][0] > 1 and abs(kept[0][1][0]) <= abs(reduced[0][1][0] or math.inf)
    k = Source(lanes_for((kept if by_column else reduced)[0][0], operands))
    columns, length = (math.prod(size for size, _ in part) for part in (kept, reduced))
    columns, length = (columns // k.lanes, length) if by_column else (columns, length // k.lanes)
    sharers = _power_of_two(length)
    if by_column:
        sharers = min(sharers, THREADS // min(_LINE, _power_of_two(columns)))
    blocks, terms = -(-columns * sharers // THREADS), -(-length // sharers)
    stages = min(-(-_BLOCKS_PER_PROCESSOR * program.processors // blocks), terms // _LEAST_TERMS)
    chunk = -(-terms // stages) * sharers if terms > _MOST_UNSHARED_TERMS else length
    chunks = -(-length // chunk)

    _, final, *_ = strided.along(kept, tensors)
    final = Tensor(out.buffer, out.offset, (out.shape[0], 1, *final.shape), (out.strides[0], 0, *final.strides))
    partial = final
    if chunks > 1:
        partial = program.temporary((out.shape[0], chunks, *final.shape[2:]), (0, 1, *range(len(kept) + 1, 1, -1)))
    _stage(k, kind, formula, strided.along(kept + reduced, tensors)[2:], partial, by_column, sharers, chunk)
    k.launch(program, blocks * THREADS, chunks)
    if chunks > 1:
        reduce(program, kind, strided.COPY, [partial], (1,), final.broadcast((1, *final.shape)))


def _stage(
    k: Source,
    kind: str,
    formula: Expr,
    operands: Sequence[Tensor],
    out: Tensor,
    by_column: bool,
    sharers: int,
    chunk: int,
) -> None:
    """From (*kept, *reduced) to (results, chunks, *kept). So many `sharers` add up each chunk of each column."""
    rank = len(out.shape) - 2
    axis, sizes = 0 if by_column else rank, list(operands[0].shape)
    sizes[axis] //= k.lanes
    sources = [k.access(x, axis) for x in operands]
    target = k.access(out, 2 if by_column else None, written=True)
    start, combine = (LOWEST, "fmaxf({}, {})") if kind == "max" else ("0", "{} + {}")

    across = THREADS // sharers
    high, low = k.divide("threadIdx.x", across if by_column else sharers)
    own, share = (low, high) if by_column else (high, low)
    column = k.let("const unsigned", f"blockIdx.x * {k.number(across)} + {own}")
    wanted = k.let("const bool", f"{column} < {k.number(math.prod(sizes[:rank]))}")
    place = k.unravel(f"int({column})", sizes[:rank])
    sums = [k.let("Lanes", f"splat({start})") for _ in expr.unbundled(formula)]
    size, count = k.number(chunk), k.number(sharers)
    end = k.let(
        "const unsigned", f"{wanted} ? min((blockIdx.y + 1) * {size}, 0u + {k.number(math.prod(sizes[rank:]))}) : 0"
    )
    k.line("#pragma unroll 4")
    with k.block(f"for (unsigned term = blockIdx.y * {size} + {share}; term < {end}; term += {count})"):
        index = [*place, *k.unravel("int(term)", sizes[rank:])]
        index[axis] += " * LANES"
        results = k.apply(formula, [k.let("const Lanes", x.load(index)) for x in sources])
        for total, result in zip(sums, results, strict=True):
            k.line(f"EACH {total}.v[j] = {combine.format(f'{total}.v[j]', f'{result}.v[j]')};")

    held = "LANES" if by_column else "1"
    k.line(f"__shared__ float parts[{len(sums)} * {held}][{THREADS}];")
    for at, total in enumerate(sums):
        if by_column:
            k.line(f"EACH parts[{at} * LANES + j][threadIdx.x] = {total}.v[j];")
        else:
            k.line(f"EACH if (j) {total}.v[0] = {combine.format(f'{total}.v[0]', f'{total}.v[j]')};")
            k.line(f"parts[{at}][threadIdx.x] = {total}.v[0];")
    with k.block(f"for (int half = {count} / 2; half; half /= 2)"):
        k.line("__syncthreads();")
        other = f"parts[p][threadIdx.x + half * {k.number(across if by_column else 1)}]"
        with k.block(f"if ({share} < half) for (int p = 0; p < {len(sums)} * {held}; ++p)"):
            k.line(f"parts[p][threadIdx.x] = {combine.format('parts[p][threadIdx.x]', other)};")
    k.line(f"if ({share} || !{wanted}) return;")
    for at, total in enumerate(sums):
        if by_column:
            k.line(f"EACH {total}.v[j] = parts[{at} * LANES + j][threadIdx.x];")
            k.line(target.store([str(at), "int(blockIdx.y)", f"{place[0]} * LANES", *place[1:]], total))
        else:
            k.line(f"narrow(*({target.at([str(at), 'int(blockIdx.y)', *place])}), parts[{at}][threadIdx.x]);")
