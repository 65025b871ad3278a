"""Averaging gradients over the ranks, as ops in a training step's plan.

Gradients are sent in buckets, each as soon as the backward pass has made it, and travel while that pass goes on.
"""

from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from caffepy.backends.devices import open_gpu
from caffepy.blob import Shape, Storage
from caffepy.graph import ops
from caffepy.graph.core import Array, Op, Value
from caffepy.ranks import Ranks

BUCKET = 2**21
"""In floats. A bucket closes once it has this many."""
Wait = Callable[[], object]


class _Bucket:
    def __init__(self, size: int, start: Callable[[Array], Wait]) -> None:
        self.size = size
        self._start = start
        self._memory: Array = None
        self._wait: Wait = bool

    def send(self, xp: Any, parts: tuple[Array, ...]) -> None:
        if self._memory is None:
            self._memory = xp.empty(self.size, xp.float32)
        xp.concatenate(parts, out=self._memory)
        self._wait = self._start(self._memory)

    def receive(self) -> Array:
        self._wait()
        return self._memory


@dataclass(frozen=True)
class _Send(Op):
    """Its result means nothing, and only makes `_Receive` come later."""

    bucket: _Bucket
    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        return (1,)

    def compute(self, xp: Any, *arrays: Array) -> Array:
        self.bucket.send(xp, arrays)
        return xp.zeros(1)


@dataclass(frozen=True)
class _Receive(Op):
    """The sum of a bucket. It reads every `_Send`, so nothing waits before all are on their way."""

    bucket: _Bucket
    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        return (self.bucket.size,)

    def compute(self, xp: Any, *arrays: Array) -> Array:
        return self.bucket.receive()


class Exchange:
    def __init__(self, ranks: Ranks) -> None:
        self._ranks = ranks
        self._buckets: dict[Hashable, _Bucket] = {}
        self._gpus: dict[str, Callable[[Array], Wait]] = {}

    @cached_property
    def _courier(self) -> ThreadPoolExecutor:
        """MPI moves data only inside its calls, so a thread stays in one while the kernels run."""
        return ThreadPoolExecutor(1, "caffepy-exchange")

    def _starter(self, device: str, overlaps: bool) -> Callable[[Array], Wait]:
        if device != "cpu":
            from caffepy.backends.cuda.collectives import Adder

            if device not in self._gpus:
                self._gpus[device] = Adder(open_gpu(device), self._ranks)
            return self._gpus[device]
        if overlaps:
            return lambda array: self._courier.submit(self._ranks.add, array).result
        return lambda array: lambda: self._ranks.add(array)

    def averaged(self, diffs: Mapping[Storage, Value], device: str) -> dict[Storage, Value]:
        """They come in the order of the backward pass."""
        groups: list[dict[Storage, Value]] = []
        for storage, value in diffs.items():
            if not groups or sum(x.size for x in groups[-1].values()) >= BUCKET:
                groups.append({})
            groups[-1][storage] = value
        start, buckets, sent = self._starter(device, len(groups) > 1), [], []
        for group in groups:
            bucket = _Bucket(sum(x.size for x in group.values()), start)
            buckets.append(self._buckets.setdefault((device, len(groups), *group), bucket))
            sent.append(_Send(buckets[-1])(*(ops.flatten(x, 0, x.rank) for x in group.values())))
        means = {}
        for group, bucket in zip(groups, buckets, strict=True):
            sums = ops.split(_Receive(bucket)(*sent), 0, [x.size for x in group.values()])
            for (storage, value), total in zip(group.items(), sums, strict=True):
                means[storage] = ops.apply(lambda x: x / self._ranks.size, ops.reshape(total, value.shape))
        return means
