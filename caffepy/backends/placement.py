"""Where each value of a graph lives, and the ops that only rearrange that."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from caffepy.backends.rewrites import Ordered
from caffepy.backends.tensors import FP32, Tensor, natural
from caffepy.graph import ops
from caffepy.graph.core import Shape, Value


class Placement(ABC):
    def __init__(self) -> None:
        self.tensors: dict[Value, Tensor] = {}
        self.results: dict[Value, Tensor] = {}
        """The caller's arrays."""
        self.joined: dict[Value, tuple[Value, ops.Cut]] = {}
        """For the input of a Concat: the Concat and the part of it that the input becomes."""
        self.bundled: dict[tuple[Value, int], Value] = {}
        """The results of each Simultaneous, by position."""

    @abstractmethod
    def tensor(self, value: Value) -> Tensor:
        """Of a constant, or of a value that has been lowered."""

    @abstractmethod
    def temporary(self, value: Value, order: Shape) -> Tensor:
        """New dense memory, with the axes in this order."""

    @abstractmethod
    def copy(self, x: Tensor, out: Tensor) -> None: ...

    def number_type(self, value: Value) -> str:
        return FP32

    def note_joins(self, order: Sequence[Value]) -> None:
        for value in order:
            if isinstance(value.op, ops.Result):
                self.bundled[value.inputs[0], value.op.position] = value
            elif isinstance(value.op, ops.Concat) and not value.constant:
                start = 0
                for source in value.inputs:
                    self.joined.setdefault(source, (value, ops.Cut(start, source.shape[value.op.axis])))
                    start += source.shape[value.op.axis]

    def place(self, value: Value, order: Shape) -> Tensor:
        """Memory for a value, with the axes in this order: inside its Concat or the caller's array if that suits."""
        nested = [value]  # Concats may lie in each other thousands deep.
        while nested[-1] not in self.tensors and nested[-1] in self.joined:
            nested.append(self.joined[nested[-1]][0])
        for inner in reversed(nested):
            if inner not in self.tensors:
                self.tensors[inner] = self._new_place(inner, order)
        return self.tensors[value]

    def _new_place(self, value: Value, order: Shape) -> Tensor:
        tensor = None
        if value in self.joined:
            whole, part = self.joined[value]
            assert isinstance(whole.op, ops.Concat)
            tensor = self.tensors[whole].sliced([part], whole.op.axis)
            tensor = tensor if tensor.order == Tensor.dense(tensor.buffer, value.shape, order).order else None
        elif value in self.results and self.results[value].is_dense(order):
            tensor = self.results[value]
        if tensor is None or tensor.buffer.number_type != self.number_type(value):
            tensor = self.temporary(value, order)
        return tensor

    def dense(self, value: Value, order: Shape | None = None) -> Tensor:
        """By default in the natural order."""
        x, order = self.tensor(value), order or natural(value.rank)
        if x.is_dense(order):
            return x
        out = self.temporary(value, order)
        self.copy(x, out)
        return out


def _result(placement: Placement, op: ops.Result, value: Value) -> Tensor:
    """A kernel has put it in place already. Only a host step makes a true stack."""
    if value in placement.tensors:
        return placement.tensors[value]
    stack = placement.tensor(value.inputs[0])
    return Tensor(stack.buffer, stack.offset + op.position * stack.strides[0], value.shape, stack.strides[1:])


def _reshape(placement: Placement, op: ops.Reshape, value: Value) -> Tensor:
    (source,) = value.inputs
    view = placement.tensor(source).reshaped(value.shape)
    return view or Tensor.dense(placement.dense(source).buffer, value.shape)


def _slice(placement: Placement, op: ops.Slice, value: Value) -> Tensor:
    x = placement.tensor(value.inputs[0])
    return x.sliced(op.cuts(x.shape))


def _concat(placement: Placement, op: ops.Concat, value: Value) -> Tensor:
    parts = [placement.tensor(source) for source in value.inputs]
    out, start = placement.place(value, max(parts, key=lambda part: part.size).order), 0
    for part in parts:
        slot = out.sliced([ops.Cut(start, part.shape[op.axis])], op.axis)
        start += part.shape[op.axis]
        if part != slot:
            placement.copy(part, slot)
    return out


RULES: dict[type, Callable[[Placement, Any, Value], Tensor]] = {
    Ordered: lambda placement, op, value: placement.dense(value.inputs[0], op.order),
    ops.Broadcast: lambda placement, op, value: placement.tensor(value.inputs[0]).broadcast(value.shape),
    ops.Concat: _concat,
    ops.Reshape: _reshape,
    ops.Result: _result,
    ops.Slice: _slice,
    ops.Transpose: lambda placement, op, value: placement.tensor(value.inputs[0]).permuted(op.order),
}
