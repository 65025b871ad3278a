"""Whether a layer's weights have enough zeros for the sparse kernels to win.

The answer follows from the present weights and sizes alone, so no result depends on what ran before.
"""

import math
from functools import cache, lru_cache

import numpy as np

from caffepy.backends.cpu.lowering.context import Lowering
from caffepy.backends.cpu.memory import round_up
from caffepy.backends.cpu.program import Machine
from caffepy.graph import ops
from caffepy.graph.core import Array, Shape, Value, topological
from caffepy.graph.sizes import decided, opaque

_DENSEST = 0.6
_GLANCE, _SAMPLE = 32, 4096


@cache
def _spread() -> Array:
    """Places in [0, 1) that follow no period of the weights, however few of the first are taken."""
    return np.arange(_SAMPLE) * (math.sqrt(5) - 1) / 2 % 1


def _density(weights: Array) -> float:
    """The fraction that is not zero, by a sample. Unpruned weights cost only a glance."""
    if weights[(_spread()[:_GLANCE] * weights.size).astype(np.intp)].all():
        return 1
    sample = weights if weights.size <= _SAMPLE else weights[(_spread() * weights.size).astype(np.intp)]
    return float(np.count_nonzero(sample) / sample.size)


@lru_cache(maxsize=4096)
def _coarse(size: int) -> int:
    """Rounded up to three leading bits, unless it is small."""
    return size if size <= 16 else round_up(size, 1 << size.bit_length() - 3)


class _Layer:
    def __init__(self, machine: Machine, op: ops.Convolution, weights: Shape, stored: ops.Stored) -> None:
        self._machine, self._op, self._weights, self._stored = machine, op, weights, stored
        self._version, self._density = -1, 1.0
        self._answers: dict[Shape, bool] = {}

    def sparse_wins(self, out: Shape) -> bool:
        source = self._stored.source
        if self._version != source.version:
            self._density, self._answers = _density(source.read(self._stored.sizes).ravel()), {}
            self._version = source.version
        if self._density > _DENSEST:
            return False
        out = (_coarse(out[0]), out[1], *map(_coarse, out[2:]))  # So that a new size seldom needs new estimates.
        if out not in self._answers:
            from caffepy.backends.cpu.lowering import break_even  # Dense nets start sooner without it.

            self._answers[out] = break_even.sparse_wins(self._machine, self._op, self._weights, out, self._density)
        return self._answers[out]


# A replay of a tape asks again, so a tape whose choices no longer suit the weights is passed over.
_sparse_wins = opaque(_Layer.sparse_wins)


def wants_sparse(lowering: Lowering, op: ops.Convolution, weights: Value, out: Shape) -> bool:
    """The plan holds only as long as the answer stays the same."""
    if not weights.constant:
        return False
    stored = [leaf.op for leaf in topological([weights], into_constants=True) if isinstance(leaf.op, ops.Stored)]
    if len(stored) != 1:  # What a layer makes of a single blob is a rearrangement, with the same zeros.
        return False
    layer = _Layer(lowering.program.machine, op, weights.shape, stored[0])
    wins = decided(_sparse_wins(layer, out))
    lowering.assumptions.append(lambda resolve: layer.sparse_wins(resolve(out)) == wins)
    return wins
