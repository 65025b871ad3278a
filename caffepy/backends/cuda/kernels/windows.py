"""Kernels that treat each channel by itself: pooling, depthwise convolution, and their gradients.

A thread has some neighbouring channels of one pixel, or of a strip of pixels. Windows are compiled in.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from caffepy.backends.cuda.kernels.source import LOWEST, Source, lanes_for
from caffepy.backends.cuda.kernels.strided import COPY
from caffepy.backends.cuda.program import Program
from caffepy.backends.tensors import Tensor
from caffepy.graph import ops
from caffepy.graph.core import Shape
from caffepy.graph.expr import Expr

_STRIP = 4
_LONGEST_UNROLLED = 7
_BUSY_THREADS = 1024
"""For each processor. With fewer, strips would cost more parallelism than they save in loads."""
_RESIDENT_WHEN_IDLE = 3


class Output(NamedTuple):
    """Where a kernel writes, and the formula that it first applies to its result and to further operands."""

    tensor: Tensor
    formula: Expr = COPY
    operands: Sequence[Tensor] = ()


class Pixels:
    """The frame that these kernels share."""

    def __init__(self, output: Output, strip: int = 1, resident: int | None = None) -> None:
        out = output.tensor
        self.k = k = Source(lanes_for(out.shape[1], [out]), resident)
        self._target = k.access(out, 1, written=True)
        self._operands = [k.access(operand.broadcast(out.shape), 1) for operand in output.operands]
        self._formula = output.formula
        sizes = [out.shape[0], *out.shape[2:], out.shape[1] // k.lanes]
        sizes[-2] = -(-sizes[-2] // strip)
        self.threads = math.prod(sizes)
        self.image, *self.place, vector = k.unravel(k.thread(self.threads), sizes[::-1])[::-1]
        self.channel = f"{vector} * LANES"

    def finish(self, result: str, place: Sequence[str]) -> None:
        index = [self.image, self.channel, *place]
        values = [result, *(self.k.let("const Lanes", x.load(index)) for x in self._operands)]
        self.k.line(self._target.store(index, self.k.apply(self._formula, values)[0]))


@contextmanager
def _loops(k: Source, counts: Shape) -> Iterator[list[str]]:
    """Nested, with a variable for each."""
    with ExitStack() as stack:
        for axis, count in enumerate(counts):
            head = f"for (int i{axis} = 0; i{axis} < {count}; ++i{axis})"
            stack.enter_context(k.block(head, unrolled=math.prod(counts[axis:]) <= _LONGEST_UNROLLED**2))
        yield [f"i{axis}" for axis in range(len(counts))]


def _inside(k: Source, place: Sequence[str], sizes: Shape) -> str:
    return " && ".join(f"unsigned({at}) < {k.number(size)}" for at, size in zip(place, sizes, strict=True))


def _nearest(k: Source, place: Sequence[str], sizes: Shape) -> list[str]:
    """A place that is safe to load from. Loads that depend on no condition can all wait for memory together."""
    return [f"min(max({at}, 0), {k.number(size - 1)})" for at, size in zip(place, sizes, strict=True)]


def _always_meets(window: ops.Window, sizes: Shape, counts: Shape) -> bool:
    """Whether every window holds the pixel of the map that is nearest to each of its taps."""
    axes = zip(sizes, counts, *window, strict=True)
    return all(
        gap == 1 and pad < taps and (count - 1) * step - pad < size for size, count, taps, step, pad, gap in axes
    )


def _met(k: Source, window: ops.Window, place: Sequence[str], taps: Sequence[str]) -> list[str]:
    """The input's pixel that a tap meets."""
    axes = zip(place, taps, window.stride, window.pad, window.dilation, strict=False)
    return [k.let("const int", f"({at}) * {step} - ({pad}) + {tap} * {gap}") for at, tap, step, pad, gap in axes]


def slide(program: Program, kind: str, window: ops.Window, x: Tensor, weights: Tensor | None, output: Output) -> None:
    """The "max" or the "sum" of each window. Weights have the shape (channels, 1, *kernel)."""
    out, (count, step, _, gap) = output.tensor, (sizes[-1] for sizes in window)
    busy = out.size >= _STRIP * lanes_for(out.shape[1], [out]) * _BUSY_THREADS * program.processors
    strip = _STRIP if busy and step < count <= _LONGEST_UNROLLED and gap == 1 else 1
    frame = Pixels(output, strip, None if busy else _RESIDENT_WHEN_IDLE)
    k, source = frame.k, frame.k.access(x, 1)
    factors = weights and k.access(weights, 0)
    start = f"splat({LOWEST if kind == 'max' else 0})"
    sums = [k.let("Lanes", start) for _ in range(strip)]
    *outer, last = frame.place
    # Meeting an edge twice leaves a maximum as it is.
    repeats_edges = kind == "max" and _always_meets(window, x.shape[2:], out.shape[2:])
    # Along a strip the windows overlap, so each column is loaded once for all the outputs that it serves.
    with _loops(k, (*window.kernel[:-1], (strip - 1) * step + count)) as taps:
        met = _met(k, window, [*outer, f"{last} * {strip}"], taps)
        if repeats_edges:
            value = k.let("const Lanes", source.load([frame.image, frame.channel, *_nearest(k, met, x.shape[2:])]))
        else:
            fetched = source.load([frame.image, frame.channel, *met])
            k.line(f"if ({_inside(k, met, x.shape[2:])}) {(value := k.let('Lanes', start))} = {fetched};")
        for at, total in enumerate(sums):
            tap = f"{taps[-1]} - {at * step}"
            with k.block(f"if (unsigned({tap}) < {count})"):
                if factors:
                    factor = k.let("const Lanes", factors.load([frame.channel, None, *taps[:-1], tap]))
                    k.line(f"EACH {total}.v[j] += {value}.v[j] * {factor}.v[j];")
                elif kind == "max":
                    k.line(f"EACH {total}.v[j] = fmaxf({total}.v[j], {value}.v[j]);")
                else:
                    k.line(f"EACH {total}.v[j] += {value}.v[j];")
    for at, total in enumerate(sums):
        with k.block(f"if ({last} * {strip} + {at} < {k.number(out.shape[-1])})"):
            frame.finish(total, [*outer, f"{last} * {strip} + {at}"])
    k.launch(program, frame.threads)


def _flat(index: Sequence[str], sizes: Sequence[object]) -> str:
    flat = index[0]
    for at, size in zip(index[1:], sizes[1:], strict=True):
        flat = f"({flat}) * {size} + {at}"
    return flat


def winners(program: Program, window: ops.Window, x: Tensor, out: Tensor, *, by_tap: bool) -> None:
    """Where the first maximum of each window is: in its map or, `by_tap`, in the window. -1 if there is none."""
    frame = Pixels(Output(out))
    k, source = frame.k, frame.k.access(x, 1)
    best, winner = k.let("Lanes", f"splat({LOWEST})"), k.let("Lanes", "splat(-1)")
    with _loops(k, window.kernel) as taps:
        met = _met(k, window, frame.place, taps)
        value = k.let("const Lanes", source.load([frame.image, frame.channel, *_nearest(k, met, x.shape[2:])]))
        name = k.let("const float", _flat(taps, window.kernel) if by_tap else _flat(met, [*map(k.number, x.shape[2:])]))
        wins = f"{k.let('const bool', _inside(k, met, x.shape[2:]))} && {value}.v[j] > {best}.v[j]"
        k.line(f"EACH if ({wins}) {best}.v[j] = {value}.v[j], {winner}.v[j] = {name};")
    frame.finish(winner, frame.place)
    k.launch(program, frame.threads)


def spread(
    program: Program,
    window: ops.Window,
    y: Tensor,
    output: Output,
    weights: Tensor | None,
    won: Tensor | None,
    x: Tensor | None = None,
) -> None:
    """The reverse of `slide`: each pixel sums the windows that hold it, by their weights or where its tap `won`.

    Given the input `x`, `won` holds the maxima instead, and a pixel sums the windows whose maximum it equals.
    """
    frame = Pixels(output)
    k, source = frame.k, frame.k.access(y, 1)
    factors, victors = weights and k.access(weights, 0), won and k.access(won, 1)
    own = x and k.let("const Lanes", k.access(x, 1).load([frame.image, frame.channel, *frame.place])) + ".v[j]"
    total = k.let("Lanes", "splat(0)")
    with _loops(k, tuple(-(-size // step) for size, step in zip(window.extent, window.stride, strict=True))) as backs:
        origin, taps, conditions = [], [], []
        for at, back, extent, step, pad, gap in zip(frame.place, backs, window.extent, *window[1:], strict=True):
            origin.append(k.let("const int", f"int(unsigned({at} + {pad}) / {step}) - {back}"))
            offset = k.let("const int", f"int(unsigned({at} + {pad}) % {step}) + {back} * {step}")
            taps.append(f"{offset} / {gap}")
            conditions.append(f"{offset} < {extent} && {offset} % {gap} == 0")
        index = [frame.image, frame.channel, *_nearest(k, origin, y.shape[2:])]
        conditions.append(_inside(k, origin, y.shape[2:]))
        term = k.let("const Lanes", source.load(index)) + ".v[j]"
        if factors:
            nearest = [f"min({tap}, {size - 1})" for tap, size in zip(taps, window.kernel, strict=True)]
            term += f" * {k.let('const Lanes', factors.load([frame.channel, None, *nearest]))}.v[j]"
        real = k.let("const bool", " && ".join(conditions))
        if victors:
            real += f" && {k.let('const Lanes', victors.load(index))}.v[j] == {own or _flat(taps, window.kernel)}"
        k.line(f"EACH if ({real}) {total}.v[j] += {term};")
    frame.finish(total, frame.place)
    k.launch(program, frame.threads)


def blocked(program: Program, block: Shape, pad: Shape, x: Tensor, out: Tensor) -> None:
    """See `rewrites.Blocked`."""
    frame = Pixels(Output(out))
    k, source = frame.k, frame.k.access(x)
    result = k.let("Lanes", "splat(0)")
    with k.block("EACH"):
        number = k.let("const unsigned", f"{frame.channel} + j")
        phases = [
            f"int({number} / {x.shape[1] * math.prod(block[axis + 1 :])} % {size})" for axis, size in enumerate(block)
        ]
        met = _met(k, ops.Window(block, block, pad, (1,) * len(block)), frame.place, phases)
        address = source.at([frame.image, f"int({number} % {x.shape[1]})", *met])
        real = f"{number} < {x.shape[1] * math.prod(block)} && {_inside(k, met, x.shape[2:])}"
        k.line(f"if ({real}) {result}.v[j] = widen(*({address}));")
    frame.finish(result, frame.place)
    k.launch(program, frame.threads)
