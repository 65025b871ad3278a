"""Gaussian filtering in many dimensions on the permutohedral lattice (Adams, Baek and Davis, 2010).

A point with d features lies in a simplex of d + 1 vertices. Filtering splats each point's value onto its vertices,
blurs along each of the lattice's d + 1 axes, and slices the result back out at the points. Which vertices exist
changes the result by several percent, so the geometry follows CRF-RNN's float32 arithmetic operation for operation.
"""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from caffepy.errors import ShapeError
from caffepy.graph.core import Array, Op, Shape, Value

_ROUNDER = 1.5 * 2**23  # Adding it leaves the nearest whole number in the low bits.
_FARTHEST = 2.0**18
_MOST_PIXELS = 2**26
_FACTORS = (
    (0x2E4FA9B1, 0x5B7C13E7, 0x179D64C3, 0x6A31F05D, 0x43C8B72F),
    (0x71A5D38B, 0x0C6E9F45, 0x58F2473D, 0x3597CA69, 0x26DB18F7),
)
"""A vertex is known by two sums of its coordinates, weighted by these, modulo 2^32. So a step along an axis is an
addition, and two vertices get the same name only if they are thousands of deviations apart, with a chance of 2^-64."""


class Vertex(NamedTuple):
    weight: Any
    name: list[Any]


def _elevated(point: Sequence[Any], scales: Sequence[float], where: Callable[..., Any]) -> list[Any]:
    """The point in the plane whose d + 1 coordinates sum to zero."""
    deviation = float(np.float32(math.sqrt(2 / 3) * (len(scales) + 1)))
    terms = []
    for at, (value, scale) in enumerate(zip(point, scales, strict=True)):
        feature = value / scale
        feature = where(feature > -_FARTHEST, feature, -_FARTHEST)
        feature = where(feature < _FARTHEST, feature, _FARTHEST)
        terms.append(feature * (1 / math.sqrt((at + 1) * (at + 2)) * deviation))
    rest, later = terms[0] * 0, []
    for at, term in reversed(list(enumerate(terms, 1))):
        later.append(rest - term * at)
        rest = rest + term
    return [rest, *reversed(later)]


def simplex(
    point: Sequence[Any], scales: Sequence[float], where: Callable[..., Any], bits: Callable[[Any], Any]
) -> list[Vertex]:
    """It works alike on arrays of float32 and on a kernel's lanes. Vertex r has coordinates of remainder r."""
    count, elevated = len(scales) + 1, _elevated(point, scales, where)
    nearest = [x * (1 / count) + _ROUNDER - _ROUNDER for x in elevated]
    corner = [x * count for x in nearest]
    ranks = [reduce(operator.add, nearest)] * count
    for first, second in itertools.combinations(range(count), 2):
        smaller = elevated[first] - corner[first] < elevated[second] - corner[second]
        ranks[first] = where(smaller, ranks[first] + 1, ranks[first])
        ranks[second] = where(smaller, ranks[second], ranks[second] + 1)
    for at, rank in enumerate(ranks):
        ranks[at] = where(rank < 0, rank + count, where(rank < count, rank, rank - count))
        corner[at] = corner[at] + (ranks[at] - rank)
    gaps = [(x - origin) * (1 / count) for x, origin in zip(elevated, corner, strict=True)]
    rising = [
        reduce(operator.add, [where(abs(rank - place) < 0.5, gap, 0) for rank, gap in zip(ranks, gaps, strict=True)])
        for place in reversed(range(count))
    ]
    weights = [rising[0] + (rising[-1] * -1 + 1), *(high - low for low, high in itertools.pairwise(rising))]
    vertices = []
    for remainder, weight in enumerate(weights):
        keys = [
            bits(where(rank < count - remainder, origin, origin - count) + (remainder + _ROUNDER))
            for rank, origin in zip(ranks[:-1], corner, strict=False)
        ]
        vertices.append(Vertex(weight, [reduce(operator.add, map(operator.mul, keys, half)) for half in _FACTORS]))
    return vertices


def steps(features: int) -> list[list[int]]:
    """For each axis, what a step along it adds to the two halves of a name. It adds 1 to the remainder."""
    halves = [(*half[:features], 0) for half in _FACTORS]
    return [[(sum(half) - (features + 1) * half[axis]) % 2**32 for half in halves] for axis in range(features + 1)]


def points_built(pixels: int) -> int:
    """CRF-RNN works on four points at a time, so the vertices of a spare one at the origin may exist too."""
    return pixels + (pixels % 4 != 0)


class Lattice(NamedTuple):
    """Of one image."""

    vertices: Array
    """(d + 1, pixels): the numbers of each pixel's vertices."""
    weights: Array
    neighbours: Array
    """(axes, 2, vertices): the vertex before and the one after, or -1."""

    @staticmethod
    def of(xp: Any, points: Array, scales: Sequence[float]) -> "Lattice":
        points = points.astype(xp.float32).reshape(len(scales), -1)
        pixels = points.shape[1]
        padded = xp.pad(points, [(0, 0), (0, points_built(pixels) - pixels)])
        found = simplex(list(padded), scales, xp.where, lambda x: x.view(xp.uint32))
        names, vertices = xp.unique(xp.stack([xp.stack(x.name, 1) for x in found]).view(xp.int64), return_inverse=True)
        neighbours = xp.full((len(found), 2, len(names)), -1, xp.int32)
        for axis, step in enumerate(xp.array(steps(len(scales)), xp.uint32)):
            wanted = (names.view(xp.uint32).reshape(-1, 2) + step).view(xp.int64).ravel()
            after = xp.searchsorted(names, wanted) % len(names)
            (linked,) = xp.nonzero(names[after] == wanted)
            neighbours[axis, 0, after[linked]], neighbours[axis, 1, linked] = linked, after[linked]
        weights = xp.stack([x.weight for x in found])
        return Lattice(vertices.reshape(len(found), -1)[:, :pixels], weights[:, :pixels], neighbours)


@dataclass(frozen=True)
class LatticeFilter(Op):
    """Filters each channel of (images, channels, *space), up to a constant factor.

    The second input, (1 or images, d, *space), gives each pixel's features once it is divided by the `scales`.
    """

    scales: tuple[float, ...]
    transposed: bool = False
    foldable = False

    @property
    def axes(self) -> list[int]:
        """In the order of the blurs, which do not commute where vertices are missing."""
        return sorted(range(len(self.scales) + 1), reverse=self.transposed)

    def shape(self, *shapes: Shape) -> Shape:
        if math.prod(shapes[0][2:]) > _MOST_PIXELS:
            raise ShapeError(f"a map of {shapes[0][2:]} has more than the {_MOST_PIXELS} pixels that a lattice holds")
        return shapes[0]

    def compute(self, xp: Any, *arrays: Array) -> Array:
        x, points = arrays
        result = xp.empty(x.shape, x.dtype)
        for image in range(len(x) if x.size else 0):
            if image < len(points):
                vertices, weights, neighbours = Lattice.of(xp, points[image], self.scales)
            values = xp.zeros((neighbours.shape[2] + 1, x.shape[1]), x.dtype)  # The last stays 0, for those absent.
            xp.add.at(values, vertices, weights[:, :, None] * x[image].reshape(x.shape[1], -1).T)
            for axis in self.axes:
                values[:-1] += 0.5 * values[neighbours[axis]].sum(0)
            result[image] = (weights[:, :, None] * values[vertices]).sum(0).T.reshape(x.shape[1:])
        return result

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        return (replace(self, transposed=not self.transposed)(upstream, output.inputs[1]),)
