"""Aligned memory, and the sharing of one arena among buffers that are never alive together."""

import heapq
import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from caffepy.backends.tensors import Buffer
from caffepy.graph.core import Array

LINE = 16
"""Floats in a cache line."""
_HUGE_PAGE = 2**19
_BRIEFLY = 12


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


def _take(free: dict[int, list[tuple[int, int]]], buffer: Buffer, size: int) -> int | None:
    """The slot that was freed last. A buffer that stays long must not hold a far larger one."""
    most = size + size // 4 if buffer.last_step - buffer.first_step > _BRIEFLY else math.inf
    latest = max([(stack[-1], room) for room, stack in free.items() if room <= most], default=None)
    if latest is None:
        return None
    (_, slot), room = latest
    free[room].pop()
    if not free[room]:
        del free[room]
    return slot


def lay_out(buffers: Sequence[Buffer], sizes: Sequence[int]) -> tuple[dict[Buffer, int], int]:
    """Where each buffer starts, given them in order of first use, and the floats needed in all.

    A buffer takes the slot that was freed last, which is still in cache, and lies in the middle of it.
    So the first threads' half of the slot stays theirs, whatever size comes next; writing to memory
    that another core last had is slow.
    """
    slots: dict[Buffer, int] = {}
    room: list[int] = []
    holders: dict[int, int] = {}
    busy: list[tuple[int, int, int]] = []  # A heap of a last step, a slot, and the number of its buffer.
    free: dict[int, list[tuple[int, int]]] = {}  # By their room, each after the step that freed it.
    sizes = [round_up(size, 2 * LINE) for size in sizes]
    for number, (buffer, size) in enumerate(zip(buffers, sizes, strict=True)):
        while busy and busy[0][0] < buffer.first_step:
            step, freed, holder = heapq.heappop(busy)
            if holders[freed] == holder:
                free.setdefault(room[freed], []).append((step, freed))
        if buffer.replaces is not None and buffer.replaces.last_step == buffer.first_step:
            slot = slots[buffer.replaces]
        elif (taken := _take(free, buffer, size)) is not None:
            slot = taken
        else:
            slot = len(room)
            room.append(0)
        slots[buffer], room[slot], holders[slot] = slot, max(room[slot], size), number
        heapq.heappush(busy, (buffer.last_step, slot, number))
    ends = list(accumulate(room))
    starts = {
        buffer: ends[slot] - (room[slot] + size) // 2 for (buffer, slot), size in zip(slots.items(), sizes, strict=True)
    }
    return starts, sum(room)
