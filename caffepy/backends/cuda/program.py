"""A list of launches over buffers. Nothing here needs a GPU."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from caffepy.backends.tensors import ARENA, FIRST_EXTERNAL, FP32, Buffer, Tensor
from caffepy.errors import ShapeError
from caffepy.graph.core import Shape

MOST_ELEMENTS = 2**31 - 1
"""Kernels index in 32 bits."""
VECTOR_BYTES = 16


def width(number_type: str) -> int:
    """In bytes."""
    return 4 if number_type == FP32 else 2


def aligned(size: int) -> int:
    """Buffers start on as many bytes as the libraries want of a workspace."""
    return -(-size // 256) * 256


class Compiled(NamedTuple):
    """One of our kernels. Its parameters are the launch's tensors, and then these numbers."""

    source: str
    grid: tuple[int, int]
    numbers: Sequence[int | float]


class Routine(Protocol):
    """One of a library's."""

    def __call__(self, addresses: Sequence[int], stream: int) -> None: ...


class OnHost(NamedTuple):
    """Python between two CUDA graphs. It gets the addresses of the launch's tensors."""

    function: Callable[[Sequence[int]], None]


class Launch(NamedTuple):
    work: Compiled | Routine | OnHost
    tensors: Sequence[Tensor]
    """The first `writes` of them are written, and the others read."""
    writes: int
    pointwise: bool = False
    """Whether each thread reads its elements before it writes the same ones, so that it can work in place."""


class Program:
    def __init__(self, processors: int) -> None:
        self.processors = processors
        self.launches: list[Launch] = []
        self.externals = 0
        self.overwrites: dict[Buffer, Buffer] = {}
        """For an output that may be an input's very memory: that input."""

    def temporary(self, shape: Shape, order: Shape | None = None, number_type: str = FP32) -> Tensor:
        if (size := math.prod(shape)) > MOST_ELEMENTS:
            raise ShapeError(f"an intermediate result of shape {shape} has more than {MOST_ELEMENTS} elements")
        return Tensor.dense(Buffer(ARENA, size, number_type=number_type), shape, order)

    def external(self, shape: Shape) -> Tensor:
        """The next of the addresses that a run is given."""
        self.externals += 1
        return Tensor.dense(Buffer(FIRST_EXTERNAL + self.externals - 1, math.prod(shape)), shape)

    def clobbering(self) -> list[Buffer]:
        """The outputs that would spoil what is still to be read of the inputs under them."""
        spoilt: dict[Buffer, Buffer] = {}
        found: dict[Buffer, None] = {}
        for _, tensors, writes, pointwise in self.launches:
            now = {self.overwrites[y.buffer]: y for y in tensors[:writes] if y.buffer in self.overwrites}
            for x in tensors[writes:]:
                if x.buffer in spoilt:
                    found[spoilt[x.buffer]] = None
                elif x.buffer in now and not (pointwise and x[1:] == now[x.buffer][1:]):
                    found[now[x.buffer].buffer] = None
            spoilt.update((source, y.buffer) for source, y in now.items())
        return list(found)
