"""Kernels that choose the best: the largest values along an axis, and the boxes that no better one overlaps."""

from collections.abc import Sequence

from caffepy.backends.cuda.kernels import strided
from caffepy.backends.cuda.kernels.indexing import own_index, replaced
from caffepy.backends.cuda.kernels.source import Source
from caffepy.backends.cuda.program import THREADS, Program
from caffepy.backends.tensors import Tensor
from caffepy.graph import expr, ops

_RIVALS_AT_ONCE = 16
_NAN = "__uint_as_float(0x7fc00000)"


def _ranked(program: Program, axis: int, x: Tensor, out: Tensor, beats: str, least: float | None = None) -> None:
    """Each value counts those that beat it, until there are too many. `beats` compares `other` at i with `own`."""
    k = Source()
    index, length = own_index(k, x.shape), k.number(x.shape[axis])
    target, source, places = k.access(out, written=True), k.access(x), k.number(out.shape[axis])
    k.access(out)
    k.line(f"const float own = widen(*({source.at(index)}));", f"const int at = {index[axis]};", "int rank = 0;")
    if least is not None:
        k.line(f"if (!(own > {k.number(float(least))})) return;")
    with (
        k.block(f"for (int left = {length}; left > 0 && rank < {places}; left -= {_RIVALS_AT_ONCE})"),
        k.block(f"for (int step = 1; step <= {_RIVALS_AT_ONCE}; ++step)", unrolled=True),
    ):
        other = source.at(replaced(index, axis, "max(i, 0)"))
        k.line(
            "const int i = left - step;", f"const float other = widen(*({other}));", f"rank += (i >= 0) & ({beats});"
        )
    k.line(f"if (rank < {places}) *({target.at(replaced(index, axis, 'rank'))}) = at;")
    k.launch(program, x.size)


def top_indices(program: Program, axis: int, x: Tensor, out: Tensor) -> None:
    """NaN counts as the largest."""
    beats = "own != own ? (other != other) & (i > at) : !(other <= own) | (other == own) & (i > at)"
    _ranked(program, axis, x, out, beats)


def _overlap(k: Source, a: Sequence[str], b: Sequence[str]) -> str:
    wide, high = (k.let("const float", f"fminf({a[at + 2]}, {b[at + 2]}) - fmaxf({a[at]}, {b[at]})") for at in (0, 1))
    areas = " + ".join(f"__fmul_rn({x[2]} - {x[0]}, {x[3]} - {x[1]})" for x in (a, b))
    shared = k.let("const float", f"__fmul_rn({wide}, {high})")
    return f"({wide} > 0 && {high} > 0 ? {shared} / ({areas} - {shared}) : 0.f)"


def suppress(program: Program, op: ops.Suppress, boxes: Tensor, scores: Tensor, out: Tensor) -> None:
    """A block for each image and class takes the candidates in order, one for each thread at a time.

    Each first meets the survivors so far. Then they settle it among themselves, in shared memory.
    """
    lists = out.shape[:2]
    candidates = program.temporary((*lists, op.candidates(scores.shape[2])))
    strided.elementwise(program, expr.literal(-1), [], candidates)
    _ranked(program, 2, scores, candidates, "(other > own) | (other == own) & (i < at)", op.least_score)
    k = Source()
    image, label = k.divide("block.x", lists[1])
    kept, kept_boxes = (
        k.let("float* const", k.access(x, written=True).at([image, label, None]))
        for x in (out, program.temporary((*lists, 4 * out.shape[2])))
    )
    order = k.let("const float* const", k.access(candidates).at([image, label, None]))
    corners, count, room = k.access(boxes), k.number(candidates.shape[2]), k.number(out.shape[2])
    k.line(f"__shared__ float rivals[4][{THREADS}], worsts[{THREADS}];", "const int own = threadIdx.x;")
    k.line(f"float limit = {k.number(float(op.most_overlap))};", "int survivors = 0;")
    with k.block(
        f"for (int first = 0; first < {count} && survivors < {room} && {order}[first] >= 0; first += {THREADS})"
    ):
        k.line(f"const int number = first + own < {count} ? int({order}[first + own]) : -1;", "float worst = 0;")
        box = [
            k.let("const float", f"widen(*({corners.at([image, label, str(at), 'max(number, 0)'])}))")
            for at in range(4)
        ]
        with k.block("for (int i = 0; i < survivors; ++i)"):
            other = [k.let("const float", f"{kept_boxes}[4 * i + {at}]") for at in range(4)]
            k.line(f"worst = fmaxf(worst, {_overlap(k, box, other)});")
        k.line(*(f"rivals[{at}][own] = {x};" for at, x in enumerate(box)))
        k.line(f"worsts[own] = number < 0 ? {_NAN} : worst;", "__syncthreads();")
        with k.block(f"for (int at = 0; at < {THREADS} && survivors < {room}; ++at)"):
            k.line("if (!(worsts[at] <= limit)) continue;")
            with k.block("if (own == at)"):
                k.line(f"{kept}[survivors] = number;")
                k.line(*(f"{kept_boxes}[4 * survivors + {at}] = {x};" for at, x in enumerate(box)))
            with k.block("if (own > at && number >= 0)"):
                overlap = _overlap(k, box, [f"rivals[{at}][at]" for at in range(4)])
                k.line(f"worsts[own] = worst = fmaxf(worst, {overlap});")
            k.line("++survivors;", f"if (limit > 0.5f) limit *= {k.number(float(min(op.decay, 1)))};")
            k.line("__syncthreads();")
        k.line("__syncthreads();")
    k.line(f"for (int i = survivors + own; i < {room}; i += {THREADS}) {kept}[i] = -1;")
    k.launch(program, lists[0] * lists[1] * THREADS)
