"""Where values come from."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Protocol

from caffepy.graph.core import Array, Op, Shape, Value


@dataclass(frozen=True)
class Input(Op):
    """An array that is given at each run. `key` tells the caller which."""

    key: Hashable
    sizes: Shape
    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        return self.sizes


class Source(Protocol):
    version: int

    def read(self, shape: Shape) -> Array: ...


@dataclass(frozen=True)
class Stored(Op):
    """Weights: back ends may keep what they derive from them until the source's version changes."""

    source: Source
    sizes: Shape

    def shape(self, *shapes: Shape) -> Shape:
        return self.sizes

    def compute(self, xp: Any, *arrays: Array) -> Array:
        return self.source.read(self.sizes)


@dataclass(frozen=True)
class Listed(Op):
    """A few numbers from a layer's definition."""

    numbers: tuple[float, ...]
    sizes: Shape

    def shape(self, *shapes: Shape) -> Shape:
        return self.sizes

    def compute(self, xp: Any, *arrays: Array) -> Array:
        return xp.array(self.numbers).reshape(self.sizes)


@dataclass(frozen=True)
class ZerosLike(Op):
    """Also how an op refers to another value's shape without needing its data."""

    reads_data = False

    def shape(self, *shapes: Shape) -> Shape:
        return shapes[0]

    def compute(self, xp: Any, *arrays: Array) -> Array:
        return arrays[0]


@dataclass(frozen=True)
class Positions(Op):
    """0, 1, 2, ... along one axis of the input, shaped to broadcast against it."""

    axis: int
    reads_data = False

    def shape(self, *shapes: Shape) -> Shape:
        return tuple(size if axis == self.axis else 1 for axis, size in enumerate(shapes[0]))

    def compute(self, xp: Any, *arrays: Array) -> Array:
        return xp.arange(arrays[0].shape[self.axis]).reshape(self.shape(arrays[0].shape))


SEED_SIZE = 4


def _scrambled(word: Any) -> Any:
    for shift, factor in ((16, 0x21F0AAAD), (15, 0x735A2D97), (15, 1)):
        word = (word ^ ((word >> shift) & (2 ** (32 - shift) - 1))) * factor
    return word


def random_bits(seed: list[Any], positions: Any) -> Any:
    """24 for each position, by hashing. It works alike on arrays of uint32 and on a kernel's 32-bit lanes."""
    first, second = (_scrambled(_scrambled(a) + b) for a, b in (seed[:2], seed[2:]))
    return _scrambled(_scrambled(positions ^ first) + _scrambled(first ^ second)) & 0xFFFFFF


@dataclass(frozen=True)
class Uniform(Op):
    """Random numbers in [0, 1), shaped like the second input. The first, SEED_SIZE numbers, decides them."""

    def shape(self, *shapes: Shape) -> Shape:
        return shapes[1]

    def compute(self, xp: Any, *arrays: Array) -> Array:
        seed, like = arrays
        words = [word.reshape(1) for word in seed.astype(xp.float32).view(xp.uint32)]
        return random_bits(words, xp.arange(like.size, dtype=xp.uint32)).reshape(like.shape) * 2.0**-24


def zeros_like(x: Value) -> Value:
    return ZerosLike()(x)


def positions(x: Value, axis: int) -> Value:
    return Positions(axis)(x)


def uniform(seed: Value, like: Value) -> Value:
    return Uniform()(seed, zeros_like(like))
