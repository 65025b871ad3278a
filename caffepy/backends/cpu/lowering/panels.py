"""Packing weights into panels, and choosing the tile that multiplies them."""

import math
from functools import lru_cache
from typing import NamedTuple

from caffepy.backends.cpu.jit.target import Target
from caffepy.backends.cpu.kernels.product import Tile
from caffepy.backends.cpu.lowering import strided
from caffepy.backends.cpu.lowering.context import Lowering
from caffepy.backends.cpu.memory import round_up
from caffepy.backends.cpu.program import Program
from caffepy.backends.tensors import Tensor
from caffepy.graph.core import Value
from caffepy.graph.ops import Cut
from caffepy.graph.sizes import opaque

_MOST_TILE_PIXELS = 8  # Each needs a general register for its address.


def _tile_cost(tile: Tile) -> float:
    """Cycles for each vector of sums: the multiplications, the loads or the latency, whichever bounds it."""
    sums = tile.pixels * tile.vectors
    return max(sums, 1.3 * (tile.pixels + tile.vectors + 1), 9) / sums * (1 + 0.8 / tile.pixels + 0.25 / tile.vectors)


def _most_pixels(target: Target, vectors: int) -> int:
    return min(_MOST_TILE_PIXELS, (target.registers - 1 - vectors) // vectors)


@lru_cache(maxsize=256)
def panel_vectors(target: Target, outputs: int, deep: bool) -> int:
    """It does not depend on the input's size, so that all plans can share the packed weights.

    A `deep` panel outgrows the first-level cache, and then a narrower one keeps the tile better fed.
    """

    def cost(vectors: int) -> float:
        padded = round_up(-(-outputs // target.lanes), vectors)
        return padded * _tile_cost(Tile(_most_pixels(target, vectors), vectors)) * (1 + 0.06 * deep * vectors)

    return min([vectors for vectors in (4, 3, 2, 5, 1) if _most_pixels(target, vectors) >= 4], key=cost)


@lru_cache(maxsize=64)
def _tile_heights(target: Target, vectors: int) -> list[tuple[int, float]]:
    """With the cost of one tile. A shorter tile is another kernel to compile, so it has to gain enough."""
    most = _most_pixels(target, vectors)
    return [
        (height, height * _tile_cost(Tile(height, vectors)) * (1 if height == most else 1.01))
        for height in {most, most - 1, 4, 2}
    ]


@opaque
def _tile_height(target: Target, vectors: int, pixels: int) -> int:
    return min([(-(-pixels // height) * cost, height) for height, cost in _tile_heights(target, vectors)])[1]


def choose_tile(target: Target, vectors: int, pixels: int) -> Tile:
    return Tile(_tile_height(target, vectors, pixels), vectors)


def exact_tile(target: Target, vectors: int, rows: int) -> Tile:
    """For a number of rows that does not depend on the input's size."""
    tiles = [Tile(height, vectors) for height in range(_most_pixels(target, vectors), 0, -1)]
    return min(tiles, key=lambda tile: round_up(rows, tile.pixels) * _tile_cost(tile))


class Panels(NamedTuple):
    """The layout (groups, panels, taps, inputs, width) of weights (outputs, inputs, *kernel)."""

    groups: int
    outputs: int
    """Of one group."""
    depth: int
    """Taps times inputs."""
    width: int

    @staticmethod
    def of(weights: Value, groups: int, width: int) -> "Panels":
        return Panels(groups, weights.shape[0] // groups, math.prod(weights.shape[1:]), width)

    @property
    def per_group(self) -> int:
        return -(-self.outputs // self.width)

    @property
    def size(self) -> int:
        return self.groups * self.per_group * self.depth * self.width

    @property
    def ragged(self) -> bool:
        return self.outputs % self.width != 0

    def pack(self, program: Program, weights: Tensor, out: Tensor, taps_last: bool = False) -> None:
        """The last panel's spare lanes keep what they held: their sums are never stored."""
        rest = weights.shape[1:]
        taps = range(4, 3 + len(rest))
        order = (0, 1, 3, *taps, 2) if taps_last else (0, 1, *taps, 3, 2)
        packed = Tensor.dense(out.buffer, (self.groups, self.per_group, self.width, *rest), order)
        whole, spare = divmod(self.outputs, self.width)
        step = weights.strides[0]
        strides = (self.outputs * step, self.width * step, *weights.strides)
        source = Tensor(weights.buffer, weights.offset, packed.shape, strides)
        for part in ([Cut(0, whole)], [Cut(whole, self.per_group - whole), Cut(0, spare)]):
            strided.copy(program, source.sliced(part, 1), packed.sliced(part, 1))

    def fill(self, lowering: Lowering, weights: Value) -> Tensor:
        return lowering.packed(weights, self, self.size, self.pack)
