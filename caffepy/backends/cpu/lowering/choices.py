"""Whether a layer's weights have enough zeros for the sparse kernels to win.

The answer follows from the present weights and sizes alone, so no result depends on what ran before.
Costs are cycles, fitted on Zen 5 with each of its instruction sets.
"""

import math
from functools import cache

import numpy as np

from caffepy.backends.cpu.lowering import product, sparse, winograd
from caffepy.backends.cpu.lowering.context import Lowering
from caffepy.backends.cpu.lowering.nonzeros import Bundles
from caffepy.backends.cpu.program import Machine
from caffepy.graph import ops
from caffepy.graph.core import Array, Shape, Value, topological
from caffepy.graph.sizes import decided, opaque

_MARGIN = 0.8  # For the errors of the estimates, and for other processors.
_DENSEST = 0.6
_GLANCE, _SAMPLE = 32, 4096
_CYCLES_TO_FETCH_A_WEIGHT = (2**21, 2**23), (0.17, 0.32)  # From the last cache, and from memory, by their number.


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


class _Layer:
    def __init__(self, machine: Machine, op: ops.Convolution, weights: Shape, stored: ops.Stored) -> None:
        self._machine, self._op, self._weights, self._stored = machine, op, weights, stored
        self._version, self._density = -1, 1.0

    def sparse_wins(self, out: Shape) -> bool:
        source = self._stored.source
        if self._version != source.version:
            self._density, self._version = _density(source.view(self._stored.sizes).ravel()), source.version
        if self._density > _DENSEST:
            return False
        pixels = math.prod(out) // out[1]
        one_row = pixels == self._op.groups == 1 and product.is_pointwise(self._op.window)
        ours, dense = self._row_cycles() if one_row else self._tile_cycles(out, pixels)
        return ours < _MARGIN * dense

    def _fetching(self) -> float:
        count = math.prod(self._weights)
        return count * float(np.interp(count, *_CYCLES_TO_FETCH_A_WEIGHT))

    def _row_cycles(self) -> tuple[float, float]:
        """Both kernels skip the same inputs, so these count them all."""
        outputs, depth, *_ = self._weights
        return sparse.row_cycles(self._machine, outputs, depth, self._density), self._fetching()

    def _tile_cycles(self, out: Shape, pixels: int) -> tuple[float, float]:
        op, weights, target, threads = self._op, self._weights, self._machine.target, self._machine.threads
        bundles = Bundles.of(target, weights, op.groups, product.tap_depth(op, weights[1]))
        split = sparse.best_split(target, threads, bundles, pixels)
        ours = sparse.thread_cycles(target, threads, bundles, pixels, self._density, split)
        return ours * threads, max(winograd.least_cycles(op, weights, out, target.lanes), self._fetching())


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
