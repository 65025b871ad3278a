"""Makes one launch of small ones that run the same kernel and do not wait for each other.

A training step has several for each parameter, and each would take longer to start than to run.
"""

import heapq
import math
from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from caffepy.backends.cuda.program import Compiled, Kernel, Launch, OnHost, Program, entry
from caffepy.backends.cuda.schedule import dependencies, members

_PARAMETER_BYTES = 4096
"""The most that every GPU takes."""
_FEWEST_JOBS, _MOST_JOBS = 3, 64
_MOST_TRAFFIC = 2**26
"""The members' buffers are all alive at once."""


@lru_cache(maxsize=256)
def _job_type(parameters: tuple[str, ...]) -> np.dtype[np.void]:
    fields = [(f"p{at}", {"int": "i4", "float": "f4"}.get(x.split()[0], "u8")) for at, x in enumerate(parameters)]
    return np.dtype([*fields, ("first", "u4"), ("columns", "u4")], align=True)


def _capacity(work: Compiled) -> int:
    return min(_MOST_JOBS, _PARAMETER_BYTES // _job_type(work.parameters).itemsize)


class Batch(Kernel):
    """Its one parameter is a table of the members' parameters. Their grids lie end to end."""

    def __init__(self, launches: Sequence[Launch]) -> None:
        self._works = [launch.work for launch in launches if isinstance(launch.work, Compiled)]
        self._sizes = [(launch.writes, len(launch.tensors) - launch.writes) for launch in launches]
        *self._firsts, blocks = accumulate((math.prod(work.grid) for work in self._works), initial=0)
        self.grid = (blocks, 1)

    @property
    def source(self) -> str:
        work, capacity = self._works[0], _capacity(self._works[0])
        return f"""{work.body}
struct Job {{ {"; ".join(work.parameters)}; unsigned first, columns; }};
struct Jobs {{ Job all[{capacity}]; }};
{entry("Jobs jobs")} {{
int at = 0;
#pragma unroll
for (int step = {_MOST_JOBS // 2}; step; step /= 2) {{
  const int further = min(at + step, {capacity - 1});
  at = jobs.all[further].first <= blockIdx.x ? further : at;
}}
const Job job = jobs.all[at];
const unsigned own = blockIdx.x - job.first;
work({{own % job.columns, own / job.columns}}, {", ".join(f"job.{name}" for name in work.names)});
}}
"""

    def arguments(self, addresses: Sequence[int]) -> tuple[Any, ...]:
        """CuPy passes an array of one element by value."""
        table = np.zeros(1, [("all", _job_type(self._works[0].parameters), (_capacity(self._works[0]),))])
        jobs, written, read = table["all"][0], 0, sum(writes for writes, _ in self._sizes)
        jobs["first"] = self.grid[0]
        for at, (work, first, (writes, reads)) in enumerate(zip(self._works, self._firsts, self._sizes, strict=True)):
            own = [*addresses[written : written + writes], *addresses[read : read + reads]]
            jobs[at] = (*own, *work.numbers, first, work.grid[0])
            written, read = written + writes, read + reads
        return (table,)


def _joined(launches: Sequence[Launch]) -> Launch:
    written = [x for launch in launches for x in launch.tensors[: launch.writes]]
    read = [x for launch in launches for x in launch.tensors[launch.writes :]]
    return Launch(Batch(launches), [*written, *read], len(written))


def _groups(launches: Sequence[Launch], needs: Sequence[Sequence[int]]) -> list[list[int]]:
    """Those that need nothing go together, and those that are equally far from the end. So no chain gets longer."""
    heights = [0] * len(launches)
    for at in reversed(range(len(launches))):
        for need in needs[at]:
            heights[need] = max(heights[need], heights[at] + 1)
    groups: list[list[int]] = []
    growing: dict[Hashable, tuple[list[int], int]] = {}
    for at, launch in enumerate(launches):
        if not isinstance(launch.work, Compiled) or (traffic := launch.traffic) > _MOST_TRAFFIC // _FEWEST_JOBS:
            groups.append([at])
            continue
        key = (launch.work.body, heights[at] if needs[at] else None)
        group, total = growing.get(key, ([], 0))
        if not group or len(group) == _capacity(launch.work) or total + traffic > _MOST_TRAFFIC:
            group, total = [], 0
            groups.append(group)
        group.append(at)
        growing[key] = group, total + traffic
    return [part for group in groups for part in ([group] if len(group) >= _FEWEST_JOBS else [[at] for at in group])]


def _gathered(launches: Sequence[Launch], needs: Sequence[Sequence[int]]) -> list[Launch]:
    """In the order that they had, as far as each batch can wait for its last member."""
    groups = {(group[-1] if needs[group[0]] else group[0]): group for group in _groups(launches, needs)}
    place = {at: own for own, group in groups.items() for at in group}
    awaited = {own: {place[need] for at in group for need in needs[at]} for own, group in groups.items()}
    followers: dict[int, list[int]] = {own: [] for own in groups}
    for own, earlier in awaited.items():
        for other in earlier:
            followers[other].append(own)
    ready, result = sorted(own for own in groups if not awaited[own]), []
    while ready:
        own = heapq.heappop(ready)
        group = [launches[at] for at in groups[own]]
        result.append(_joined(group) if len(group) > 1 else group[0])
        for later in followers[own]:
            awaited[later].remove(own)
            if not awaited[later]:
                heapq.heappush(ready, later)
    return result


def gather(program: Program) -> None:
    """Nothing moves past a host step."""
    launches, masks, start = program.launches, dependencies(program), 0
    program.launches = []
    for stop in [*(at for at, launch in enumerate(launches) if isinstance(launch.work, OnHost)), len(launches)]:
        needs = [[*members(mask >> start)] for mask in masks[start:stop]]
        program.launches += [*_gathered(launches[start:stop], needs), *launches[stop : stop + 1]]
        start = stop + 1
