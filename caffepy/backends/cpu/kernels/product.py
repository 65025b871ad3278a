"""Matrix products and convolutions, on weights packed into panels.

A panel holds, for each tap and input channel, the weights of a few vectors of output channels.
"""

from functools import reduce
from typing import NamedTuple

from caffepy.backends.cpu.jit.builder import Builder, Variable, select
from caffepy.backends.cpu.jit.compiler import Kernel
from caffepy.backends.cpu.jit.values import Int, Pointer, Vector
from caffepy.backends.cpu.kernels.output import Epilogue, Writer
from caffepy.backends.cpu.kernels.source import Source

MATRIX, BLOCK, WINDOWS, PADDED_WINDOWS = "matrix", "block", "windows", "padded windows"
"""How a kernel reads its input. A BLOCK is a matrix that holds only the item's block of pixels."""
_LINE = 16
_ROWS_AT_ONCE = 4


class Tile(NamedTuple):
    """The sums that stay in registers."""

    pixels: int
    vectors: int


class _Sums:
    def __init__(
        self, k: Builder, tile: Tile, panel: Pointer, upcoming: Variable[Pointer], prefetch_step: Int, paired: bool
    ) -> None:
        self._k = k
        self._paired = paired
        self._weights = Variable(panel)
        self._upcoming = upcoming
        self._prefetch_step = prefetch_step
        self.rows = [[Variable(k.vector(0)) for _ in range(tile.vectors)] for _ in range(tile.pixels)]

    def add(self, inputs: list[Pointer], depth: Int) -> None:
        k, vectors = self._k, len(self.rows[0])
        for channel in k.range(0, depth):
            weights = [k.load(self._weights.get() + j * k.lanes) for j in range(vectors)]
            self._weights.set(self._weights.get() + vectors * k.lanes)
            self._upcoming.get().prefetch()
            self._upcoming.set(self._upcoming.get() + self._prefetch_step)
            for row, pixel in zip(self.rows, inputs, strict=True):
                x = k.splat(pixel + channel)
                for total, weight in zip(row, weights, strict=True):
                    total.set(total.get().plus_pairs(x, weight) if self._paired else total.get() + x * weight)


def _add_windows(k: Builder, sums: _Sums, source: Source, pixels: list[Int], start: Int, depth: Int, pad: bool) -> None:
    row, column = divmod(pixels[0], source.out_width)
    rows, columns = [], []
    for pixel, previous in zip(pixels, [pixels[0], *pixels], strict=False):
        column += pixel - previous
        wraps = column.equals(source.out_width)
        row, column = row + wraps.count(), select(~wraps, column, 0)
        rows.append(row)
        columns.append(source.first_column(column))
    for row_tap in k.range(0, source.row_taps):
        offsets = [source.row(row, row_tap) for row in rows]
        for shift in k.range(0, source.taps * source.dilation, source.dilation):
            places = zip(offsets, (column + shift for column in columns), strict=True)
            if pad:
                sums.add([source.pixel(offset, source.column(column), start) for offset, column in places], depth)
            else:
                sums.add([source.unpadded_pixel(offset, column, start) for offset, column in places], depth)


@Kernel
def multiply(
    k: Builder,
    weights: Pointer,
    panel_size: Int,
    panels: Int,
    groups: Int,
    pixels: Int,
    block: Int,
    depth: Int,
    outputs: Int,
    in_group_step: Int,
    out_group_step: Int,
    prefetch_step: Int,
    done: Pointer,
    *,
    tile: Tile,
    reads: str,
    per_block: bool,
    paired: bool,
    epilogue: Epilogue,
) -> None:
    """One panel of one group on one block of pixels; meanwhile it prefetches the next panel.

    `depth` and `outputs` count the channels of a group. With `per_block`, input and output hold
    only the current block. It does nothing if the kernel before it has set `done`.
    """
    writer = Writer(k, epilogue)
    if reads in (MATRIX, BLOCK):
        x, x_stride = k.next_pointer(), k.next_int()
    else:
        source = Source(k)
    block_number, panel_number = divmod(k.item, panels * groups)
    group, panel_in_group = divmod(panel_number, panels)
    panel = weights + panel_number * panel_size
    upcoming = Variable(select(panel_number + 1 < panels * groups, panel + panel_size, weights))
    columns = [(panel_in_group * tile.vectors + j) * k.lanes for j in range(tile.vectors)]
    channels = [group * out_group_step + column for column in columns]
    rooms = [writer.room(outputs - column) for column in columns]
    start = k.integer(0) if per_block else block_number * block
    stop = select(done[0].equals(0), start + (pixels - block_number * block).at_most(block), start)
    if reads == BLOCK:
        x += start * x_stride * -1
    with k.denormals_flushed():
        for first in k.range(start, stop, tile.pixels):
            # A short last tile repeats its last pixel.
            where = [(first + i).at_most(stop - 1) for i in range(tile.pixels)]
            writer.prefetch(where, channels[:: _LINE // k.lanes])
            sums = _Sums(k, tile, panel, upcoming, prefetch_step, paired)
            if reads in (MATRIX, BLOCK):
                sums.add([x + group * in_group_step + pixel * x_stride for pixel in where], depth)
            else:
                _add_windows(k, sums, source, where, group * in_group_step, depth, reads == PADDED_WINDOWS)
            # Every load comes before any store, since the output may take the place of an operand.
            results: dict[tuple[int, int], Vector] = {
                (i, j): writer.finish(sums.rows[i][j].get(), where[i], channels[j], rooms[j])
                for j in range(tile.vectors)
                for i in range(tile.pixels)
            }
            for (i, j), result in sorted(results.items()):
                k.store(writer.pixel(where[i]) + channels[j], result, rooms[j])


def live_inputs(k: Builder, x: Pointer, depth: Int, live: Pointer) -> Int:
    """List the channels that are not zero, and count them."""
    count = Variable(k.integer(0))
    for channel in k.range(0, depth):
        live[count.get()] = channel
        count.set(count.get() + (((x + channel).bits() & 0x7FFFFFFF) > 0).count())
    return count.get()


def write_row(k: Builder, writer: Writer, sums: Pointer, width: Int, outputs: Int) -> None:
    """The item's panel of the only pixel."""
    pixel, first = k.integer(0), k.item * width
    for channel in k.range(first, (first + width).at_most(outputs), k.lanes):
        room = writer.room(outputs - channel)
        result = writer.finish(k.load(sums + (channel - first)), pixel, channel, room)
        k.store(writer.pixel(pixel) + channel, result, room)


@Kernel
def multiply_row(
    k: Builder,
    x: Pointer,
    depth: Int,
    weights: Pointer,
    width: Int,
    outputs: Int,
    sums: Pointer,
    live: Pointer,
    *,
    halves: bool,
    epilogue: Epilogue,
) -> None:
    """One input row by one wide panel. Memory bounds it, so it never reads the weights of zero inputs."""
    words, load = width >> int(halves), k.load_halves if halves else k.load
    writer, panel, count = Writer(k, epilogue), weights + k.item * depth * words, live_inputs(k, x, depth, live)
    for column in k.range(0, width, k.lanes):
        k.store(sums + column, k.vector(0))
    grouped = count & -_ROWS_AT_ONCE
    with k.denormals_flushed():
        for start, stop, rows in ((0, grouped, _ROWS_AT_ONCE), (grouped, count, 1)):
            for at in k.range(start, stop, rows):
                terms = [(k.splat(x + live[at + row]), panel + live[at + row] * words) for row in range(rows)]
                later = [panel + live[(at + rows + row).at_most(count - 1)] * words for row in range(rows)]
                for column in k.range(0, width, k.lanes):
                    for row in later if halves else ():  # Such rows are too short for the processor to fetch ahead.
                        (row + (column >> int(halves))).prefetch()
                    products = [value * load(row + (column >> int(halves))) for value, row in terms]
                    k.store(sums + column, reduce(Vector.__add__, products, k.load(sums + column)))
        write_row(k, writer, sums, width, outputs)
