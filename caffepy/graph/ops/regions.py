"""Pooling over regions of a map, as in the R-CNN family."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from caffepy.errors import ShapeError
from caffepy.graph.core import FLOAT_MAX, Array, Op, Shape, Value
from caffepy.graph.ops.leaves import zeros_like

FARTHEST = 2.0**30
_LONGEST_SIDE = 2**24
"""A longer one could round up as a float, and so let a bin reach past the map."""


@dataclass(frozen=True)
class Bins(Op):
    """From the corners of regions, (regions, 4) as x1, y1, x2, y2, to (regions, bins, 4) as top, bottom, left, right.

    Those are clamped to the last two axes of the second input. They are worked out in float32 in every precision,
    since rounding decides which bin a pixel falls into.
    """

    grid: tuple[int, int]
    scale: float
    rounds_first: bool
    """R-FCN rounds the corners and then scales them. Fast R-CNN does the reverse."""
    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        if max(shapes[1][-2:]) > _LONGEST_SIDE:
            raise ShapeError(f"a map of {shapes[1][-2:]} has a side of more than {_LONGEST_SIDE} pixels")
        return shapes[0][0], self.grid[0] * self.grid[1], 4

    def _edges(self, xp: Any, corners: Array, count: int, size: int) -> Array:
        scale, steps = xp.float32(self.scale), xp.arange(count + 1, dtype=xp.float32)
        corners = (corners if self.rounds_first else corners * scale).astype(xp.float64)
        corners = xp.fmin(xp.fmax(xp.trunc(corners + xp.copysign(0.5, corners)), -FARTHEST), FARTHEST)
        first, last = corners.astype(xp.float32).T[:, :, None]
        if self.rounds_first:
            edges = steps * (xp.maximum((last + 1) * scale - first * scale, 0.1) / count) + first * scale
            first = 0
        else:
            edges = steps * (xp.maximum(last - first + 1, 1) / count)
        ends = xp.stack([xp.floor(edges[:, :-1]) + first, xp.ceil(edges[:, 1:]) + first], 2)
        return xp.fmin(xp.fmax(ends, 0), size)

    def compute(self, xp: Any, *arrays: Array) -> Array:
        corners, (height, width) = arrays[0].astype(xp.float32), arrays[1].shape[-2:]
        rows = self._edges(xp, corners[:, 1::2], self.grid[0], height)[:, :, None]
        columns = self._edges(xp, corners[:, ::2], self.grid[1], width)[:, None]
        return xp.concatenate(xp.broadcast_arrays(rows, columns), 3).reshape(self.shape(corners.shape, (height, width)))


def _each_bin(x: Array, images: Array, bins: Array) -> Iterator[tuple[tuple[Any, ...], tuple[Any, ...]]]:
    """For those that are not empty: the place in the result, and the part of x."""
    for region, (image, own) in enumerate(zip(images.tolist(), bins.astype(int).tolist(), strict=True)):
        for at, (top, bottom, left, right) in enumerate(own):
            if top < bottom and left < right:
                part = int(image), at % x.shape[1], slice(None), slice(top, bottom), slice(left, right)
                yield (region, slice(None), at), part


@dataclass(frozen=True)
class RegionPool(Op):
    """The "max" or the "average" of each bin, or 0 if it is empty, as (regions, channels, bins).

    The inputs are maps, (images, 1 or bins, channels, height, width); each region's image; and the result of `Bins`.
    """

    kind: str
    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        return shapes[2][0], shapes[0][2], shapes[2][1]

    def compute(self, xp: Any, *arrays: Array) -> Array:
        x = arrays[0]
        y = xp.zeros(self.shape(*[array.shape for array in arrays]), x.dtype)
        for place, part in _each_bin(*arrays):
            y[place] = xp.fmax(x[part], -FLOAT_MAX).max((1, 2)) if self.kind == "max" else x[part].mean((1, 2))
        return y

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        x, *regions = output.inputs
        return (RegionPoolGradient(self.kind)(x if self.kind == "max" else zeros_like(x), *regions, upstream),)


@dataclass(frozen=True)
class RegionPoolGradient(Op):
    """From RegionPool's inputs and the gradient of its result. Of equal maxima the first in row order gets it."""

    kind: str
    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        return shapes[0]

    def compute(self, xp: Any, *arrays: Array) -> Array:
        x, images, bins, upstream = arrays
        result = xp.zeros(x.shape, x.dtype)
        for place, part in _each_bin(x, images, bins):
            values = x[part].reshape(x.shape[2], -1)
            share = 1 / values.shape[1]
            if self.kind == "max":
                winners = xp.fmax(values, -FLOAT_MAX).argmax(1)[:, None]
                share = ((xp.arange(values.shape[1]) == winners) & (values > -FLOAT_MAX)).reshape(x[part].shape)
            result[part] += upstream[place][:, None, None] * share
        return result
