"""The permutohedral lattice, which `graph/ops/lattice.py` defines.

A vertex's remainder names a family. Each pixel has one vertex in every family, so one task for each family can number
its vertices and splat onto them, without locks and in a fixed order. Vertex v of family r has the row r * span + v.
Along an axis the vertices form chains, which a blur rewrites in place; it never touches a lone vertex.
"""

from collections.abc import Iterator
from typing import NamedTuple

from caffepy.backends.cpu.jit.builder import Builder, Variable, select
from caffepy.backends.cpu.jit.compiler import Kernel
from caffepy.backends.cpu.jit.values import Bool, Int, Pointer, Unfused, Vector
from caffepy.backends.cpu.kernels.output import Epilogue, Writer
from caffepy.graph.ops import lattice

BLOCK = 512
"""The pixels of one item."""
HEADER = 16
AHEAD = 32
"""How many rows ahead to prefetch. A family's span leaves that much room after its last pixel."""
_LOW_HALF = 2**32 - 1


def table_size(families: int, span: int) -> int:
    return HEADER + (2 + families) * families * span


class _Table(NamedTuple):
    """One image's lattice, in 32-bit words."""

    counts: Pointer
    """Of the vertices in each family."""
    lengths: Pointer
    """Of each axis's list of chains."""
    rows: Pointer
    """By family and pixel, like the weights."""
    weights: Pointer
    chains: Pointer
    """By axis: twice a row's number, plus 1 where a chain starts."""

    @staticmethod
    def at(tables: Pointer, image: Int, families: int, span: Int) -> "_Table":
        start = tables + image * (span * ((2 + families) * families) + HEADER)
        rows = start + HEADER
        return _Table(start, start + HEADER // 2, rows, rows + span * families, rows + span * (2 * families))


def _block(k: Builder, count: Int) -> tuple[Int, Int, Int]:
    """The item's image, and where its pixels start and stop."""
    image, number = divmod(k.item, (count + (BLOCK - 1)) // BLOCK)
    return image, number * BLOCK, ((number + 1) * BLOCK).at_most(count)


@Kernel
def locate(
    k: Builder, points: Pointer, pixels: Int, span: Int, tables: Pointer, names: Pointer, *, scales: tuple[float, ...]
) -> None:
    """Each pixel's weights, and the two halves of its vertices' names. Past the last pixel is the origin."""
    families = len(scales) + 1
    image, start, stop = _block(k, pixels + 1)
    table = _Table.at(tables, image, families, span)
    for pixel in k.range(start, stop, k.lanes):
        planes = [points + (image * len(scales) + at) * pixels + pixel for at in range(len(scales))]
        point = [Unfused.of(k.load(plane, pixels - pixel)) for plane in planes]
        for family, (weight, name) in enumerate(lattice.simplex(point, scales, select, Vector.bits)):
            k.store(table.weights + span * family + pixel, weight)
            for at, half in enumerate(name):
                k.store(names + ((image * families + family) * 2 + at) * span + pixel, half.as_floats())


class _Index(NamedTuple):
    """A family's hash table. A slot holds a vertex's number, or -1, and `known` each vertex's name."""

    slots: Pointer
    mask: Int
    known: Pointer

    @staticmethod
    def at(slots: Pointer, size: Int, known: Pointer, span: Int, family: Int) -> "_Index":
        return _Index(slots + family * size, size - 1, known.words(family * span))

    def home(self, name: Int) -> Int:
        return (name * 0x2545F4914F6CDD1D >> 32) & self.mask

    def find(self, k: Builder, name: Int) -> Pointer:
        """The slot that has it, or the free one where it belongs."""
        at = Variable(self.home(name))

        def taken_by_another() -> Bool:
            vertex = (self.slots + at.get()).bits()
            return (vertex >= 0) & ~self.known[select(vertex < 0, k.integer(0), vertex)].equals(name)

        for _ in k.while_(taken_by_another):
            at.set((at.get() + 1) & self.mask)
        return self.slots + at.get()


def _joined(low: Int, high: Int) -> Int:
    return (high << 32) | (low & _LOW_HALF)


@Kernel
def number(
    k: Builder,
    names: Pointer,
    points: Int,
    span: Int,
    tables: Pointer,
    slots: Pointer,
    size: Int,
    known: Pointer,
    followers: Pointer,
    *,
    families: int,
) -> None:
    """One family's vertices, in the order in which the pixels meet them."""
    image, family = divmod(k.item, families)
    table, index = _Table.at(tables, image, families, span), _Index.at(slots, size, known, span, k.item)
    names, rows, count = names + k.item * 2 * span, table.rows + family * span, Variable(k.integer(0))

    def name_at(pixel: Int) -> Int:
        return _joined((names + pixel).bits(), (names + span + pixel).bits())

    for at in k.range(0, size, k.lanes):
        k.store(index.slots + at, k.lanes_of(k.integer(-1)).as_floats())
    for pixel in k.range(0, points):
        (index.slots + index.home(name_at(pixel + AHEAD))).prefetch()
        slot = index.find(k, name := name_at(pixel))
        with k.when(slot.bits() < 0):
            slot.set_bits(count.get())
            index.known[count.get()] = name
            (followers + k.item * span + count.get()).set_bits(k.integer(0))
            count.set(count.get() + 1)
        (rows + pixel).set_bits(family * span + slot.bits())
    (table.counts + family).set_bits(count.get())


@Kernel
def link(
    k: Builder,
    span: Int,
    tables: Pointer,
    slots: Pointer,
    size: Int,
    known: Pointer,
    following: Pointer,
    followers: Pointer,
    *,
    families: int,
) -> None:
    """For one family and each axis: the row that follows each vertex, or -1. That row gets the axis's bit."""
    image, family = divmod(k.item, families)
    other = divmod(family + 1, families)[1]
    own, index = (_Index.at(slots, size, known, span, image * families + at) for at in (family, other))
    for vertex in k.range(0, (_Table.at(tables, image, families, span).counts + family).bits()):
        for axis, (low, high) in enumerate(lattice.steps(families - 1)):
            name, later = (_joined(x + low, (x >> 32) + high) for x in (own.known[vertex], own.known[vertex + 2]))
            (index.slots + index.home(later)).prefetch()
            found = index.find(k, name).bits()
            place = following + ((image * families + axis) * families + family) * span + vertex
            place.set_bits(select(found >= 0, other * span + found, -1))
            with k.when(found >= 0):
                marks = followers + (image * families + other) * span + found
                marks.set_bits(marks.bits() | 1 << axis)


@Kernel
def chain(k: Builder, span: Int, tables: Pointer, following: Pointer, followers: Pointer, *, families: int) -> None:
    """One axis's list of chains. Starts of no chain follow it, for a blur to read ahead."""
    image, axis = divmod(k.item, families)
    table, length = _Table.at(tables, image, families, span), Variable(k.integer(0))
    following, followers = following + k.item * families * span, followers + image * families * span
    chains = table.chains + axis * families * span
    for family in k.range(0, families):
        for first in k.range(family * span, family * span + (table.counts + family).bits()):
            follows = (followers + first).bits() >> axis & 1
            with k.when(follows.equals(0) & ((following + first).bits() >= 0)):
                row = Variable(first)
                for _ in k.while_(lambda: row.get() >= 0):  # noqa: B023 (it is called at once)
                    (chains + length.get()).set_bits(row.get() * 2 + row.get().equals(first).count())
                    length.set(length.get() + 1)
                    row.set((following + row.get()).bits())
    for at in k.range(length.get(), length.get() + (AHEAD + 1)):
        (chains + at).set_bits(k.integer(1))
    (table.lengths + axis).set_bits(length.get())


class _Values:
    """The lattice and the vertices' values, which have whole vectors for each row. These are further arguments."""

    def __init__(self, k: Builder, image: Int, families: int, vectors: int) -> None:
        tables, shared, self.span, values = k.next_pointer(), k.next_int(), k.next_int(), k.next_pointer()
        self.table = _Table.at(tables, select(shared.equals(0), image, 0), families, self.span)
        self.offsets = range(0, vectors * k.lanes, k.lanes)
        self._start = values + image * self.span * (families * self.offsets.stop)

    def row(self, number: Int) -> Iterator[Pointer]:
        start = self._start + number * self.offsets.stop
        return (start + offset for offset in self.offsets)

    def end_of(self, family: Int) -> Int:
        return family * self.span + (self.table.counts + family).bits()

    def prefetch(self, number: Int) -> None:
        for vector in self.row(number):
            vector.prefetch(nearest=True)


@Kernel
def splat(
    k: Builder, x: Pointer, x_stride: Int, pixels: Int, channels: Int, *, families: int, vectors: int, together: int
) -> None:
    """Onto some families, which then share the reading of x."""
    image, group = divmod(k.item, families // together)
    values = _Values(k, image, families, vectors)
    own = [group * together + at for at in range(together)]
    # Rows are met in the order of their numbers, so a new one is known as such and needs no clearing.
    unmet = [Variable(family * values.span) for family in own]
    for pixel in k.range(0, pixels):
        source = x + (image * pixels + pixel) * x_stride
        for at in values.offsets:
            (source + x_stride * AHEAD + at).prefetch(nearest=True)
        terms = [k.load(source + at, channels - at if at == values.offsets[-1] else None) for at in values.offsets]
        for family, first_unmet in zip(own, unmet, strict=True):
            entry = family * values.span + pixel
            values.prefetch((values.table.rows + entry + AHEAD).bits())
            weight, row = k.splat(values.table.weights + entry), (values.table.rows + entry).bits()
            met = row < first_unmet.get()
            first_unmet.set(first_unmet.get() + (~met).count())
            for term, vector in zip(terms, values.row(row), strict=True):
                k.store(vector, select(met, k.load(vector), 0) + term * weight)
    for family, first_unmet in zip(own, unmet, strict=True):
        for row in k.range(first_unmet.get(), values.end_of(family)):
            for vector in values.row(row):
                k.store(vector, k.vector(0))


@Kernel
def mix(k: Builder, matrix: Pointer, *, families: int, vectors: int, channels: int) -> None:
    """Multiplies each row of one family by a matrix, whose own rows are whole vectors."""
    image, family = divmod(k.item, families)
    values = _Values(k, image, families, vectors)
    for number in k.range(family * values.span, values.end_of(family)):
        row, totals = list(values.row(number)), [k.vector(0)] * vectors
        for channel in range(channels):
            factor, own = k.splat(row[0] + channel), matrix + channel * values.offsets.stop
            totals = [k.load(own + at) * factor + total for at, total in zip(values.offsets, totals, strict=True)]
        for vector, total in zip(row, totals, strict=True):
            k.store(vector, total)


@Kernel
def blur(k: Builder, axis: Int, pieces: Int, *, families: int, vectors: int) -> None:
    """The chains that start in one piece of an axis's list."""
    image, piece = divmod(k.item, pieces)
    values = _Values(k, image, families, vectors)
    chains, length = values.table.chains + axis * families * values.span, (values.table.lengths + axis).bits()

    def first_start(piece: Int) -> Int:
        at = Variable(length * piece // pieces)
        for _ in k.while_(lambda: ((chains + at.get()).bits() & 1).equals(0)):
            at.set(at.get() + 1)
        return at.get()

    before = [Variable(k.vector(0)) for _ in values.offsets]
    for at in k.range(first_start(piece), first_start(piece + 1)):
        values.prefetch((chains + at + AHEAD).bits() >> 1)
        entry, later = (chains + at).bits(), (chains + at + 1).bits()
        goes_on = (later & 1).equals(0)
        for own, after, previous in zip(values.row(entry >> 1), values.row(later >> 1), before, strict=True):
            old = k.load(own)
            k.store(own, (previous.get() + select(goes_on, k.load(after), 0)) * 0.5 + old)
            previous.set(select(goes_on, old, 0))


@Kernel
def slice_(k: Builder, pixels: Int, channels: Int, *, families: int, vectors: int, epilogue: Epilogue) -> None:
    image, start, stop = _block(k, pixels)
    values, writer = _Values(k, image, families, vectors), Writer(k, epilogue)
    for pixel in k.range(start, stop):
        totals = [k.vector(0)] * vectors
        for family in range(families):
            at = values.span * family + pixel
            values.prefetch((values.table.rows + at + AHEAD // 2).bits())
            weight, row = k.splat(values.table.weights + at), values.row((values.table.rows + at).bits())
            totals = [k.load(vector) * weight + total for vector, total in zip(row, totals, strict=True)]
        number = image * pixels + pixel
        writer.prefetch([number + AHEAD], [*map(k.integer, values.offsets)])
        for offset, total in zip(values.offsets, totals, strict=True):
            room = writer.room(channels - offset) if offset == values.offsets[-1] else None
            k.store(writer.pixel(number) + offset, writer.finish(total, number, k.integer(offset), room), room)
