"""What a net's outputs say: classes, boxes, or only a shape and a range."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from caffepy.blob import Floats
from caffepy.errors import InputError
from caffepy.layers import LayerContext
from caffepy.net import Net
from caffepy.tools.batches import Sample

_MOST_LISTED_VALUES = 16


class Class(NamedTuple):
    number: int
    label: str | None
    score: float


class Box(NamedTuple):
    number: int
    label: str | None
    score: float
    corners: list[float]
    """x1, y1, x2, y2: in pixels for a picture, and otherwise as fractions."""


class Finding(NamedTuple):
    """One blob's part for one sample."""

    values: Floats
    classes: list[Class] | None = None
    boxes: list[Box] | None = None

    def as_json(self) -> dict[str, Any]:
        if self.classes is not None:
            return {"classes": [{"class": c.number, "label": c.label, "score": c.score} for c in self.classes]}
        if self.boxes is not None:
            return {
                "boxes": [{"class": b.number, "label": b.label, "score": b.score, "box": b.corners} for b in self.boxes]
            }
        summary: dict[str, Any] = {"shape": list(self.values.shape)}
        if self.values.size:
            with np.errstate(all="ignore"):
                summary |= {name: float(getattr(self.values, name)()) for name in ("min", "max", "mean")}
        if self.values.size <= _MOST_LISTED_VALUES:
            summary["values"] = self.values.ravel().tolist()
        return summary


class Interpreter:
    def __init__(
        self,
        net: Net,
        blobs: Sequence[str],
        labels: list[str] | None,
        top: int | None,
        min_score: float,
        *,
        decodes: bool = False,
    ) -> None:
        """`decodes` says that the caller makes boxes of the blobs, so that the labels may leave out the background."""
        self._labels = labels
        self._top = top
        self._min_score = min_score
        makers = {
            blob.storage: node.layer for node in net.structure.nodes if not node.layer.kind.view for blob in node.tops
        }
        self.makers: dict[str, LayerContext | None] = {name: makers.get(net.blob_named(name).storage) for name in blobs}
        self._counts = {name: self._class_count(name, net) for name in blobs}
        counts = set(self._counts.values())
        detects = decodes or any(map(self.detects, blobs))
        if labels and not counts & {len(labels), len(labels) + detects}:
            found = " or ".join(map(str, sorted(counts)))
            raise InputError(f"there are {len(labels)} labels, but the net's outputs have {found} classes")

    def made_by(self, name: str) -> str:
        layer = self.makers[name]
        return layer.type if layer else ""

    def detects(self, name: str) -> bool:
        return self.made_by(name) in ("DetectionOutput", "Yolov3DetectionOutput")

    def _class_count(self, name: str, net: Net) -> int:
        layer = self.makers[name]
        if layer and self.detects(name):
            spec = layer.spec
            plain = layer.type == "DetectionOutput"
            return (
                spec.detection_output_param.num_classes if plain else spec.yolov3_detection_output_param.num_classes + 1
            )
        blob = net.blobs[layer.spec.bottom[0] if layer and layer.type == "ArgMax" else name]
        return (*blob.shape, 1, 1)[1]

    def findings(self, name: str, values: Floats, samples: Sequence[Sample], axis: int | None) -> list[Finding]:
        """One for each sample, which lie along `axis`. A blob that has no such axis gives them all its whole."""
        if self.detects(name):
            rows = values.reshape(-1, 7)
            return [self.boxes(name, rows[rows[:, 0] == at], sample) for at, sample in enumerate(samples)]
        if axis is None:
            return [Finding(values)] * len(samples)
        if axis > 0:
            return [Finding(part) for part in np.split(values, len(samples), axis)]
        count = math.prod(values.shape[1:])
        labels = self._labels if len(self._labels or ()) == count else None
        is_vector = count > 1 and values.shape[1] == count
        if not (is_vector and (labels or self._top or self.made_by(name) == "Softmax")):
            return [Finding(values[at : at + 1]) for at in range(len(samples))]
        return [Finding(row, classes=self._classes(row.ravel(), labels)) for row in values]

    def _classes(self, scores: Floats, labels: list[str] | None) -> list[Class]:
        best = np.argsort(-scores, kind="stable")[: self._top or 5].tolist()
        return [Class(at, labels[at] if labels else None, float(scores[at])) for at in best]

    def boxes(self, name: str, rows: Floats, sample: Sample) -> Finding:
        """From DetectionOutput's rows, whose classes are those of that blob."""
        layer, labels = self.makers[name], list(self._labels or ())
        if layer and len(labels) == self._counts[name] - 1:
            labels.insert(layer.spec.detection_output_param.background_label_id, "background")
        rows = rows[(rows[:, 1] >= 0) & (rows[:, 2] >= self._min_score)]
        boxes = []
        for _, number, score, *corners in rows[np.argsort(-rows[:, 2], kind="stable")][: self._top].tolist():
            scaled = [corner * side for corner, side in zip(corners, (sample.size or (1, 1)) * 2, strict=True)]
            boxes.append(Box(int(number), labels[int(number)] if number < len(labels) else None, score, scaled))
        return Finding(rows, boxes=boxes)
