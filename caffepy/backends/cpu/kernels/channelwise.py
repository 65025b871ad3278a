"""Windows that keep the channels apart: pooling and depthwise convolution. Also LRN, across the channels."""

from functools import reduce
from typing import NamedTuple

from caffepy.backends.cpu.jit import formulas
from caffepy.backends.cpu.jit.builder import Builder, Variable, select
from caffepy.backends.cpu.jit.compiler import Kernel
from caffepy.backends.cpu.jit.values import Int, Pointer, Vector
from caffepy.backends.cpu.kernels.output import Epilogue, Writer
from caffepy.backends.cpu.kernels.source import Source
from caffepy.graph.core import FLOAT_MAX

MAX, SUM, WEIGHTED = "max", "sum", "weighted"
NEUTRAL = {MAX: -FLOAT_MAX, SUM: 0.0, WEIGHTED: 0.0}


def combine(kind: str, total: Vector, x: Vector) -> Vector:
    return total.at_least(x) if kind == MAX else total + x


class SmallWindow(NamedTuple):
    row_taps: int
    taps: int
    stride: int
    dilation: int
    together: int
    """Neighbouring outputs that share their loads."""

    @property
    def reads(self) -> list[list[int]]:
        """For each of those outputs, the column of each tap."""
        return [[out * self.stride + tap * self.dilation for tap in range(self.taps)] for out in range(self.together)]

    def pixels(self, source: Source, out_row: Int, first: Int) -> list[dict[int, Pointer]]:
        """By row and column, all that the outputs from `first` on read."""
        columns = {at: source.column(source.first_column(first) + at) for at in sorted(set().union(*self.reads))}
        rows = [source.row(out_row, tap) for tap in range(self.row_taps)]
        return [{at: source.pixel(row, column) for at, column in columns.items()} for row in rows]


@Kernel
def slide_small(
    k: Builder,
    channels: Int,
    weights: Pointer,
    junk: Pointer,
    rows: Int,
    *,
    kind: str,
    window: SmallWindow,
    group: int,
    epilogue: Epilogue,
) -> None:
    """One output row, with the window unrolled. Weights are laid out as (vectors of channels, taps, group, lanes).

    Each `group` of channels lies within a vector, and mixes. The output holds so many `rows`, and then starts again.
    """
    writer, source = Writer(k, epilogue), Source(k)
    start = divmod(k.item, rows)[1] * source.out_width
    with k.denormals_flushed():
        for first in k.range(0, source.out_width, window.together):
            pixels = window.pixels(source, k.item, first)
            outs = [first + out for out in range(window.together)]
            places = [writer.pixel_or(start + out, out < source.out_width, junk) for out in outs]
            for channel in k.range(0, channels, k.lanes):
                room = writer.room(channels - channel)
                taps = weights + channel * (window.row_taps * window.taps * group)
                totals = [k.vector(NEUTRAL[kind])] * window.together
                for row_tap, row in enumerate(pixels):
                    loaded = {at: k.load(pixel + channel, room) for at, pixel in row.items()}
                    for member in range(group):
                        picks = [lane - lane % group + member for lane in range(k.lanes)]
                        xs = {at: x.shuffle(x, picks) for at, x in loaded.items()} if group > 1 else loaded
                        for tap in range(window.taps):
                            terms = [xs[read[tap]] for read in window.reads]
                            if kind == WEIGHTED:
                                weight = k.load(taps + ((row_tap * window.taps + tap) * group + member) * k.lanes)
                                terms = [term * weight for term in terms]
                            totals = [combine(kind, total, term) for total, term in zip(totals, terms, strict=True)]
                results = [writer.finish(y, pixel, channel, room) for y, (pixel, _) in zip(totals, places, strict=True)]
                for result, (_, out) in zip(results, places, strict=True):
                    k.store(out + channel, result, room)


@Kernel
def slide_large(k: Builder, channels: Int, weights: Pointer, *, kind: str, epilogue: Epilogue) -> None:
    """One output pixel, for a window of any size."""
    writer, source = Writer(k, epilogue), Source(k)
    out_row, out_column = divmod(k.item, source.out_width)
    with k.denormals_flushed():
        for channel in k.range(0, channels, k.lanes):
            room = writer.room(channels - channel)
            total, weight = (
                Variable(k.vector(NEUTRAL[kind])),
                Variable(weights + channel * source.row_taps * source.taps),
            )
            for row_tap in k.range(0, source.row_taps):
                row = source.row(out_row, row_tap)
                for shift in k.range(0, source.taps * source.dilation, source.dilation):
                    x = k.load(source.pixel(row, source.column(source.first_column(out_column) + shift), channel), room)
                    total.set(combine(kind, total.get(), x * k.load(weight.get()) if kind == WEIGHTED else x))
                    weight.set(weight.get() + k.lanes)
            k.store(writer.pixel(k.item) + channel, writer.finish(total.get(), k.item, channel, room), room)


@Kernel
def winners(k: Builder, channels: Int, out: Pointer) -> None:
    """Where the first maximum of one window is. The second source's offsets are the places in a map."""
    source, places = Source(k), Source(k)
    out_row, out_column = divmod(k.item, source.out_width)
    for channel, room in k.vectors(channels):
        best, winner = Variable(k.vector(NEUTRAL[MAX])), Variable(k.lanes_of(k.integer(-1)))
        for row_tap in k.range(0, source.row_taps):
            for column in k.range(source.first_column(out_column), source.first_column(out_column) + source.taps):
                x = k.load(source.pixel(source.row(out_row, row_tap), source.column(column), channel), room)
                winner.set(select(x > best.get(), k.lanes_of(places.row(out_row, row_tap) + column), winner.get()))
                best.set(best.get().at_least(x))
        k.store(out + k.item * channels + channel, winner.get().to_floats(k.lanes), room)


@Kernel
def response_norm(
    k: Builder,
    x: Pointer,
    x_stride: Int,
    pixels: Int,
    channels: Int,
    factors: Pointer,
    squares: Pointer,
    squares_stride: Int,
    *,
    size: int,
    beta: float | None,
    block: int,
    epilogue: Epilogue,
) -> None:
    """A block of pixels. All their squares are stored first, between zeros, since a load that straddles
    two recent stores has to wait for them. `factors` holds the bias and alpha / size.
    With no beta it gives the plain sums of the values.
    """
    writer, first = Writer(k, epilogue), k.item * block
    stop, margin = (first + block).at_most(pixels), -(-(size // 2) // k.lanes) * k.lanes
    for pixel in k.range(first, stop):
        row = squares + (pixel - first) * squares_stride
        for at in range(0, margin, k.lanes):
            k.store(row + at, k.vector(0))
            k.store(row + (squares_stride - margin + at), k.vector(0))
        for channel in k.range(0, channels, k.lanes):
            value = k.load(x + pixel * x_stride + channel, writer.room(channels - channel))
            k.store(row + margin + channel, value if beta is None else value * value)
    bias, alpha = k.splat(factors), k.splat(factors + 1)
    for pixel in k.range(first, stop):
        row = squares + (pixel - first) * squares_stride + (margin - size // 2)
        for channel in k.range(0, channels, k.lanes):
            room = writer.room(channels - channel)
            total = reduce(Vector.__add__, [k.load(row + channel + at) for at in range(size)])
            if beta is not None:
                total = k.load(x + pixel * x_stride + channel, room) / formulas.power(total * alpha + bias, beta)
            k.store(writer.pixel(pixel) + channel, writer.finish(total, pixel, channel, room), room)
