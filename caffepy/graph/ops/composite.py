"""Ops defined by other ops. They stay whole so that a back end can do better than their expansion."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from caffepy.errors import ShapeError
from caffepy.graph import expr
from caffepy.graph.core import Array, Op, Shape, Value, evaluate
from caffepy.graph.gradients import backpropagate
from caffepy.graph.ops.arithmetic import Reduce, Reshape, add, apply, mean, multiply, reduce, reshape
from caffepy.graph.ops.leaves import Input, zeros_like
from caffepy.graph.ops.linear import Window
from caffepy.graph.ops.movement import take
from caffepy.graph.ops.pooling import Pool


class Composite(Op):
    def expand(self, *inputs: Value) -> Value:
        raise NotImplementedError

    def shape(self, *shapes: Shape) -> Shape:
        return shapes[0]

    def compute(self, xp: Any, *arrays: Array) -> Array:
        given = {Input(at, array.shape)(): array for at, array in enumerate(arrays)}
        return evaluate([self.expand(*given)], given, xp, arrays[0].dtype)[0]

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        return backpropagate([(self.expand(*output.inputs), upstream)], output.inputs)


@dataclass(frozen=True)
class Softmax(Composite):
    axis: int

    def expand(self, *inputs: Value) -> Value:
        (x,) = inputs
        powers = apply(lambda x, top: expr.exp(x - top), x, reduce("max", x, [self.axis]))
        return apply(lambda power, total: power / total, powers, reduce("sum", powers, [self.axis]))

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        expected = reduce("sum", multiply(upstream, output), [self.axis])
        return (apply(lambda y, g, expected: y * (g - expected), output, upstream, expected),)


@dataclass(frozen=True)
class ResponseNorm(Composite):
    """x / (bias + alpha * m) ** beta, where m is the mean square of the `size` channels around x."""

    size: int
    alpha: float
    beta: float
    bias: float

    def formula(self, x: expr.Expr, mean_square: expr.Expr) -> expr.Expr:
        return x * (self.bias + self.alpha * mean_square) ** -self.beta

    def expand(self, *inputs: Value) -> Value:
        (x,) = inputs
        sums = ChannelSum(self.size)(multiply(x, x))
        return apply(lambda x, total: self.formula(x, total * (1 / self.size)), x, sums)

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        return (ResponseNormGradient(self)(*output.inputs, upstream),)


@dataclass(frozen=True)
class ResponseNormGradient(Composite):
    """From the input and the gradient of the output."""

    norm: ResponseNorm

    def expand(self, *inputs: Value) -> Value:
        x, upstream = inputs
        return backpropagate([(self.norm.expand(x), upstream)], [x])[0] or zeros_like(x)


@dataclass(frozen=True)
class ChannelSum(Composite):
    """Over the `size` channels around each, where size is odd."""

    size: int

    def expand(self, *inputs: Value) -> Value:
        (x,) = inputs
        across = Window((self.size, 1), (1, 1), (self.size // 2, 0), (1, 1))
        return reshape(Pool("sum", across)(Reshape(1, x.rank, (1, x.shape[1], -1))(x)), x.shape)

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        return (self(upstream),)


@dataclass(frozen=True)
class Moment(Composite):
    """The mean (order 1) or the variance (order 2) over some axes, of which the first is the batch."""

    axes: tuple[int, ...]
    order: int

    def shape(self, *shapes: Shape) -> Shape:
        return Reduce("sum", self.axes).shape(*shapes)

    def expand(self, *inputs: Value) -> Value:
        """Both share one pass, around the mean of an eighth of the batch.

        That is within three deviations of the true mean, so subtracting the squares costs at most three bits.
        """
        (x,) = inputs
        guess = mean(take(x, [(0, -(-x.shape[0] // 8), 1)]), self.axes)
        error = mean(apply(lambda x, guess: x - guess, x, guess), self.axes)
        if self.order == 1:
            return add(guess, error)
        squares = mean(apply(lambda x, guess: (x - guess) ** 2, x, guess), self.axes)
        return apply(lambda squares, error: expr.maximum(squares - error**2, 0), squares, error)


@dataclass(frozen=True)
class Standardize(Composite):
    """(x - mean) * inverse, where those are x's own mean and inverse deviation over `axes`.

    The gradient accounts for that itself, with fewer passes over x than the chain rule would take.
    """

    axes: tuple[int, ...]

    def expand(self, *inputs: Value) -> Value:
        return apply(lambda x, mean, inverse: (x - mean) * inverse, *inputs)

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        means = mean(upstream, self.axes), mean(multiply(upstream, output), self.axes)
        return (
            apply(lambda g, y, a, b, inverse: (g - a - y * b) * inverse, upstream, output, *means, output.inputs[2]),
        )


@dataclass(frozen=True)
class Crop(Composite):
    """Cut the last axes of the first input, from `offsets`, to the sizes that they have in the second."""

    offsets: Shape

    def shape(self, *shapes: Shape) -> Shape:
        x, like = shapes
        first = len(x) - len(self.offsets)
        for axis, offset in enumerate(self.offsets, first):
            if offset + like[axis] > x[axis]:
                raise ShapeError(f"cannot take {like[axis]} from offset {offset} on axis {axis} of {x}")
        return x[:first] + like[first:]

    def expand(self, *inputs: Value) -> Value:
        x, like = inputs
        first = x.rank - len(self.offsets)
        return take(x, [(at, at + size, 1) for at, size in zip(self.offsets, like.shape[first:], strict=True)], first)
