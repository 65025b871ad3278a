"""Matrix products, and N-D convolution with its two gradients.

Data is (batch, channels, *space) and weights are (outputs, inputs / groups, *kernel).
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from caffepy.errors import ShapeError
from caffepy.graph.core import Array, Op, Shape, Value
from caffepy.graph.ops.movement import Span, transpose

_WIDEST = 2**26


class Window(NamedTuple):
    """How a kernel slides over the spatial axes. Each field has one number per axis."""

    kernel: Shape
    stride: Shape
    pad: Shape
    dilation: Shape

    @property
    def extent(self) -> Shape:
        return tuple((size - 1) * step + 1 for size, step in zip(self.kernel, self.dilation, strict=True))

    def slack(self, space: Shape) -> Shape:
        """How far the window can move inside the padded input."""
        if any(math.prod([size + 1 for size in sizes]) > _WIDEST for sizes in (self.extent, self.pad, self.stride)):
            raise ShapeError(f"the kernel {self.extent}, stride {self.stride} or padding {self.pad} is too large")
        return tuple(size + 2 * pad - extent for size, pad, extent in zip(space, self.pad, self.extent, strict=True))

    def output(self, space: Shape) -> Shape:
        slack = self.slack(space)
        if min(slack) < 0:
            raise ShapeError(f"the kernel spans {self.extent}, but the input is only {space} with padding {self.pad}")
        return tuple(room // stride + 1 for room, stride in zip(slack, self.stride, strict=True))

    def taps(self, output: Shape) -> Iterator[tuple[Shape, tuple[Span, ...]]]:
        """Each position in the kernel, with the part of the padded input that it meets."""
        for tap in itertools.product(*map(range, self.kernel)):
            axes = zip(tap, self.dilation, self.stride, output, strict=True)
            yield tap, tuple((at * gap, at * gap + (size - 1) * step + 1, step) for at, gap, step, size in axes)


ONE_TAP = Window((1,), (1,), (0,), (1,))


def spatial(array: Array, spans: Sequence[Span]) -> Array:
    return array[(..., *(slice(*span) for span in spans))]


def _grouped(x: Array, groups: int) -> Array:
    """(batch, groups, channels of a group, pixels)"""
    return x.reshape(len(x), groups, x.shape[1] // groups, math.prod(x.shape[2:]))


def _tap(weights: Array, tap: Shape, groups: int) -> Array:
    """(groups, outputs of a group, inputs of a group)"""
    return weights[(..., *tap)].reshape(groups, len(weights) // groups, weights.shape[1]).copy()


def _padded(xp: Any, x: Array, window: Window) -> Array:
    return xp.pad(x, [(0, 0), (0, 0), *((pad, pad) for pad in window.pad)])


@dataclass(frozen=True)
class MatMul(Op):
    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        (rows, depth), (other_depth, columns) = shapes
        if depth != other_depth:
            raise ShapeError(f"cannot multiply matrices of shapes {shapes[0]} and {shapes[1]}")
        return rows, columns

    def compute(self, xp: Any, *arrays: Array) -> Array:
        return arrays[0] @ arrays[1]

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        left, right = output.inputs
        return self(upstream, transpose(right)), self(transpose(left), upstream)


@dataclass(frozen=True)
class Convolution(Op):
    window: Window
    groups: int
    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        x, weights = shapes
        return (x[0], weights[0], *self.window.output(x[2:]))

    def compute(self, xp: Any, *arrays: Array) -> Array:
        x, weights = arrays
        y = xp.zeros(self.shape(x.shape, weights.shape), x.dtype)
        padded, sums = _padded(xp, x, self.window), _grouped(y, self.groups)
        for tap, spans in self.window.taps(y.shape[2:]):
            sums += _tap(weights, tap, self.groups) @ _grouped(spatial(padded, spans), self.groups)
        return y

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        x, weights = output.inputs
        slack = self.window.slack(x.shape[2:])
        unreached = tuple(room % stride for room, stride in zip(slack, self.window.stride, strict=True))
        return (
            TransposedConvolution(self.window, self.groups, unreached)(upstream, weights),
            ConvolutionWeightGradient(self.window, self.groups)(x, upstream),
        )


@dataclass(frozen=True)
class TransposedConvolution(Op):
    """The gradient of a convolution's input, also known as deconvolution. `extra` lengthens each axis."""

    window: Window
    groups: int
    extra: Shape
    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        x, weights = shapes
        axes = zip(x[2:], self.window.stride, self.window.extent, self.window.pad, self.extra, strict=True)
        space = tuple((size - 1) * stride + extent - 2 * pad + extra for size, stride, extent, pad, extra in axes)
        if min(space) < 1:
            raise ShapeError(f"an input of {x[2:]} leaves no output once the padding {self.window.pad} is cut off")
        return (x[0], weights[1] * self.groups, *space)

    def compute(self, xp: Any, *arrays: Array) -> Array:
        x, weights = arrays
        padded = _padded(xp, xp.zeros(self.shape(x.shape, weights.shape), x.dtype), self.window)
        for tap, spans in self.window.taps(x.shape[2:]):
            part = spatial(padded, spans)
            part += (_tap(weights, tap, self.groups).swapaxes(1, 2) @ _grouped(x, self.groups)).reshape(part.shape)
        return spatial(padded, [(pad, -pad or None, 1) for pad in self.window.pad])

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        x, weights = output.inputs
        return (
            Convolution(self.window, self.groups)(upstream, weights),
            ConvolutionWeightGradient(self.window, self.groups)(upstream, x),
        )


@dataclass(frozen=True)
class ConvolutionWeightGradient(Op):
    """From a convolution's input and the gradient of its output."""

    window: Window
    groups: int
    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        x, upstream = shapes
        return (upstream[1], x[1] // self.groups, *self.window.kernel)

    def compute(self, xp: Any, *arrays: Array) -> Array:
        x, upstream = arrays
        result = xp.zeros(self.shape(x.shape, upstream.shape), x.dtype)
        padded = _padded(xp, x, self.window)
        for tap, spans in self.window.taps(upstream.shape[2:]):
            products = _grouped(upstream, self.groups) @ _grouped(spatial(padded, spans), self.groups).swapaxes(2, 3)
            result[(..., *tap)] = products.sum(0).reshape(result.shape[:2])
        return result


def matmul(left: Value, right: Value) -> Value:
    return MatMul()(left, right)
