"""Refusing a plan that cannot fit in memory, before any of it is written to."""

from collections.abc import Iterable, Sequence
from functools import partial

from caffepy import limits
from caffepy.backends.constants import Constant
from caffepy.backends.cpu import memory
from caffepy.backends.cpu.program import Program
from caffepy.backends.tensors import Buffer
from caffepy.graph import ops
from caffepy.graph.core import Value, topological
from caffepy.graph.sizes import opaque


def _require(weights: int, ends: Sequence[int], buffers: Sequence[Buffer] = (), sizes: Sequence[int] = ()) -> None:
    """In floats."""
    held = weights + sum(ends)
    if not limits.fits(4 * (held + sum(sizes))):
        inner = memory.lay_out(buffers, sizes)[1]
        parts = {"weights": weights, "inputs and results": sum(ends), "inner blobs": inner}
        largest = max(parts, key=parts.__getitem__)
        limits.require_memory(4 * (held + inner), f"one pass, with {limits.amount(4 * parts[largest])} of {largest},")


class Footprint:
    """It checks what the graph alone tells at once, since lowering reads the weights. A tape repeats both checks."""

    def __init__(self, order: Sequence[Value], outputs: Sequence[Value]) -> None:
        leaves = topological([value for value in order if value.constant], into_constants=True)
        self._weights = sum({x.op.source: x.size for x in leaves if isinstance(x.op, ops.Stored)}.values())
        inputs = {value.op.key: value.size for value in order if isinstance(value.op, ops.Input)}
        # An update's results overwrite its inputs.
        results = [x.size for x in outputs if not (isinstance(x.op, ops.Result) or x.op.dynamic)]
        self._ends = (*inputs.values(), *results)
        opaque(_require)(self._weights, self._ends)

    def check(self, program: Program, constants: Iterable[Constant]) -> None:
        spare = {id(buffer.array) for buffer in program.barely_used}
        packed = sum(constant.array.size for constant in set(constants) if id(constant.array) not in spare)
        buffers = program.arena_buffers
        sizes = tuple([0 if buffer in program.barely_used else buffer.size for buffer in buffers])
        opaque(partial(_require, self._weights + packed))(self._ends, buffers, sizes)
