"""Timing a net."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from caffepy.backends import DeviceBackend
from caffepy.blob import Floats
from caffepy.net import Net
from caffepy.net.stepper import Stepper

_SECONDS = 1.0
_LEAST_ITERATIONS = 5
_LAYER_LAPS = 3


class Timing(NamedTuple):
    first_ms: float
    """Includes planning, packing the weights, and compiling whatever is not cached."""
    median_ms: float
    min_ms: float
    iterations: int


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


class Passes:
    """Times a net's passes in milliseconds. Each kind of pass runs once before it is timed."""

    def __init__(self, net: Net) -> None:
        self._engine = engine = net.engine
        self._nodes = net.structure.nodes
        self._stepper = Stepper(engine)
        outputs = [net.blobs[name].storage for name in net.outputs]
        self._forward = partial(engine.forward, engine.everything, outputs, only_wanted=True)
        self._step = partial(self._stepper.step, accumulate=False, readable=False)
        self.learns = any(node.runs_backward for node in self._nodes)

    def _lap(self, run: Callable[[], object]) -> float:
        start = time.perf_counter()
        run()
        if isinstance(self._engine.backend, DeviceBackend):
            self._engine.backend.wait()
        return 1e3 * (time.perf_counter() - start)

    def _laps(self, run: Callable[[], object], count: int) -> Iterator[float]:
        self._lap(run)
        return (self._lap(run) for _ in range(count))

    def loss(self) -> float:
        self._forward()
        return self._stepper.loss()

    def forward(self, count: int) -> Iterator[float]:
        return self._laps(self._forward, count)

    def both(self, count: int) -> Iterator[float]:
        """Forward and backward, as the one plan that training runs."""
        return self._laps(self._step if self.learns else self._forward, count)

    def each_layer(self) -> list[tuple[str, float, float]]:
        """Name, forward and backward. Alone, a layer is fused with nothing, and converts its blobs' layouts itself."""
        engine, forward, backward = self._engine, [], []
        for at, node in enumerate(self._nodes):
            run = partial(engine.forward, range(at, at + 1), [top.storage for top in node.tops])
            forward.append(min(self._laps(run, _LAYER_LAPS)))
        for at, node in reversed(list(enumerate(self._nodes))):
            run = partial(engine.backward, range(at, at + 1))
            backward.append(min(self._laps(run, _LAYER_LAPS)) if node.runs_backward else 0)
        return list(zip((node.name for node in self._nodes), forward, backward[::-1], strict=True))
