"""A training run on a terminal."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from caffepy.solvers.progress import Score, Watcher

from .output import printable


class TrainingBar(Watcher):
    """It trains on when the terminal is gone."""

    def __init__(self, iterations: int) -> None:
        self._iterations = iterations
        self._bar: Any = None

    def started(self, iteration: int) -> None:
        from tqdm import tqdm

        self._bar = tqdm(total=self._iterations, initial=iteration, dynamic_ncols=True, smoothing=0.05)

    def stepped(self, iteration: int, loss: float, rate: float) -> None:
        self._bar.set_postfix_str(f"loss {loss:.4f}, lr {rate:.3g}", refresh=False)
        self._bar.update()

    def tested(self, iteration: int, number: int, outputs: Sequence[Score]) -> None:
        means = ", ".join(f"{name} {values.mean():.4f}" for name, values, _ in outputs if values.size)
        self.noted(f"Iteration {iteration}, test{f' {number}' if number else ''}: {means}")

    def noted(self, message: str) -> None:
        with suppress(OSError):
            if self._bar is None:
                print(printable(message), file=sys.stderr)
            else:
                self._bar.write(printable(message), file=sys.stderr)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
