"""What the libraries are asked to compute, and what they answer with."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from caffepy.backends.tensors import FP32, channels_last, dense_strides
from caffepy.errors import DeviceError
from caffepy.graph import ops
from caffepy.graph.core import Shape

FORWARD, INPUT_GRADIENT, WEIGHT_GRADIENT = "y", "x", "w"
"""A direction is named after what it writes."""


def stored_as(precision: str) -> str:
    return FP32 if precision == "tf32" else precision


class Problem(NamedTuple):
    """y = relu(convolution(x, w) + z + b), or a gradient of the bare convolution. Matrices have one pixel.

    All tensors are channels-last, start on 16 bytes and have one number type, and all but y are dense.
    """

    direction: str
    precision: str
    x: Shape
    w: Shape
    y: Shape
    window: ops.Window
    groups: int
    pitch: int
    """From pixel to pixel of y, which may lie inside a Concat. Only cuBLASLt can write there."""
    bias: bool = False
    residual: bool = False
    relu: bool = False

    @property
    def names(self) -> list[str]:
        """In the order of a routine's addresses, which have the workspace's in second place."""
        return [self.direction, *"xwy".replace(self.direction, ""), *"z" * self.residual, *"b" * self.bias]

    def shape(self, name: str) -> Shape:
        return {"x": self.x, "w": self.w, "b": (1, self.y[1], *[1] * len(self.y[2:]))}.get(name, self.y)

    def strides(self, name: str) -> Shape:
        shape = self.shape(name)
        return dense_strides((shape[0], self.pitch, *shape[2:]) if name == "y" else shape, channels_last(len(shape)))

    @property
    def is_matrix_product(self) -> bool:
        return self.groups == max(*self.window.kernel, *self.window.stride) == 1 and not any(self.window.pad)

    @property
    def is_bare(self) -> bool:
        return not (self.bias or self.residual or self.relu)

    @property
    def most_workspace(self) -> int:
        """In bytes. Some engines first copy their operands, to pad the channels or to change the layout.

        A 1x1 convolution of large maps waits for memory, so such a copy would double its time. It gets room
        for partial sums only.
        """
        if self.is_matrix_product and not any(size % 8 for size in self.w[:2]):
            return max(2**22, min(map(math.prod, (self.x, self.y))), 256 * math.prod(self.w))
        return max(2**28, 16 * sum(map(math.prod, (self.x, self.w, self.y))))

    @property
    def rows(self) -> int:
        return math.prod(self.y) // self.y[1]


class Engine(NamedTuple):
    """One way to compute a problem."""

    run: Callable[[dict[str, int], int, int], None]
    """Takes the addresses by name, that of the workspace, and the stream."""
    problem: Problem
    workspace: int
    """In bytes."""
    is_fast: bool
    """False if it leaves tensor cores unused that the precision allows."""
    choice: Any
    """As JSON, from which its library can make it again."""

    def __call__(self, addresses: Sequence[int], stream: int) -> None:
        written, workspace, *read = addresses
        self.run(dict(zip(self.problem.names, (written, *read), strict=True)), workspace, stream)


class Refused(DeviceError):
    """A library cannot do what it was asked."""
