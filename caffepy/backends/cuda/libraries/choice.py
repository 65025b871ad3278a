"""Which engine gets a problem: the first that is advised or, with CAFFEPY_TUNE, the fastest. It is kept on disk."""

import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, lru_cache, partial
from itertools import accumulate, islice
from typing import Any

from caffepy import settings
from caffepy.backends import diskcache
from caffepy.backends.cuda.device import Device
from caffepy.backends.cuda.libraries.cublaslt import Cublaslt
from caffepy.backends.cuda.libraries.cudnn import Cudnn
from caffepy.backends.cuda.libraries.problem import Engine, Problem, Refused
from caffepy.backends.cuda.program import aligned

_MOST_KEPT = 2048
_CANDIDATES = 8
_REPEATS, _ROUNDS = 6, 3


class Chooser:
    """Use it inside `with device:`."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._libraries: dict[str, Cudnn | Cublaslt] = {"cudnn": Cudnn(), "cublaslt": Cublaslt()}
        policy = diskcache.source_digest("backends/cuda/libraries/*.py")[:16]
        facts = (device.capability, device.processors, *(x.version for x in self._libraries.values()), policy)
        self._path = settings.cache_dir() / "cuda" / f"engines-{'-'.join(map(str, facts))}.bin"
        self._changes: dict[str, Any] = {}
        self._known = self._stored()
        self.find = lru_cache(_MOST_KEPT)(self._find)

    def _stored(self) -> dict[str, Any]:
        """For each problem: a library, its choice, and whether that was timed."""
        return dict(json.loads(diskcache.read(self._path) or "{}"))

    def save(self) -> None:
        if self._changes:
            self._known = dict(list((self._stored() | self._changes).items())[-_MOST_KEPT:])
            self._changes = {}
            diskcache.write(self._path, json.dumps(self._known).encode())

    def _find(self, problem: Problem) -> Engine | None:
        key, tunes = json.dumps(problem), settings.tunes()
        if key in self._known:
            name, choice, timed = self._known[key]
            if timed or not tunes:
                with suppress(Refused):
                    return self._libraries[name].restore(problem, choice)
        candidates = self._candidates(problem)
        best = min(candidates, key=lambda pair: self._time(pair[1]), default=None) if tunes else next(candidates, None)
        if best is None:
            return None
        self._changes[key] = [best[0], best[1].choice, tunes]
        return best[1]

    def _candidates(self, problem: Problem) -> Iterator[tuple[str, Engine]]:
        for name in ("cublaslt", "cudnn") if math.prod(problem.y[2:]) == 1 else ("cudnn", "cublaslt"):
            for engine in islice(self._libraries[name].engines(problem), _CANDIDATES):
                if self._works(engine):
                    yield name, engine

    def _trial(self, engine: Engine) -> Callable[[], None]:
        """A launch on zeros."""
        device, problem = self._device, engine.problem
        sizes = [4 * problem.shape(name)[0] * problem.strides(name)[0] for name in problem.names]
        *starts, total = accumulate((aligned(size) for size in (sizes[0], engine.workspace, *sizes[1:])), initial=0)
        base = device.arena(total)
        device.clear(base, total)
        return partial(engine.__call__, [base + start for start in starts], device.stream.ptr)

    def _works(self, engine: Engine) -> bool:
        """A library may plan what it then refuses to start."""
        try:
            self._trial(engine)()
        except Refused:
            return False
        return True

    def _time(self, engine: Engine) -> float:
        """Inside a graph, or small kernels would only measure Python."""
        device, launch = self._device, self._trial(engine)
        graph, laps = device.capture(lambda: [launch() for _ in range(_REPEATS)]), []
        for _ in range(_ROUNDS):
            device.stream.synchronize()
            start = time.perf_counter()
            graph.launch(device.stream)
            device.stream.synchronize()
            laps.append(time.perf_counter() - start)
        return min(laps)


chooser = cache(Chooser)
