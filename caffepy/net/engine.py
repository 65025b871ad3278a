"""Runs a net's passes on cached plans, and keeps pycaffe's promises while skipping what nobody reads.

docs/python.md states the promises.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from caffepy import backends, locks, settings
from caffepy.backends import DeviceBackend, Pass
from caffepy.blob import Floats, Shape, Storage, Weights
from caffepy.errors import IndexRangeError
from caffepy.graph import ops
from caffepy.graph.core import Value
from caffepy.layers.data import Feed
from caffepy.net import collector, segments
from caffepy.net.estate import Estate
from caffepy.net.node import Node
from caffepy.net.passes import ForwardPass, Shapes, compile_pass
from caffepy.net.planner import Planner
from caffepy.net.segments import Segment
from caffepy.net.structure import Structure
from caffepy.net.traces import ForwardTrace, read, trace_backward
from caffepy.settings import Settings

T = TypeVar("T")
_MOST_CACHED = 128
_CACHED_PER_CUT = 16  # Each host layer or dynamic one starts a segment, and all their plans have to stay.
_PASSES_WATCHED = 16  # For how long a blob stays in the plan once nobody reads it or holds a view of it.


class Pending(NamedTuple):
    """Storage that a pass skipped, and how to compute it after all."""

    layers: range | None
    """A forward pass over these makes it obsolete."""
    skipped: frozenset[Storage]
    key: Hashable
    """Tells its graph from others."""
    graph: Callable[[], Mapping[Storage, Value]]
    copies: Mapping[Storage, Storage]
    reads_weights: bool

    def writes(self) -> dict[Storage, Value]:
        return {storage: value for storage, value in self.graph().items() if storage in self.skipped}


class Callbacks(NamedTuple):
    """Each is called with a layer's number. While there are any, passes run a layer at a time."""

    before_forward: list[Callable[[int], object]]
    after_forward: list[Callable[[int], object]]
    before_backward: list[Callable[[int], object]]
    after_backward: list[Callable[[int], object]]


def _one_by_one(
    layers: Iterable[int], before: Sequence[Callable[[int], object]], after: Sequence[Callable[[int], object]]
) -> Iterator[range]:
    for at in layers:
        for callback in before:
            callback(at)
        yield range(at, at + 1)
        for callback in after:
            callback(at)


def _covers(outer: range, inner: range | None) -> bool:
    return inner is not None and outer.start <= inner.start and inner.stop <= outer.stop


class Engine:
    def __init__(self, structure: Structure, choose: Callable[[], Settings]) -> None:
        """`choose` is asked again whenever pycaffe's switches have changed."""
        self.lock = locks.new()
        self.structure = structure
        self.everything = range(len(structure.nodes))
        self.pending: list[Pending] = []
        self.callbacks = Callbacks([], [], [], [])
        self._nodes = structure.nodes
        self._choose = choose
        self._mode = settings.default_device
        self.settings = choose()
        self._cache: OrderedDict[Hashable, Any] = OrderedDict()
        cuts = sum(bool(node.host or node.layer.kind.dynamic) for node in self._nodes)
        self._most_cached = max(_MOST_CACHED, _CACHED_PER_CUT * cuts)
        self._copies: defaultdict[int, defaultdict[Storage, Storage]] = defaultdict(partial(defaultdict, Storage))
        self._watched: dict[Storage, int] = {}
        self._passes = 0
        self._weights_lent = False
        self._trains = False
        if self.settings.device != "cpu":
            self._use(backends.create(self.settings))  # Now, so that a missing GPU is reported at once.
        self.reshape()
        structure.finish()
        if any(node.overwritten for node in self._nodes):
            self._cache.clear()
            self.reshape(hosts=False)
        computed = {top.storage for node in self._nodes for top in node.computed_tops}
        for storage in computed | {blob.diff_storage for node in self._nodes for blob in node.bottoms}:
            storage.observe(self)
        self._adopt_weights()

    @locks.cached_property
    def backend(self) -> backends.Backend | DeviceBackend:
        return backends.create(self.settings)

    def _use(self, backend: backends.Backend | DeviceBackend) -> None:
        self.backend = backend
        for node in self._nodes:
            if isinstance(node.host, Feed):
                node.host.batches.ship = self.ship

    @property
    def ship(self) -> Callable[[Floats], Floats]:
        """Sends an input ahead to the device, from any thread."""
        return self.backend.ship if isinstance(self.backend, DeviceBackend) else np.asarray

    def follow_mode(self) -> None:
        """As in pycaffe, `set_mode_gpu` also moves the nets that exist already."""
        if self._mode != settings.default_device:
            with self.lock:
                if (chosen := self._choose()).device != self.settings.device:
                    self.fill_pending()
                    self._use(backends.create(chosen))
                    self.settings = chosen
                    self._cache.clear()
                self._mode = settings.default_device

    def expect_updates(self) -> None:
        """A solver will change the weights after every pass."""
        self._trains = True
        if self._weights_vary:
            self._cache.clear()

    @property
    def _weights_vary(self) -> bool:
        """Constants are made from the host's copy, so on a device each update would send all weights there and back."""
        return self._trains and self.settings.device != "cpu"

    def compile(self, writes: Mapping[Storage, Value], *, in_place: bool = False) -> Pass:
        return compile_pass(self.backend, writes, in_place=in_place)

    def _adopt_weights(self) -> None:
        self._weights = {blob.storage for node in self._nodes for blob in node.layer.blobs}
        self._weights_activity = self._weights_version = -1
        for storage in self._weights:
            storage.observe(self)

    def parameters_replaced(self) -> None:
        """Some parameter has been given another storage."""
        self._cache.clear()
        self._adopt_weights()

    def cached(self, key: Hashable, make: Callable[..., T], *arguments: Any) -> T:
        found: T | None = self._cache.get(key)
        if found is not None:
            self._cache.move_to_end(key)
            return found
        with collector.paused():
            found = self._cache[key] = make(*arguments)
        if len(self._cache) > self._most_cached:
            self._cache.popitem(last=False)
        return found

    def segments(self, layers: range) -> list[Segment]:
        return self.cached(layers, segments.split, self._nodes, layers)

    def trace(self, layers: range, shapes: Sequence[Shape]) -> ForwardTrace:
        make = partial(ForwardTrace, training=self._weights_vary)
        return self.cached(("trace", layers, *shapes), make, self._nodes[layers.start : layers.stop], shapes)

    def reshape(self, *, hosts: bool = True) -> None:
        """Python layers may draw their data in `reshape`, so it is called exactly as often as in Caffe."""
        with self.lock:
            for segment in self.segments(self.everything):
                if segment.host and hosts:
                    segment.host.reshape_on_host()
                elif not segment.host:
                    planner = self.cached(("shapes", segment.layers), Planner, partial(self._plan_shapes, segment))
                    self.cached((planner, segment.shapes), planner, segment.shapes).apply()

    def _plan_shapes(self, segment: Segment, shapes: Sequence[Shape]) -> Shapes:
        return Shapes(self.trace(segment.layers, shapes).shapes)

    def begin_pass(self, wanted: Iterable[Storage]) -> frozenset[Storage]:
        """What the pass has to compute: what is wanted, and what users hold or keep reading."""
        self._passes += 1
        for storage, last_read in list(self._watched.items()):
            if self._passes - last_read > _PASSES_WATCHED and not storage.lent:
                del self._watched[storage]
        return frozenset((*wanted, *self._watched))

    def forward(self, layers: range, wanted: Collection[Storage], *, only_wanted: bool = False) -> None:
        """With `only_wanted` the other blobs are left stale, rather than computed when somebody reads them."""
        before, after = self.callbacks[:2]
        if not (before or after):
            return self._forward(layers, wanted, only_wanted)
        with self.lock:
            for layer in _one_by_one(layers, before, after):
                self._forward(layer, [top.storage for top in self._nodes[layer.start].tops], False)

    def _forward(self, layers: range, wanted: Collection[Storage], only_wanted: bool) -> None:
        with self.lock:
            self.follow_mode()
            if layers != self.everything:
                self.fill_pending(lambda pending: pending.layers is not None and not _covers(layers, pending.layers))
            asked = self.begin_pass(wanted)
            for segment in self.segments(layers):
                if segment.host:
                    segment.host.forward_on_host()
                    continue
                self._settle_weights()
                stateful = self.cached(("stateful", segment.layers), self._is_stateful, segment.layers)
                keeps_all = (stateful or self._weights_lent) and not only_wanted
                self._run_segment(segment, None if keeps_all else asked, only_wanted)

    def _is_stateful(self, layers: range) -> bool:
        return any(self._nodes[at].layer.stateful for at in layers)

    def _run_segment(self, segment: Segment, asked: frozenset[Storage] | None, only_wanted: bool) -> None:
        layers, shapes = segment.layers, segment.shapes
        key = ("planner", layers, asked, segment.always_kept)
        planner = self.cached(key, Planner, partial(self._plan, segment, asked))
        forward = self.cached((planner, shapes), planner, shapes)
        self.pending = [
            pending
            for pending in self.pending
            if not pending.layers or pending.layers.stop <= layers.start or pending.layers.start >= layers.stop
        ]
        replayable = forward.skipped and not only_wanted
        copies = self._copy_boundary(segment) if replayable else {}
        for prepare in forward.preparations:
            prepare()
        self.run(forward.run, copies, forward.shapes, layers)
        if replayable:
            graph = partial(self._writes, layers, shapes)
            self.pending.append(Pending(layers, forward.skipped, (layers, shapes), graph, copies, reads_weights=True))

    def _copy_boundary(self, segment: Segment) -> dict[Storage, Storage]:
        """Private copies to replay a pass from. They take the memory of the last ones from the same layer on."""
        copies = {}
        for blob in segment.boundary:
            copy = copies[blob.storage] = self._copies[segment.layers.start][blob.storage]
            if isinstance(self.backend, DeviceBackend):
                self.backend.copy(blob.storage, copy, blob.shape)
            else:
                np.copyto(copy.view(blob.shape), blob.read())
        return copies

    def run(self, run: Pass, copies: Mapping[Storage, Storage], shapes: Shapes, layers: range) -> None:
        try:
            loose = run(copies)
        except IndexRangeError as error:
            raise self.structure.with_record(error) from None
        shapes.apply()
        for storage, result in loose.items():
            if isinstance(storage, Weights):
                storage.assign(result)
            else:
                np.copyto(storage.view(result.shape), result)
                Shapes({top: result.shape for top in self._nodes[layers[-1]].tops if top.storage is storage}).apply()

    def _plan(self, segment: Segment, asked: frozenset[Storage] | None, shapes: Sequence[Shape]) -> ForwardPass:
        trace = self.trace(segment.layers, shapes)
        skipped = frozenset(() if asked is None else trace.writes.keys() - asked - segment.always_kept)
        kept = {storage: value for storage, value in trace.writes.items() if storage not in skipped}
        run = self.compile(kept | trace.updates)
        return ForwardPass(run, Shapes(trace.shapes), skipped, trace.preparations)

    def _writes(self, layers: range, shapes: Sequence[Shape]) -> dict[Storage, Value]:
        return self.trace(layers, shapes).writes

    def _plan_replay(self, pending: Pending) -> Pass:
        return self.compile(pending.writes())

    def backward(self, layers: range, loss_scale: Storage | None = None) -> None:
        before, after = self.callbacks[2:]
        with self.lock:
            for part in _one_by_one(reversed(layers), before, after) if before or after else [layers]:
                self._backward(part, loss_scale)

    def _backward(self, layers: range, loss_scale: Storage | None) -> None:
        with self.lock:
            self.follow_mode()
            self.fill_pending()
            for segment in reversed(self.segments(layers)):
                if segment.host:
                    segment.host.backward_on_host()
                    continue
                self._settle_weights()
                nodes = self._nodes[segment.layers.start : segment.layers.stop]
                blobs = [blob for node in nodes for blob in (*node.bottoms, *node.tops, *node.overwritten.values())]
                key = ("backward", segment.layers, loss_scale, *[blob.shape for blob in blobs])
                self.cached(key, self._plan_backward, nodes, loss_scale)({})

    def _plan_backward(self, nodes: Sequence[Node], loss_scale: Storage | None) -> Pass:
        return self.compile(trace_backward(nodes, loss_scale, self._weights_vary))

    def clear_parameter_diffs(self) -> None:
        """By a plan, so that they stay on the device."""
        diffs = {blob.diff_storage: blob.shape for node in self._nodes for blob in node.layer.blobs}
        with self.lock:
            self.cached(("clear", *diffs.values()), self._plan_zeros, diffs)({})

    def _plan_zeros(self, shapes: Mapping[Storage, Shape]) -> Pass:
        return self.compile({storage: ops.zeros_like(read(storage, shape)) for storage, shape in shapes.items()})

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
                self.backend.weights_changed()

    def before_access(self, storage: Storage) -> None:
        with self.lock:
            if not isinstance(storage, Weights):
                self._watched[storage] = self._passes
                self.fill_pending(lambda pending: storage in pending.skipped)
            elif self.pending:
                self.fill_pending(lambda pending: pending.reads_weights)

    def fill_pending(self, chosen: Callable[[Pending], bool] = bool) -> None:
        """Compute what earlier passes skipped."""
        for pending in [*filter(chosen, self.pending)]:
            self.cached(("replay", pending.key, pending.skipped), self._plan_replay, pending)(pending.copies)
            self.pending.remove(pending)

    def release(self) -> None:
        """Let go of all that refers back to the engine, so that its memory need not wait for the cycle collector."""
        for pending in self.pending:
            Estate(self.backend, pending.writes(), pending.copies, self._weights if pending.reads_weights else ())
        self.pending.clear()
        self._cache.clear()
