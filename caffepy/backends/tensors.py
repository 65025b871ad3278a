"""Where a value lies in memory: a buffer, an offset and a stride for each axis, all in elements."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from caffepy.graph.core import Array, Shape
from caffepy.graph.ops import Cut

FIXED, ARENA, SCRATCH, FIRST_EXTERNAL = range(4)
"""Regions. Each but FIXED gets its address when a program runs, and SCRATCH one for each thread."""
FP32 = "fp32"
"""The number type of every buffer on the CPU. A GPU also has "fp16" and "bf16"."""


class Buffer:
    __slots__ = ("array", "first_step", "last_step", "number_type", "region", "replaces", "size", "start")

    def __init__(
        self, region: int, size: int = 0, start: int = 0, array: Array = None, number_type: str = FP32
    ) -> None:
        self.region = region
        self.number_type = number_type
        self.size = size
        self.start = start
        """A FIXED buffer's address, in elements."""
        self.array = array
        """What keeps a FIXED buffer alive."""
        self.first_step = self.last_step = -1
        self.replaces: Buffer | None = None
        """A buffer that this one's first step may overwrite, should that be its last use."""


def natural(rank: int) -> Shape:
    return tuple(range(rank))


def channels_last(rank: int) -> Shape:
    return (0, *range(2, rank), 1)


@lru_cache(maxsize=1024)
def dense_strides(shape: Shape, order: Shape) -> Shape:
    """`order` lists the axes from the outermost in memory to the innermost."""
    strides, step = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis] = step
        step *= shape[axis]
    return tuple(strides)


class Tensor(NamedTuple):
    buffer: Buffer
    offset: int
    shape: Shape
    strides: Shape

    @staticmethod
    def dense(buffer: Buffer, shape: Shape, order: Shape | None = None) -> "Tensor":
        return Tensor(buffer, 0, shape, dense_strides(shape, order or natural(len(shape))))

    @staticmethod
    def of(array: Array) -> "Tensor":
        buffer = Buffer(FIXED, array.size, array.ctypes.data // 4, array)
        return Tensor(buffer, 0, array.shape, tuple(stride // 4 for stride in array.strides))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def order(self) -> Shape:
        """Axes of size 1 could stand anywhere, so the two usual orders are preferred."""
        rank = len(self.shape)
        order = tuple(sorted(range(rank), key=lambda axis: -abs(self.strides[axis])))
        real = [axis for axis in order if self.shape[axis] > 1]
        for usual in (natural(rank), channels_last(rank)):
            if real == [axis for axis in usual if self.shape[axis] > 1]:
                return usual
        return order

    def is_dense(self, order: Shape) -> bool:
        return self.has_strides(dense_strides(self.shape, order))

    def has_strides(self, strides: Shape) -> bool:
        return all(size == 1 or a == b for size, a, b in zip(self.shape, self.strides, strides, strict=True))

    @property
    def channels_adjacent(self) -> bool:
        return self.shape[1] == 1 or self.strides[1] == 1

    @property
    def pixel_stride(self) -> int | None:
        """The step from pixel to pixel, if the channels are adjacent and all pixels of all images evenly spaced."""
        step = reach = None
        for axis in (*range(len(self.shape) - 1, 1, -1), 0):
            if self.shape[axis] > 1:
                if step is None:
                    step = self.strides[axis]
                elif self.strides[axis] != reach:
                    return None
                reach = self.strides[axis] * self.shape[axis]
        return (step or 0) if self.channels_adjacent else None

    def permuted(self, order: Sequence[int]) -> "Tensor":
        shape, strides = (tuple([sizes[axis] for axis in order]) for sizes in (self.shape, self.strides))
        return Tensor(self.buffer, self.offset, shape, strides)

    def sliced(self, cuts: Sequence[Cut], first_axis: int = 0) -> "Tensor":
        offset, shape, strides = self.offset, list(self.shape), list(self.strides)
        for axis, part in enumerate(cuts, first_axis):
            offset += part.start * strides[axis]
            shape[axis] = part.length
            strides[axis] *= part.step
        return Tensor(self.buffer, offset, tuple(shape), tuple(strides))

    def broadcast(self, shape: Shape) -> "Tensor":
        if shape == self.shape:
            return self
        strides = [0 if size == 1 else stride for size, stride in zip(self.shape, self.strides, strict=True)]
        return Tensor(self.buffer, self.offset, shape, (*[0] * (len(shape) - len(strides)), *strides))

    def reshaped(self, shape: Shape) -> "Tensor | None":
        """The same elements in the same logical order, if strides can express that."""
        old = [(size, stride) for size, stride in zip(self.shape, self.strides, strict=True) if size != 1]
        strides, left, step = [], 1, 1
        for size in reversed(shape):
            while left % size:
                outer, stride = old.pop()
                if left == 1:
                    step = stride
                elif stride != step * left:
                    return None
                left *= outer
            strides.append(step)
            left //= size
            step *= size
        return Tensor(self.buffer, self.offset, shape, tuple(reversed(strides)))


Axis = tuple[int, Shape]
"""A size, and each tensor's stride along it."""


def merged_axes(tensors: Sequence[Tensor]) -> list[Axis]:
    """From the innermost in the first tensor outwards, joining those that all tensors step through evenly."""
    axes = zip(tensors[0].shape, zip(*[tensor.strides for tensor in tensors], strict=True), strict=True)
    merged: list[Axis] = []
    for size, strides in sorted([axis for axis in axes if axis[0] != 1], key=lambda axis: abs(axis[1][0])):
        if merged and strides == tuple([stride * merged[-1][0] for stride in merged[-1][1]]):
            merged[-1] = (merged[-1][0] * size, merged[-1][1])
        else:
            merged.append((size, strides))
    return merged


def common_order(operands: Sequence[Tensor], shape: Shape) -> Shape:
    """For a result of that shape. Any other order wins over the natural one, which sorts first."""
    return max([x.order for x in operands if x.shape == shape and 0 not in x.strides], default=natural(len(shape)))
