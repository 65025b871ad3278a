"""The ways in which NVCaffe has stored a BatchNorm. The layers given here must have their types."""

from collections.abc import Sequence

import numpy as np

from caffepy.formats.netproto import StoredLayer

WEIGHT = 2
"""The blob by which BVLC Caffe divides the statistics."""
_OLD_POSITIONS = (2, 3, 4, 0, 1)


def has_five_blobs(layer: StoredLayer) -> bool:
    return layer.type == "BatchNorm" and layer.blobs.keys() == {*range(5)}


def in_current_order(layers: Sequence[StoredLayer]) -> list[StoredLayer]:
    """Before 0.16 the gain and the offset came first. A layer of one channel does not show it, so the others decide."""

    def lead(layer: StoredLayer) -> int:
        return layer.blobs[2].data.size - layer.blobs[4].data.size

    mostly_old = sum(lead(layer) for layer in layers if has_five_blobs(layer)) > 0
    return [
        layer._replace(blobs={new: layer.blobs[old] for new, old in enumerate(_OLD_POSITIONS)})
        if has_five_blobs(layer) and (lead(layer) or mostly_old) > 0
        else layer
        for layer in layers
    ]


def has_stale_weight(layer: StoredLayer) -> bool:
    """NVCaffe stores finished statistics, and leaves the weight as it was in the file that it started from."""
    if not (layer.from_nvcaffe and layer.type == "BatchNorm" and layer.blobs.keys() == {*range(3)}):
        return False
    weight = layer.blobs[WEIGHT].data
    return weight.size == 1 and weight.item() != 1


def with_true_weight(layer: StoredLayer) -> StoredLayer:
    """So that it means the same to a reader who cannot tell that NVCaffe wrote it."""
    if not has_stale_weight(layer):
        return layer
    stale = layer.blobs[WEIGHT]
    return layer._replace(blobs=layer.blobs | {WEIGHT: stale._replace(data=np.ones_like(stale.data))})
