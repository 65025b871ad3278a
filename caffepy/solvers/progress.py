"""What a solver tells those who watch it."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from caffepy.errors import ShapeError
from caffepy.net import Net
from caffepy.ranks import Ranks


class Score(NamedTuple):
    """An output of a net."""

    name: str
    values: NDArray[np.floating]
    loss_weight: float


def scores(net: Net) -> list[Score]:
    blobs = {name: net.blobs[name] for name in net.outputs}
    return [Score(name, x.read().astype(np.float64), net.blob_loss_weights[name]) for name, x in blobs.items()]


def _batches_are_independent(net: Net) -> bool:
    """Not if Python chooses or records them, or if a layer carries state from one to the next."""
    layers = [node.layer for node in net.structure.nodes]
    return not any(x.carried or x.type in ("Python", "HDF5Output", "MemoryData") for x in layers)


def evaluate(
    net: Net,
    batches: int,
    *,
    readable: bool = True,
    before_batch: Callable[[], bool | None] = bool,
    ranks: Ranks | None = None,
) -> list[Score] | None:
    """The mean of each output over that many forward passes, or None once `before_batch` returns true.

    The ranks share the passes if they can, and otherwise leave them to the first.
    """
    ranks = ranks or Ranks()
    sharers = ranks.size if _batches_are_independent(net) else 1
    starts = [stream.position for stream in net.structure.streams]
    net.structure.take_turns(ranks.rank, sharers)
    own = len(range(ranks.rank, batches, sharers)) if ranks.rank < sharers else 0
    shares = ranks.gathered(_totals(net, own, readable, before_batch))
    for stream, start in zip(net.structure.streams, starts, strict=True) if sharers > 1 else ():
        stream.position = start + batches
    if any(share is None for share in shares):
        return None
    totals = [reduce(_added, parts) for parts in zip(*filter(None, shares), strict=True)]
    return [total._replace(values=total.values / batches) for total in totals]


def _totals(net: Net, batches: int, readable: bool, before_batch: Callable[[], bool | None]) -> list[Score] | None:
    totals: list[Score] = []
    wanted = [net.blobs[name].storage for name in net.outputs]
    for number in range(batches):
        if before_batch():
            return None
        net.engine.forward(net.engine.everything, wanted, only_wanted=not readable or number < batches - 1)
        latest = scores(net)
        totals = [_added(total, score) for total, score in zip(totals, latest, strict=True)] if number else latest
    return totals


def mean_scores(net: Net, ranks: Ranks) -> list[Score]:
    """Over the ranks, for outputs that are single numbers. Others are this rank's."""
    own_scores = scores(net)
    everyones = ranks.gathered([score.values if score.values.size == 1 else None for score in own_scores])
    return [
        own._replace(values=np.mean(values, 0)) if all(x is not None for x in values) else own
        for own, *values in zip(own_scores, *everyones, strict=True)
    ]


def _added(total: Score, score: Score) -> Score:
    if total.values.shape != score.values.shape:
        raise ShapeError(f'the output "{total.name}" has no mean, since its shape changes from batch to batch')
    return total._replace(values=total.values + score.values)


class Watcher:
    """Subclasses override what they care about."""

    def started(self, iteration: int) -> None:
        """`solve` begins."""

    def stepped(self, iteration: int, loss: float, rate: float) -> None:
        """At every iteration, with the loss smoothed over `average_loss`."""

    def displayed(self, iteration: int, loss: float, rate: float, outputs: Sequence[Score]) -> None:
        """Every `display` iterations."""

    def tested(self, iteration: int, number: int, outputs: Sequence[Score]) -> None:
        """For each test net."""

    def noted(self, message: str) -> None:
        """Anything else, in the words of Caffe's log."""
