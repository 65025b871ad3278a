"""Where each value of a graph lives while its program is put together."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from caffepy.backends.constants import Constant, Constants, computed
from caffepy.backends.cpu.executable import Executable
from caffepy.backends.cpu.kernels.output import FULL, PER_CHANNEL, PER_PIXEL, SCALAR, Epilogue
from caffepy.backends.cpu.lowering import strided
from caffepy.backends.cpu.program import Machine, Program
from caffepy.backends.placement import Placement
from caffepy.backends.tensors import ARENA, Tensor, channels_last
from caffepy.graph import ops
from caffepy.graph.core import Array, Shape, Value
from caffepy.graph.expr import Expr
from caffepy.graph.sizes import Resolve


@lru_cache(maxsize=16)
def _filled(number: float, size: int) -> Tensor:
    return Tensor.of(np.full(size, number, np.float32))


def filled(number: float, size: int) -> Tensor:
    """At least that many copies of a number, for reading."""
    return _filled(number, max(1024, 1 << size.bit_length()))


class Output(NamedTuple):
    """Where a channels-last kernel writes, and the formula that it applies first."""

    tensor: Tensor
    formula: Expr = strided.COPY
    kinds: tuple[str, ...] = ()
    operands: tuple[Tensor, ...] = ()

    def epilogue(self, ragged: bool) -> Epilogue:
        return Epilogue(self.formula, self.kinds, ragged)

    def arguments(self) -> list[object]:
        arguments: list[object] = [self.tensor, self.tensor.pixel_stride]
        for kind, operand in zip(self.kinds, self.operands, strict=True):
            arguments += [operand, operand.pixel_stride if kind in (FULL, PER_PIXEL) else 0]
        return arguments

    def channels(self, part: ops.Cut) -> "Output":
        pairs = zip(self.kinds, self.operands, strict=True)
        operands = tuple(x.sliced([part], 1) if kind in (FULL, PER_CHANNEL) else x for kind, x in pairs)
        return self._replace(tensor=self.tensor.sliced([part], 1), operands=operands)

    @property
    def pixels(self) -> int:
        return self.tensor.size // self.tensor.shape[1]


class Lowering(Placement):
    def __init__(self, machine: Machine, constants: Constants) -> None:
        super().__init__()
        self.program = Program(machine)
        self.used_constants: list[Constant] = []
        self.assumptions: list[Callable[[Resolve], bool]] = []
        """Whether each choice that rests on the weights would still be made."""
        self.inlined: set[Value] = set()
        """Values that their only reader computes, a block at a time."""
        self._constants = constants
        self._shared: dict[Hashable, Tensor] = {}

    def tensor(self, value: Value) -> Tensor:
        if value not in self.tensors:
            if isinstance(value.op, ops.ZerosLike):
                self.tensors[value] = Tensor.dense(filled(0, 1).buffer, ()).broadcast(value.shape)
            else:
                flat = self.constant(value, None, value.size, lambda out: np.copyto(out, computed(value).ravel()))
                self.tensors[value] = Tensor.dense(flat.buffer, value.shape)
        return self.tensors[value]

    def constant(self, value: Value, form: Hashable, size: int, fill: Callable[[Array], None]) -> Tensor:
        self.used_constants.append(self._constants.get(value, form, size, fill))
        return Tensor.of(self.used_constants[-1].array)

    def packed(
        self, value: Value, form: Hashable, size: int, pack: Callable[[Program, Tensor, Tensor], None]
    ) -> Tensor:
        """The value as `pack` rearranges it: once for all plans if it is constant, otherwise at each run."""
        if not value.constant:
            out = self.program.temporary((size,))
            pack(self.program, self.tensor(value), out)
            return out
        machine = self.program.machine

        def fill(out: Array) -> None:
            program = Program(machine)
            pack(program, Tensor.of(computed(value)), Tensor.of(out))
            Executable(program).run()

        return self.constant(value, form, size, fill)

    def temporary(self, value: Value, order: Shape) -> Tensor:
        return self.program.temporary(value.shape, order)

    def copy(self, x: Tensor, out: Tensor) -> None:
        strided.copy(self.program, x, out)

    def with_adjacent_channels(self, x: Tensor) -> Tensor:
        usable = x.channels_adjacent and min(x.strides) >= 0  # Window kernels take a negative offset for padding.
        return x if usable else strided.copied(self.program, x, channels_last(len(x.shape)))

    def as_matrix(self, x: Tensor) -> Tensor:
        """With one row for each pixel."""
        if x.pixel_stride is not None:
            return x
        return self.shared((x, "matrix"), lambda: strided.copied(self.program, x, channels_last(len(x.shape))))

    def shared(self, key: Hashable, make: Callable[[], Tensor]) -> Tensor:
        """Made once in a program, and so kept in memory until its last use."""
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    def output(self, value: Value, formula: Expr, operands: Sequence[Value]) -> Output:
        order = channels_last(value.rank)
        tensor = self.place(value, order)
        if tensor.pixel_stride is None:
            tensor = self.tensors[value] = self.program.temporary(value.shape, order)
        return self.output_to(tensor, value, formula, operands)

    def output_to(self, tensor: Tensor, value: Value, formula: Expr, operands: Sequence[Value]) -> Output:
        formula, scalars = strided.lift_literals(formula, 1 + len(operands))
        kinds, tensors = [], []
        for operand in operands:
            x = self.tensor(operand)
            x = x.broadcast((1,) * (value.rank - operand.rank) + operand.shape)
            by_channel, by_pixel = x.shape[1] > 1, x.size > x.shape[1]
            kinds.append((FULL if by_pixel else PER_CHANNEL) if by_channel else PER_PIXEL if by_pixel else SCALAR)
            tensors.append(self.as_matrix(x))
        return Output(tensor, formula, (*kinds, *[SCALAR] * len(scalars)), (*tensors, *scalars))

    def allow_in_place(self, out: Tensor, candidates: Sequence[Tensor], others: Sequence[Tensor] = ()) -> None:
        """Let the next launch, which reads the candidates element for element, write over one that then dies."""
        buffers = [tensor.buffer for tensor in (*candidates, *others)]
        if out.buffer.region == ARENA and out.buffer.size == out.size:
            for x in candidates:
                alike = x.shape == out.shape and x.has_strides(out.strides) and x.buffer.size == x.size
                if alike and x.buffer.region == ARENA and buffers.count(x.buffer) == 1:
                    out.buffer.replaces = x.buffer
