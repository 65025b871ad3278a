"""N-D pooling of (batch, channels, *space), by Caffe's rules."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from caffepy.errors import ShapeError
from caffepy.graph.core import FLOAT_MAX, Array, Op, Shape, Value
from caffepy.graph.ops.leaves import zeros_like
from caffepy.graph.ops.linear import Window, spatial


@dataclass(frozen=True)
class Pool(Op):
    """The "max", "sum" or "average" of each window, or of the whole map if there is no window."""

    kind: str
    window: Window | None
    round_up: bool = True
    counts_padding: bool = True
    """Whether an average's divisor does."""
    all_ties: bool = False
    """Whether each of equal maxima gets the gradient, rather than the first."""
    keeps_last: bool = False
    """Whether a window stays that starts in the padding after the input."""
    foldable = False

    def window_on(self, shape: Shape) -> Window:
        ones = (1,) * len(shape[2:])
        return self.window or Window(shape[2:], ones, (0,) * len(ones), ones)

    def shape(self, *shapes: Shape) -> Shape:
        shape = shapes[0]
        window = self.window_on(shape)
        sizes = []
        for size, room, stride, pad in zip(shape[2:], window.slack(shape[2:]), window.stride, window.pad, strict=True):
            last = -(-room // stride) if self.round_up else room // stride
            starts_outside = any(window.pad) and not self.keeps_last and last * stride >= size + pad
            sizes.append(last + 1 - starts_outside)
        if min(sizes) < 1:
            raise ShapeError(f"the kernel is {window.kernel}, but the input is only {shape[2:]}")
        return (*shape[:2], *sizes)

    def divisors(self, shape: Shape) -> Array:
        """For each output pixel, how much of its window lies inside the input, or inside its padding if that counts."""
        window = self.window_on(shape)
        counts = np.ones(())
        axes = zip(shape[2:], self.shape(shape)[2:], window.kernel, window.stride, window.pad, strict=True)
        for size, outputs, kernel, stride, pad in axes:
            starts, margin = np.arange(outputs) * stride - pad, pad * self.counts_padding
            inside = np.minimum(starts + kernel, size + margin) - np.maximum(starts, -margin)
            counts = np.multiply.outer(counts, np.maximum(inside, 1))
        return counts

    def padded(self, xp: Any, x: Array, fill: float) -> Array:
        """Large enough for every window."""
        window = self.window_on(x.shape)
        axes = zip(window.pad, window.stride, window.slack(x.shape[2:]), self.shape(x.shape)[2:], strict=True)
        margins = [(pad, pad + max(0, (outputs - 1) * stride - room)) for pad, stride, room, outputs in axes]
        return xp.pad(x, [(0, 0), (0, 0), *margins], constant_values=fill)

    def taps(self, padded: Array, shape: Shape) -> Iterator[Array]:
        """For each position in the window, in row order, a view of the elements that it meets."""
        return (spatial(padded, spans) for _, spans in self.window_on(shape).taps(self.shape(shape)[2:]))

    def compute(self, xp: Any, *arrays: Array) -> Array:
        (x,) = arrays
        start, combine = (-FLOAT_MAX, xp.fmax) if self.kind == "max" else (0, xp.add)
        result = xp.full(self.shape(x.shape), start, x.dtype)
        for tap in self.taps(self.padded(xp, x, start), x.shape):
            combine(result, tap, out=result)
        return self.averaged(xp, result, x.shape)

    def averaged(self, xp: Any, sums: Array, shape: Shape) -> Array:
        return sums / xp.asarray(self.divisors(shape), sums.dtype) if self.kind == "average" else sums

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        (x,) = output.inputs
        return (PoolGradient(self)(x if self.kind == "max" else zeros_like(x), upstream),)


@dataclass(frozen=True)
class PoolWinner(Op):
    """Where in its map the first maximum of each window is, or -1 if the window is empty."""

    pool: Pool
    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        return self.pool.shape(*shapes)

    def compute(self, xp: Any, *arrays: Array) -> Array:
        (x,) = arrays
        places = xp.arange(math.prod(x.shape[2:])).reshape(1, 1, *x.shape[2:])
        best, winner = xp.full(self.shape(x.shape), -FLOAT_MAX, x.dtype), xp.full(self.shape(x.shape), -1)
        values = self.pool.taps(self.pool.padded(xp, x, -FLOAT_MAX), x.shape)
        for tap, place in zip(values, self.pool.taps(self.pool.padded(xp, places, -1), x.shape), strict=True):
            better = tap > best
            best, winner = xp.where(better, tap, best), xp.where(better, place, winner)
        return winner


@dataclass(frozen=True)
class PoolGradient(Op):
    """From a pooling's input and the gradient of its output."""

    pool: Pool
    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        return shapes[0]

    def compute(self, xp: Any, *arrays: Array) -> Array:
        x, upstream = arrays
        if self.pool.kind == "max" and not self.pool.all_ties:
            pixels = math.prod(x.shape[2:])
            winners = PoolWinner(self.pool).compute(xp, x)
            planes = xp.arange(math.prod(x.shape[:2])).reshape(*x.shape[:2], *[1] * (x.ndim - 2)) * pixels
            found = winners >= 0
            return xp.bincount((planes + winners)[found], upstream[found], x.size).reshape(x.shape)
        shares = self.pool.averaged(xp, upstream, x.shape)
        padded = self.pool.padded(xp, xp.zeros_like(x), 0)
        if self.pool.kind == "max":
            best, values = self.pool.compute(xp, x), self.pool.taps(self.pool.padded(xp, x, 0), x.shape)
        for tap in self.pool.taps(padded, x.shape):
            tap += xp.where(next(values) == best, shares, 0) if self.pool.kind == "max" else shares
        pads = self.pool.window_on(x.shape).pad
        return spatial(padded, [(pad, pad + size, 1) for pad, size in zip(pads, x.shape[2:], strict=True)])
