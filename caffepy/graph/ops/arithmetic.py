"""Elementwise ops, reductions, reshapes and broadcasts, which are each other's gradients."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from caffepy.errors import ShapeError
from caffepy.graph import expr
from caffepy.graph.core import FLOAT_MAX, Array, Op, Shape, Value
from caffepy.graph.expr import Expr


@lru_cache(maxsize=1024)
def broadcast_shapes(*shapes: Shape) -> Shape:
    result = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if size != 1:
                if result[axis] not in (1, size):
                    raise ShapeError(f"the shapes {' and '.join(map(str, shapes))} do not fit together")
                result[axis] = size
    return tuple(result)


@dataclass(frozen=True)
class Elementwise(Op):
    """A scalar expression over its inputs, which broadcast as in NumPy."""

    formula: Expr

    def shape(self, *shapes: Shape) -> Shape:
        return broadcast_shapes(*shapes)

    def compute(self, xp: Any, *arrays: Array) -> Array:
        result = expr.evaluate(self.formula, xp, arrays, arrays[0].dtype)
        return xp.broadcast_to(result, self.shape(*[array.shape for array in arrays]))

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        gradients: list[Value | None] = []
        for position, source in enumerate(output.inputs):
            # The output is stored anyway, so a slope that can be had from it spares keeping the input.
            slope = expr.slope_by_result(self.formula, position, len(output.inputs))
            product = elementwise(expr.operand(0) * expr.shifted(slope), upstream, *output.inputs, output)
            gradients.append(None if slope is expr.ZERO else sum_to(product, source.shape))
        return gradients


@dataclass(frozen=True)
class Simultaneous(Op):
    """A bundle of elementwise results from one pass over the inputs, stacked. Only `Result` may read it."""

    formula: Expr
    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        return (len(self.formula.args), *broadcast_shapes(*shapes))

    def compute(self, xp: Any, *arrays: Array) -> Array:
        return expr.evaluate(self.formula, xp, xp.broadcast_arrays(*arrays), arrays[0].dtype)


@dataclass(frozen=True)
class Result(Op):
    position: int

    def shape(self, *shapes: Shape) -> Shape:
        return shapes[0][1:]

    def compute(self, xp: Any, *arrays: Array) -> Array:
        return arrays[0][self.position]


@dataclass(frozen=True)
class Reduce(Op):
    """The sum or the maximum over some axes, which stay with size 1. A maximum passes over NaN, as Caffe's do."""

    kind: str
    axes: tuple[int, ...]

    def shape(self, *shapes: Shape) -> Shape:
        return tuple(1 if axis in self.axes else size for axis, size in enumerate(shapes[0]))

    def compute(self, xp: Any, *arrays: Array) -> Array:
        if self.kind == "sum":
            return arrays[0].sum(self.axes, keepdims=True)
        if not arrays[0].size:
            return xp.full(self.shape(arrays[0].shape), -FLOAT_MAX)
        return xp.fmax(arrays[0], -FLOAT_MAX).max(self.axes, keepdims=True)

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        (x,) = output.inputs
        if self.kind == "max":
            return (apply(lambda x, top, g: expr.where(x.equals(top), g, 0), x, output, upstream),)
        return (broadcast(upstream, x.shape),)


@dataclass(frozen=True)
class Broadcast(Op):
    sizes: Shape

    def shape(self, *shapes: Shape) -> Shape:
        return broadcast_shapes(shapes[0], self.sizes)

    def compute(self, xp: Any, *arrays: Array) -> Array:
        return xp.broadcast_to(arrays[0], self.shape(arrays[0].shape))

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        return (sum_to(upstream, output.inputs[0].shape),)


@dataclass(frozen=True)
class Reshape(Op):
    """Replace the axes [start, stop) by `sizes`, where None keeps the size there and -1 takes what is left."""

    start: int
    stop: int
    sizes: tuple[int | None, ...]

    def shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        sizes = [shape[axis] if size is None else size for axis, size in enumerate(self.sizes, self.start)]
        count = math.prod(shape[self.start : self.stop])
        if -1 in sizes:
            sizes[sizes.index(-1)] = count // max(1, -math.prod(sizes))
        result = (*shape[: self.start], *sizes, *shape[self.stop :])
        if math.prod(result) != math.prod(shape):
            raise ShapeError(f"cannot reshape {shape}, {math.prod(shape)} values, to {result}, {math.prod(result)}")
        return result

    def compute(self, xp: Any, *arrays: Array) -> Array:
        return arrays[0].reshape(self.shape(arrays[0].shape))

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        return (reshape(upstream, output.inputs[0].shape),)


@dataclass(frozen=True)
class WithSlopes(Op):
    """Its first input, with a stated gradient: pairs follow, of a value and the derivative by it."""

    def shape(self, *shapes: Shape) -> Shape:
        return shapes[0]

    def compute(self, xp: Any, *arrays: Array) -> Array:
        return arrays[0]

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        return [None, *(part for slope in output.inputs[2::2] for part in (multiply(upstream, slope), None))]


def elementwise(formula: Expr, *inputs: Value) -> Value:
    """Leaves out the inputs that the formula does not read, and the op itself if it does nothing."""
    if formula.args and len(formula.operands) == len(inputs):
        return Elementwise(formula)(*inputs)
    used = formula.operands or (0,)
    result = inputs[used[0]]
    if formula.kind != "operand":
        result = Elementwise(expr.renumber(formula))(*[inputs[at] for at in used])
    return broadcast(result, broadcast_shapes(*[value.shape for value in inputs]))


def apply(function: Callable[..., expr.Term], *inputs: Value) -> Value:
    """An elementwise op, written as a function of scalars: `apply(lambda x, y: x * exp(y), a, b)`."""
    return elementwise(expr.literal(function(*map(expr.operand, range(len(inputs))))), *inputs)


def apply_together(function: Callable[..., Sequence[Expr]], *inputs: Value) -> list[Value]:
    """As `apply`, for a function with several results."""
    formula = expr.bundle(*function(*map(expr.operand, range(len(inputs)))))
    stacked = Simultaneous(formula)(*inputs)
    return [Result(position)(stacked) for position in range(len(formula.args))]


def add(first: Value, second: Value) -> Value:
    return apply(lambda a, b: a + b, first, second)


def multiply(first: Value, second: Value) -> Value:
    return apply(lambda a, b: a * b, first, second)


def reduce(kind: str, x: Value, axes: Iterable[int]) -> Value:
    return Reduce(kind, tuple(axes))(x)


def mean(x: Value, axes: Sequence[int]) -> Value:
    sums = reduce("sum", x, axes)
    return apply(lambda value: value / math.prod(x.shape[axis] for axis in axes), sums)


def total(x: Value) -> Value:
    """The sum of everything, with no axes."""
    return reshape(reduce("sum", x, range(x.rank)), ())


def sum_to(x: Value, shape: Shape) -> Value:
    """Undo a broadcast."""
    padded = (1,) * (x.rank - len(shape)) + shape
    axes = [axis for axis, size in enumerate(padded) if size != x.shape[axis]]
    return reshape(reduce("sum", x, axes) if axes else x, shape)


def broadcast(x: Value, shape: Shape) -> Value:
    return x if x.shape == shape else Broadcast(shape)(x)


def reshape(x: Value, shape: Shape) -> Value:
    return x if x.shape == shape else Reshape(0, x.rank, shape)(x)


def flatten(x: Value, start: int, stop: int) -> Value:
    """Make one axis of the axes [start, stop), of which there may be none."""
    return x if stop == start + 1 else Reshape(start, stop, (-1,))(x)


def align(x: Value, axis: int, rank: int) -> Value:
    """Append axes of size 1, so that x broadcasts from `axis` on against a value of that rank."""
    missing = rank - axis - x.rank
    return Reshape(x.rank, x.rank, (1,) * missing)(x) if missing and x.rank else x


def with_slopes(value: Value, *slopes: tuple[Value, Value]) -> Value:
    """For the few layers whose gradient in Caffe is not the derivative of their value."""
    return WithSlopes()(value, *(part for pair in slopes for part in pair))


def stop_gradient(x: Value) -> Value:
    return with_slopes(x)
