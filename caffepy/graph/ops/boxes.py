"""Choosing among overlapping boxes."""

from dataclasses import dataclass
from typing import Any

from caffepy.graph.core import Array, Op, Shape


@dataclass(frozen=True)
class Suppress(Op):
    """Greedy non-maximum suppression, for each image and class.

    Boxes are (images, 1 or classes, 4, boxes), as x1, y1, x2, y2; scores are (images, classes, boxes).
    The candidates are the `top_k` best above `least_score`, the first of equals first. The result
    lists the survivors of each image and class from best to worst, and then -1.
    """

    least_score: float
    top_k: int | None
    most_overlap: float
    decay: float
    """Multiplies `most_overlap` after each survivor, while that is above 0.5."""
    most_survivors: int | None = None
    foldable = False

    def candidates(self, boxes: int) -> int:
        return boxes if self.top_k is None else min(boxes, self.top_k)

    def shape(self, *shapes: Shape) -> Shape:
        images, classes, count = *shapes[1][:2], self.candidates(shapes[1][2])
        return images, classes, count if self.most_survivors is None else min(count, self.most_survivors)

    def compute(self, xp: Any, *arrays: Array) -> Array:
        boxes, scores = arrays
        result = xp.full(self.shape(boxes.shape, scores.shape), -1)
        for image, label in xp.ndindex(*scores.shape[:2]):
            (candidates,) = xp.nonzero(scores[image, label] > self.least_score)
            candidates = candidates[xp.argsort(-scores[image, label, candidates], kind="stable")][: self.top_k]
            survivors = self._survivors(xp, boxes[image, label % boxes.shape[1]][:, candidates])
            result[image, label, : len(survivors)] = candidates[survivors]
        return result

    def _survivors(self, xp: Any, corners: Array) -> list[int]:
        low, high = corners[:2], corners[2:]
        areas = (high - low).prod(0)
        worst_overlap = xp.zeros_like(areas)
        limit, survivors = self.most_overlap, list[int]()
        for at in range(len(areas)):
            if worst_overlap[at] <= limit and len(survivors) != self.most_survivors:
                survivors.append(at)
                sides = xp.minimum(high, high[:, at, None]) - xp.maximum(low, low[:, at, None])
                shared = sides.prod(0)
                overlap = xp.where((sides > 0).all(0), shared / (areas + areas[at] - shared), 0)
                worst_overlap = xp.fmax(worst_overlap, overlap)
                limit *= self.decay if self.decay < 1 and limit > 0.5 else 1
        return survivors
