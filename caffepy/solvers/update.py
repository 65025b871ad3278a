"""Applying a rule to a net's parameters, each in one pass over its weights, diff and history."""

from functools import partial
from typing import NamedTuple

from caffepy.blob import Parameter, Shape, Storage
from caffepy.graph import expr, ops
from caffepy.graph.core import Value
from caffepy.graph.expr import Expr
from caffepy.net.engine import Engine
from caffepy.net.passes import Run
from caffepy.net.traces import read
from caffepy.schema import messages as pb
from caffepy.solvers.rules import RULES

_COMPILED_IN = (
    "momentum",
    "momentum2",
    "rms_decay",
    "delta",
    "weight_decay",
    "regularization_type",
    "iter_size",
    "clip_gradients",
)


class _Learnable(NamedTuple):
    blob: Parameter
    lr_mult: float
    decay_mult: float
    histories: list[Storage]


class Updater:
    def __init__(self, engine: Engine, options: pb.SolverParameter) -> None:
        self._engine = engine
        self._options = options
        self._rule = RULES[options.type]
        self._rate = Storage()
        self._learnables = [
            _Learnable(blob, lr_mult, decay_mult, [Storage() for _ in range(self._rule.histories)])
            for blob, lr_mult, decay_mult in engine.structure.learnable_parameters()
        ]

    @property
    def history(self) -> list[tuple[Storage, Shape]]:
        """In the order of Caffe's snapshots: all first histories, and then all second ones."""
        return [(own.histories[at], own.blob.shape) for at in range(self._rule.histories) for own in self._learnables]

    def __call__(self, rate: float) -> None:
        """Afterwards each diff holds what was subtracted from its weights, as in Caffe."""
        with self._engine.lock:
            run = self._engine.cached((self, *[getattr(self._options, name) for name in _COMPILED_IN]), self._plan)
            self._rate.view(())[...] = rate
            for own in self._learnables:
                if own.lr_mult:
                    own.blob.storage.about_to_change()
            run({})

    def _clipping(self) -> Value | None:
        """The factor that brings the norm of all diffs together down to the limit."""
        limit = self._options.clip_gradients
        if limit < 0 or not self._learnables:
            return None
        diffs = [read(own.blob.diff_storage, own.blob.shape) for own in self._learnables]
        squares = ops.total(ops.concat([ops.reshape(ops.total(ops.multiply(x, x)), (1,)) for x in diffs], 0))
        return ops.apply(lambda total: expr.where(expr.sqrt(total) > limit, limit / expr.sqrt(total), 1), squares)

    def _formula(self, own: _Learnable, weights: Expr, diff: Expr, *rest: Expr) -> list[Expr]:
        options, histories, (rate, *clipping) = self._options, rest[: len(own.histories)], rest[len(own.histories) :]
        gradient = (diff * clipping[0] if clipping else diff) * (1 / options.iter_size)
        if decay := options.weight_decay * own.decay_mult:
            gradient += (weights if options.regularization_type == "L2" else expr.sign(weights)) * decay
        step, *new_histories = self._rule.function(options, rate * own.lr_mult, gradient, *histories)
        return [weights - step, step, *new_histories]

    def _plan(self) -> Run:
        clipping, writes = self._clipping(), dict[Storage, Value]()
        scalars = [read(self._rate, ()), *([clipping] if clipping else [])]
        for own in (own for own in self._learnables if own.lr_mult):
            storages = [own.blob.storage, own.blob.diff_storage, *own.histories]
            results = ops.apply_together(
                partial(self._formula, own), *[read(x, own.blob.shape) for x in storages], *scalars
            )
            writes.update(zip(storages, results, strict=True))
        return Run.compile(self._engine.backend, writes, in_place=True)
