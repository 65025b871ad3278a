"""The two forms that hold only the nonzero weights, and the kernels that pack them.

Both are made of steps: ROWS weights, and then a 16-bit place for each. Spare ones are zeros.

Bundles serve tiles of pixels. The depth (taps times inputs) is cut into slices of one vector of
channels, and a chunk is as many slices as keep a tile's inputs in the first-level cache. A bundle is
ROWS outputs that have about as many nonzeros in a chunk. Its steps have one weight of each output,
and where the input lies in the chunk. Before them comes a head of the same size, in 32-bit integers:
the floats in all those steps, and the outputs' numbers.

Columns serve a single row of inputs. A column has the weights of one input in a panel of outputs,
and its places number those outputs.
"""

from collections.abc import Iterator
from functools import reduce

from caffepy.backends.cpu.jit.builder import Builder, Variable, select
from caffepy.backends.cpu.jit.compiler import Kernel
from caffepy.backends.cpu.jit.target import Target
from caffepy.backends.cpu.jit.values import Bool, Int, Pointer

ROWS = 4
STEP = 6
"""In floats."""
_CHUNK_FLOATS = 2**13


def tile_vectors(target: Target) -> int:
    """The most vectors of pixels in a tile."""
    return 4 if target.registers > 16 else 3


def chunk_slices(target: Target) -> int:
    """The most slices in a chunk."""
    return _CHUNK_FLOATS // (tile_vectors(target) * target.lanes**2)


class Chunks:
    """Reads from the kernel's further arguments: the chunks, the slices of one, the taps and the floats of one."""

    def __init__(self, k: Builder) -> None:
        self._k = k
        self.count, self._slices, self._taps, self.depth = (k.next_int() for _ in range(4))

    def taps(self, chunk: Int) -> Iterator[tuple[Int, Int, Int, Int]]:
        """Each tap in the chunk, its first and its end channel there, and the place that its channel 0 would have."""
        lanes, start = self._k.lanes, chunk * self._slices
        per_tap = (self.depth + (lanes - 1)) // lanes
        stop = (start + self._slices).at_most(self._taps * per_tap)
        for tap in self._k.range(start // per_tap, (stop + per_tap - 1) // per_tap):
            origin = (tap * per_tap - start) * lanes
            yield tap, select(origin < 0, origin * -1, 0), (stop - tap * per_tap).at_most(per_tap) * lanes, origin

    def slices(self, weights: Pointer, output: Int, chunk: Int) -> Iterator[tuple[Pointer, Int, Int]]:
        """Of weights (outputs, taps, depth): where each slice lies, its place, and a bit for each nonzero."""
        for tap, first, end, origin in self.taps(chunk):
            for channel in self._k.range(first, end, self._k.lanes):
                values = weights + (output * self._taps + tap) * self.depth + channel
                yield values, origin + channel, _nonzero(self._k, values, self.depth - channel).bits()


def _nonzero(k: Builder, values: Pointer, room: Int | None) -> Bool:
    """By their bits, so that threads agree however they treat denormals."""
    return (k.load(values, room).bits() & 0x7FFFFFFF) > 0


def _seat(k: Builder, steps: Pointer, seat: Int, end: Int, weight: Pointer, place: Int) -> None:
    """Seats are numbered through all steps. One is missing only if a thread wrote weights since they were counted."""
    number, row = divmod(seat, ROWS)
    step = steps + number * STEP
    with k.when(seat < end):
        (step + row).store_first(weight.first())
        (step + ROWS).set_short(row, place)


@Kernel
def count_bundles(k: Builder, weights: Pointer, counts: Pointer) -> None:
    """One output. `counts` has a 64-bit integer for each output and chunk."""
    chunks = Chunks(k)
    for chunk in k.range(0, chunks.count):
        count = Variable(k.integer(0))
        for _, _, bits in chunks.slices(weights, k.item, chunk):
            count.set(count.get() + bits.count_ones())
        counts[k.item * chunks.count + chunk] = count.get()


@Kernel
def fill_bundles(k: Builder, weights: Pointer, counts: Pointer, seats: Pointer, steps: Pointer) -> None:
    """One output. `seats` has the first of each output and chunk."""
    chunks = Chunks(k)
    for chunk in k.range(0, chunks.count):
        at = k.item * chunks.count + chunk
        seat, end = Variable(seats[at]), seats[at] + counts[at] * ROWS
        for values, place, bits in chunks.slices(weights, k.item, chunk):
            for lane in k.each_one(Variable(bits)):
                _seat(k, steps, seat.get(), end, values + lane, (place + lane) * k.lanes)
                seat.set(seat.get() + ROWS)


@Kernel
def count_columns(k: Builder, weights: Pointer, outputs: Int, depth: Int, width: Int, counts: Pointer) -> None:
    """One panel. `counts` has a float for each panel and input."""
    for output in k.range(k.item * width, ((k.item + 1) * width).at_most(outputs)):
        for channel, room in k.vectors(depth):
            count = counts + k.item * depth + channel
            found = select(_nonzero(k, weights + output * depth + channel, room), k.vector(1), 0)
            k.store(count, k.load(count, room) + found, room)


@Kernel
def fill_columns(
    k: Builder, weights: Pointer, outputs: Int, depth: Int, width: Int, seats: Pointer, ends: Pointer, steps: Pointer
) -> None:
    """One panel. Each column has its first seat in `seats`, which is used up, and its last one's end in `ends`."""
    for output in k.range(k.item * width, ((k.item + 1) * width).at_most(outputs)):
        row = weights + output * depth
        for first in k.range(0, depth, 64):  # The end of each run of bits is a branch that cannot be predicted.
            masks = [_nonzero(k, row + first + at, depth - first - at).bits() << at for at in range(0, 64, k.lanes)]
            for bit in k.each_one(Variable(reduce(Int.__or__, masks))):
                column = k.item * depth + first + bit
                _seat(k, steps, seats[column], ends[column], row + first + bit, output - k.item * width)
                seats[column] = seats[column] + 1
