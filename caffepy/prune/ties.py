"""Which channels have to go together, which have to stay, and which of the rest matter least."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from caffepy.prune.masks import Mask

Ids = NDArray[np.intp]


class Partition(NamedTuple):
    """Sets of channels that each lose their own share, such as the groups of a convolution."""

    parts: Sequence[Ids]
    must_balance: str
    """The reason to give if the parts cannot all keep the same number, or nothing if they need not."""


class Ties:
    """Every channel has a number. Those that are tied go or stay as one."""

    def __init__(self) -> None:
        self._parents: list[int] = []
        self._pins: list[tuple[Ids, str]] = []
        self._partitions: list[Partition] = []
        self._worth: dict[Hashable, tuple[Ids, NDArray[np.float64]]] = {}

    def new(self, count: int) -> Ids:
        start = len(self._parents)
        self._parents += range(start, start + count)
        return np.arange(start, start + count)

    def _root(self, channel: int) -> int:
        parents = self._parents
        while parents[channel] != channel:
            parents[channel] = parents[parents[channel]]
            channel = parents[channel]
        return channel

    def tie(self, first: Ids, second: Ids) -> None:
        for pair in zip(first.tolist(), second.tolist(), strict=True):
            low, high = sorted(map(self._root, pair))
            self._parents[high] = low

    def pin(self, ids: Ids, reason: str) -> None:
        self._pins.append((ids, reason))

    def partition(self, parts: Sequence[Ids], must_balance: str = "") -> None:
        self._partitions.append(Partition(parts, must_balance))

    def credit(self, reader: Hashable, ids: Ids, worth: NDArray[np.float64]) -> None:
        """What these channels contribute to one reader. Every reader has one vote in all."""
        self._worth.setdefault(reader, (ids, worth / (worth.sum() or 1)))

    def choose(self, fraction: float) -> tuple[Mask, NDArray[np.object_]]:
        """For each channel whether it stays, and the reason if it had to."""
        roots = np.array([self._root(channel) for channel in range(len(self._parents))], np.intp)
        reasons = np.full(len(roots), "", object)
        for ids, reason in reversed(self._pins):
            reasons[roots[ids]] = reason
        worth = np.zeros(len(roots))
        for ids, share in self._worth.values():
            np.add.at(worth, roots[ids], share)
        pools = self._pools(roots)
        while True:
            stays = np.ones(len(roots), np.bool_)
            for pool in pools:
                free = pool[reasons[pool] == ""]
                count = max(0, min(round(fraction * len(free)), len(free) - 1))
                stays[free[np.argsort(worth[free], kind="stable")[:count]]] = False
            stays = stays[roots]
            uneven = [x for x in self._partitions if x.must_balance and len({stays[y].sum() for y in x.parts}) > 1]
            if not uneven:
                return stays, reasons[roots]
            for parts, reason in uneven:
                members = roots[np.concatenate(parts)]
                reasons[members[reasons[members] == ""]] = reason

    def _pools(self, roots: Ids) -> list[Ids]:
        """The channels that lie in the same parts compete, so that every part loses the same fraction."""
        places: defaultdict[int, list[int]] = defaultdict(list)
        for place, part in enumerate(part for parts, _ in self._partitions for part in parts):
            for root in roots[part].tolist():
                places[root].append(place)
        pools: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
        for root, found in places.items():
            pools[tuple(found)].append(root)
        return [np.array(pool) for pool in pools.values()]
