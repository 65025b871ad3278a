"""The gradients that no forward kernel can compute: of weights, and of pooling."""

from caffepy.backends.cpu.jit.builder import Builder, Variable, select
from caffepy.backends.cpu.jit.compiler import Kernel
from caffepy.backends.cpu.jit.values import Int, Pointer
from caffepy.backends.cpu.kernels.channelwise import MAX, NEUTRAL, SmallWindow
from caffepy.backends.cpu.kernels.product import Tile
from caffepy.backends.cpu.kernels.source import Source

CHUNK = 128
"""Pixels whose upstream gradient is packed at a time, to stay in the first-level cache."""
_LINE = 16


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
    chunk_step: Int,
    table: Pointer,
    panel: Pointer,
    *,
    tile: Tile,
    ragged: bool,
    short_tile: bool,
) -> None:
    """out[share, group, tap, input, output]: the sum over a share of the pixels of input times upstream.

    An item is a `span` of one group's outputs for one share. The tile's rows are inputs. The next chunk
    of the input, about `chunk_step` further on, is prefetched, and so is that of the upstream.
    """
    source, width = Source(k), tile.vectors * k.lanes
    rest, part = divmod(k.item, (outputs + span - 1) // span)
    number, group = divmod(rest, groups)
    upstream, out = upstream + group * upstream_group_step, out + number * share_step + group * out_group_step
    start, stop = number * share, ((number + 1) * share).at_most(pixels)
    with k.denormals_flushed():
        for first in k.range(start, stop, CHUNK):
            count = (stop - first).at_most(CHUNK)
            for column in k.range(part * span, ((part + 1) * span).at_most(outputs), width):
                rooms = [outputs - column - j * k.lanes if ragged else None for j in range(tile.vectors)]
                for at in k.range(0, count):
                    for j, room in enumerate(rooms):
                        vector = k.load(upstream + (first + at) * upstream_stride + column + j * k.lanes, room)
                        k.store(panel + at * width + j * k.lanes, vector)
                unfetched = Variable(k.integer(0))
                for tap in k.range(0, source.row_taps * source.taps):
                    _list_pixels(k, source, first, count, tap, group * in_group_step, table)
                    ahead = select(column.equals(part * span) & tap.equals(0), chunk_step, 0)
                    for top in k.range(0, depth, tile.pixels):
                        rows = [(top + i).at_most(depth - 1) if short_tile else top + i for i in range(tile.pixels)]
                        sums = [[Variable(k.vector(0)) for _ in rooms] for _ in rows]
                        upcoming = Variable(upstream + (first + CHUNK) * upstream_stride + column + unfetched.get())
                        step = select(unfetched.get() < width, upstream_stride, 0)
                        unfetched.set((unfetched.get() + _LINE).at_most(width))
                        for at in k.range(0, count):
                            pixel = table.pointer(at) + top
                            (pixel + ahead).prefetch()
                            upcoming.get().prefetch()
                            upcoming.set(upcoming.get() + step)
                            vectors = [k.load(panel + at * width + j * k.lanes) for j in range(tile.vectors)]
                            for i, totals in enumerate(sums):
                                x = k.splat(pixel + (rows[i] - top if short_tile else i))
                                for total, vector in zip(totals, vectors, strict=True):
                                    total.set(total.get() + x * vector)
                        # A short tile repeats its last row, so every load comes before any store.
                        results = [
                            (place, total.get() + select(first > start, k.load(place, room), 0), room)
                            for row, totals in zip(rows, sums, strict=True)
                            for j, (total, room) in enumerate(zip(totals, rooms, strict=True))
                            for place in [out + (tap * depth + row) * out_stride + column + j * k.lanes]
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
    x: Pointer,
    upstream: Pointer,
    upstream_stride: Int,
    out: Pointer,
    in_pixels: Int,
    out_rows: Int,
    channels: Int,
    span: Int,
    table: Pointer,
    *,
    kind: str,
    ragged: bool,
) -> None:
    """Add each window's gradient to its first maximum, or to all its pixels.

    An item is a `span` of one image's channels. The input and its gradient are dense and channels-last.
    """
    source = Source(k)
    image, part = divmod(k.item, (channels + span - 1) // span)
    start, stop = part * span, ((part + 1) * span).at_most(channels)
    for pixel in k.range(image * in_pixels, (image + 1) * in_pixels):
        for channel in k.range(start, stop, k.lanes):
            k.store(out + pixel * channels + channel, k.vector(0), channels - channel if ragged else None)
    for out_row in k.range(image * out_rows, (image + 1) * out_rows):
        for out_column in k.range(0, source.out_width):
            count = Variable(k.integer(0))
            for row_tap in k.range(0, source.row_taps):
                for tap in k.range(0, source.taps):
                    row, column = source.row(out_row, row_tap), source.column(source.first_column(out_column) + tap)
                    table[count.get()] = row + column
                    count.set(count.get() + ((row | column) >= 0).count())
            for channel in k.range(start, stop, k.lanes):
                room = channels - channel if ragged else None
                gradient = k.load(
                    upstream + (out_row * source.out_width + out_column) * upstream_stride + channel, room
                )
                best, winner = Variable(k.vector(NEUTRAL[MAX])), Variable(k.lanes_of(k.integer(-1)))
                for at in k.range(0, count.get()) if kind == MAX else ():
                    value = k.load(x + table[at] + channel, room)
                    winner.set(select(value > best.get(), k.lanes_of(at), winner.get()))
                    best.set(best.get().at_least(value))
                for at in k.range(0, count.get()):
                    place = out + table[at] + channel
                    share = select(winner.get().equals(k.lanes_of(at)), gradient, 0) if kind == MAX else gradient
                    k.store(place, k.load(place, room) + share, room)
