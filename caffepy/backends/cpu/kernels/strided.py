"""Kernels for any layout: elementwise formulas, transposing copies and reductions."""

from caffepy.backends.cpu.jit import formulas
from caffepy.backends.cpu.jit.builder import Builder, Variable, select
from caffepy.backends.cpu.jit.compiler import Kernel
from caffepy.backends.cpu.jit.values import Int, Pointer, Vector
from caffepy.backends.cpu.kernels.channelwise import NEUTRAL, combine
from caffepy.graph.expr import Expr


class _Block:
    """The item's block of rows and columns, within a stack of matrices that has `outer` further axes.

    The arguments are the size and the block size of the columns and of the rows, the sizes of the
    outer axes, and then each tensor's address and its strides in that same order.
    """

    def __init__(self, k: Builder, outer: int, tensors: int) -> None:
        rest, starts, sizes = k.item, [], []
        for _ in ("columns", "rows"):
            size, step = k.next_int(), k.next_int()
            rest, block = divmod(rest, (size + step - 1) // step)
            starts.append(block * step)
            sizes.append((size - block * step).at_most(step))
        for _ in range(outer):
            rest, index = divmod(rest, k.next_int())
            starts.append(index)
        self.columns, self.rows = sizes
        self.tensors: list[tuple[Pointer, Int, Int]] = []
        """The block's corner, the column stride and the row stride."""
        for _ in range(tensors):
            corner, strides = k.next_pointer(), [k.next_int() for _ in starts]
            for start, stride in zip(starts, strides, strict=True):
                corner += start * stride
            self.tensors.append((corner, strides[0], strides[1]))


@Kernel
def elementwise(k: Builder, *, formula: Expr, varying: tuple[bool, ...], outer: int) -> None:
    """Columns are adjacent in the output and in the `varying` operands. The others have one value a row."""
    block = _Block(k, outer, 1 + len(varying))
    for row in k.range(0, block.rows):
        out, *starts = (corner + row * stride for corner, _, stride in block.tensors)
        fixed = [None if varies else k.splat(start) for start, varies in zip(starts, varying, strict=True)]
        for column, room in k.vectors(block.columns):
            xs = [k.load(start + column, room) if x is None else x for start, x in zip(starts, fixed, strict=True)]
            k.store(out + column, formulas.emit(k, formula, xs), room)


def _transposed(vectors: list[Vector]) -> list[Vector]:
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
    block = _Block(k, outer, 2)
    (out, _, out_stride), (x, x_stride, _) = block.tensors
    for row in k.range(0, block.rows, k.lanes):
        for column in k.range(0, block.columns, k.lanes):
            height, width = block.rows - row, block.columns - column
            sources = [x + row + (column + at).at_most(block.columns - 1) * x_stride for at in range(k.lanes)]
            for at, vector in enumerate(_transposed([k.load(source, height) for source in sources])):
                with k.when(height > at):
                    k.store(out + (row + at) * out_stride + column, vector, width)


@Kernel
def reduce_rows(
    k: Builder, x: Pointer, out: Pointer, rows: Int, chunk: Int, columns: Int, span: Int, *, kind: str
) -> None:
    """From (outer, rows, columns) to (outer, chunks of rows, columns). An item is a `span` of one chunk's columns."""
    out_row, part = divmod(k.item, (columns + span - 1) // span)
    outer, number = divmod(out_row, (rows + chunk - 1) // chunk)
    first = x + (outer * rows + number * chunk) * columns + part * span
    for column, room in k.vectors((columns - part * span).at_most(span)):
        total = Variable(k.vector(NEUTRAL[kind]))
        for row in k.range(0, (rows - number * chunk).at_most(chunk)):
            total.set(combine(kind, total.get(), k.load(first + row * columns + column, room)))
        k.store(out + out_row * columns + part * span + column, total.get(), room)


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
    result, distance = total.get(), k.lanes // 2
    while distance:
        result = combine(kind, result, result.shuffle(result, [at ^ distance for at in range(k.lanes)]))
        distance //= 2
    (out + k.item).store_first(result)
