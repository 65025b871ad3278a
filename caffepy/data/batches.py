"""What all sources share: the batch, the order of an epoch, and making batches ahead of time."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, lru_cache
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from caffepy import settings
from caffepy.blob import Floats

A = TypeVar("A")
B = TypeVar("B")
_AHEAD = 3
_WORTH_A_THREAD = 3e-4  # Seconds for one picture.
# Keep the random numbers for different purposes apart.
SKIP, ORDER, AUGMENTATION = range(3)


class Batch(NamedTuple):
    arrays: Sequence[Floats]
    names: Sequence[str]
    """What to call each sample in an error."""


Source = Callable[[int, int], Batch]
"""From a seed and a number to that batch. Only one thread calls it at a time."""


def skipped(seed: int, most: int) -> int:
    """For `rand_skip`."""
    return int(np.random.default_rng([seed, SKIP]).integers(most)) if most else 0


@lru_cache(maxsize=16)
def shuffled(count: int, *seed: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed[0], ORDER, *seed[1:]]).permutation(count)


@cache
def _decoders(process: int) -> ThreadPoolExecutor:
    # Once glibc has freed a large block, it stops giving each picture's memory back to the system.
    np.empty(2**23, np.uint8)
    return ThreadPoolExecutor(settings.default_threads(), "caffepy-decode")


def in_parallel(function: Callable[[A], B], items: Iterable[A]) -> list[B]:
    """For decoding pictures, which releases the GIL. Over tiny ones, threads would only fight for it."""
    rest, results, start = iter(items), [], time.thread_time()
    for item in rest:
        results.append(function(item))
        if time.thread_time() - start > _WORTH_A_THREAD * len(results):
            break
    return [*results, *_decoders(os.getpid()).map(function, rest)]


class Prefetcher:
    """Makes the next batches in a thread, while the net computes. An error shows only when its batch is due."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.ship: Callable[[Floats], Floats] = np.asarray
        """Sends an array ahead to the net's device."""
        self._process = 0
        self._queue: deque[tuple[tuple[int, int], Future[Batch]]] = deque()

    def _make(self, seed: int, number: int) -> Batch:
        arrays, names = self._source(seed, number)
        return Batch([self.ship(array) for array in arrays], names)

    def peek(self, seed: int, number: int, ahead: int = 0, step: int = 1) -> Batch:
        """The batches that it makes ahead are `step` apart."""
        if self._process != os.getpid():  # A thread does not survive a fork.
            self._process, self._thread = os.getpid(), ThreadPoolExecutor(1, "caffepy-data")
            self._queue.clear()
        while self._queue and self._queue[0][0] != (seed, number):
            self._queue.popleft()[1].cancel()
        for later in range(number + len(self._queue) * step, number + ahead * step + 1, step):
            self._queue.append(((seed, later), self._thread.submit(self._make, seed, later)))
        return self._queue[0][1].result()

    def __call__(self, seed: int, number: int, step: int = 1) -> Batch:
        return self.peek(seed, number, _AHEAD, step)
