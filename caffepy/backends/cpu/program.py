"""Putting together a list of kernel launches over buffers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from caffepy.backends.cpu import memory
from caffepy.backends.cpu.jit.compiler import Call, Kernel
from caffepy.backends.cpu.jit.target import Target
from caffepy.backends.tensors import ARENA, FIRST_EXTERNAL, SCRATCH, Buffer, Tensor
from caffepy.graph import sizes
from caffepy.graph.core import Array, Shape

# Costs are rough counts of processor cycles.
_LEAST_TASK = 3000
_MOST_TASKS_PER_THREAD = 32


class Machine:
    """What programs run on. Those of one machine share its arena, so they take turns."""

    def __init__(self, target: Target, threads: int, bf16: bool = False) -> None:
        self.target = target
        self.bf16 = bf16
        self.threads = threads
        self.arena: Array = memory.allocate(0)


class Part(NamedTuple):
    call: Call
    items: int
    items_per_task: int


class HostStep(NamedTuple):
    """Python between two native jobs. It gets the tensors as arrays."""

    function: Callable[..., None]
    tensors: Sequence[Tensor]


@sizes.opaque
def _items_per_task(items: int, item_cost: float, threads: int) -> int:
    return -(-items // max(1, min(items, int(items * item_cost / _LEAST_TASK), threads * _MOST_TASKS_PER_THREAD)))


_kernel_address = sizes.opaque(Kernel.address)


class Program:
    """Its lists are the tables that `threads` works from, and `Executable` completes."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.target = machine.target
        self.lanes = machine.target.lanes
        self.steps: list[range | HostStep] = []
        """Runs of launches, and what comes between them."""
        self.launches: list[int] = []
        self.costs: list[float] = []
        self.parts: list[int] = []
        self.words: list[int] = []
        self.addresses: list[tuple[int, Buffer]] = []
        """The words that are offsets into a buffer."""
        self.arena_buffers: list[Buffer] = []
        self.barely_used: set[Buffer] = set()
        """Those with room for a worst case. Pages that are never touched take no memory."""
        self.scratch_ends = [0]
        self._clock = 0
        self._externals = 0

    def temporary(self, shape: Shape, order: Shape | None = None) -> Tensor:
        tensor = Tensor.dense(Buffer(ARENA), shape, order)
        tensor.buffer.size = tensor.size
        return tensor

    def external(self, shape: Shape) -> Tensor:
        """The next of the arrays that a run is given."""
        self._externals += 1
        return Tensor.dense(Buffer(FIRST_EXTERNAL + self._externals - 1), shape)

    def scratch(self, size: int, start: int = 0) -> Tensor:
        """Memory of each thread's own, which lasts for one task."""
        self.scratch_ends.append(start + size)
        return Tensor(Buffer(SCRATCH), start, (size,), (1,))

    def run_items(self, call: Call, items: int, item_cost: float) -> None:
        """Launch a kernel on the items 0, 1, ..., which are independent."""
        per_task = _items_per_task(items, item_cost, self.machine.threads)
        self.launch([Part(call, items, per_task)], -(-items // per_task), items * item_cost)

    def launch(self, parts: Sequence[Part], tasks: int, cost: float) -> None:
        """Each task runs its items of every part in turn. A launch starts when the one before has ended."""
        first = len(self.costs)
        if self.steps and isinstance(run := self.steps[-1], range):
            first = run.start
            self.steps.pop()
        self.costs.append(cost)
        self.steps.append(range(first, len(self.costs)))
        self.launches += [tasks, len(self.parts) // 4, len(self.parts) // 4 + len(parts)]
        words = self.words
        for call, items, items_per_task in parts:
            self.parts += [_kernel_address(call.kernel, self.target, call.static), len(words), items, items_per_task]
            for argument in call.arguments:
                if isinstance(argument, Tensor):
                    self._use(argument.buffer)
                    self.addresses.append((len(words), argument.buffer))
                    argument = 4 * argument.offset
                words.append(argument)
        self._clock += 1

    def on_host(self, function: Callable[..., None], tensors: Sequence[Tensor]) -> None:
        sizes.refuse_recording()
        self.steps.append(HostStep(function, tensors))
        for tensor in tensors:
            self._use(tensor.buffer)
        self._clock += 1

    def _use(self, buffer: Buffer) -> None:
        if buffer.region == ARENA:
            if buffer.first_step < 0:
                buffer.first_step = self._clock
                self.arena_buffers.append(buffer)
            buffer.last_step = self._clock
