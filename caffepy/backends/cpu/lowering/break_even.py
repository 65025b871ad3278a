"""Whether the sparse kernels beat the dense ones on a layer, by estimates of their cycles.

The estimates were fitted on Zen 5, with each of its instruction sets.
"""

import math

import numpy as np

from caffepy.backends.cpu.lowering import product, sparse, tilings
from caffepy.backends.cpu.lowering.nonzeros import Bundles
from caffepy.backends.cpu.program import Machine
from caffepy.graph import ops
from caffepy.graph.core import Shape

_MARGIN = 0.87  # The estimates are off by about that much.


def _fetching(weights: int) -> float:
    """The least that dense weights take: from the last cache if they are few, from memory if they are many."""
    return weights * float(np.interp(weights, (2**20, 2**23), (0.17, 0.32)))


def _waiting(floats: int) -> float:
    """For inputs and outputs that outgrow the caches. Dense kernels multiply meanwhile, but sparse ones transpose."""
    return floats * float(np.interp(floats, (2**22, 2**24), (0, 0.8)))


def sparse_wins(machine: Machine, op: ops.Convolution, weights: Shape, out: Shape, density: float) -> bool:
    target, threads, pixels = machine.target, machine.threads, math.prod(out) // out[1]
    dense = _fetching(math.prod(weights))
    if sparse.is_one_row(op, pixels):  # Both kernels skip the same inputs.
        return sparse.row_cycles(machine, weights[0], weights[1], density) < _MARGIN * dense
    bundles = Bundles.of(target, weights, op.groups, product.tap_depth(op, weights[1]))
    split = sparse.best_split(target, threads, bundles, pixels)
    dense = max(dense, tilings.least_cycles(op, weights, out, target.lanes))
    waiting = _waiting(pixels * (op.groups * weights[1] * math.prod(op.window.stride) + weights[0]))
    return threads * sparse.thread_cycles(target, threads, bundles, pixels, density, split) + waiting < _MARGIN * dense
