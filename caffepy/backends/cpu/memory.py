"""Aligned memory, and the sharing of one arena among buffers that are never alive together."""

from bisect import insort
from collections.abc import Sequence

import numpy as np

from caffepy.backends.cpu.tensors import Buffer
from caffepy.graph.core import Array

LINE = 16
"""Floats in a cache line."""
_HUGE_PAGE = 2**19


def round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit


def allocate(floats: int) -> Array:
    """Zeros. NumPy asks for huge pages from 4 MB on, and those only cover whole aligned stretches."""
    alignment = _HUGE_PAGE if floats >= _HUGE_PAGE // 2 else LINE
    block = np.zeros(round_up(floats, alignment) + alignment, np.float32)
    return block[-(block.ctypes.data // 4) % alignment :][: round_up(floats, alignment)]


class Slabs:
    """Hands out parts of large blocks, so that small arrays lie in huge pages too. A block goes with its last part."""

    def __init__(self) -> None:
        self._rest: Array = allocate(0)
        self._next_size = 2**14

    def __call__(self, floats: int) -> Array:
        if floats >= 4 * _HUGE_PAGE:
            return allocate(floats)[:floats]
        if floats > len(self._rest):
            self._rest = allocate(max(floats, self._next_size))
            self._next_size = min(len(self._rest) * 8, 32 * _HUGE_PAGE)
        part, self._rest = self._rest[:floats], self._rest[round_up(floats, LINE) :]
        return part


def lay_out(buffers: Sequence[Buffer], sizes: Sequence[int]) -> tuple[dict[Buffer, int], int]:
    """Give each buffer, in order of first use, the lowest free place. Also returns the floats needed in all."""
    starts: dict[Buffer, int] = {}
    live: list[tuple[int, int, int]] = []
    total = 0
    for buffer, size in zip(buffers, sizes, strict=True):
        size, old, place = round_up(size, LINE), buffer.replaces, 0
        live = [span for span in live if span[2] >= buffer.first_step]
        if old is not None and old.last_step == buffer.first_step:
            place = starts[old]
        else:
            for start, stop, _ in live:
                if start - place >= size:
                    break
                place = max(place, stop)
        starts[buffer] = place
        insort(live, (place, place + size, buffer.last_step))
        total = max(total, place + size)
    return starts, total
