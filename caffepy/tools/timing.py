"""Timing a net."""

import statistics
import time
from typing import NamedTuple

import numpy as np

from caffepy.blob import Floats
from caffepy.net import Net

_SECONDS = 1.0
_LEAST_ITERATIONS = 5


class Timing(NamedTuple):
    first_ms: float
    """Includes planning, packing the weights, and compiling whatever is not cached."""
    median_ms: float
    min_ms: float
    iterations: int


def random_inputs(net: Net, seed: int) -> dict[str, Floats]:
    """In [0, 1), which is also valid as a label or an id."""
    net.reshape()
    random = np.random.default_rng(seed)
    return {name: random.random(net.blobs[name].shape, np.float32) for name in net.inputs}


def time_forward(net: Net, inputs: dict[str, Floats], iterations: int | None) -> Timing:
    """With no number of iterations, for about a second."""

    def lap() -> float:
        start = time.perf_counter()
        net.infer(inputs)
        return 1e3 * (time.perf_counter() - start)

    first, laps = lap(), [lap()]
    deadline = time.perf_counter() + (0 if iterations else _SECONDS)
    while len(laps) < (iterations or _LEAST_ITERATIONS) or time.perf_counter() < deadline:
        laps.append(lap())
    return Timing(first, statistics.median(laps), min(laps), len(laps))
