"""A program with a place for each of its buffers, ready to run."""

import operator
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from caffepy.backends.cpu import memory, threads
from caffepy.backends.cpu.program import HostStep, Program
from caffepy.backends.tensors import ARENA, FIRST_EXTERNAL, FIXED, Tensor
from caffepy.graph.core import Array
from caffepy.graph.sizes import Resolve

_LEAST_SHARED_COST = 40_000


class _Job(NamedTuple):
    address: int
    threads: int


class Executable:
    def __init__(self, program: Program, resolve: Resolve = tuple) -> None:
        self._machine = machine = program.machine
        self._sources = program, resolve  # They own memory that the arguments point to.
        buffers = program.arena_buffers
        self._starts, self._scratch_start = memory.lay_out(buffers, resolve([buffer.size for buffer in buffers]))
        self._scratch_size = memory.round_up(max(resolve(program.scratch_ends)), 2 * memory.LINE)
        self._arena_size = self._scratch_start + self._scratch_size * machine.threads
        words = list(resolve(program.words))
        self._regions = np.zeros(len(words), np.intp)
        for at, buffer in program.addresses:
            words[at] += 4 * self._starts.get(buffer, buffer.start)
            self._regions[at] = buffer.region
        self._unbound = np.array(words, np.int64)
        self._arguments = np.empty((machine.threads, len(words)), np.int64)
        self._bound_to: list[int] | None = None
        self._seen: list[weakref.ref[Array]] = []
        """The last run's arrays, since asking for an address takes longer than a small kernel."""

        tables, costs = list(resolve(program.launches + program.parts)), resolve(program.costs)
        counters = len(costs) * (machine.threads + 1) * threads.LINE_WORDS
        described = len(tables) + len(program.steps) * threads.JOB_WORDS
        self._control = np.empty(described + threads.LINE_WORDS + counters, np.int64)
        base, arguments = self._control.ctypes.data, self._arguments.ctypes.data
        counters_at = memory.round_up(base + 8 * described, 8 * threads.LINE_WORDS)
        self._steps: list[_Job | HostStep] = []
        for step in program.steps:
            if isinstance(step, HostStep):
                self._steps.append(step)
                continue
            worth_sharing = sum(costs[step.start : step.stop]) > _LEAST_SHARED_COST
            self._steps.append(_Job(base + 8 * len(tables), machine.threads if worth_sharing else 1))
            tables += [base + 8 * 3 * step.start, len(step), base + 8 * len(program.launches)]
            tables += [arguments, len(words), counters_at, machine.threads]
        self._control[: len(tables)] = tables

    def run(self, externals: Sequence[Array] = ()) -> None:
        machine = self._machine
        if len(machine.arena) < self._arena_size:
            machine.arena = memory.allocate(self._arena_size)
        arrays = (machine.arena, *externals)
        if not (self._seen and all(map(operator.is_, map(operator.call, self._seen), arrays))):
            self._seen = []
            if (addresses := [array.ctypes.data for array in arrays]) != self._bound_to:
                self._bind(addresses)
            self._seen = [*map(weakref.ref, arrays)]
        for step in self._steps:
            if isinstance(step, _Job):
                threads.run(*step)
            else:
                step.function(*[self._as_array(tensor, externals) for tensor in step.tensors])

    def _bind(self, addresses: list[int]) -> None:
        self._bound_to = None
        arena, *externals = addresses
        scratch = [arena + 4 * (self._scratch_start + at * self._scratch_size) for at in range(self._machine.threads)]
        bases = np.array([[0, arena, own, *externals] for own in scratch], np.int64)
        np.add(bases.take(self._regions, 1), self._unbound, out=self._arguments)
        self._bound_to = addresses

    def _as_array(self, tensor: Tensor, externals: Sequence[Array]) -> Array:
        buffer, offset = tensor.buffer, tensor.offset
        if not tensor.size:
            return np.empty(tensor.shape, np.float32)
        if buffer.region == ARENA:
            base, offset = self._machine.arena, offset + self._starts[buffer]
        else:
            base = buffer.array if buffer.region == FIXED else externals[buffer.region - FIRST_EXTERNAL]
        return np.ndarray(tensor.shape, np.float32, base, 4 * offset, [4 * stride for stride in tensor.strides])
