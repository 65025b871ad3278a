"""The gradient of depthwise weights. A thread keeps sums for a set of taps, so each map is read once for each set."""

import math

from caffepy.backends.cuda.kernels import reductions, strided
from caffepy.backends.cuda.kernels.pixels import inside, nearest, pixel_met
from caffepy.backends.cuda.kernels.source import Source
from caffepy.backends.cuda.program import THREADS, Program
from caffepy.backends.tensors import Tensor, channels_last
from caffepy.graph import ops
from caffepy.graph.core import Shape

_MOST_TAPS, _MOST_LANES = 9, 4
"""A block's sums have to fit in 48 KB of shared memory."""
_MOST_VECTORS = 8
"""Of a block, side by side."""
_LEAST_PIXELS = 8
"""For each thread."""


def _tap(k: Source, number: str, kernel: Shape) -> list[str]:
    """Numbers past the last tap repeat it."""
    flat = k.let("const int", f"min({number}, {math.prod(kernel) - 1})")
    return [k.let("const int", f"{flat} / {math.prod(kernel[at + 1 :])} % {size}") for at, size in enumerate(kernel)]


def gradient(program: Program, window: ops.Window, x: Tensor, out: Tensor, y: Tensor) -> None:
    channels, pixels, taps = x.shape[1], y.size // x.shape[1], math.prod(window.kernel)
    k = Source(math.gcd(channels, _MOST_LANES), reductions.BLOCKS_PER_PROCESSOR)
    vectors = min(_MOST_VECTORS, reductions.power_of_two(channels // k.lanes))
    sharers, sets = THREADS // vectors, -(-taps // _MOST_TAPS)
    blocks, own_taps = -(-channels // (k.lanes * vectors)) * sets, -(-taps // sets)
    room = reductions.BLOCKS_PER_PROCESSOR * program.processors // blocks
    chunks = max(1, min(room, pixels // (sharers * _LEAST_PIXELS)))
    parts = program.temporary((chunks, channels, *window.kernel), channels_last(len(x.shape)))
    target, source, upstream = k.access(parts, 1, written=True), k.access(x, 1), k.access(y, 1)

    share = k.let("const int", f"threadIdx.x / {vectors}")
    channel = k.let("const int", f"(block.x / {sets} * {vectors} + threadIdx.x % {vectors}) * LANES")
    wanted = k.let("const bool", f"{channel} < {k.number(channels)}")
    numbers = (f"int(block.x % {sets}) * {own_taps} + {at}" for at in range(own_taps))
    sums = {tuple(_tap(k, number, window.kernel)): k.let("Lanes", "splat(0)") for number in numbers}
    first = f"{k.number(pixels - 1)} - int(block.y * {sharers} + {share})"
    with k.block(f"for (int pixel = {wanted} ? {first} : -1; pixel >= 0; pixel -= {k.number(chunks * sharers)})"):
        image, *place = k.unravel("pixel", (y.shape[0], *y.shape[2:])[::-1])[::-1]
        factor = k.let("const Lanes", upstream.load([image, channel, *place]))
        for tap, total in sums.items():
            met = pixel_met(k, window, place, tap)
            value = k.let("const Lanes", source.load([image, channel, *nearest(k, met, x.shape[2:])]))
            real = k.let("const bool", inside(k, met, x.shape[2:]))
            k.line(f"EACH {total}.v[j] += ({real} ? {value}.v[j] : 0) * {factor}.v[j];")
    terms = [f"{total}.v[{lane}]" for total in sums.values() for lane in range(k.lanes)]
    reductions.sum_in_block(k, terms, share, sharers, vectors)
    k.line(f"if ({share} || !{wanted}) return;")
    k.line(*(target.store(["int(block.y)", channel, *tap], total) for tap, total in sums.items()))
    k.launch(program, blocks * THREADS, chunks)
    into = reductions.Results.plain([out.permuted([1, 0, *range(2, len(x.shape))])])
    reductions.reduce(program, "sum", strided.COPY, [parts], (0,), into)
