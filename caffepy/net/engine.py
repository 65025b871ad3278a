"""Runs a net's passes on cached plans, and keeps pycaffe's promises while skipping what nobody reads.

docs/python.md states the promises.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from caffepy import backends
from caffepy.blob import Blob, Shape, Storage, Weights
from caffepy.net.passes import ForwardPass, Run, Shapes
from caffepy.net.planner import Planner
from caffepy.net.structure import Structure
from caffepy.net.traces import ForwardTrace, boundary, trace_backward
from caffepy.settings import Settings

T = TypeVar("T")
_MOST_CACHED = 128
_PASSES_WATCHED = 16  # For how long a blob stays in the plan once nobody reads it or holds a view of it.


class _Segment(NamedTuple):
    """Layers that one plan covers: none but the last has tops whose shapes depend on the data."""

    layers: range
    boundary: list[Blob]
    always_kept: frozenset[Storage]
    stateful: bool
    copies: dict[Storage, Storage]
    """Of what the last pass read, to replay it from."""


class _Pending(NamedTuple):
    segment: _Segment
    shapes: tuple[Shape, ...]
    skipped: frozenset[Storage]


def _covers(outer: range, inner: range) -> bool:
    return outer.start <= inner.start and inner.stop <= outer.stop


class Engine:
    def __init__(self, structure: Structure, settings: Settings) -> None:
        self.lock = threading.RLock()
        self._structure = structure
        self._nodes = structure.nodes
        self._inputs = boundary(self._nodes)
        self._settings = settings
        self._cache: OrderedDict[Hashable, Any] = OrderedDict()
        self._copies: dict[int, dict[Storage, Storage]] = {}
        self._pending: list[_Pending] = []
        self._watched: dict[Storage, int] = {}
        self._passes = 0
        self._weights_lent = False
        self.reshape()
        structure.finish()
        if any(node.overwritten for node in self._nodes):
            self._cache.clear()
            self.reshape()
        for storage in {top.storage for node in self._nodes for top in node.computed_tops}:
            storage.observe(self)
        self._adopt_weights()

    @cached_property
    def _backend(self) -> backends.Backend:
        return backends.create(self._settings)

    def _adopt_weights(self) -> None:
        self._weights = {blob.storage for node in self._nodes for blob in node.layer.blobs}
        self._weights_activity = self._weights_version = -1
        for storage in self._weights:
            storage.observe(self)

    def parameters_replaced(self) -> None:
        """Some parameter has been given another storage."""
        self._cache.clear()
        self._adopt_weights()

    def _cached(self, key: Hashable, make: Callable[..., T], *arguments: Any) -> T:
        found: T | None = self._cache.get(key)
        if found is not None:
            self._cache.move_to_end(key)
            return found
        found = self._cache[key] = make(*arguments)
        if len(self._cache) > _MOST_CACHED:
            self._cache.popitem(last=False)
        return found

    def _trace(self, layers: range, shapes: Sequence[Shape]) -> ForwardTrace:
        return self._cached(("trace", layers, *shapes), ForwardTrace, self._nodes[layers.start : layers.stop], shapes)

    def _segments(self, layers: range) -> list[_Segment]:
        stops = [at + 1 for at in layers[:-1] if self._nodes[at].layer.kind.dynamic]
        segments = []
        for start, stop in zip([layers.start, *stops], [*stops, layers.stop], strict=True):
            nodes = self._nodes[start:stop]
            given, read_later = boundary(nodes), boundary(self._nodes[stop : layers.stop])
            dynamic = [top for node in nodes if node.layer.kind.dynamic for top in node.tops]
            kept = frozenset(blob.storage for blob in (*given, *read_later, *dynamic))
            stateful = any(node.layer.stateful for node in nodes)
            segments.append(_Segment(range(start, stop), given, kept, stateful, self._copies.setdefault(start, {})))
        return segments

    def reshape(self) -> None:
        with self.lock:
            planner = self._cached("shapes", Planner, self._plan_shapes)
            shapes = tuple([blob.shape for blob in self._inputs])
            self._cached((planner, shapes), planner, shapes).apply()

    def _plan_shapes(self, shapes: Sequence[Shape]) -> Shapes:
        return Shapes(self._trace(range(len(self._nodes)), shapes).shapes)

    def forward(self, layers: range, wanted: Collection[Storage], *, only_wanted: bool = False) -> None:
        """With `only_wanted` the other blobs are left stale, rather than computed when somebody reads them."""
        with self.lock:
            self.fill_pending(lambda pending: not _covers(layers, pending.segment.layers))
            self._settle_weights()
            self._passes += 1
            for storage, last_read in list(self._watched.items()):
                if self._passes - last_read > _PASSES_WATCHED and not storage.lent:
                    del self._watched[storage]
            for segment in self._cached(layers, self._segments, layers):
                keeps_all = (segment.stateful or self._weights_lent) and not only_wanted
                self._run_segment(segment, None if keeps_all else frozenset((*wanted, *self._watched)), only_wanted)

    def _run_segment(self, segment: _Segment, asked: frozenset[Storage] | None, only_wanted: bool) -> None:
        layers, shapes = segment.layers, tuple([blob.shape for blob in segment.boundary])
        planner = self._cached(
            ("planner", layers, asked, segment.always_kept), Planner, partial(self._plan, segment, asked)
        )
        forward = self._cached((planner, shapes), planner, shapes)
        self._pending = [
            pending
            for pending in self._pending
            if pending.segment.layers.stop <= layers.start or pending.segment.layers.start >= layers.stop
        ]
        replayable = forward.skipped and not only_wanted
        for blob in segment.boundary if replayable else ():
            if blob.storage not in segment.copies:
                segment.copies[blob.storage] = Storage()
            np.copyto(segment.copies[blob.storage].view(blob.shape), blob.storage.view(blob.shape))
        for prepare in forward.preparations:
            prepare()
        loose = forward.run(segment.copies if replayable else {})
        forward.shapes.apply()
        for storage, result in loose.items():
            if isinstance(storage, Weights):
                storage.assign(result)
            else:
                np.copyto(storage.view(result.shape), result)
                Shapes({top: result.shape for top in self._nodes[layers[-1]].tops if top.storage is storage}).apply()
        if replayable:
            self._pending.append(_Pending(segment, shapes, forward.skipped))

    def _plan(self, segment: _Segment, asked: frozenset[Storage] | None, shapes: Sequence[Shape]) -> ForwardPass:
        trace = self._trace(segment.layers, shapes)
        skipped = frozenset(() if asked is None else trace.writes.keys() - asked - segment.always_kept)
        kept = {storage: value for storage, value in trace.writes.items() if storage not in skipped}
        run = Run.compile(self._backend, kept | trace.updates)
        return ForwardPass(run, Shapes(trace.shapes), skipped, trace.preparations)

    def backward(self, layers: range) -> None:
        with self.lock:
            self.fill_pending()
            self._settle_weights()
            nodes, forced = self._nodes[layers.start : layers.stop], self._structure.force_backward
            blobs = [blob for node in nodes for blob in (*node.bottoms, *node.tops, *node.overwritten.values())]
            key = ("backward", layers, *[blob.shape for blob in blobs])
            self._cached(key, lambda: Run.compile(self._backend, trace_backward(nodes, forced)))({})

    def _settle_weights(self) -> None:
        if self._weights_lent or self._weights_activity != Weights.activity:
            self._weights_activity = Weights.activity
            for storage in self._weights:
                if storage.suspect:
                    storage.settle()
            self._weights_lent = any(storage.suspect for storage in self._weights)
            version = sum(storage.version for storage in self._weights)
            if version != self._weights_version:
                self._weights_version = version
                self._backend.weights_changed()

    def before_access(self, storage: Storage) -> None:
        with self.lock:
            if isinstance(storage, Weights):
                self.fill_pending()
            else:
                self._watched[storage] = self._passes
                self.fill_pending(lambda pending: storage in pending.skipped)

    def fill_pending(self, chosen: Callable[[_Pending], bool] = bool) -> None:
        """Compute the blobs that earlier passes skipped."""
        for pending in [*filter(chosen, self._pending)]:
            segment, shapes, skipped = pending
            self._cached(("replay", segment.layers, shapes, skipped), self._plan_replay, pending)(segment.copies)
            self._pending.remove(pending)

    def _plan_replay(self, pending: _Pending) -> Run:
        writes = self._trace(pending.segment.layers, pending.shapes).writes
        return Run.compile(self._backend, {key: value for key, value in writes.items() if key in pending.skipped})
