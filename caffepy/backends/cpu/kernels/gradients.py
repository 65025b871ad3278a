"""The gradients that no forward kernel can compute: of weights, and of pooling."""

from collections.abc import Iterator, Sequence
from itertools import chain

from caffepy.backends.cpu.jit.builder import Builder, Variable, select
from caffepy.backends.cpu.jit.compiler import Kernel
from caffepy.backends.cpu.jit.values import Int, Pointer, Vector
from caffepy.backends.cpu.kernels.channelwise import MAX, NEUTRAL, SmallWindow
from caffepy.backends.cpu.kernels.product import Tile
from caffepy.backends.cpu.kernels.source import Source

CHUNK = 256
"""Pixels whose upstream gradient is packed at a time, to stay in the first-level cache."""


def _list_pixels(k: Builder, source: Source, first: Int, count: Int, tap: Int, channel: Int, table: Pointer) -> None:
    """The addresses of the input pixels that one tap meets, for a run of output pixels."""
    row_tap, column_tap = divmod(tap, source.taps)
    row, column = (Variable(part) for part in divmod(first, source.out_width))
    for at in k.range(0, count):
        offset = source.column(source.first_column(column.get()) + column_tap * source.dilation)
        table[at] = source.pixel(source.row(row.get(), row_tap), offset, channel).address()
        wraps = (column.get() + 1).equals(source.out_width)
        row.set(row.get() + wraps.count())
        column.set(select(~wraps, column.get() + 1, 0))


class _Lookahead:
    """Prefetches a stretch of memory a little at each step, so that it arrives evenly while the tile computes."""

    def __init__(self, start: Pointer, step: Int) -> None:
        self._next = Variable(start)
        self._step = step

    def advance(self) -> None:
        self._next.get().prefetch()
        self._next.set(self._next.get() + self._step)


def _tile_sums(
    k: Builder,
    tile: Tile,
    rows: Sequence[Int | int],
    top: Int,
    table: Pointer,
    panel: Pointer,
    count: Int,
    ahead: list[_Lookahead],
) -> list[list[Vector]]:
    sums = [[Variable(k.vector(0)) for _ in range(tile.vectors)] for _ in rows]
    for at in k.range(0, count):
        pixel = table.pointer(at) + top
        vectors = [k.load(panel + (at * tile.vectors + j) * k.lanes) for j in range(tile.vectors)]
        for stream in ahead:
            stream.advance()
        for row, totals in zip(rows, sums, strict=True):
            x = k.splat(pixel + row)
            for total, vector in zip(totals, vectors, strict=True):
                total.set(total.get() + x * vector)
    return [[total.get() for total in totals] for totals in sums]


@Kernel
def sum_products(
    k: Builder,
    upstream: Pointer,
    upstream_stride: Int,
    out: Pointer,
    out_stride: Int,
    pixels: Int,
    share: Int,
    share_step: Int,
    groups: Int,
    depth: Int,
    outputs: Int,
    span: Int,
    in_group_step: Int,
    upstream_group_step: Int,
    out_group_step: Int,
    in_prefetch_step: Int,
    upstream_prefetch_step: Int,
    adds: Int,
    table: Pointer,
    panel: Pointer,
    *,
    tile: Tile,
    ragged: bool,
    short_tile: bool,
) -> None:
    """out[share, group, tap, input, output]: the sum over a share of the pixels of input times upstream.

    An item is a `span` of one group's outputs for one share. The tile's rows are inputs. If it `adds`,
    the output already holds sums.
    """
    source, width = Source(k), tile.vectors * k.lanes
    rest, part = divmod(k.item, (outputs + span - 1) // span)
    number, group = divmod(rest, groups)
    upstream, out = upstream + group * upstream_group_step, out + number * share_step + group * out_group_step
    start, stop, taps = number * share, ((number + 1) * share).at_most(pixels), source.row_taps * source.taps
    with k.denormals_flushed():
        for first in k.range(start, stop, CHUNK):
            count = (stop - first).at_most(CHUNK)
            # After its share a thread goes on to the next group; the pixels that follow are another thread's.
            wraps = ((first + count >= stop) & (groups > 1)).count()
            following = select(wraps > 0, start, first + count - 1)
            _list_pixels(k, source, following, k.integer(1), taps >> 1, (group + wraps) * in_group_step, table)
            next_upstream = upstream + following * upstream_stride + wraps * upstream_group_step
            ahead = [
                _Lookahead(table.pointer(0), in_prefetch_step),
                _Lookahead(next_upstream, upstream_prefetch_step),
            ]
            for column in k.range(part * span, ((part + 1) * span).at_most(outputs), width):
                rooms = [outputs - column - j * k.lanes if ragged else None for j in range(tile.vectors)]
                for at in k.range(0, count):
                    for j, room in enumerate(rooms):
                        vector = k.load(upstream + (first + at) * upstream_stride + column + j * k.lanes, room)
                        k.store(panel + at * width + j * k.lanes, vector)
                for tap in k.range(0, taps):
                    with k.when((taps > 1) | column.equals(part * span)):
                        _list_pixels(k, source, first, count, tap, group * in_group_step, table)
                    for top in k.range(0, depth, tile.pixels):
                        # A short last tile repeats its last row, so every load comes before any store.
                        rows = [k.integer(i).at_most(depth - 1 - top) if short_tile else i for i in range(tile.pixels)]
                        corner = out + (tap * depth + top) * out_stride + column
                        places = [
                            [corner + out_stride * row + j * k.lanes for j in range(tile.vectors)] for row in rows
                        ]
                        for place in chain.from_iterable(places):
                            place.prefetch()
                        results = [
                            (place, total + select((first > start) | (adds > 0), k.load(place, room), 0), room)
                            for row, totals in zip(
                                places, _tile_sums(k, tile, rows, top, table, panel, count, ahead), strict=True
                            )
                            for place, total, room in zip(row, totals, rooms, strict=True)
                        ]
                        for place, result, room in results:
                            k.store(place, result, room)


@Kernel
def sum_channelwise_products(
    k: Builder,
    upstream: Pointer,
    upstream_stride: Int,
    rows: Int,
    share: Int,
    channels: Int,
    out: Pointer,
    out_stride: Int,
    zeros: Pointer,
    *,
    window: SmallWindow,
    ragged: bool,
) -> None:
    """out[share, tap, channel] for a depthwise convolution. An item is one share of the output rows."""
    source, taps = Source(k), window.row_taps * window.taps
    out += k.item * out_stride * taps
    for at in k.range(0, out_stride * taps, k.lanes):
        k.store(out + at, k.vector(0))
    with k.denormals_flushed():
        for out_row in k.range(k.item * share, ((k.item + 1) * share).at_most(rows)):
            for first in k.range(0, source.out_width, window.together):
                pixels = window.pixels(source, out_row, first)
                outs = [first + at for at in range(window.together)]
                row = upstream + out_row * source.out_width * upstream_stride
                places = [select(at < source.out_width, row + at * upstream_stride, zeros) for at in outs]
                for channel in k.range(0, channels, k.lanes):
                    room = channels - channel if ragged else None
                    gradients = [k.load(place + channel, room) for place in places]
                    for row_tap, addresses in enumerate(pixels):
                        xs = {at: k.load(pixel + channel, room) for at, pixel in addresses.items()}
                        for tap in range(window.taps):
                            place = out + out_stride * (row_tap * window.taps + tap) + channel
                            total = k.load(place)
                            for read, gradient in zip(window.reads, gradients, strict=True):
                                total += xs[read[tap]] * gradient
                            k.store(place, total)


@Kernel
def unpool(
    k: Builder,
    upstream: Pointer,
    upstream_stride: Int,
    out: Pointer,
    in_pixels: Int,
    out_rows: Int,
    channels: Int,
    span: Int,
    unused: Pointer,
    *,
    window: SmallWindow | None,
    kind: str,
    all_ties: bool,
    ragged: bool,
) -> None:
    """Add each window's gradient to its first maximum, to all its maxima, or to all its pixels.

    An item is a `span` of one image's channels. The input and its gradient are dense and channels-last.
    """
    source = Source(k)
    image, part = divmod(k.item, (channels + span - 1) // span)
    start, stop = part * span, ((part + 1) * span).at_most(channels)
    for at in k.range(image * in_pixels, (image + 1) * in_pixels):
        for channel in k.range(start, stop, k.lanes):
            k.store(out + at * channels + channel, k.vector(0), channels - channel if ragged else None)

    def taps(out_row: Int, out_column: Int) -> Iterator[tuple[Int, Pointer, Pointer]]:
        """Each one's number, input and gradient. The padding's gradients go to `unused`."""
        for row_tap in map(k.integer, range(window.row_taps)) if window else k.range(0, source.row_taps):
            for tap in map(k.integer, range(window.taps)) if window else k.range(0, source.taps):
                row, column = source.row(out_row, row_tap), source.column(source.first_column(out_column) + tap)
                number = k.lanes_of(row_tap * (window.taps if window else source.taps) + tap)
                yield number, source.pixel(row, column), select((row | column) >= 0, out + (row + column), unused)

    for out_row in k.range(image * out_rows, (image + 1) * out_rows):
        for out_column in k.range(0, source.out_width):
            unrolled = list(taps(out_row, out_column)) if window else None
            for channel in k.range(start, stop, k.lanes):
                room = channels - channel if ragged else None
                gradient = k.load(
                    upstream + (out_row * source.out_width + out_column) * upstream_stride + channel, room
                )
                best, winner = Variable(k.vector(NEUTRAL[MAX])), Variable(k.lanes_of(k.integer(-1)))
                for number, pixel, _ in (unrolled or taps(out_row, out_column)) if kind == MAX else ():
                    value = k.load(pixel + channel, room)
                    winner.set(select(value > best.get(), number, winner.get()))
                    best.set(best.get().at_least(value))
                for number, pixel, place in unrolled or taps(out_row, out_column):
                    share = gradient
                    if kind == MAX:
                        won = (
                            k.load(pixel + channel, room).equals(best.get())
                            if all_ties
                            else winner.get().equals(number)
                        )
                        share = select(won, gradient, 0)
                    k.store(place + channel, k.load(place + channel, room) + share, room)
