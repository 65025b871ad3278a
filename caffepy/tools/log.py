"""Caffe's training log, in the form that its parsers read."""

import os
import time
from collections.abc import Callable, Sequence
from datetime import datetime

from caffepy.solvers.progress import Score, Watcher


def score_lines(outputs: Sequence[Score]) -> list[str]:
    """One for each element."""
    return [
        f"{name} = {value:g}" + (f" (* {weight:g} = {weight * value:g} loss)" if weight else "")
        for name, values, weight in outputs
        for value in values.flat
    ]


class CaffeLog(Watcher):
    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._last_display: tuple[int, float] | None = None

    def noted(self, message: str) -> None:
        self._write(f"I{datetime.now():%m%d %H:%M:%S.%f} {os.getpid():5} solver.py:0] {' '.join(message.splitlines())}")

    def started(self, iteration: int) -> None:
        self._last_display = iteration, time.perf_counter()

    def displayed(self, iteration: int, loss: float, rate: float, outputs: Sequence[Score]) -> None:
        now = time.perf_counter()
        then, since = self._last_display or (iteration, now)
        pace = f"{(iteration - then) / max(now - since, 1e-9):g} iter/s, {now - since:g}s/{iteration - then} iters"
        self._last_display = iteration, now
        self.noted(f"Iteration {iteration} ({pace}), loss = {loss:g}")
        self._outputs("Train", outputs)
        self.noted(f"Iteration {iteration}, lr = {rate:g}")

    def tested(self, iteration: int, number: int, outputs: Sequence[Score]) -> None:
        self.noted(f"Iteration {iteration}, Testing net (#{number})")
        self._outputs("Test", outputs)

    def _outputs(self, phase: str, outputs: Sequence[Score]) -> None:
        for number, line in enumerate(score_lines(outputs)):
            self.noted(f"    {phase} net output #{number}: {line}")
