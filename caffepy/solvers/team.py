"""What keeps the solvers of several ranks alike, besides their averaged gradients."""

from collections.abc import Sequence

import numpy as np

from caffepy import settings
from caffepy.blob import Parameter
from caffepy.errors import InputError
from caffepy.net import Net
from caffepy.ranks import Ranks


def common_seed(ranks: Ranks, seed: int | None) -> int | None:
    """The ranks take turns in one order of the data, so they have to shuffle alike."""
    return ranks.first(settings.next_seed()) if seed is None and ranks.size > 1 else seed


def check_alike(ranks: Ranks, net: Net, parameters: Sequence[Parameter]) -> None:
    own = net.settings.device == "cpu", net.settings.precision, [blob.shape for blob in parameters]
    everyones = ranks.gathered(own)
    if differing := [rank for rank, other in enumerate(everyones) if other != everyones[0]]:
        raise InputError(f"rank {differing[0]} has another net, kind of device or precision than rank 0")


def copy_first(ranks: Ranks, parameters: Sequence[Parameter]) -> None:
    """Weights and masks become rank 0's. Unlike processors round differently, which must not decide what is pruned."""
    for blob in parameters if ranks.size > 1 else ():
        ranks.copy_first(blob.data)
        alive = blob.connectivity
        bits = ranks.first(None if alive is None else np.packbits(alive))
        if ranks.rank:
            blob.connectivity = None if bits is None else np.unpackbits(bits, count=blob.count).reshape(blob.shape)


def average_statistics(ranks: Ranks, net: Net) -> None:
    """Each rank's BatchNorm has seen only its own batches."""
    for layer in (node.layer for node in net.structure.nodes if ranks.size > 1 and node.layer.stateful):
        for at in sorted(layer.statistics):
            total = layer.blobs[at].read().astype(np.float64)
            ranks.add(total)
            layer.blobs[at].data[...] = total / ranks.size
