"""The forward and the backward pass of a training step, as one plan.

The plan keeps only what it must. The other blobs and diffs are replayed on demand from copies of
the inputs, the seeds and the weights as they were, so nothing with state or randomness runs twice.
On a device the solver's update joins the plan too, so that the host has nothing to wait for in between.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import reduce
from typing import Any, Protocol

import numpy as np

from caffepy.backends import DeviceBackend, Pass
from caffepy.blob import Shape, Storage
from caffepy.graph import expr, ops
from caffepy.graph.core import Value, topological
from caffepy.net.engine import Engine, Pending
from caffepy.net.exchange import Exchange
from caffepy.net.node import Node
from caffepy.net.passes import Shapes
from caffepy.net.traces import Diffs, ForwardTrace, boundary, read


class Update(Protocol):
    @property
    def key(self) -> Hashable:
        """Differs whenever `writes` would."""

    def writes(self, diffs: Mapping[Storage, Value], loss: Value | None) -> Mapping[Storage, Value]: ...


class _StepTrace:
    def __init__(
        self, nodes: Sequence[Node], shapes: Sequence[Shape], accumulate: bool, loss_scale: Storage | None
    ) -> None:
        self.forward = ForwardTrace(nodes, shapes, training=True)
        self.diffs = Diffs(
            (layer for layer in reversed(self.forward.layers) if layer.node.runs_backward),
            loss_scale,
            accumulate=accumulate,
        )
        self.optional = self.forward.writes | self.diffs.of_blobs
        leaves = topological(self.optional.values())
        self.reads: dict[Any, Value] = {value.op.key: value for value in leaves if isinstance(value.op, ops.Input)}


class Stepper:
    def __init__(self, engine: Engine, exchange: Exchange | None = None) -> None:
        self._engine = engine
        self._exchange = exchange
        engine.expect_updates()
        self._nodes = nodes = engine.structure.nodes
        self._boundary = boundary(nodes)
        self._copies: defaultdict[Storage, Storage] = defaultdict(Storage)
        self._sources = [node for node in nodes if node.host]
        self._all_in_graph = not any(
            node.layer.kind.dynamic or (node.host and (node.bottoms or node.layer.blobs)) for node in nodes
        )
        self._losses = [top for node in nodes for top in node.loss_tops]
        self._parameters = {blob.diff_storage: blob.shape for node in nodes for blob in node.layer.blobs}
        outputs = map(engine.structure.blobs.__getitem__, engine.structure.outputs)
        self._wanted = {blob.storage for blob in (*self._losses, *outputs, *self._boundary)}

    @property
    def _fusable(self) -> bool:
        return self._all_in_graph and not any(self._engine.callbacks)

    @property
    def takes_update(self) -> bool:
        return self._fusable and isinstance(self._engine.backend, DeviceBackend)

    def step(
        self,
        *,
        accumulate: bool,
        readable: bool,
        last: bool = True,
        loss_scale: Storage | None = None,
        update: Update | None = None,
    ) -> float:
        """Set the parameters' diffs, or add to them, and return the loss. Unless `readable`, inner blobs go stale.

        After the `last` part of an iteration, the diffs are the mean over the ranks.
        """
        engine, exchange = self._engine, self._exchange if last else None
        with engine.lock:
            if self._fusable:
                self._fused(accumulate, readable, loss_scale, exchange, update)
            else:
                if not accumulate:
                    engine.clear_parameter_diffs()
                engine.forward(engine.everything, self._wanted)
                engine.backward(engine.everything, loss_scale)
                if exchange:
                    engine.cached(exchange, self._plan_exchange, exchange)({})
            return self.loss()

    def _plan_exchange(self, exchange: Exchange) -> Pass:
        written = self._engine.structure.differentiated()
        diffs = {storage: read(storage, shape) for storage, shape in self._parameters.items() if storage in written}
        return self._engine.compile(exchange.averaged(diffs, self._engine.settings.device))

    def loss(self) -> float:
        return sum([float(np.vdot(top.read(), top.diff_storage.read(top.shape))) for top in self._losses])

    def _fused(
        self,
        accumulate: bool,
        readable: bool,
        loss_scale: Storage | None,
        exchange: Exchange | None,
        update: Update | None,
    ) -> None:
        engine = self._engine
        engine.pending.clear()
        for node in self._sources:
            node.forward_on_host()
        shapes, asked = [blob.shape for blob in self._boundary], engine.begin_pass(self._wanted)
        key = ("step", accumulate, loss_scale, *shapes)
        trace = engine.cached(key, _StepTrace, self._nodes, shapes, accumulate, loss_scale)
        run, skipped = engine.cached(
            (trace, asked, exchange, update.key if update else None),
            self._plan,
            trace,
            asked,
            accumulate,
            exchange,
            update,
        )
        for prepare in trace.forward.preparations:
            prepare()
        if readable:  # By a plan, since all threads together copy the weights several times as fast.
            engine.cached(("copies", trace), self._plan_copies, trace)({})
        engine.run(run, {}, Shapes(trace.forward.shapes), engine.everything)
        for layers, part in zip((engine.everything, None), skipped if readable else (), strict=False):
            engine.pending.append(Pending(layers, part, trace, trace.optional.copy, self._copies, reads_weights=False))

    def _plan(
        self,
        trace: _StepTrace,
        asked: frozenset[Storage],
        accumulate: bool,
        exchange: Exchange | None,
        update: Update | None,
    ) -> tuple[Pass, list[frozenset[Storage]]]:
        diffs = trace.diffs
        writes = {storage: value for storage, value in trace.forward.writes.items() if storage in asked}
        writes |= trace.forward.updates
        writes |= (
            exchange.averaged(diffs.of_parameters, self._engine.settings.device) if exchange else diffs.of_parameters
        )
        writes |= {storage: value for storage, value in diffs.of_blobs.items() if storage in asked}
        for storage, shape in () if accumulate else self._parameters.items():
            writes.setdefault(storage, ops.zeros_like(read(storage, shape)))
        if update:
            writes |= update.writes(writes, self._traced_loss(trace.forward))
        skipped = [frozenset(part.keys() - asked) for part in (trace.forward.writes, diffs.of_blobs)]
        return self._engine.compile(writes), skipped

    def _traced_loss(self, trace: ForwardTrace) -> Value | None:
        terms = []
        for top in self._losses:
            shape = trace.shapes.get(top, top.shape)
            values = ops.reshape(trace.writes.get(top.storage) or read(top.storage, shape), shape)
            terms.append(ops.total(ops.multiply(values, read(top.diff_storage, shape))))
        return reduce(ops.add, terms) if terms else None

    def _plan_copies(self, trace: _StepTrace) -> Pass:
        return self._engine.compile({self._copies[key]: value for key, value in trace.reads.items()})

    def first_bad_layer(self) -> Node | None:
        """After a step and before its update: the first layer with a top that is NaN or infinite."""
        engine, counts = self._engine, dict[Node, Storage]()
        for segment in engine.segments(engine.everything):
            writes = {}
            nodes = self._nodes[segment.layers.start : segment.layers.stop]
            for node, _, graph in ForwardTrace(nodes, segment.shapes, training=True).layers:
                if tops := [_count_bad(top) for top in graph.tops if not top.op.dynamic]:
                    writes[counts.setdefault(node, Storage())] = ops.total(ops.concat(tops, 0))
            engine.compile(writes)({})
        for node in self._nodes:
            given = () if node.in_graph else node.tops
            if counts.get(node, Storage()).read(()) or not all(np.isfinite(x.read()).all() for x in given):
                return node
        return None


def _count_bad(x: Value) -> Value:
    return ops.reshape(ops.total(ops.apply(lambda x: expr.where(expr.is_finite(x), 0, 1), x)), (1,))
