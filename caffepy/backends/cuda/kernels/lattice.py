"""Filtering on a permutohedral lattice. CuPy builds it by sorting, and kernels of ours splat, blur and slice.

A table of 32-bit words, (images, rows, places), holds it. An entry is a pixel and one of its vertices.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from caffepy.backends.cuda.kernels.source import Source
from caffepy.backends.cuda.program import Program
from caffepy.backends.tensors import Tensor
from caffepy.graph import ops
from caffepy.graph.core import Array, Shape
from caffepy.graph.ops.lattice import Lattice

_VERTICES, _WEIGHTS, _PIXELS, _SHARES, _STARTS, _NEIGHBOURS = range(6)
"""The first two go by family and pixel. The next two go by vertex, from where `_STARTS` says."""


def table_shape(points: Shape) -> Shape:
    """The last place of the first row has the number of vertices."""
    families = points[1] + 1
    return points[0], _NEIGHBOURS + 2 * families, families * (math.prod(points[2:]) + 1) + 1


def build(xp: Any, scales: Sequence[float], points: Array) -> Array:
    tables = xp.empty(table_shape(points.shape), xp.int32)
    for table, own in zip(tables, points, strict=True):
        vertices, weights, neighbours = Lattice.of(xp, own, scales)
        count, pixels, entries = neighbours.shape[2], vertices.shape[1], vertices.size
        vertices, weights = vertices.ravel(), weights.ravel().view(xp.int32)
        order = xp.argsort(vertices, kind="stable")
        table[:_STARTS, :entries] = xp.stack([vertices, weights, order % pixels, weights[order]])
        table[_STARTS, : count + 1] = xp.searchsorted(vertices[order], xp.arange(count + 1))
        table[_NEIGHBOURS:, :count] = neighbours.reshape(-1, count)
        table[_VERTICES, -1] = count
    return tables.view(xp.float32)


class _Frame:
    """A thread has one channel of one vertex or pixel."""

    def __init__(self, tables: Tensor, shape: Shape) -> None:
        self.k = k = Source()
        self.threads, self._tables, self._last = math.prod(shape), k.access(tables), tables.shape[2] - 1
        self.channel, self.place, self.image = k.unravel(k.thread(self.threads), shape[::-1])

    def real(self, row: int | str, place: str) -> str:
        return f"*({self._tables.at([self.image, str(row), place])})"

    def whole(self, row: int | str, place: str) -> str:
        return self.k.let("const int", f"int(__float_as_uint({self.real(row, place)}))")

    def only_vertices(self) -> None:
        self.k.line(f"if ({self.place} >= {self.whole(_VERTICES, self.k.number(self._last))}) return;")

    def reader(self, x: Tensor) -> Callable[[str], str]:
        source = self.k.access(x)
        return lambda place: f"widen(*({source.at([self.image, place, self.channel])}))"

    def finish(self, program: Program, out: Tensor, result: str) -> None:
        self.k.line(
            f"narrow(*({self.k.access(out, written=True).at([self.image, self.place, self.channel])}), {result});"
        )
        self.k.launch(program, self.threads)


def apply(program: Program, op: ops.LatticeFilter, tables: Tensor, x: Tensor, out: Tensor) -> None:
    """The input and the output are (images, pixels, channels)."""
    (images, pixels, channels), families = x.shape, len(op.scales) + 1
    shape = images, tables.shape[2] - 1, channels
    values, spare = program.temporary(shape), program.temporary(shape)

    frame = _Frame(tables, shape)
    frame.only_vertices()
    start, stop = (frame.whole(_STARTS, f"{frame.place} + {at}") for at in (0, 1))
    total, read = frame.k.let("float", "0"), frame.reader(x)
    with frame.k.block(f"for (int i = {start}; i < {stop}; ++i)"):
        frame.k.line(f"{total} += {frame.real(_SHARES, 'i')} * {read(frame.whole(_PIXELS, 'i'))};")
    frame.finish(program, values, total)

    for axis in op.axes:
        frame = _Frame(tables, shape)
        frame.only_vertices()
        read, ends = frame.reader(values), [frame.k.number(_NEIGHBOURS + 2 * axis + end) for end in (0, 1)]
        around = " + ".join(f"({at} < 0 ? 0.f : {read(at)})" for at in [frame.whole(end, frame.place) for end in ends])
        frame.finish(program, spare, f"{read(frame.place)} + 0.5f * ({around})")
        values, spare = spare, values

    frame = _Frame(tables, out.shape)
    read, entries = frame.reader(values), [f"{frame.k.number(at * pixels)} + {frame.place}" for at in range(families)]
    frame.finish(
        program, out, " + ".join(f"{frame.real(_WEIGHTS, at)} * {read(frame.whole(_VERTICES, at))}" for at in entries)
    )
