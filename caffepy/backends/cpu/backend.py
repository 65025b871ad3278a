"""Compiles a graph to a program of kernel launches."""

import copy
from collections.abc import Sequence
from functools import partial

import numpy as np

from caffepy.backends.constants import Constants
from caffepy.backends.cpu import memory, rewrites
from caffepy.backends.cpu.executable import Executable
from caffepy.backends.cpu.footprint import Footprint
from caffepy.backends.cpu.jit import target
from caffepy.backends.cpu.lowering import rules, separable, strided
from caffepy.backends.cpu.lowering.context import Lowering
from caffepy.backends.cpu.program import Machine
from caffepy.errors import InputError
from caffepy.graph import ops, passes
from caffepy.graph.core import Array, Op, Value, topological
from caffepy.graph.resizing import resized
from caffepy.graph.sizes import Resolve


class CpuBackend:
    def __init__(self, threads: int, bf16: bool = False) -> None:
        self.machine = Machine(target.chosen(), threads, bf16)
        if bf16 and not self.machine.target.has_bf16:
            raise InputError('the precision "bf16" needs a processor with AVX512-BF16', help="use fp32, or a GPU")
        self.constants = Constants(memory.Slabs())
        self.weights_epoch = 0

    def compile(self, outputs: Sequence[Value]) -> "CpuPlan":
        return CpuPlan(self, passes.optimise(outputs, rewrites.rewrite, rules.takes_epilogue))

    def weights_changed(self) -> None:
        self.weights_epoch += 1


def _compute_dynamic(results: dict[int, Array], position: int, op: Op, *arrays: Array) -> None:
    results[position] = np.ascontiguousarray(op.compute(np, *arrays), np.float32)


def _with_early_weight_gradients(order: list[Value]) -> list[Value]:
    """Each comes as soon as it can, since it is small and would keep two large values alive."""
    ranks: dict[Value, float] = {}
    for rank, value in enumerate(order):
        early = isinstance(value.op, ops.ConvolutionWeightGradient)
        ranks[value] = max(ranks[source] for source in value.inputs) if early else rank
    return sorted(order, key=ranks.__getitem__)


class _Lowered:
    """A graph as a program, for the weights as they are now."""

    def __init__(self, backend: CpuBackend, outputs: Sequence[Value]) -> None:
        # Labels are checked in Python, so that comes first and leaves the rest as one native job.
        order = topological([*(x for x in topological(outputs) if isinstance(x.op, ops.CheckedIndex)), *outputs])
        order = _with_early_weight_gradients(order)
        self.outputs = outputs
        self.inputs = [value for value in order if isinstance(value.op, ops.Input)]
        self.dynamic_results: dict[int, Array] = {}

        footprint = Footprint(order, outputs)
        lowering = Lowering(backend.machine, backend.constants)
        self.program = program = lowering.program
        self.constants, self.assumptions = lowering.used_constants, lowering.assumptions
        lowering.tensors.update({value: program.external(value.shape) for value in self.inputs})
        destinations = [program.external(value.shape) for value in outputs]
        lowering.results.update(zip(outputs, destinations, strict=True))
        positions: dict[Value, list[int]] = {}
        for position, value in enumerate(outputs):
            positions.setdefault(value, []).append(position)
        lowering.note_joins(order)
        lowering.inlined = separable.inlined(lowering, order, outputs)
        for value in order:
            if value.inputs and not value.constant and not value.op.dynamic and value not in lowering.inlined:
                lowering.tensors[value] = rules.lower(lowering, value)
            for position in positions.get(value, ()):
                if value.op.dynamic:
                    step = partial(_compute_dynamic, self.dynamic_results, position, value.op)
                    program.on_host(step, [lowering.tensor(source) for source in value.inputs])
                elif lowering.tensor(value) != destinations[position]:
                    strided.copy(program, lowering.tensor(value), destinations[position])
        footprint.check(program, self.constants)
        self.refresh()  # On a tape, this is also what refuses a constant that depends on the sizes.

    def refresh(self) -> None:
        for constant in self.constants:
            constant.refresh()


class CpuPlan:
    def __init__(self, backend: CpuBackend, outputs: Sequence[Value]) -> None:
        self._backend = backend
        self._lowered = _Lowered(backend, outputs)
        self._weights_epoch = backend.weights_epoch
        self._resolve: Resolve = tuple
        self._executable: Executable | None = None
        self.inputs = self._lowered.inputs

    def resized(self, resolve: Resolve) -> "CpuPlan":
        plan = copy.copy(self)
        plan._resolve, plan._executable = resolve, Executable(self._lowered.program, resolve)
        return plan

    def _follow_weights(self) -> None:
        """Pack them again; or, if other kernels suit them now, lower the graph again."""
        if all(holds(self._resolve) for holds in self._lowered.assumptions):
            self._lowered.refresh()
        else:
            lowered = _Lowered(self._backend, resized(self._lowered.outputs, self._resolve))
            self._executable, self._lowered, self._resolve = None, lowered, tuple
        self._weights_epoch = self._backend.weights_epoch

    def run(self, inputs: Sequence[Array], outputs: list[Array]) -> None:
        if self._weights_epoch != self._backend.weights_epoch:
            self._follow_weights()
        self._executable = self._executable or Executable(self._lowered.program)
        self._executable.run([*inputs, *outputs])
        while self._lowered.dynamic_results:
            position, result = self._lowered.dynamic_results.popitem()
            outputs[position] = result
