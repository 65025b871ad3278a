"""The precision bf16. Two neighbouring channels share a word, so a product is a float32 one of half the depth.

Only the factors of products are rounded. Sums, and everything that is stored between layers, stay float32.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from caffepy.backends.cpu.jit.compiler import Call
from caffepy.backends.cpu.kernels.pairs import pair
from caffepy.backends.cpu.lowering.context import Lowering
from caffepy.backends.cpu.program import Program
from caffepy.backends.tensors import Tensor, channels_last
from caffepy.graph.core import Array, Op, Shape, Value
from caffepy.graph.sizes import most

_FEWEST_CHANNELS = 8
_LEAST_WORK = 16
"""The terms of a sum, and the sums that an input is in. With fewer, the product waits for memory anyway."""
_BLOCK = 4096


@dataclass(frozen=True)
class Paired(Op):
    """Its floats are only carriers of bits."""

    axis: int

    def shape(self, *shapes: Shape) -> Shape:
        return tuple(-(-size // 2) if axis == self.axis else size for axis, size in enumerate(shapes[0]))

    def compute(self, xp: Any, *arrays: Array) -> Array:
        x = np.moveaxis(arrays[0], self.axis, 0)
        result = np.zeros_like(x[::2], np.uint32)
        for half in range(2):
            values = x[half::2]
            bits = values.view(np.uint32)
            rounded = (bits + (0x7FFF + (bits >> 16 & 1))) >> 16
            np.copyto(rounded, 0x7FFF, where=np.isnan(values))
            result[: len(values)] |= rounded << 16 * half
        return np.moveaxis(result, 0, self.axis).view(np.float32)


def suits(lowering: Lowering, weights: Value, groups: int) -> bool:
    """Weights that a solver changes are not rounded anew at each step."""
    inputs = weights.shape[1]
    fixed = lowering.program.machine.bf16 and weights.constant and Paired(1)(weights).constant
    busy = min(inputs, weights.shape[0] // groups) * math.prod(weights.shape[2:]) >= _LEAST_WORK
    return fixed and busy and inputs >= _FEWEST_CHANNELS and not (groups > 1 and inputs % 2)


def pair_call(
    x: Tensor, stride: int | None, out: Tensor, channels: int, pixels: int, block: int, *, moves: bool
) -> Call:
    return pair(x=x, x_stride=stride, out=out, channels=channels, pixels=pixels, block=block, moves=int(moves))


def paired_copy(program: Program, x: Tensor) -> Tensor:
    """Of a tensor that is a matrix of pixels."""
    out, channels = program.temporary(Paired(1).shape(x.shape), channels_last(len(x.shape))), x.shape[1]
    pixels, block = x.size // channels, most(1, _BLOCK // channels)
    call = pair_call(x, x.pixel_stride, out, channels, pixels, block, moves=True)
    program.run_items(call, -(-pixels // block), block * (4 + channels / 8))
    return out


def paired(lowering: Lowering, x: Value) -> Tensor:
    return lowering.shared((x, "paired"), lambda: paired_copy(lowering.program, lowering.as_matrix(lowering.tensor(x))))
