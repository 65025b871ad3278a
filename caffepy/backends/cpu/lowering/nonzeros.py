"""Packing weights into the forms that `kernels.nonzeros` describes.

How much room they take depends on the weights, which may change. So a plan holds only a table of
addresses, which is rewritten with each packing.
"""

import math
from typing import NamedTuple

import numpy as np

from caffepy.backends.constants import computed
from caffepy.backends.cpu import memory
from caffepy.backends.cpu.executable import Executable
from caffepy.backends.cpu.jit.compiler import Call
from caffepy.backends.cpu.jit.target import Target
from caffepy.backends.cpu.kernels import nonzeros as kernels
from caffepy.backends.cpu.kernels.nonzeros import ROWS, STEP
from caffepy.backends.cpu.lowering import strided
from caffepy.backends.cpu.lowering.context import Lowering
from caffepy.backends.cpu.program import Machine, Program
from caffepy.backends.tensors import Tensor
from caffepy.graph.core import Array, Shape, Value

_WIDEST_BAND = 128


def _run(machine: Machine, call: Call, items: int, weights: Tensor) -> None:
    program = Program(machine)
    program.run_items(call, items, weights.size / items)
    Executable(program).run()


def _steps(count: int) -> Array:
    return memory.allocate(count * STEP)[: count * STEP].reshape(count, STEP)


class Bundles(NamedTuple):
    """A stream of bundles for each group, chunk and band. A band is the outputs that are sorted by their nonzeros."""

    groups: int
    outputs: int
    """Of one group."""
    bands: int
    band: int
    chunks: int
    slices: int
    """Of one chunk."""
    taps: int
    depth: int
    """The floats of one tap."""

    @staticmethod
    def of(target: Target, weights: Shape, groups: int, depth: int) -> "Bundles":
        outputs, taps = weights[0] // groups, math.prod(weights[1:]) // depth
        slices = taps * -(-depth // target.lanes)
        chunks, bands = -(-slices // kernels.chunk_slices(target)), -(-outputs // _WIDEST_BAND)
        bands += bands % 2 * (outputs >= _WIDEST_BAND // 2)  # So that they divide between threads.
        band = memory.round_up(-(-outputs // bands), target.lanes)
        return Bundles(groups, outputs, -(-outputs // band), band, chunks, -(-slices // chunks), taps, depth)

    @property
    def addresses(self) -> int:
        return self.groups * self.chunks * self.bands

    @property
    def chunking(self) -> tuple[int, ...]:
        """For `kernels.Chunks`."""
        return self.chunks, self.slices, self.taps, self.depth

    def pack(self, machine: Machine, weights: Tensor) -> tuple[Array, Array]:
        """The steps, and the first of each stream."""
        counts = np.zeros((self.groups, self.outputs, self.chunks), np.int64)
        common = {"weights": weights, "counts": Tensor.of(counts)}
        _run(machine, kernels.count_bundles(*self.chunking, **common), self.groups * self.outputs, weights)
        padded = np.zeros((self.groups, self.chunks, self.bands * self.band), np.uint16)
        padded[..., : self.outputs] = counts.swapaxes(1, 2)
        by_stream = padded.reshape(self.addresses, self.band)
        order = by_stream.argsort(kind="stable")
        lengths = np.take_along_axis(by_stream, order[:, ROWS - 1 :: ROWS], 1).astype(np.int64)
        heads = (lengths + 1).cumsum().reshape(lengths.shape) - lengths - 1

        steps = _steps(int(lengths.sum()) + lengths.size)
        outputs = order + np.arange(self.addresses)[:, None] % self.bands * self.band
        steps.view(np.int32)[heads, 0] = lengths * STEP
        steps.view(np.int32)[heads, 1 : 1 + ROWS] = outputs.reshape(*heads.shape, ROWS)
        first_seats = np.empty(order.shape, np.int64)
        np.put_along_axis(first_seats, order, np.add.outer((heads + 1) * ROWS, range(ROWS)).reshape(order.shape), 1)
        seats = first_seats.reshape(padded.shape)[..., : self.outputs].swapaxes(1, 2).copy()
        call = kernels.fill_bundles(*self.chunking, seats=Tensor.of(seats), steps=Tensor.of(steps), **common)
        _run(machine, call, self.groups * self.outputs, weights)
        return steps, heads[:, 0]


class Columns(NamedTuple):
    """A column for each panel and input."""

    outputs: int
    depth: int
    width: int

    @property
    def panels(self) -> int:
        return -(-self.outputs // self.width)

    @property
    def addresses(self) -> int:
        return self.panels * self.depth + 1

    def pack(self, machine: Machine, weights: Tensor) -> tuple[Array, Array]:
        """The steps, and the first of each column. Each ends where the next one starts."""
        counts, common = np.zeros(self.panels * self.depth, np.float32), {"weights": weights, **self._asdict()}
        _run(machine, kernels.count_columns(counts=Tensor.of(counts), **common), self.panels, weights)
        starts = np.append(0, (-(-counts.astype(np.int64) // ROWS)).cumsum())
        steps, seats, ends = _steps(int(starts[-1])), Tensor.of(starts[:-1] * ROWS), Tensor.of(starts[1:] * ROWS)
        call = kernels.fill_columns(seats=seats, ends=ends, steps=Tensor.of(steps), **common)
        _run(machine, call, self.panels, weights)
        return steps, starts


def _inputs_last(machine: Machine, weights: Array) -> Tensor:
    moved = np.moveaxis(weights, 1, -1)
    if moved.flags.c_contiguous:
        return Tensor.of(moved)
    program, out = Program(machine), Tensor.of(np.empty(moved.shape, np.float32))
    strided.copy(program, Tensor.of(moved), out)
    Executable(program).run()
    return out


def packed(lowering: Lowering, weights: Value, form: Bundles | Columns) -> Tensor:
    """The table of addresses, once for all plans."""
    machine, alive = lowering.program.machine, list[Array]()

    def fill(table: Array) -> None:
        steps, starts = form.pack(machine, _inputs_last(machine, computed(weights)))
        table.view(np.int64)[:] = steps.ctypes.data + 4 * STEP * starts
        alive[:] = [steps]

    return lowering.constant(weights, ("nonzeros", form), 2 * form.addresses, fill)
