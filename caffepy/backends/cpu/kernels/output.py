"""How the channels-last kernels finish: a formula on each result, then the store."""

from collections.abc import Sequence
from typing import NamedTuple

from caffepy.backends.cpu.jit import formulas
from caffepy.backends.cpu.jit.builder import Builder, select
from caffepy.backends.cpu.jit.values import Bool, Int, Pointer, Vector
from caffepy.graph.expr import Expr

SCALAR, PER_CHANNEL, PER_PIXEL, FULL = "scalar", "per channel", "per pixel", "full"


class Epilogue(NamedTuple):
    formula: Expr
    """Operand 0 is the kernel's own result."""
    kinds: tuple[str, ...]
    """How each further operand varies."""
    ragged: bool
    """Whether the last vectors of a pixel may reach past its channels."""


class Writer:
    """Reads from the kernel's further arguments: an address and a pixel stride for the output and each operand."""

    def __init__(self, k: Builder, epilogue: Epilogue) -> None:
        self._k = k
        self._epilogue = epilogue
        self._out, self._stride = k.next_pointer(), k.next_int()
        self._operands = [(kind, k.next_pointer(), k.next_int()) for kind in epilogue.kinds]

    def room(self, channels_left: Int) -> Int | None:
        return channels_left if self._epilogue.ragged else None

    def pixel(self, pixel: Int) -> Pointer:
        return self._out + pixel * self._stride

    def pixel_or(self, pixel: Int, inside: Bool, junk: Pointer) -> tuple[Int, Pointer]:
        """For a tile that may overhang: a pixel that is safe to read, and where its result goes."""
        return select(inside, pixel, 0), select(inside, self.pixel(pixel), junk)

    def prefetch(self, pixels: Sequence[Int], channels: Sequence[Int]) -> None:
        rows = [(self._out, self._stride), *((base, stride) for kind, base, stride in self._operands if kind == FULL)]
        for base, stride in rows:
            for pixel in pixels:
                for channel in channels:
                    (base + pixel * stride + channel).prefetch()

    def finish(self, result: Vector, pixel: Int, channel: Int, room: Int | None) -> Vector:
        operands = [result]
        for kind, base, stride in self._operands:
            row = base if kind in (SCALAR, PER_CHANNEL) else base + pixel * stride
            operands.append(self._k.splat(row) if kind in (SCALAR, PER_PIXEL) else self._k.load(row + channel, room))
        return formulas.emit_each(self._k, self._epilogue.formula, operands)[0]
