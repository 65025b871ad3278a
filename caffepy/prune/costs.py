"""Counting weights, zeros and multiply-adds."""

import math
from collections import Counter
from collections.abc import Hashable

import numpy as np

from caffepy.formats.reals import Reals, bits, chunks
from caffepy.net import Net
from caffepy.prune.model import LINEAR, Model
from caffepy.prune.patches import channel_axis

Uses = dict[Hashable, float]
"""By the model's key, how many multiply-adds each weight of a linear layer takes part in."""


def count_zeros(values: Reals) -> int:
    unsigned = bits(values).reshape(-1)
    return values.size - sum(int(np.count_nonzero(unsigned[chunk] << 1)) for chunk in chunks(values.size))


def uses_per_sample(net: Net, model: Model) -> Uses:
    net.reshape()
    samples = next((blob.shape[0] for name in net.inputs if (blob := net.blobs[name]).shape), 1) or 1
    uses: Counter[Hashable] = Counter()
    for node in (node for node in net.structure.nodes if node.layer.type in LINEAR):
        for blob in node.bottoms if node.layer.type == "Deconvolution" else node.tops:
            axis = channel_axis(node.layer.spec, len(node.bottoms[0].shape))
            uses[model.key(node.name, 0)] += math.prod(blob.shape[:axis] + blob.shape[axis + 1 :])
    return {key: count / samples for key, count in uses.items()}
