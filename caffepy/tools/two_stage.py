"""What py-faster-rcnn's scripts do around a net that proposes regions: size the picture, and decode the boxes."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from caffepy.blob import Floats
from caffepy.graph import ops
from caffepy.layers.rcnn import proposal, python_proposal
from caffepy.net import Net

SHORTER_SIDE, LONGEST_SIDE = 600, 1000
_MOST_OVERLAP = 0.3


def fitted(height: int, width: int) -> tuple[int, int]:
    zoom = min(SHORTER_SIDE / min(height, width), LONGEST_SIDE / max(height, width))
    return max(1, round(height * zoom)), max(1, round(width * zoom))


class TwoStage(NamedTuple):
    """The names of a Faster R-CNN's or an R-FCN's blobs."""

    info: str
    regions: str
    chances: str | None
    deltas: str | None

    @staticmethod
    def of(net: Net) -> "TwoStage | None":
        for node in net.structure.nodes:
            if node.layer.kind.function in (proposal, python_proposal) and not net.unshaped_inputs:
                info = next((x for x in net.inputs if net.blobs[x].storage is node.bottoms[2].storage), "")
                heads = sorted(net.outputs, key=lambda name: "prob" not in name)
                shapes = [net.blobs[name].shape for name in heads]
                fits = [len(shape) for shape in shapes] == [2, 2] and shapes[1][1] in (8, 4 * shapes[0][1])
                return TwoStage(info, node.top_names[0], *(heads if fits else (None, None)))
        return None

    def detections(self, blobs: Mapping[str, Floats], info: Floats, least_score: float) -> Floats:
        """As DetectionOutput's rows. Class 0 is the background; with eight deltas, all others share a box."""
        assert self.chances and self.deltas
        corners, chances, size = blobs[self.regions][:, 1:].T, blobs[self.chances].T[1:], info[1::-1, None]
        deltas = blobs[self.deltas].T.reshape(blobs[self.deltas].shape[1] // 4, 4, corners.shape[1])[1:]
        sides = corners[2:] - corners[:2] + 1
        with np.errstate(over="ignore"):
            centres, halves = corners[:2] + sides * (deltas[:, :2] + 0.5), sides * np.exp(deltas[:, 2:]) / 2
        low, high = ((centres + sign * halves).clip(0, size - 1) for sign in (-1, 1))
        suppress = ops.Suppress(least_score, None, _MOST_OVERLAP, 1)
        (survivors,) = suppress.compute(np, np.concatenate([low, high + 1], 1)[None], chances[None])
        classes, ranks = np.nonzero(survivors >= 0)
        chosen = survivors[classes, ranks]
        boxes = np.concatenate([low / size, high / size], 1)[classes % len(low), :, chosen]
        return np.column_stack([0 * classes, classes + 1, chances[classes, chosen], boxes]).astype(np.float32)
