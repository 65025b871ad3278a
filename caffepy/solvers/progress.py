"""What a solver tells those who watch it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from caffepy.errors import ShapeError
from caffepy.net import Net


class Score(NamedTuple):
    """An output of a net."""

    name: str
    values: NDArray[np.floating]
    loss_weight: float


def scores(net: Net) -> list[Score]:
    blobs = {name: net.blobs[name] for name in net.outputs}
    return [Score(name, x.read().astype(np.float64), net.blob_loss_weights[name]) for name, x in blobs.items()]


def evaluate(
    net: Net, batches: int, *, readable: bool = True, before_batch: Callable[[], bool | None] = bool
) -> list[Score] | None:
    """The mean of each output over that many forward passes, or None once `before_batch` returns true."""
    totals: list[Score] = []
    wanted = [net.blobs[name].storage for name in net.outputs]
    for number in range(batches):
        if before_batch():
            return None
        net.engine.forward(net.engine.everything, wanted, only_wanted=not readable or number < batches - 1)
        latest = scores(net)
        totals = [_added(total, score) for total, score in zip(totals, latest, strict=True)] if number else latest
    return [total._replace(values=total.values / batches) for total in totals]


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
