"""The frame of kernels in which a thread has some neighbouring channels of a pixel, and the taps around it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from caffepy.backends.cuda.kernels.source import Source, lanes_for
from caffepy.backends.cuda.kernels.strided import COPY
from caffepy.backends.tensors import Tensor
from caffepy.graph import ops
from caffepy.graph.core import Shape
from caffepy.graph.expr import Expr

LONGEST_UNROLLED = 7


class Output(NamedTuple):
    """Where a kernel writes, and the formula that it first applies to its result and to further operands."""

    tensor: Tensor
    formula: Expr = COPY
    operands: Sequence[Tensor] = ()


class Pixels:
    def __init__(self, output: Output, strip: int = 1, resident: int | None = None) -> None:
        out = output.tensor
        self.k = k = Source(lanes_for(out.shape[1], [out]), resident)
        self._target = k.access(out, 1, written=True)
        self._operands = [k.access(operand.broadcast(out.shape), 1) for operand in output.operands]
        self._formula = output.formula
        sizes = [out.shape[0], *out.shape[2:], out.shape[1] // k.lanes]
        sizes[-2] = -(-sizes[-2] // strip)
        self.threads = math.prod(sizes)
        self.image, *self.place, vector = k.unravel(k.thread(self.threads), sizes[::-1])[::-1]
        self.channel = f"{vector} * LANES"

    def finish(self, result: str, place: Sequence[str]) -> None:
        index = [self.image, self.channel, *place]
        values = [result, *(self.k.let("const Lanes", x.load(index)) for x in self._operands)]
        self.k.line(self._target.store(index, self.k.apply(self._formula, values)[0]))


@contextmanager
def loops(k: Source, counts: Shape) -> Iterator[list[str]]:
    """Nested, with a variable for each."""
    with ExitStack() as stack:
        for axis, count in enumerate(counts):
            head = f"for (int i{axis} = 0; i{axis} < {count}; ++i{axis})"
            stack.enter_context(k.block(head, unrolled=math.prod(counts[axis:]) <= LONGEST_UNROLLED**2))
        yield [f"i{axis}" for axis in range(len(counts))]


def inside(k: Source, place: Sequence[str], sizes: Shape) -> str:
    return " && ".join(f"unsigned({at}) < {k.number(size)}" for at, size in zip(place, sizes, strict=True))


def nearest(k: Source, place: Sequence[str], sizes: Shape) -> list[str]:
    """A place that is safe to load from. Loads that depend on no condition can all wait for memory together."""
    return [f"min(max({at}, 0), {k.number(size - 1)})" for at, size in zip(place, sizes, strict=True)]


def pixel_met(k: Source, window: ops.Window, place: Sequence[str], taps: Sequence[str]) -> list[str]:
    """The input's pixel that a tap meets."""
    axes = zip(place, taps, window.stride, window.pad, window.dilation, strict=False)
    return [k.let("const int", f"({at}) * {step} - ({pad}) + {tap} * {gap}") for at, tap, step, pad, gap in axes]
