"""Ops that move elements as their data says. Indices are whole numbers held as floats, as in Caffe."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from caffepy.errors import IndexRangeError, InputError
from caffepy.graph.core import Array, Op, Shape, Value
from caffepy.graph.expr import where
from caffepy.graph.ops.arithmetic import apply


def _resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _along(xp: Any, indices: Array, axis: int, shape: Shape) -> tuple[Array, ...]:
    grids = xp.ix_(*map(xp.arange, _resized(shape, axis, 1)))
    return (*grids[:axis], indices.astype(xp.intp), *grids[axis + 1 :])


@dataclass(frozen=True)
class CheckedIndex(Op):
    """Truncate to whole numbers, and refuse those outside [0, limit) other than `exempt`."""

    limit: int
    owner: str
    subject: str
    exempt: int | None = None
    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        return shapes[0]

    def compute(self, xp: Any, *arrays: Array) -> Array:
        whole = xp.trunc(arrays[0])
        good = (whole >= 0) & (whole < self.limit)
        if self.exempt is not None:
            good |= whole == self.exempt
        if not good.all():
            at = int(good.argmin())
            found = float(arrays[0].reshape(-1)[at])
            error = IndexRangeError(f"the {self.subject} {found:g}, at position {at}, is outside 0 to {self.limit - 1}")
            error.layer, error.place_in_batch = self.owner, (at + 0.5) / good.size
            raise error
        return whole


@dataclass(frozen=True)
class Gather(Op):
    """NumPy's take_along_axis. The indices have the rank of the data and broadcast over its other axes."""

    axis: int

    def shape(self, *shapes: Shape) -> Shape:
        return _resized(shapes[0], self.axis, shapes[1][self.axis])

    def compute(self, xp: Any, *arrays: Array) -> Array:
        x, indices = arrays
        if indices.size == indices.shape[self.axis]:
            return x.take(indices.reshape(-1).astype(xp.intp), self.axis)
        return x[_along(xp, indices, self.axis, x.shape)]

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        x, indices = output.inputs
        return (ScatterAdd(self.axis, x.shape[self.axis])(upstream, indices),)


@dataclass(frozen=True)
class _Scattering(Op):
    """Sends values to their indices, in an axis of `size`."""

    axis: int
    size: int

    def shape(self, *shapes: Shape) -> Shape:
        return _resized(shapes[0], self.axis, self.size)


@dataclass(frozen=True)
class ScatterAdd(_Scattering):
    """The reverse of Gather."""

    def compute(self, xp: Any, *arrays: Array) -> Array:
        x, indices = arrays
        result = xp.zeros(self.shape(x.shape), x.dtype)
        xp.add.at(result, _along(xp, indices, self.axis, x.shape), x)
        return result

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        return (Gather(self.axis)(upstream, output.inputs[1]),)


@dataclass(frozen=True)
class Scatter(_Scattering):
    """As ScatterAdd with one index for each value, but the last of those that meet stays, and -1 means nowhere."""

    def compute(self, xp: Any, *arrays: Array) -> Array:
        x, indices = arrays
        count = x.shape[self.axis]
        latest = xp.zeros(_resized(x.shape, self.axis, self.size + 1), xp.int32)
        turns = xp.arange(1, count + 1, dtype=xp.int32).reshape(_resized((1,) * x.ndim, self.axis, count))
        xp.maximum.at(latest, _along(xp, indices, self.axis, x.shape), xp.broadcast_to(turns, x.shape))
        latest = latest.take(xp.arange(self.size), self.axis)
        zeros = xp.zeros(_resized(x.shape, self.axis, 1), x.dtype)
        return xp.concatenate([zeros, x], self.axis)[_along(xp, latest, self.axis, x.shape)]

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        """As in SegNet, a value that was overwritten gets the gradient too."""
        indices = output.inputs[1]
        return (apply(lambda g, at: where(at < 0, 0, g), Gather(self.axis)(upstream, indices), indices),)


@dataclass(frozen=True)
class TopIndices(Op):
    """Where the `count` largest values along an axis are, largest first. Of equals, the last comes first."""

    axis: int
    count: int

    def shape(self, *shapes: Shape) -> Shape:
        return _resized(shapes[0], self.axis, self.count)

    def compute(self, xp: Any, *arrays: Array) -> Array:
        ascending = xp.argsort(arrays[0], self.axis, kind="stable")
        return ascending.take(-1 - xp.arange(self.count), self.axis)


@dataclass(frozen=True)
class KeepRows(Op):
    """The rows of the first input for which the second is not zero. Its declared shape keeps them all."""

    dynamic = True
    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        return shapes[0]

    def compute(self, xp: Any, *arrays: Array) -> Array:
        return arrays[0][arrays[1].reshape(-1) != 0]

    def gradient(self, output: Value, upstream: Value) -> Sequence[Value | None]:
        return (RestoreRows()(upstream, output.inputs[1]),)


@dataclass(frozen=True)
class RestoreRows(Op):
    """The reverse of KeepRows, with zeros for the rows that it dropped."""

    def shape(self, *shapes: Shape) -> Shape:
        return (shapes[1][0], *shapes[0][1:])

    def compute(self, xp: Any, *arrays: Array) -> Array:
        rows, selector = arrays
        kept = selector.reshape(-1) != 0
        if int(kept.sum()) != len(rows):
            raise InputError("a Filter layer's selector was changed between the forward and the backward pass")
        result = xp.zeros(self.shape(rows.shape, selector.shape), rows.dtype)
        result[kept] = rows
        return result
