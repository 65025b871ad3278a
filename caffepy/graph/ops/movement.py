"""Ops that only move elements, by a fixed rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from caffepy.errors import ShapeError
from caffepy.graph.core import Array, Op, Shape, Value

Span = tuple[int | None, int | None, int]
"""A slice's start, stop and step."""
WHOLE: Span = (None, None, 1)


class Cut(NamedTuple):
    """A span on an axis of known size. Unlike a range, it can hold the sizes of a tape."""

    start: int
    length: int
    step: int = 1


def _cut(size: int, start: int | None, stop: int | None, step: int) -> Cut:
    if step < 0:
        backwards = range(size)[start:stop:step]
        return Cut(backwards.start, len(backwards), step)
    first, end = (
        default if at is None else max(0, at + size) if at < 0 else min(at, size)
        for at, default in ((start, 0), (stop, size))
    )
    return Cut(first, max(0, -((first - end) // step)), step)


@dataclass(frozen=True)
class Transpose(Op):
    order: tuple[int, ...]

    def shape(self, *shapes: Shape) -> Shape:
        return tuple(shapes[0][axis] for axis in self.order)

    def compute(self, xp: Any, *arrays: Array) -> Array:
        return arrays[0].transpose(self.order)

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        return (transpose(upstream, [self.order.index(axis) for axis in range(output.rank)]),)


@dataclass(frozen=True)
class Slice(Op):
    """One span for each axis."""

    spans: tuple[Span, ...]

    def cuts(self, shape: Shape) -> list[Cut]:
        return [_cut(size, *span) for size, span in zip(shape, self.spans, strict=True)]

    def shape(self, *shapes: Shape) -> Shape:
        return tuple(cut.length for cut in self.cuts(shapes[0]))

    def compute(self, xp: Any, *arrays: Array) -> Array:
        return arrays[0][(*(slice(*span) for span in self.spans), ...)]

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        return (Paste(self, output.inputs[0].shape)(upstream),)


@dataclass(frozen=True)
class Paste(Op):
    """Zeros, but for one slice, which holds the input."""

    part: Slice
    sizes: Shape

    def shape(self, *shapes: Shape) -> Shape:
        return self.sizes

    def compute(self, xp: Any, *arrays: Array) -> Array:
        result = xp.zeros(self.sizes, arrays[0].dtype)
        self.part.compute(xp, result)[...] = arrays[0]
        return result

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        return (self.part(upstream),)


@dataclass(frozen=True)
class Concat(Op):
    axis: int

    def shape(self, *shapes: Shape) -> Shape:
        before, after = shapes[0][: self.axis], shapes[0][self.axis + 1 :]
        for shape in shapes:
            if len(shape) != len(shapes[0]) or (shape[: self.axis], shape[self.axis + 1 :]) != (before, after):
                raise ShapeError(f"cannot join {shapes[0]} and {shape} along axis {self.axis}: other axes differ")
        return (*before, sum(shape[self.axis] for shape in shapes), *after)

    def compute(self, xp: Any, *arrays: Array) -> Array:
        return xp.concatenate(arrays, self.axis)

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        return split(upstream, self.axis, [source.shape[self.axis] for source in output.inputs])


def transpose(x: Value, order: Sequence[int] = (1, 0)) -> Value:
    return x if list(order) == sorted(order) else Transpose(tuple(order))(x)


def take(x: Value, spans: Sequence[Span], axis: int = 0) -> Value:
    """Slice the axes from `axis` on; later axes that have no span stay whole."""
    return Slice((*[WHOLE] * axis, *spans, *[WHOLE] * (x.rank - axis - len(spans))))(x)


def split(x: Value, axis: int, sizes: Sequence[int]) -> list[Value]:
    parts, start = [], 0
    for size in sizes:
        parts.append(take(x, [(start, start + size, 1)], axis))
        start += size
    return parts


def concat(parts: Sequence[Value], axis: int) -> Value:
    return Concat(axis)(*parts) if len(parts) > 1 else parts[0]


def pad(x: Value, before: Sequence[int], after: Sequence[int]) -> Value:
    """Add zeros around the last axes."""
    if not any(before) and not any(after):
        return x
    margins = [*[(0, 0)] * (x.rank - len(before)), *zip(before, after, strict=True)]
    spans = tuple((start, -end or None, 1) for start, end in margins)
    return Paste(Slice(spans), tuple(size + sum(pair) for size, pair in zip(x.shape, margins, strict=True)))(x)
