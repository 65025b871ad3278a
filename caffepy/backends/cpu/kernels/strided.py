"""Kernels for any layout: elementwise formulas, transposing copies and reductions."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial, reduce

from caffepy.backends.cpu.jit import formulas
from caffepy.backends.cpu.jit.builder import Builder, Variable, select
from caffepy.backends.cpu.jit.compiler import Kernel
from caffepy.backends.cpu.jit.values import Int, Pointer, Vector
from caffepy.backends.cpu.kernels.channelwise import MAX, NEUTRAL, SUM, combine
from caffepy.backends.cpu.kernels.source import Source
from caffepy.graph.expr import Expr, unbundled

_ROWS_AT_ONCE = 4


class Block:
    """The item's block of rows and columns, within a stack of matrices that has `outer` further axes.

    The arguments are the size and the block size of the columns and of the rows, the sizes of the
    outer axes, and then each tensor's address and its strides in that same order.
    """

    def __init__(self, k: Builder, outer: int, tensors: int) -> None:
        rest, starts, sizes, numbers = k.item, [], [], []
        for _ in ("columns", "rows"):
            size, step = k.next_int(), k.next_int()
            rest, block = divmod(rest, (size + step - 1) // step)
            numbers.append(block)
            starts.append(block * step)
            sizes.append((size - block * step).at_most(step))
        for _ in range(outer):
            rest, index = divmod(rest, k.next_int())
            starts.append(index)
        self.columns, self.rows = sizes
        self.first_row, self.number = starts[1], numbers[1]
        self.tensors: list[tuple[Pointer, Int, Int]] = []
        """The block's corner, the column stride and the row stride."""
        for _ in range(tensors):
            corner, strides = k.next_pointer(), [k.next_int() for _ in starts]
            for start, stride in zip(starts, strides, strict=True):
                corner += start * stride
            self.tensors.append((corner, strides[0], strides[1]))


def _row_reader(
    k: Builder, starts: list[Pointer], varying: tuple[bool, ...]
) -> Callable[[Int, Int | None], list[Vector]]:
    """Columns are adjacent in the `varying` operands. The others have one value a row."""
    fixed = [None if varies else k.splat(start) for start, varies in zip(starts, varying, strict=True)]
    pairs = list(zip(starts, fixed, strict=True))
    return lambda column, room: [k.load(start + column, room) if x is None else x for start, x in pairs]


@Kernel
def elementwise(k: Builder, *, formula: Expr, varying: tuple[bool, ...], outer: int) -> None:
    """Columns are adjacent in the outputs. A bundle is a solver's update, whose histories decay into denormals."""
    outputs = len(unbundled(formula))
    block = Block(k, outer, outputs + len(varying))
    with k.denormals_flushed() if outputs > 1 else nullcontext():
        for row in k.range(0, block.rows):
            starts = [corner + row * stride for corner, _, stride in block.tensors]
            read = _row_reader(k, starts[outputs:], varying)
            for column, room in k.vectors(block.columns):
                for out, result in zip(starts, formulas.emit_each(k, formula, read(column, room)), strict=False):
                    k.store(out + column, result, room)


def transposed(vectors: list[Vector]) -> list[Vector]:
    """Swap ever smaller blocks across the diagonal."""
    lanes = len(vectors)
    half = lanes // 2
    while half:
        low = [at if not at & half else lanes + at - half for at in range(lanes)]
        high = [at + half if not at & half else lanes + at for at in range(lanes)]
        vectors = [
            vectors[at - half].shuffle(vectors[at], high) if at & half else vectors[at].shuffle(vectors[at + half], low)
            for at in range(lanes)
        ]
        half //= 2
    return vectors


@Kernel
def transpose(k: Builder, *, outer: int) -> None:
    """A copy whose columns are adjacent in the output and whose rows are adjacent in the input."""
    block = Block(k, outer, 2)
    (out, _, out_stride), (x, x_stride, _) = block.tensors
    for row in k.range(0, block.rows, k.lanes):
        for column in k.range(0, block.columns, k.lanes):
            height, width = block.rows - row, block.columns - column
            sources = [x + row + (column + at).at_most(block.columns - 1) * x_stride for at in range(k.lanes)]
            for at, vector in enumerate(transposed([k.load(source, height) for source in sources])):
                with k.when(height > at):
                    k.store(out + (row + at) * out_stride + column, vector, width)


@Kernel
def interleave(k: Builder, plane: Int, out: Pointer, *, channels: int) -> None:
    """One padded row of a picture, from up to four planes to channels-last."""
    source = Source(k)
    row, out = source.row(k.item, 0), out + k.item * source.out_width * channels
    for at, room in k.vectors(source.out_width * channels):
        k.store(out + at, k.vector(0), room)
    with k.when(row >= 0):
        for column, room in k.vectors(source.width):
            pixel = source.unpadded_pixel(row, column, k.integer(0))
            planes = [k.load(pixel + plane * min(channel, channels - 1), room) for channel in range(4)]
            low, high = (planes[at].shuffle(planes[at + 1], range(2 * k.lanes)) for at in (0, 2))
            for first in range(0, channels * k.lanes, k.lanes):
                picks = [at % channels * k.lanes + at // channels for at in range(first, first + k.lanes)]
                place = out + (column + source.pad) * channels + first
                k.store(place, low.shuffle(high, picks), None if room is None else room * channels - first)


@Kernel
def reduce_rows(k: Builder, result_step: Int, *, kind: str, formula: Expr, varying: tuple[bool, ...]) -> None:
    """A formula's sum or maximum over each block's rows. The output has one row for each block and result."""
    block = Block(k, 1, 1 + len(varying))
    (corner, _, stride), *operands = block.tensors
    corner, grouped = corner + (block.number - block.first_row) * stride, block.rows & -_ROWS_AT_ONCE
    outs = [corner + result_step * at for at in range(len(unbundled(formula)))]
    for column, room in k.vectors(block.columns):
        for out in outs:
            k.store(out + column, k.vector(NEUTRAL[kind]), room)
    for start, stop, count in ((0, grouped, _ROWS_AT_ONCE), (grouped, block.rows, 1)):
        for row in k.range(start, stop, count):
            rows = [_row_reader(k, [x + (row + at) * step for x, _, step in operands], varying) for at in range(count)]
            for column, room in k.vectors(block.columns):
                terms = [formulas.emit_each(k, formula, read(column, room)) for read in rows]
                for out, own in zip(outs, zip(*terms, strict=True), strict=True):
                    k.store(out + column, reduce(partial(combine, kind), own, k.load(out + column, room)), room)


@Kernel
def reduce_columns(k: Builder, x: Pointer, out: Pointer, columns: Int, chunk: Int, *, kind: str) -> None:
    """From (rows, columns) to (rows, chunks of columns). An item is one result."""
    row, number = divmod(k.item, (columns + chunk - 1) // chunk)
    total = Variable(k.vector(NEUTRAL[kind]))
    for column, room in k.vectors((columns - number * chunk).at_most(chunk)):
        value = k.load(x + row * columns + number * chunk + column, room)
        total.set(
            combine(kind, total.get(), value if room is None else select(k.lanes_below(room), value, NEUTRAL[kind]))
        )
    (out + k.item).store_first(_across_lanes(kind, total.get()))


def _across_lanes(kind: str, x: Vector) -> Vector:
    """The sum or the maximum of all lanes, in each."""
    distance = x.lanes // 2
    while distance:
        x = combine(kind, x, x.shuffle(x, [at ^ distance for at in range(x.lanes)]))
        distance //= 2
    return x


@Kernel
def softmax(k: Builder, *, vectors: int, outer: int) -> None:
    """Of rows that fit in registers."""
    block = Block(k, outer, 2)
    (out, _, out_stride), (x, _, x_stride) = block.tensors
    rooms = [*[None] * (vectors - 1), block.columns - (vectors - 1) * k.lanes]
    inside = k.lanes_below(block.columns - (vectors - 1) * k.lanes)
    for row in k.range(0, block.rows):
        values = [k.load(x + row * x_stride + at * k.lanes, room) for at, room in enumerate(rooms)]
        real = [*values[:-1], select(inside, values[-1], NEUTRAL[MAX])]
        top = _across_lanes(MAX, reduce(Vector.at_least, real, k.vector(NEUTRAL[MAX])))
        # The spare lanes get 0, since they would be slow if they underflowed.
        powers = [formulas.exp(y) for y in (*(y - top for y in values[:-1]), select(inside, values[-1] - top, 0))]
        total = _across_lanes(SUM, reduce(Vector.__add__, powers[:-1], select(inside, powers[-1], 0)))
        inverse = k.vector(1) / total
        for at, (power, room) in enumerate(zip(powers, rooms, strict=True)):
            k.store(out + row * out_stride + at * k.lanes, power * inverse, room)
