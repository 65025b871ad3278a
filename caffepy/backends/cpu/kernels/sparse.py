"""Products and convolutions that skip the zeros among their weights.

A vector holds one channel of several pixels, so that one weight serves all its lanes. The tensors
stay channels-last: a task transposes its tile of pixels on the way in and on the way out, in cache.
`kernels.nonzeros` describes the weights.

In Caffe a NaN or an infinity gives NaN where it meets a zero. So a pixel that has one among its
inputs is `tainted`, and all its results are NaN.
"""

from functools import reduce

from caffepy.backends.cpu.jit.builder import Builder, Variable, select
from caffepy.backends.cpu.jit.compiler import Kernel
from caffepy.backends.cpu.jit.values import Bool, Int, Pointer, Vector
from caffepy.backends.cpu.kernels.nonzeros import ROWS, STEP, Chunks, chunk_slices, tile_vectors
from caffepy.backends.cpu.kernels.output import Epilogue, Writer
from caffepy.backends.cpu.kernels.product import MATRIX, PADDED_WINDOWS, live_inputs, write_row
from caffepy.backends.cpu.kernels.source import Source
from caffepy.backends.cpu.kernels.strided import transposed

_PREFETCH_DISTANCE = 1024
_COLUMNS_AHEAD = 4


class _Task:
    """A tile of pixels, and a share of the bands of one group. Tiles differ by one vector at most."""

    def __init__(self, k: Builder) -> None:
        pixels, tiles, groups, shares, self.bands, band = (k.next_int() for _ in range(6))
        rest, share = divmod(k.item, shares)
        tile, self.group = divmod(rest, groups)
        vectors = (pixels + (k.lanes - 1)) // k.lanes
        start, stop = (((tile + end) * vectors + tiles - 1) // tiles for end in (0, 1))
        self.vectors, self.first_pixel = stop - start, start * k.lanes
        self.last_pixel = (stop * k.lanes).at_most(pixels) - 1
        self.first_band = share * self.bands // shares
        self.first_row, self.end_row = self.first_band * band, (share + 1) * self.bands // shares * band
        self.width = tile_vectors(k.target) * k.lanes
        self.taints = k.next_pointer()
        """For each pixel, NaN or 0."""
        self.sums = self.taints + (self.first_row - 1) * -self.width
        """A row of `width` floats for each channel of the group. Only the task's own exist, after the taints."""


class _Windows:
    """Finds the inputs of a tile's pixels. A short last vector repeats its last pixel."""

    def __init__(self, k: Builder, task: _Task, reads: str, places: Pointer) -> None:
        self._lanes, self._task, self._reads, self._places = k.lanes, task, reads, places
        if reads == MATRIX:
            self._x, self._stride = k.next_pointer(), k.next_int()
            return
        self._source = source = Source(k)
        row, column = map(Variable, divmod(task.first_pixel, source.out_width))
        for at in k.range(0, task.vectors * k.lanes):
            places[at * 2], places[at * 2 + 1] = row.get(), source.first_column(column.get())
            column.set(column.get() + (task.first_pixel + at < task.last_pixel).count())
            wraps = column.get().equals(source.out_width)
            row.set(row.get() + wraps.count())
            column.set(select(~wraps, column.get(), 0))

    def pixels(self, vector: Int, tap: Int, channel: Int) -> list[Pointer]:
        lanes = [vector * self._lanes + lane for lane in range(self._lanes)]
        if self._reads == MATRIX:
            pixels = [(self._task.first_pixel + lane).at_most(self._task.last_pixel) for lane in lanes]
            return [self._x + channel + pixel * self._stride for pixel in pixels]
        source = self._source
        row_tap, column_tap = divmod(tap, source.taps)
        found = []
        for lane in lanes:
            row = source.row(self._places[lane * 2], row_tap)
            column = self._places[lane * 2 + 1] + column_tap * source.dilation
            if self._reads == PADDED_WINDOWS:
                found.append(source.pixel(row, source.column(column), channel))
            else:
                found.append(source.unpadded_pixel(row, column, channel))
        return found


def _places(step: Pointer) -> list[Int]:
    """By a single load, since loads are what bounds these kernels."""
    packed = (step + ROWS)[0]
    return [(packed >> 16 * at) & 0xFFFF for at in range(ROWS)]


def _add_bundles(k: Builder, task: _Task, stream: Pointer, inputs: list[Pointer], has_sums: Bool) -> None:
    """`inputs` has the transposed chunk for each vector of pixels."""
    upcoming = Variable(stream)
    for _ in k.range(task.first_row, task.end_row, ROWS):
        head, sums = upcoming.get(), [[Variable(k.vector(0)) for _ in inputs] for _ in range(ROWS)]
        upcoming.set(head + STEP + head.bits())
        for step in k.walk(head + STEP, upcoming.get(), STEP):
            (step + _PREFETCH_DISTANCE).prefetch()
            for weight, place, row in zip(k.four_splats(step, k.lanes), _places(step), sums, strict=True):
                for total, x in zip(row, inputs, strict=True):
                    total.set(total.get() + weight * k.load(x + place))
        rows = [task.sums + (head + (1 + at)).bits() * task.width for at in range(ROWS)]
        homes = [(row + j * k.lanes, total) for row, own in zip(rows, sums, strict=True) for j, total in enumerate(own)]
        with k.when(has_sums):  # Only now, so that the products need not wait for the second-level cache.
            for home, total in homes:
                total.set(total.get() + k.load(home))
        for home, total in homes:
            k.store(home, total.get())


@Kernel
def sparse_sums(
    k: Builder, streams: Pointer, group_step: Int, inputs: Pointer, places: Pointer, *, reads: str, ragged: bool
) -> None:
    """One task's sums. `streams` has an address for each group, chunk and band. `inputs` and `places` are scratch."""
    task, chunks = _Task(k), Chunks(k)
    windows, plane = _Windows(k, task, reads, places), chunk_slices(k.target) * k.lanes**2
    for at in range(0, task.width, k.lanes):
        k.store(task.taints + at, k.vector(0))
    with k.denormals_flushed():
        for chunk in k.range(0, chunks.count):
            for tap, first, end, origin in chunks.taps(chunk):
                for vector in k.range(0, task.vectors):
                    pixels, taint = windows.pixels(vector, tap, task.group * group_step), task.taints + vector * k.lanes
                    for channel in k.range(first, end, k.lanes):
                        room = chunks.depth - channel if ragged else None
                        xs = transposed([k.load(x + channel, room) for x in pixels])
                        for lane, x in enumerate(xs):
                            k.store(inputs + vector * plane + (origin + channel) * k.lanes + lane * k.lanes, x)
                        k.store(taint, k.load(taint) + reduce(Vector.__add__, [x * 0 for x in xs]))
            stream = streams.pointer((task.group * chunks.count + chunk) * task.bands + task.first_band)
            for count in range(1, tile_vectors(k.target) + 1):
                with k.when(task.vectors.equals(count)):
                    _add_bundles(k, task, stream, [inputs + j * plane for j in range(count)], chunk > 0)


@Kernel
def sparse_results(k: Builder, outputs: Int, *, epilogue: Epilogue) -> None:
    """From one task's sums to the output. `outputs` counts the channels of a group."""
    task, writer = _Task(k), Writer(k, epilogue)
    with k.denormals_flushed():
        for vector in k.range(0, task.vectors):
            first, taint = task.first_pixel + vector * k.lanes, k.load(task.taints + vector * k.lanes)
            pixels = [(first + lane).at_most(task.last_pixel) for lane in range(k.lanes)]
            for row in k.range(task.first_row, task.end_row.at_most(outputs), k.lanes):
                sums = task.sums + row * task.width + vector * k.lanes
                ys = transposed([k.load(sums + lane * task.width) + taint for lane in range(k.lanes)])
                channel, room = task.group * outputs + row, writer.room(outputs - row)
                # Every load comes before any store, since the output may take the place of an operand.
                results = [writer.finish(y, pixel, channel, room) for y, pixel in zip(ys, pixels, strict=True)]
                for pixel, result in zip(pixels, results, strict=True):
                    k.store(writer.pixel(pixel) + channel, result, room)


@Kernel
def sparse_row(
    k: Builder,
    x: Pointer,
    depth: Int,
    columns: Pointer,
    width: Int,
    outputs: Int,
    sums: Pointer,
    live: Pointer,
    *,
    epilogue: Epilogue,
) -> None:
    """One input row by one panel of columns, a weight at a time. It skips the inputs that are zero too."""
    writer, count, columns = Writer(k, epilogue), live_inputs(k, x, depth, live), columns.words(k.item * depth)
    taint = Variable(k.vector(0))
    for at in k.range(0, count):
        taint.set(taint.get() + k.splat(x + live[at]) * 0)
    for column in k.range(0, width, k.lanes):
        k.store(sums + column, taint.get())
    with k.denormals_flushed():
        for at in k.range(0, count):
            channel, value = live[at], (x + live[at]).first()
            ahead = Variable(columns.pointer(live[(at + _COLUMNS_AHEAD).at_most(count - 1)]))
            for step in k.walk(columns.pointer(channel), columns.pointer(channel + 1), STEP):
                ahead.get().prefetch()
                ahead.set(ahead.get() + STEP)
                for weight, place in zip(k.four_splats(step, 1), _places(step), strict=True):
                    (sums + place).store_first((sums + place).first() + value * weight)
        write_row(k, writer, sums, width, outputs)
