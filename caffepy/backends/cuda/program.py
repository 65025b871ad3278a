"""A list of launches over buffers. Nothing here needs a GPU."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from caffepy.backends.tensors import ARENA, FIRST_EXTERNAL, FP32, Buffer, Tensor
from caffepy.errors import ShapeError
from caffepy.graph.core import Shape

MOST_ELEMENTS = 2**31 - 1
"""Kernels index in 32 bits."""
VECTOR_BYTES = 16
THREADS = 256
"""In a block."""
ENTRY = "kernel"


def width(number_type: str) -> int:
    """In bytes."""
    return 4 if number_type == FP32 else 2


def aligned(size: int) -> int:
    """Buffers start on as many bytes as the libraries want of a workspace."""
    return -(-size // 256) * 256


def entry(parameters: str) -> str:
    return f'extern "C" __global__ void __launch_bounds__(BOUNDS) {ENTRY}({parameters})'


class Kernel(ABC):
    """One of ours, or a batch of them."""

    grid: tuple[int, int]

    @property
    @abstractmethod
    def source(self) -> str: ...

    @abstractmethod
    def arguments(self, addresses: Sequence[int]) -> tuple[Any, ...]:
        """Given those of the launch's tensors."""


@dataclass
class Compiled(Kernel):
    """Its parameters are the launch's tensors, and then these numbers."""

    body: str
    """Defines BOUNDS, and the function `work` of a block's place in the grid and the parameters."""
    parameters: tuple[str, ...]
    """As C declares them."""
    grid: tuple[int, int]
    numbers: Sequence[int | float]

    @property
    def names(self) -> list[str]:
        return [parameter.rpartition(" ")[2] for parameter in self.parameters]

    @property
    def source(self) -> str:
        call = f"work({{blockIdx.x, blockIdx.y}}, {', '.join(self.names)});"
        return f"{self.body}\n{entry(', '.join(self.parameters))} {{ {call} }}\n"

    def arguments(self, addresses: Sequence[int]) -> tuple[Any, ...]:
        numbers = [np.float32(x) if isinstance(x, float) else np.int32(x) for x in self.numbers]
        return (*map(np.uint64, addresses), *numbers)


class Routine(Protocol):
    """One of a library's."""

    def __call__(self, addresses: Sequence[int], stream: int) -> None: ...


class OnHost(NamedTuple):
    """Python between two CUDA graphs. It gets the addresses of the launch's tensors."""

    function: Callable[[Sequence[int]], None]


def footprint(x: Tensor) -> int:
    """In bytes. A view may meet the same ones many times."""
    axes = [(size, abs(stride)) for size, stride in zip(x.shape, x.strides, strict=True) if stride]
    reach = 1 + sum((size - 1) * stride for size, stride in axes)
    return max(0, min(reach, math.prod(size for size, _ in axes))) * width(x.buffer.number_type)


class Launch(NamedTuple):
    work: Kernel | Routine | OnHost
    tensors: Sequence[Tensor]
    """The first `writes` of them are written, and the others read."""
    writes: int
    pointwise: bool = False
    """Whether each thread reads its elements before it writes the same ones, so that it can work in place."""

    @property
    def traffic(self) -> int:
        """The bytes that it reads and writes, if it meets each once."""
        return sum(map(footprint, self.tensors))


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
