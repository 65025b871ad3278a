"""Compiles a graph to a program of kernel launches."""

import copy
from collections.abc import Sequence
from functools import partial

import numpy as np

from caffepy.backends.constants import Constants
from caffepy.backends.cpu import memory, rewrites
from caffepy.backends.cpu.executable import Executable
from caffepy.backends.cpu.jit import target
from caffepy.backends.cpu.lowering import rules, strided
from caffepy.backends.cpu.lowering.context import Lowering
from caffepy.backends.cpu.program import Machine
from caffepy.graph import ops, passes
from caffepy.graph.core import Array, Op, Value, topological
from caffepy.graph.sizes import Resolve


class CpuBackend:
    def __init__(self, threads: int) -> None:
        self.machine = Machine(target.chosen(), threads)
        self.constants = Constants(memory.Slabs())
        self.weights_epoch = 0

    def compile(self, outputs: Sequence[Value]) -> "CpuPlan":
        return CpuPlan(self, passes.optimise(outputs, rewrites.rewrite, rules.takes_epilogue))

    def weights_changed(self) -> None:
        self.weights_epoch += 1


def _compute_dynamic(results: dict[int, Array], position: int, op: Op, *arrays: Array) -> None:
    results[position] = np.ascontiguousarray(op.compute(np, *arrays), np.float32)


class CpuPlan:
    def __init__(self, backend: CpuBackend, outputs: Sequence[Value]) -> None:
        # Labels are checked in Python, so that comes first and leaves the rest as one native job.
        order = topological([*(x for x in topological(outputs) if isinstance(x.op, ops.CheckedIndex)), *outputs])
        self.inputs = [value for value in order if isinstance(value.op, ops.Input)]
        self._backend = backend
        self._weights_epoch = -1
        self._dynamic_results: dict[int, Array] = {}

        lowering = Lowering(backend.machine, backend.constants)
        self._program = program = lowering.program
        self._constants = lowering.used_constants
        lowering.tensors.update({value: program.external(value.shape) for value in self.inputs})
        destinations = [program.external(value.shape) for value in outputs]
        lowering.results.update(zip(outputs, destinations, strict=True))
        positions: dict[Value, list[int]] = {}
        for position, value in enumerate(outputs):
            positions.setdefault(value, []).append(position)
        lowering.note_joins(order)
        for value in order:
            if value.inputs and not value.constant and not value.op.dynamic:
                lowering.tensors[value] = rules.lower(lowering, value)
            for position in positions.get(value, ()):
                if value.op.dynamic:
                    step = partial(_compute_dynamic, self._dynamic_results, position, value.op)
                    program.on_host(step, [lowering.tensor(source) for source in value.inputs])
                elif lowering.tensor(value) != destinations[position]:
                    strided.copy(program, lowering.tensor(value), destinations[position])
        self._executable: Executable | None = None
        self._refresh_constants()  # On a tape, this is also what refuses a constant that depends on the sizes.

    def resized(self, resolve: Resolve) -> "CpuPlan":
        plan = copy.copy(self)
        plan._executable = Executable(self._program, resolve)
        return plan

    def _refresh_constants(self) -> None:
        if self._weights_epoch != self._backend.weights_epoch:
            for constant in self._constants:
                constant.refresh()
            self._weights_epoch = self._backend.weights_epoch

    def run(self, inputs: Sequence[Array], outputs: list[Array]) -> None:
        self._refresh_constants()
        self._executable = self._executable or Executable(self._program)
        self._executable.run([*inputs, *outputs])
        while self._dynamic_results:
            position, result = self._dynamic_results.popitem()
            outputs[position] = result
