"""How a pruned net's outputs and time differ from the original's."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from caffepy.blob import Floats
from caffepy.net import Net
from caffepy.tools.timing import time_forward

Batch = dict[str, Floats]

_TURNS, _TURN_MS = 4, 25


class Comparison(NamedTuple):
    samples: int
    scores: dict[str, dict[str, float]]
    """The mean of each scalar output, before and after."""
    drift: dict[str, float]
    """For each other output, the norm of its change over its own norm."""
    agreement: dict[str, float]
    """For each Softmax output, how often the best class is the same."""


class Reference:
    """The original's outputs, to compare one other net with."""

    def __init__(self, net: Net, batches: Iterator[Batch]) -> None:
        self._names, self._softmax_axes = names, _ = _comparable(net)
        self._held: list[tuple[Batch, Batch]] = []
        self._coming = ((batch, net.infer(batch, names)) for batch in batches)

    def run_ahead(self, most: int) -> bool:
        """Until it holds that many values. If it gets to the end, it says so and lets go of the net."""
        for pair in self._coming:
            self._held.append(pair)
            if (most := most - sum(x.size for blobs in pair for x in blobs.values())) < 0:
                return False
        return True

    def compare(self, net: Net) -> Comparison:
        sums: dict[str, Counter[str]] = {name: Counter() for name in self._names}
        samples = batches = 0
        for batch, olds in chain(self._held, self._coming):
            samples, batches = samples + size_of(batch), batches + 1
            for name, new in net.infer(batch, self._names).items():
                sums[name].update(_differences(olds[name], new, self._softmax_axes.get(name)))
        return Comparison(
            samples,
            {name: {key: x[key] / batches for key in ("before", "after")} for name, x in sums.items() if "after" in x},
            {name: math.sqrt(x["change"] / (x["norm"] or 1)) for name, x in sums.items() if "norm" in x},
            {name: x["same"] / x["picks"] for name, x in sums.items() if x["picks"]},
        )


def time_in_turns(nets: Sequence[Net], batch: Batch) -> list[float]:
    """The milliseconds of a pass of each. They take turns, so that other load on the machine hits them alike."""
    laps = [math.ceil(_TURN_MS / time_forward(net, batch, 1).min_ms) for net in nets]
    turns = [[time_forward(net, batch, n).median_ms for net, n in zip(nets, laps, strict=True)] for _ in range(_TURNS)]
    return [min(times) for times in zip(*turns, strict=True)]


def size_of(batch: Batch) -> int:
    return next((len(x) for x in batch.values() if x.ndim), 1) or 1


def _comparable(net: Net) -> tuple[list[str], dict[str, int]]:
    """The outputs, but for boxes and indices what they are chosen from; and the axes of those that a Softmax makes."""
    makers = {name: node.layer for node in net.structure.nodes for name in node.top_names}
    names = []
    for name in net.outputs:
        layer = makers[name]
        names += layer.spec.bottom[:2] if layer.type in ("ArgMax", "DetectionOutput") else [name]
    softmax = {name: makers[name].spec.softmax_param.axis for name in names if makers[name].type == "Softmax"}
    return list(dict.fromkeys(names)), softmax


def _differences(old: Floats, new: Floats, softmax_axis: int | None) -> dict[str, float]:
    if old.shape != new.shape:
        return {"change": math.nan, "norm": math.nan}
    if not old.ndim:
        return {"before": float(old), "after": float(new)}
    with np.errstate(all="ignore"):
        sums = {"change": np.square(new - old, dtype=np.float64).sum(), "norm": np.square(old, dtype=np.float64).sum()}
    if softmax_axis is not None and old.size:
        same = old.argmax(softmax_axis) == new.argmax(softmax_axis)
        sums |= {"same": same.sum(), "picks": same.size}
    return {key: float(value) for key, value in sums.items()}
