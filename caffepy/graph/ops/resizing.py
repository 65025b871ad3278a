"""Linear interpolation."""

from dataclasses import dataclass
from typing import Any

from caffepy.graph.core import Array, Op, Shape, Value
from caffepy.graph.ops.arithmetic import apply
from caffepy.graph.ops.composite import Composite
from caffepy.graph.ops.indexing import Gather


@dataclass(frozen=True)
class Samples(Op):
    """Where `size` evenly spaced samples fall on an axis of the input: "below", "above", or the "fraction" between."""

    part: str
    axis: int
    size: int
    reads_data = False

    def shape(self, *shapes: Shape) -> Shape:
        return tuple(self.size if axis == self.axis else 1 for axis in range(len(shapes[0])))

    def compute(self, xp: Any, *arrays: Array) -> Array:
        last, steps = arrays[0].shape[self.axis] - 1, max(1, self.size - 1)
        places = xp.arange(self.size) * last
        below = places // steps
        parts = {"below": below, "above": xp.minimum(below + 1, last), "fraction": places % steps / steps}
        return parts[self.part].reshape(self.shape(arrays[0].shape))


@dataclass(frozen=True)
class Interpolate(Composite):
    """To `size` values along one axis, of which the first and the last are the input's."""

    axis: int
    size: int

    def shape(self, *shapes: Shape) -> Shape:
        return (*shapes[0][: self.axis], self.size, *shapes[0][self.axis + 1 :])

    def expand(self, *inputs: Value) -> Value:
        (x,) = inputs
        below, above, fraction = (Samples(part, self.axis, self.size)(x) for part in ("below", "above", "fraction"))
        ends = Gather(self.axis)(x, below), Gather(self.axis)(x, above)
        return apply(lambda low, high, fraction: low * (1 - fraction) + high * fraction, *ends, fraction)
