"""Counting multiply-adds."""

import math
from collections import Counter
from collections.abc import Hashable

from caffepy.graph import ops
from caffepy.graph.core import topological
from caffepy.net import Net
from caffepy.net.traces import Traced
from caffepy.prune.model import LINEAR, Model

Uses = dict[Hashable, float]
"""By the model's key, how many multiply-adds each weight of a linear layer takes part in."""


def traced_layers(net: Net) -> list[Traced]:
    """All but the host layers, at the net's present shapes."""
    net.reshape()
    segments = net.engine.segments(net.engine.everything)
    return [layer for each in segments if not each.host for layer in net.engine.trace(each.layers, each.shapes).layers]


def multiply_adds(layer: Traced) -> int:
    """In its convolutions and matrix products, for the whole batch."""
    total, bottoms = 0, set(layer.bottoms)
    for value in set(topological(layer.graph.tops, leaves=bottoms)) - bottoms:
        if isinstance(value.op, ops.MatMul):
            total += value.size * value.inputs[0].shape[1]
        elif isinstance(value.op, ops.Convolution | ops.TransposedConvolution):
            x, weights = value.inputs
            total += (value if isinstance(value.op, ops.Convolution) else x).size * math.prod(weights.shape[1:])
    return total


def batch_size(net: Net) -> int:
    fed = (node for node in net.structure.nodes if not (node.in_graph or node.bottoms))
    return next((top.shape[0] for node in fed for top in node.tops if top.shape), 1) or 1


def uses_per_sample(net: Net, model: Model) -> Uses:
    uses: Counter[Hashable] = Counter()
    for layer in (layer for layer in traced_layers(net) if layer.node.layer.type in LINEAR):
        uses[model.key(layer.node.name, 0)] += multiply_adds(layer) // max(1, layer.node.layer.blobs[0].count)
    return {key: count / batch_size(net) for key, count in uses.items()}
