"""Values, and the ops that make them. A graph is just its output values; it is never changed."""

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

Shape = tuple[int, ...]
Array = Any
"""A NumPy or a CuPy array; `xp` is the module that goes with it."""

FLOAT_MAX = float(np.finfo(np.float32).max)
FLOAT_MIN = float(np.finfo(np.float32).tiny)

# Constants are told apart by comparing their whole trees, so these have to stay small.
_DEEPEST_CONSTANT = 14


class Op:
    """Subclasses are frozen dataclasses, whose fields hold rules rather than one input's sizes."""

    foldable: ClassVar[bool] = True
    """Whether to compute it ahead of time when its inputs are constant."""
    dynamic: ClassVar[bool] = False
    """Whether the true shape depends on the data. No op may read such a value; it ends a plan."""
    reads_data: ClassVar[bool] = True
    """False if only the shapes of the inputs matter."""

    def __call__(self, *inputs: "Value") -> "Value":
        return Value(self, inputs)

    def shape(self, *shapes: Shape) -> Shape:
        """The output's shape. Raises ShapeError if the inputs do not fit."""
        raise NotImplementedError

    def compute(self, xp: Any, *arrays: Array) -> Array:
        """The reference definition. It may return a view, and never writes to its inputs."""
        raise NotImplementedError

    def gradient(self, output: "Value", upstream: "Value") -> Sequence["Value | None"]:
        """The gradients of the first inputs; None, or nothing, for those that have none."""
        return ()


class Value:
    __slots__ = ("constant", "depth", "inputs", "op", "shape")

    def __init__(self, op: Op, inputs: tuple["Value", ...]) -> None:
        self.op = op
        self.inputs = inputs
        self.shape: Shape = op.shape(*[value.shape for value in inputs])
        self.constant: bool = op.foldable
        """Whether it depends on nothing but stored weights and shapes."""
        self.depth: int = 0
        for value in inputs if op.reads_data else ():
            self.depth = max(self.depth, value.depth + 1)
            self.constant = self.constant and value.constant and self.depth < _DEEPEST_CONSTANT

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    def with_inputs(self, inputs: Sequence["Value"]) -> "Value":
        return self if tuple(inputs) == self.inputs else self.op(*inputs)

    def __repr__(self) -> str:
        return f"<{type(self.op).__name__} {self.shape}>"


def topological(
    outputs: Iterable[Value], *, into_constants: bool = False, leaves: Container[Value] = ()
) -> list[Value]:
    """All that the outputs need, each value after its inputs. Constants count as leaves unless asked."""
    order: list[Value] = []
    seen: set[Value] = set()
    stack = [(value, False) for value in outputs][::-1]
    while stack:
        value, ready = stack.pop()
        if ready:
            order.append(value)
        elif value not in seen:
            seen.add(value)
            stack.append((value, True))
            if value not in leaves and (not value.constant or (into_constants and value.op.reads_data)):
                stack += [(source, False) for source in reversed(value.inputs)]
    return order


def replaced(outputs: Sequence[Value], replacements: Mapping[Value, Value]) -> list[Value]:
    new = dict(replacements)
    for value in topological(outputs, leaves=replacements):
        if value not in new:
            new[value] = value if value.constant else value.with_inputs([new[source] for source in value.inputs])
    return [new[value] for value in outputs]


def evaluate(outputs: Sequence[Value], given: Mapping[Value, Array], xp: Any, dtype: Any) -> list[Array]:
    """Run the reference definitions."""
    order = topological(outputs, into_constants=True)
    last_reader = {source: value for value in order if value.op.reads_data for source in value.inputs}
    for value in outputs:
        last_reader.pop(value, None)
    arrays: dict[Value, Array] = {}
    with np.errstate(all="ignore"):
        for value in order:
            if value in given:
                result = given[value]
            elif value.op.reads_data:
                result = value.op.compute(xp, *[arrays[source] for source in value.inputs])
            else:
                zero = xp.zeros((), dtype)
                result = value.op.compute(xp, *[xp.broadcast_to(zero, source.shape) for source in value.inputs])
            arrays[value] = xp.asarray(result, dtype)
            for source in value.inputs:
                if last_reader.get(source) is value:
                    arrays.pop(source, None)
    return [arrays[value] for value in outputs]
