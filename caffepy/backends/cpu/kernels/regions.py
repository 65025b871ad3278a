"""Pooling over the bins of regions. Maps are dense, as (images, height, width, 1 or bins, channels)."""

from collections.abc import Iterator

from caffepy.backends.cpu.jit.builder import Builder, Variable, select
from caffepy.backends.cpu.jit.compiler import Kernel
from caffepy.backends.cpu.jit.values import Int, Pointer, Vector
from caffepy.backends.cpu.kernels.channelwise import MAX, NEUTRAL, SUM, combine


class _Bins:
    """Reads from the further arguments: the regions' images, their bins, and the sizes."""

    def __init__(self, k: Builder) -> None:
        self._k = k
        self._images, self._edges = k.next_pointer(), k.next_pointer()
        self.count, self._per_region, self._height, self._width, self._groups, self.channels = (
            k.next_int() for _ in range(6)
        )

    def choose(self, number: Int) -> None:
        region, own = divmod(number, self._per_region)
        self._top, self._bottom, self._left, self._right = ((self._edges + number * 4 + at).whole() for at in range(4))
        self._first_row, self._group = (self._images + region).whole() * self._height, own.at_most(self._groups - 1)
        self.filled = (self._top < self._bottom) & (self._left < self._right)
        self.area = ((self._bottom - self._top) * (self._right - self._left)).to_floats(self._k.lanes)

    def pixels(self) -> Iterator[tuple[Int, Int]]:
        """The number and the offset of each."""
        for row in self._k.range(self._top, self._bottom):
            for pixel in self._k.range(row * self._width + self._left, row * self._width + self._right):
                yield pixel, ((self._first_row * self._width + pixel) * self._groups + self._group) * self.channels


@Kernel
def pool(k: Builder, x: Pointer, out: Pointer, *, kind: str) -> None:
    """One bin, as a row of channels."""
    bins, kind = _Bins(k), MAX if kind == MAX else SUM
    bins.choose(k.item)
    for channel, room in k.vectors(bins.channels):
        total = Variable(k.vector(NEUTRAL[kind]))
        for _, offset in bins.pixels():
            total.set(combine(kind, total.get(), k.load(x + offset + channel, room)))
        result = total.get() if kind == MAX else total.get() / bins.area
        k.store(out + k.item * bins.channels + channel, select(bins.filled, result, 0), room)


@Kernel
def unpool(k: Builder, x: Pointer, upstream: Pointer, out: Pointer, *, kind: str) -> None:
    """One vector of channels, through all bins in turn. The output starts as zeros."""
    bins, channel = _Bins(k), k.item * k.lanes
    room = bins.channels - channel
    for number in k.range(0, bins.count):
        bins.choose(number)
        gradient: Vector = k.load(upstream + number * bins.channels + channel, room)
        best, winner = Variable(k.vector(NEUTRAL[MAX])), Variable(k.lanes_of(k.integer(-1)))
        for pixel, offset in bins.pixels() if kind == MAX else ():
            value = k.load(x + offset + channel, room)
            winner.set(select(value > best.get(), k.lanes_of(pixel), winner.get()))
            best.set(best.get().at_least(value))
        gradient = gradient if kind == MAX else gradient / bins.area
        for pixel, offset in bins.pixels():
            share = select(winner.get().equals(k.lanes_of(pixel)), gradient, 0) if kind == MAX else gradient
            k.store(out + offset + channel, k.load(out + offset + channel, room) + share, room)
