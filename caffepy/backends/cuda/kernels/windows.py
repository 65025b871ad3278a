"""Kernels that treat each channel by itself: pooling, depthwise convolution, and their gradients.

A thread has some neighbouring channels of one pixel, or of a strip of pixels. Windows are compiled in.
"""

import math
from collections.abc import Sequence

from caffepy.backends.cuda.kernels.pixels import LONGEST_UNROLLED, Output, Pixels, inside, loops, nearest, pixel_met
from caffepy.backends.cuda.kernels.source import LOWEST, lanes_for
from caffepy.backends.cuda.program import Program
from caffepy.backends.tensors import Tensor
from caffepy.graph import ops
from caffepy.graph.core import Shape

_STRIP = 4
_BUSY_THREADS = 1024
"""For each processor. With fewer, strips would cost more parallelism than they save in loads."""
_RESIDENT_WHEN_IDLE = 3


def _always_meets(window: ops.Window, sizes: Shape, counts: Shape) -> bool:
    """Whether every window holds the pixel of the map that is nearest to each of its taps."""
    axes = zip(sizes, counts, *window, strict=True)
    return all(
        gap == 1 and pad < taps and (count - 1) * step - pad < size for size, count, taps, step, pad, gap in axes
    )


def slide(program: Program, kind: str, window: ops.Window, x: Tensor, weights: Tensor | None, output: Output) -> None:
    """The "max" or the "sum" of each window. Weights have the shape (channels, 1, *kernel)."""
    out, (count, step, _, gap) = output.tensor, (sizes[-1] for sizes in window)
    busy = out.size >= _STRIP * lanes_for(out.shape[1], [out]) * _BUSY_THREADS * program.processors
    strip = _STRIP if busy and step < count <= LONGEST_UNROLLED and gap == 1 else 1
    frame = Pixels(output, strip, None if busy else _RESIDENT_WHEN_IDLE)
    k, source = frame.k, frame.k.access(x, 1)
    factors = weights and k.access(weights, 0)
    start = f"splat({LOWEST if kind == 'max' else 0})"
    sums = [k.let("Lanes", start) for _ in range(strip)]
    *outer, last = frame.place
    # Meeting an edge twice leaves a maximum as it is.
    repeats_edges = kind == "max" and _always_meets(window, x.shape[2:], out.shape[2:])
    # Along a strip the windows overlap, so each column is loaded once for all the outputs that it serves.
    with loops(k, (*window.kernel[:-1], (strip - 1) * step + count)) as taps:
        met = pixel_met(k, window, [*outer, f"{last} * {strip}"], taps)
        if repeats_edges:
            value = k.let("const Lanes", source.load([frame.image, frame.channel, *nearest(k, met, x.shape[2:])]))
        else:
            value = k.let("Lanes", start)
            k.line(f"if ({inside(k, met, x.shape[2:])}) {value} = {source.load([frame.image, frame.channel, *met])};")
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
    with loops(k, window.kernel) as taps:
        met = pixel_met(k, window, frame.place, taps)
        value = k.let("const Lanes", source.load([frame.image, frame.channel, *nearest(k, met, x.shape[2:])]))
        name = k.let("const float", _flat(taps, window.kernel) if by_tap else _flat(met, [*map(k.number, x.shape[2:])]))
        wins = f"{k.let('const bool', inside(k, met, x.shape[2:]))} && {value}.v[j] > {best}.v[j]"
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
    with loops(k, tuple(-(-size // step) for size, step in zip(window.extent, window.stride, strict=True))) as backs:
        origin, taps, conditions = [], [], []
        for at, back, extent, step, pad, gap in zip(frame.place, backs, window.extent, *window[1:], strict=True):
            origin.append(k.let("const int", f"int(unsigned({at} + {pad}) / {step}) - {back}"))
            offset = k.let("const int", f"int(unsigned({at} + {pad}) % {step}) + {back} * {step}")
            taps.append(f"{offset} / {gap}")
            conditions.append(f"{offset} < {extent} && {offset} % {gap} == 0")
        index = [frame.image, frame.channel, *nearest(k, origin, y.shape[2:])]
        conditions.append(inside(k, origin, y.shape[2:]))
        term = k.let("const Lanes", source.load(index)) + ".v[j]"
        if factors:
            nearest_taps = [f"min({tap}, {size - 1})" for tap, size in zip(taps, window.kernel, strict=True)]
            term += f" * {k.let('const Lanes', factors.load([frame.channel, None, *nearest_taps]))}.v[j]"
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
        met = pixel_met(k, ops.Window(block, block, pad, (1,) * len(block)), frame.place, phases)
        address = source.at([frame.image, f"int({number} % {x.shape[1]})", *met])
        real = f"{number} < {x.shape[1] * math.prod(block)} && {inside(k, met, x.shape[2:])}"
        k.line(f"if ({real}) {result}.v[j] = widen(*({address}));")
    frame.finish(result, frame.place)
    k.launch(program, frame.threads)
