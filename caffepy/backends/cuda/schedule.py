"""Which launches wait for which, where buffers lie in the arena, and which stream each launch gets.

Sets of launches are bit masks.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from caffepy.backends.cuda.program import Program, aligned, width
from caffepy.backends.tensors import ARENA, Buffer

_LEAST_SHARED = 2**16
_LONG_AGO = 32
_LAUNCH_COST = 2**22
"""A GPU moves about so many bytes in the time that it takes to start a kernel."""


@dataclass
class _Slot:
    room: int
    last_use: int = 0
    users: int = 0


class Turn(NamedTuple):
    launch: int
    lane: int
    waits: list[int]
    """Launches on other lanes."""


def members(mask: int) -> Iterator[int]:
    """From the last to the first."""
    while mask:
        yield (last := mask.bit_length() - 1)
        mask ^= 1 << last


def _users(program: Program) -> defaultdict[Buffer, int]:
    users: defaultdict[Buffer, int] = defaultdict(int)
    for at, launch in enumerate(program.launches):
        for tensor in launch.tensors:
            users[tensor.buffer] |= 1 << at
    return users


def dependencies(program: Program) -> list[int]:
    """For each launch, those that write what it reads, and those that use an input which it overwrites."""
    users, writers, found = _users(program), defaultdict[Buffer, int](int), []
    for at, (_, tensors, writes, _) in enumerate(program.launches):
        needs = 0
        for tensor in tensors[writes:]:
            needs |= writers[tensor.buffer]
        for tensor in tensors[:writes]:
            writers[tensor.buffer] |= 1 << at
            if tensor.buffer in program.overwrites:
                needs |= users[program.overwrites[tensor.buffer]] & ((1 << at) - 1)
        found.append(needs)
    return found


def _free_slot(slots: Sequence[_Slot], size: int, now: int, finished: int) -> _Slot | None:
    """Sharing memory makes branches wait for each other, so its users must be finished anyway, or long past."""
    fitting = [
        slot
        for slot in slots
        if slot.last_use < now
        and size // 4 <= slot.room <= 4 * size
        and (not slot.users & ~finished or slot.last_use < now - _LONG_AGO)
    ]
    return min(fitting, key=lambda slot: (slot.room < size, abs(slot.room - size)), default=None)


class Schedule:
    def __init__(self, program: Program) -> None:
        self.needs: list[int] = []
        """For each launch, those that it has to wait for directly."""
        self._before: list[int] = []
        self._costs = [_LAUNCH_COST + launch.traffic for launch in program.launches]
        users = _users(program)
        slots: dict[Buffer, _Slot] = {}
        shared: list[_Slot] = []
        evicted: dict[Buffer, int] = {}
        for at, needs in enumerate(dependencies(program)):
            _, tensors, writes, _ = program.launches[at]
            for buffer in (tensor.buffer for tensor in tensors[:writes]):
                if buffer.region == ARENA and buffer not in slots:
                    size = aligned(buffer.size * width(buffer.number_type))
                    slot = _free_slot(shared, size, at, self._with_ancestors(needs)) if size >= _LEAST_SHARED else None
                    if slot is None:
                        slot = _Slot(size)
                        shared += [slot] * (size >= _LEAST_SHARED)
                    slots[buffer], evicted[buffer] = slot, slot.users
                    slot.room, slot.users = max(slot.room, size), users[buffer]
                    slot.last_use = users[buffer].bit_length() - 1
                needs |= evicted.get(buffer, 0)
            self.needs.append(needs)
            self._before.append(self._with_ancestors(needs))
        distinct = {id(slot): slot.room for slot in slots.values()}
        starts = dict(zip(distinct, accumulate(distinct.values(), initial=0), strict=False))
        self.starts = {buffer: starts[id(slot)] for buffer, slot in slots.items()}
        """In bytes."""
        self.arena_size = sum(distinct.values())

    def _with_ancestors(self, launches: int) -> int:
        found = launches
        for launch in members(launches):
            found |= self._before[launch]
        return found

    def _longest_path(self, launches: range) -> set[int]:
        ends, previous = {-1: 0}, {}
        for at in launches:
            needs = [need for need in members(self.needs[at]) if need in ends]
            previous[at] = max(needs, key=ends.__getitem__, default=-1)
            ends[at] = ends[previous[at]] + self._costs[at]
        path = [max(ends, key=ends.__getitem__)]
        while path[-1] >= 0:
            path.append(previous[path[-1]])
        return set(path)

    def turns(self, launches: range, lanes: int) -> list[Turn]:
        """For a stretch that starts once all earlier launches have finished.

        A lane runs its launches in order, so the longest path has the first lane to itself.
        """
        path, sides = self._longest_path(launches), range(1, lanes)
        turns: list[Turn] = []
        last = [-1] * lanes
        settled = [(1 << launches.start) - 1] * lanes
        """What each lane knows to be finished when it gets to its next launch."""
        known: dict[int, int] = {}
        for at in launches:
            # Best is to follow what has to come first anyway. Failing that, the lane that has been idle longest.
            following = [lane for lane in sides if last[lane] >= 0 and self._before[at] >> last[lane] & 1]
            lane = max(following, key=last.__getitem__) if following else min(sides, key=last.__getitem__)
            lane = 0 if at in path else lane
            waits = []
            for need in members(self.needs[at]):
                if not settled[lane] >> need & 1:
                    waits.append(need)
                    settled[lane] |= known[need]
            known[at] = settled[lane] = settled[lane] | 1 << at
            last[lane] = at
            turns.append(Turn(at, lane, waits))
        return turns
