"""From values to ONNX tensors, by one rule an op."""

import operator
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from caffepy.errors import NetError
from caffepy.export.model import Model, Operand, Tensor
from caffepy.export.sizes import Symbols, is_fixed
from caffepy.export.tracing import CUT_SHORT
from caffepy.graph import ops
from caffepy.graph.core import Op, Value
from caffepy.graph.sizes import Size, Unrecordable

Numbers = NDArray[Any]


class Affine(NamedTuple):
    """`base * factor + offset`, not yet written, so that a bias, a BatchNorm and a Scale end up in one node."""

    write: Callable[[Numbers, Numbers], Tensor]
    """Takes the factor and the offset."""
    scope: str
    factor: Numbers = np.ones(())
    offset: Numbers = np.zeros(())


Result = Tensor | Numbers | Affine | Value
"""A rule may answer with another value, which is then translated in its turn."""
Rule = Callable[..., Result]
R = TypeVar("R", bound=Rule)
_RULES: dict[type[Op], Rule] = {}
_COMMON: dict[Any, str] = {operator.add: "Add", operator.sub: "Sub", operator.mul: "Mul", min: "Min", max: "Max"}
_ARITHMETIC, _REAL_ARITHMETIC = _COMMON | {operator.mod: "Mod"}, _COMMON | {operator.truediv: "Div"}


def rule(kind: type[Op]) -> Callable[[R], R]:
    """The function takes the translator, the op, its result, and its inputs."""

    def add(function: R) -> R:
        _RULES[kind] = function
        return function

    return add


def inexpressible(what: str) -> NetError:
    return NetError(f"{what} cannot be exported in ONNX's standard operators", help=CUT_SHORT)


def sources(value: Value) -> Sequence[Value]:
    return value.inputs[:1] if isinstance(value.op, ops.WithSlopes) else value.inputs


def ordered(outputs: Iterable[Value], done: Container[Value] = ()) -> list[Value]:
    """Unlike `topological`, it enters constants and what is read only for its shape, and skips the slopes."""
    order: dict[Value, None] = {}
    stack = list(outputs)[::-1]
    while stack:
        if stack[-1] in order or stack[-1] in done:
            stack.pop()
        elif missing := [source for source in sources(stack[-1]) if source not in order and source not in done]:
            stack += missing[::-1]
        else:
            order[stack.pop()] = None
    return list(order)


class Translator(Model):
    """Values, sizes and lists of sizes are operands too. A size becomes a vector of one."""

    def __init__(self, name: str, symbols: Symbols, outputs: Sequence[Value]) -> None:
        super().__init__(name)
        self.symbols = symbols
        self.results: dict[Value, Tensor | Numbers | Affine] = {}
        self.readers = Counter([*outputs, *(source for value in ordered(outputs) for source in sources(value))])
        self._holders: dict[int, tuple[Value, int]] = {}

    def give(self, value: Value, result: Tensor | Numbers | Affine) -> None:
        self.results[value] = result
        for axis, size in enumerate(value.shape if value.op.reads_data else ()):
            if isinstance(size, Size) and not (size.slot in self.symbols.names and size.slot in self._holders):
                self._holders[size.slot] = value, axis

    def translate(self, values: Sequence[Value]) -> None:
        for value in ordered(values, self.results):
            result: Result | None = self._folded(value)
            if result is None:
                result = self._rule(value.op)(self, value.op, value, *value.inputs)
            if isinstance(result, Value):
                self.translate([result])
                result = self._settled(result)
            self.give(value, result)

    def _rule(self, op: Op) -> Rule:
        for kind in type(op).__mro__:
            if kind in _RULES:
                return _RULES[kind]
        raise inexpressible(f"its {type(op).__name__} op")

    def _folded(self, value: Value) -> Numbers | None:
        op = value.op
        if isinstance(op, ops.Stored):  # Its shape may be written in sizes, but the layer lets in no others.
            return np.asarray(op.source.read(tuple(map(self.symbols.example, value.shape))))
        if not (op.foldable and is_fixed(value.shape, *vars(op).values())) or isinstance(op, ops.WithSlopes):
            return None
        if not op.reads_data and all(is_fixed(source.shape[1:]) for source in value.inputs):
            shapes = [tuple(map(self.symbols.example, source.shape)) for source in value.inputs]
            arrays = [np.broadcast_to(0.0, shape) for shape in shapes]
        elif all(self.known(source) is not None for source in value.inputs):
            arrays = [np.asarray(self.known(source)) for source in value.inputs]
            arrays = [array.astype(float) for array in arrays] if isinstance(op, ops.Elementwise) else arrays
        else:
            return None
        with np.errstate(all="ignore"):
            result: Numbers = np.asarray(op.compute(np, *arrays))
        return result if result.dtype.kind == "f" else result.astype(float)

    def known(self, value: Value) -> Numbers | None:
        result = self.results[value]
        return result if isinstance(result, np.ndarray) else None

    def _settled(self, value: Value) -> Tensor | Numbers:
        result = self.results[value]
        if isinstance(result, Affine):
            outer, self.scope = self.scope, result.scope
            result = self.results[value] = result.write(result.factor, result.offset)
            self.scope = outer
        return result

    def tensor(self, item: Operand, role: str = "constant") -> Tensor:
        if isinstance(item, Value):
            self.translate([item])
            return super().tensor(self._settled(item), role)
        if isinstance(item, Size):
            return self._size(item)
        if isinstance(item, list) and not is_fixed(*item):
            parts = [[size] if is_fixed(size) else size for size in item]
            return self("Concat", *parts, axis=0) if len(parts) > 1 else self._size(item[0])
        return super().tensor(item, role)

    def _size(self, size: Size) -> Tensor:
        """From a tensor that has it, if there is one: an op's shape rule may have taken a branch."""
        if size.slot in self._holders:
            return self.size(*self._holders[size.slot])
        function, args = self.symbols.recipes[size.slot]
        if any(isinstance(self.symbols.example(arg), float | tuple) for arg in args):
            raise Unrecordable
        if function is operator.floordiv:
            return self("Div", self.tensor(args[0]) - self("Mod", *args), args[1])
        if function not in _ARITHMETIC:
            raise Unrecordable
        return self(_ARITHMETIC[function], *args)

    def size(self, x: Operand, axis: int) -> Tensor:
        return self("Shape", x, start=axis, end=axis + 1)

    def count_to(self, size: Operand) -> Tensor:
        """0, 1, 2, ... as integers."""
        return self.tensor(np.arange(size)) if isinstance(size, int) else self("Range", 0, self("Squeeze", size), 1)

    def real(self, size: Any) -> Tensor:
        """As a float with no axes."""
        if is_fixed(size):
            return self.tensor(float(size))
        if isinstance(self.symbols.example(size), int):
            return self("Squeeze", size).floats()
        function, args = self.symbols.recipes[size.slot]
        if function not in _REAL_ARITHMETIC:
            raise Unrecordable
        return self(_REAL_ARITHMETIC[function], *map(self.real, args))

    def part(self, x: Operand, axis: int, start: int, stop: int) -> Tensor:
        return self("Slice", x, [start], [stop], [axis])
