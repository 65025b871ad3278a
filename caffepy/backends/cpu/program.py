"""A list of kernel launches over fixed buffers: how it is put together, and how it runs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from caffepy.backends.cpu import memory, threads
from caffepy.backends.cpu.jit.compiler import Call
from caffepy.backends.cpu.jit.target import Target
from caffepy.backends.cpu.tensors import ARENA, FIRST_EXTERNAL, FIXED, SCRATCH, Buffer, Tensor
from caffepy.graph.core import Array, Shape

# Costs are rough counts of processor cycles.
_LEAST_TASK = 3000
_LEAST_SHARED_JOB = 40_000
_MOST_TASKS_PER_THREAD = 32


class Machine:
    """What programs run on. Those of one machine share its arena, so they take turns."""

    def __init__(self, target: Target, thread_count: int) -> None:
        self.target = target
        self.threads = thread_count
        self.arena: Array = memory.allocate(0)


class Part(NamedTuple):
    call: Call
    items: int
    items_per_task: int


class HostStep(NamedTuple):
    """Python between two native jobs. It gets the tensors as arrays."""

    function: Callable[..., None]
    tensors: Sequence[Tensor]


class _Job:
    def __init__(self, first_launch: int) -> None:
        self.first_launch = first_launch
        self.count = 0
        self.cost = 0.0
        self.address = 0


class Program:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.target = machine.target
        self.lanes = machine.target.lanes
        self._steps: list[_Job | HostStep] = []
        self._clock = 0
        self._launches: list[int] = []
        self._parts: list[int] = []
        self._words: list[int] = []
        self._addresses: list[tuple[int, Buffer]] = []
        self._arena_buffers: list[Buffer] = []
        self._externals = 0
        self._scratch_size = 0
        self._bound_to: list[int] | None = None

    def temporary(self, shape: Shape, order: Shape | None = None) -> Tensor:
        tensor = Tensor.dense(Buffer(ARENA), shape, order)
        tensor.buffer.size = tensor.size
        return tensor

    def external(self, shape: Shape) -> Tensor:
        """The next of the arrays that `run` is given."""
        self._externals += 1
        return Tensor.dense(Buffer(FIRST_EXTERNAL + self._externals - 1), shape)

    def scratch(self, size: int, start: int = 0) -> Tensor:
        """Memory of each thread's own, which lasts for one task."""
        self._scratch_size = max(self._scratch_size, memory.round_up(start + size, 2 * memory.LINE))
        return Tensor.dense(Buffer(SCRATCH, size, start), (size,))

    def run_items(self, call: Call, items: int, item_cost: float) -> None:
        """Launch a kernel on the items 0, 1, ..., which are independent."""
        wanted = min(items, int(items * item_cost / _LEAST_TASK), self.machine.threads * _MOST_TASKS_PER_THREAD)
        per_task = -(-items // max(1, wanted))
        self.launch([Part(call, items, per_task)], -(-items // per_task), items * item_cost)

    def launch(self, parts: Sequence[Part], tasks: int, cost: float) -> None:
        """Each task runs its items of every part in turn. A launch starts when the one before has ended."""
        if not self._steps or isinstance(job := self._steps[-1], HostStep):
            job = _Job(len(self._launches))
            self._steps.append(job)
        job.count += 1
        job.cost += cost
        self._launches += [tasks, len(self._parts) // 4, len(self._parts) // 4 + len(parts)]
        words = self._words
        for call, items, items_per_task in parts:
            self._parts += [call.kernel.address(self.target, call.static), len(words), items, items_per_task]
            for argument in call.arguments:
                if isinstance(argument, Tensor):
                    self._use(argument.buffer)
                    self._addresses.append((len(words), argument.buffer))
                    argument = 4 * argument.offset
                words.append(argument)
        self._clock += 1

    def on_host(self, function: Callable[..., None], tensors: Sequence[Tensor]) -> None:
        self._steps.append(HostStep(function, tensors))
        for tensor in tensors:
            self._use(tensor.buffer)
        self._clock += 1

    def _use(self, buffer: Buffer) -> None:
        if buffer.region == ARENA:
            if buffer.first_step < 0:
                buffer.first_step = self._clock
                self._arena_buffers.append(buffer)
            buffer.last_step = self._clock

    def finish(self) -> None:
        self._scratch_start = memory.lay_out(self._arena_buffers)
        self._arena_size = self._scratch_start + self._scratch_size * self.machine.threads
        regions = [FIXED] * len(self._words)
        for at, buffer in self._addresses:
            self._words[at] += 4 * buffer.start
            regions[at] = buffer.region
        self._regions = np.array(regions, np.intp)
        self._unbound = np.array(self._words, np.int64)
        self._arguments = np.empty((self.machine.threads, len(self._words)), np.int64)
        jobs = [step for step in self._steps if isinstance(step, _Job)]
        counters = max((job.count for job in jobs), default=0) * (self.machine.threads + 1) * threads.LINE
        tables = [*self._launches, *self._parts]
        self._control = np.empty(len(tables) + len(jobs) * threads.JOB_WORDS + threads.LINE + counters, np.int64)
        base, arguments = self._control.ctypes.data, self._arguments.ctypes.data
        counters_at = memory.round_up(base + 8 * (len(tables) + len(jobs) * threads.JOB_WORDS), 8 * threads.LINE)
        for job in jobs:
            job.address = base + 8 * len(tables)
            tables += [base + 8 * job.first_launch, job.count, base + 8 * len(self._launches)]
            tables += [arguments, len(self._words), counters_at, self.machine.threads]
        self._control[: len(tables)] = tables

    def run(self, externals: Sequence[Array] = ()) -> None:
        machine = self.machine
        if len(machine.arena) < self._arena_size:
            machine.arena = memory.allocate(self._arena_size)
        addresses = [array.ctypes.data for array in (machine.arena, *externals)]
        if addresses != self._bound_to:
            self._bind(addresses)
        for step in self._steps:
            if isinstance(step, _Job):
                threads.run(step.address, machine.threads if step.cost > _LEAST_SHARED_JOB else 1)
            else:
                step.function(*[self._as_array(tensor, externals) for tensor in step.tensors])

    def _bind(self, addresses: list[int]) -> None:
        self._bound_to = None
        arena, *externals = addresses
        scratch = [arena + 4 * (self._scratch_start + at * self._scratch_size) for at in range(self.machine.threads)]
        bases = np.array([[0, arena, own, *externals] for own in scratch], np.int64)
        np.add(bases.take(self._regions, 1), self._unbound, out=self._arguments)
        self._bound_to = addresses

    def _as_array(self, tensor: Tensor, externals: Sequence[Array]) -> Array:
        buffer, offset = tensor.buffer, tensor.offset
        if not tensor.size:
            return np.empty(tensor.shape, np.float32)
        if buffer.region == ARENA:
            base, offset = self.machine.arena, offset + buffer.start
        else:
            base = buffer.array if buffer.region == FIXED else externals[buffer.region - FIRST_EXTERNAL]
        return np.ndarray(tensor.shape, np.float32, base, 4 * offset, [4 * stride for stride in tensor.strides])
