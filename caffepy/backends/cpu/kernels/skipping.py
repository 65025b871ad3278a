"""Products that skip the zeros of their input, of which a ReLU leaves about half.

No two pixels have the same zeros, so each fetches its weights for itself. That keeps up with the multipliers as long
as the weights come from the first-level cache: so a slab of 64 input channels serves all pixels before the next.
The terms are added in the order of `product.multiply`, so both kernels give the same bits.
"""

from collections.abc import Iterator
from functools import reduce

from caffepy.backends.cpu.jit.builder import Builder, Variable
from caffepy.backends.cpu.jit.compiler import Kernel
from caffepy.backends.cpu.jit.values import Bool, Int, Pointer
from caffepy.backends.cpu.kernels.output import Epilogue, Writer
from caffepy.backends.cpu.kernels.product import BLOCK, MATRIX
from caffepy.backends.cpu.kernels.source import Source
from caffepy.backends.cpu.memory import LINE

SLAB = 64
_PROBES = 12


class _Inputs:
    """Where the channels of a block's pixels start, under one tap after another."""

    def __init__(self, k: Builder, reads: str, first: Int, count: Int, starts: Pointer) -> None:
        self._k, self._first, self._count, self._starts = k, first, count, starts
        self._source = None if reads in (MATRIX, BLOCK) else Source(k)
        if not self._source:
            self._x, self._stride = k.next_pointer(), k.next_int()
            self._x += first * self._stride * int(reads == MATRIX)

    def _under(self, pixel: Int, row_tap: Int, tap: Int) -> Pointer:
        source = self._source
        assert source
        row, column = divmod(self._first + pixel, source.out_width)
        return source.pixel(
            source.row(row, row_tap), source.column(source.first_column(column) + tap * source.dilation)
        )

    def central(self, pixel: Int) -> Pointer:
        return self._under(pixel, self._source.row_taps >> 1, self._source.taps >> 1) if self._source else self[pixel]

    def taps(self) -> Iterator[None]:
        if not self._source:
            yield
            return
        for row_tap in self._k.range(0, self._source.row_taps):
            for tap in self._k.range(0, self._source.taps):
                for pixel in self._k.range(0, self._count):
                    self._starts[pixel] = self._under(pixel, row_tap, tap).address()
                yield

    def __getitem__(self, pixel: Int) -> Pointer:
        return self._starts.pointer(pixel) if self._source else self._x + pixel * self._stride


def _live(k: Builder, x: Pointer, room: Int | None) -> Int:
    """A bit for each input of a slab that is not zero."""
    vectors = {at: k.load(x + at, None if room is None else room - at) for at in range(0, SLAB, k.lanes)}
    return reduce(Int.__or__, [(~vector.equals(0)).bits() << at for at, vector in vectors.items()])


def _are_few_live(k: Builder, inputs: _Inputs, count: Int, depth: Int, percent: Int) -> Bool:
    live, seen = Variable(k.integer(0)), Variable(k.integer(0))
    for probe in k.range(0, _PROBES):
        start = divmod(probe, (depth + (SLAB - 1)) // SLAB)[1] * SLAB
        pixel = count * (probe * 2 + 1) // (2 * _PROBES)
        live.set(live.get() + _live(k, inputs.central(pixel) + start, depth - start).count_ones())
        seen.set(seen.get() + (depth - start).at_most(SLAB))
    return live.get() * 100 < seen.get() * percent


@Kernel
def multiply_live(
    k: Builder,
    weights: Pointer,
    panel_size: Int,
    bands: Int,
    pixels: Int,
    block: Int,
    depth: Int,
    outputs: Int,
    percent: Int,
    done: Pointer,
    sums: Pointer,
    starts: Pointer,
    *,
    vectors: int,
    panels: int,
    reads: str,
    whole_slabs: bool,
    epilogue: Epilogue,
) -> None:
    """A band of `panels` on one block of pixels, if under `percent` of its inputs seem live. It sets `done` if so."""
    writer, width = Writer(k, epilogue), vectors * k.lanes
    block_number, band = divmod(k.item, bands)
    first, offsets = block_number * block, range(0, panels * width, k.lanes)
    count = (pixels - first).at_most(block)
    inputs = _Inputs(k, reads, first, count, starts)
    slab = Variable(weights + band * panels * panel_size)
    ahead = (count + (SLAB * width // LINE - 1)) // count * LINE

    def add_slab(start: Int, room: Int | None) -> None:
        rows = [slab.get() + panel_size * panel for panel in range(panels)]
        slab.set(slab.get() + (SLAB * width if room is None else room * width))
        upcoming = Variable(_live(k, inputs[k.integer(0)] + start, room))
        for pixel in k.range(0, count):
            # The next pixel's bits come first, so that they are ready after the mispredicted end of this one's.
            bits, x, own = Variable(upcoming.get()), inputs[pixel] + start, sums + pixel * offsets.stop
            upcoming.set(_live(k, inputs[(pixel + 1).at_most(count - 1)] + start, room))
            for line in k.walk(slab.get() + pixel * ahead, slab.get() + (pixel + 1) * ahead, LINE):
                for panel in range(panels):
                    (line + panel_size * panel).prefetch()
            totals = [Variable(k.load(own + at)) for at in offsets]
            for channel in k.each_one(bits):
                value = k.splat(x + channel)
                for at, total in zip(offsets, totals, strict=True):
                    total.set(total.get() + value * k.load(rows[at // width] + channel * width + at % width))
            for at, total in zip(offsets, totals, strict=True):
                k.store(own + at, total.get())

    with k.denormals_flushed():
        done[0] = _are_few_live(k, inputs, count, depth, percent).count()
        with k.when(done[0] > 0):
            for at in k.range(0, count * offsets.stop, k.lanes):
                k.store(sums + at, k.vector(0))
            for _ in inputs.taps():
                for start in k.range(0, depth, SLAB):
                    add_slab(start, None if whole_slabs else (depth - start).at_most(SLAB))
            for pixel in k.range(0, count):
                for column in k.range(band * offsets.stop, (band + 1) * offsets.stop, k.lanes):
                    room = writer.room(outputs - column)
                    total = k.load(sums + (pixel - band) * offsets.stop + column)
                    k.store(
                        writer.pixel(first + pixel) + column, writer.finish(total, first + pixel, column, room), room
                    )
