"""Runs a net's passes on cached plans, and keeps pycaffe's promises while skipping what nobody reads.

docs/python.md states the promises.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from caffepy import backends
from caffepy.blob import Blob, Storage, Weights
from caffepy.graph.core import Array, Value
from caffepy.net.structure import Structure
from caffepy.net.traces import ForwardTrace, boundary, trace_backward
from caffepy.settings import Settings

T = TypeVar("T")
_MOST_CACHED = 128
_PASSES_WATCHED = 16  # For how long a blob stays in the plan once nobody reads it or holds a view of it.


class _Run:
    """A plan, tied to the storage that it reads and writes."""

    def __init__(self, backend: backends.Backend, writes: Mapping[Storage, Value]) -> None:
        self._plan = backend.compile(list(writes.values()))
        self._writes = writes
        self._reads: list[tuple[Any, Value]] = [(value.op.key, value) for value in self._plan.inputs]  # type: ignore[attr-defined]

    def __call__(self, copies: Mapping[Storage, Storage]) -> dict[Storage, Array]:
        """Reads a copy in place of a storage where there is one. Returns the results that it could not store itself."""
        inputs = [copies.get(storage, storage).view(value.shape) for storage, value in self._reads]
        for at, (storage, _) in enumerate(self._reads):
            if storage in self._writes and storage not in copies:
                inputs[at] = inputs[at].copy()
        outputs, loose = [], {}
        for at, (storage, value) in enumerate(self._writes.items()):
            if value.op.dynamic or isinstance(storage, Weights):
                loose[storage] = at
            outputs.append(np.empty(value.shape, np.float32) if storage in loose else storage.view(value.shape))
        self._plan.run(inputs, outputs)
        return {storage: outputs[at] for storage, at in loose.items()}


class _Segment(NamedTuple):
    """Layers that one plan covers: none but the last has tops whose shapes depend on the data."""

    layers: range
    boundary: list[Blob]
    needed_later: frozenset[Storage]
    copies: dict[Storage, Storage]
    """Of what the last pass read, to replay it from."""


class _Pending(NamedTuple):
    segment: _Segment
    trace: ForwardTrace
    skipped: frozenset[Storage]


class Engine:
    def __init__(self, structure: Structure, settings: Settings) -> None:
        self.lock = threading.RLock()
        self._structure = structure
        self._nodes = structure.nodes
        self._settings = settings
        self._cache: OrderedDict[Hashable, Any] = OrderedDict()
        self._copies: dict[int, dict[Storage, Storage]] = {}
        self._pending: list[_Pending] = []
        self._watched: dict[Storage, int] = {}
        self._passes = 0
        self._weights: list[Weights] = []
        self._weights_activity = self._weights_version = -1
        self._weights_lent = False
        self.reshape()
        structure.finish()
        if any(node.overwritten for node in self._nodes):
            self._cache.clear()
            self.reshape()
        for storage in {blob.storage for node in self._nodes if not node.is_input for blob in node.tops}:
            storage.observe(self)
        self.parameters_replaced()

    @cached_property
    def _backend(self) -> backends.Backend:
        return backends.create(self._settings)

    def parameters_replaced(self) -> None:
        """Some parameter has been given another storage."""
        with self.lock:
            if self._weights:
                self._cache.clear()
            self._weights = list({blob.storage: 0 for node in self._nodes for blob in node.layer.blobs})
            self._weights_activity = self._weights_version = -1
            for storage in self._weights:
                storage.observe(self)

    def _cached(self, key: Hashable, make: Callable[[], T]) -> T:
        if key in self._cache:
            self._cache.move_to_end(key)
        else:
            self._cache[key] = make()
            if len(self._cache) > _MOST_CACHED:
                self._cache.popitem(last=False)
        found: T = self._cache[key]
        return found

    def _trace(self, layers: range, given: list[Blob]) -> ForwardTrace:
        key = ("forward", layers, *[blob.shape for blob in given])
        return self._cached(key, lambda: ForwardTrace(self._nodes[layers.start : layers.stop]))

    def _segments(self, layers: range) -> list[_Segment]:
        stops = [at + 1 for at in layers[:-1] if self._nodes[at].layer.kind.dynamic]
        segments = []
        for start, stop in zip([layers.start, *stops], [*stops, layers.stop], strict=True):
            later = frozenset(blob.storage for node in self._nodes[stop : layers.stop] for blob in node.bottoms)
            given = boundary(self._nodes[start:stop])
            segments.append(_Segment(range(start, stop), given, later, self._copies.setdefault(start, {})))
        return segments

    def reshape(self) -> None:
        with self.lock:
            inputs = [blob for node in self._nodes if node.is_input for blob in node.tops]
            self._trace(range(len(self._nodes)), inputs).reshape_blobs()

    def forward(self, layers: range, wanted: Collection[Storage], *, only_wanted: bool = False) -> None:
        """With `only_wanted` the other blobs are left stale, rather than computed when somebody reads them."""
        with self.lock:
            self.fill_pending(lambda pending: not _covers(layers, pending.segment.layers))
            self._settle_weights()
            self._passes += 1
            for storage, last_read in list(self._watched.items()):
                if self._passes - last_read > _PASSES_WATCHED and not storage.lent:
                    del self._watched[storage]
            for segment in self._cached(layers, lambda: self._segments(layers)):
                self._run_segment(segment, wanted, only_wanted)

    def _run_segment(self, segment: _Segment, wanted: Collection[Storage], only_wanted: bool) -> None:
        trace = self._trace(segment.layers, segment.boundary)
        asked = (
            None if (trace.stateful or self._weights_lent) and not only_wanted else frozenset((*wanted, *self._watched))
        )
        run, skipped = self._cached((trace, asked), lambda: self._plan(segment, trace, asked))
        self._pending = [pending for pending in self._pending if pending.segment.layers.stop <= segment.layers.start
                         or pending.segment.layers.start >= segment.layers.stop]  # fmt: skip
        replayable = skipped and not only_wanted
        for storage, shape in trace.reads.items() if replayable else ():
            np.copyto(segment.copies.setdefault(storage, Storage()).view(shape), storage.view(shape))
        for prepare in trace.preparations:
            prepare()
        loose = run(segment.copies if replayable else {})
        trace.reshape_blobs()
        for storage, result in loose.items():
            if isinstance(storage, Weights):
                storage.assign(result)
            else:
                np.copyto(storage.view(result.shape), result)
                for blob in self._nodes[segment.layers[-1]].tops:
                    blob.shape = result.shape if blob.storage is storage else blob.shape
        if replayable:
            self._pending.append(_Pending(segment, trace, skipped))

    def _plan(
        self, segment: _Segment, trace: ForwardTrace, asked: Collection[Storage] | None
    ) -> tuple[_Run, frozenset[Storage]]:
        kept = {
            storage: value
            for storage, value in trace.writes.items()
            if asked is None
            or storage in asked
            or storage in segment.needed_later
            or storage in trace.reads
            or value.op.dynamic
        }
        return _Run(self._backend, kept | trace.updates), frozenset(trace.writes.keys() - kept.keys())

    def backward(self, layers: range) -> None:
        with self.lock:
            self.fill_pending()
            self._settle_weights()
            nodes = self._nodes[layers.start : layers.stop]
            blobs = [blob for node in nodes for blob in (*node.bottoms, *node.tops, *node.overwritten.values())]
            key = ("backward", layers, *[blob.shape for blob in blobs])
            self._cached(key, lambda: _Run(self._backend, trace_backward(nodes, self._structure.force_backward)))({})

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
            segment, trace, skipped = pending
            writes = {storage: value for storage, value in trace.writes.items() if storage in skipped}
            self._cached(("replay", trace, skipped), partial(_Run, self._backend, writes))(segment.copies)
            self._pending.remove(pending)


def _covers(outer: range, inner: range) -> bool:
    return outer.start <= inner.start and inner.stop <= outer.stop
