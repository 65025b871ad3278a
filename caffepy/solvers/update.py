"""Applying a rule to a net's parameters, each in one pass over its weights, diff and history."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from caffepy.backends import Pass
from caffepy.blob import Parameter, Shape, Storage
from caffepy.graph import expr, ops
from caffepy.graph.core import Value
from caffepy.graph.expr import Expr
from caffepy.net.engine import Engine
from caffepy.net.traces import read
from caffepy.schema import messages as pb
from caffepy.solvers import rules

_COMPILED_IN = (
    "momentum",
    "momentum2",
    "rms_decay",
    "delta",
    "weight_decay",
    "regularization_type",
    "iter_size",
    "clip_gradients",
    "momentum_policy",
    "weight_decay_policy",
    "larc",
    "larc_eta",
    "larc_policy",
    "local_lr_auto",
    "local_gw_ratio",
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
        self._rule = rules.RULES[options.type]
        self._scheduled = {name: Storage() for name in ("rate", "correction", "momentum", "weight_decay")}
        self._finite = Storage()
        self._learnables = [
            _Learnable(blob, lr_mult, decay_mult, [Storage() for _ in range(self._rule.histories)])
            for blob, lr_mult, decay_mult in engine.structure.learnable_parameters()
        ]

    @property
    def history(self) -> list[tuple[Storage, Shape]]:
        """In the order of Caffe's snapshots: all first histories, and then all second ones."""
        return [(own.histories[at], own.blob.shape) for at in range(self._rule.histories) for own in self._learnables]

    @property
    def parameters(self) -> list[Parameter]:
        return [own.blob for own in self._learnables]

    def schedule(self, iteration: int, rate: float) -> None:
        """Before each update."""
        options, correction = self._options, rules.bias_correction(self._options, iteration)
        values = {
            "rate": rate * correction,
            "correction": correction,
            "momentum": rules.momentum(options, iteration, rate),
            "weight_decay": rules.weight_decay(options, iteration),
        }
        for name, value in values.items():
            self._scheduled[name].view(())[...] = value

    def mask_history(self) -> None:
        for own in self._learnables:
            if (alive := own.blob.connectivity) is not None:
                for history in own.histories:
                    np.copyto(history.view(own.blob.shape), 0, where=~alive)

    @property
    def key(self) -> Hashable:
        masks = [own.blob.storage.mask for own in self._learnables]
        return (self, *masks, *[getattr(self._options, name) for name in _COMPILED_IN])

    @property
    def may_overflow(self) -> bool:
        """Then an update by diffs that are not finite changes nothing."""
        return self._engine.settings.precision == "fp16"

    @property
    def overflowed(self) -> bool:
        return not self._finite.read(())

    def __call__(self) -> None:
        """Afterwards each diff holds what was subtracted from its weights, as in Caffe."""
        with self._engine.lock:
            for run in self._engine.cached(self.key, self._plan):
                run({})

    def _plan(self) -> list[Pass]:
        """Two passes, since each works in place and the norm still reads the diffs that are to be cleared."""
        return [self._engine.compile(part, in_place=True) for part in (self._steps({}, None), self._cleared()) if part]

    def writes(self, diffs: Mapping[Storage, Value], loss: Value | None) -> dict[Storage, Value]:
        """`diffs` stand in for the stored ones. If the `loss` is not finite, no weight changes."""
        return self._steps(diffs, loss) | self._cleared()

    def _cleared(self) -> dict[Storage, Value]:
        """Nothing is subtracted from frozen weights, though some get a gradient."""
        written = self._engine.structure.differentiated()
        frozen = (own.blob for own in self._learnables if not own.lr_mult and own.blob.diff_storage in written)
        return {x.diff_storage: ops.zeros_like(read(x.diff_storage, x.shape)) for x in frozen}

    def _steps(self, diffs: Mapping[Storage, Value], loss: Value | None) -> dict[Storage, Value]:
        blobs = self.parameters
        gradients = [ops.reshape(diffs.get(x.diff_storage) or read(x.diff_storage, x.shape), x.shape) for x in blobs]
        options, writes = self._options, dict[Storage, Value]()
        limit = options.clip_gradients
        varying = [name for name in ("momentum", "weight_decay") if getattr(options, f"{name}_policy") != "fixed"]
        scalars = {name: read(self._scheduled[name], ()) for name in ("rate", *varying)}
        if limit >= 0 or self.may_overflow:
            # The last layer comes first, as in the backward pass.
            norm = _norm([x for x in reversed(gradients) if not x.constant] or [ops.zeros_like(scalars["rate"])])
            if limit >= 0:
                scalars["clipping"] = ops.apply(lambda norm: expr.where(norm > limit, limit / norm, 1), norm)
            if self.may_overflow:
                loss = ops.add(loss, norm) if loss else norm
        if loss:
            scalars["finite"] = writes[self._finite] = ops.apply(lambda x: expr.where(expr.is_finite(x), 1, 0), loss)
        for own, gradient in zip(self._learnables, gradients, strict=True):
            if own.lr_mult:
                weights, *histories = (read(x, own.blob.shape) for x in (own.blob.storage, *own.histories))
                mask = own.blob.storage.mask
                further = scalars | ({"mask": read(mask, own.blob.shape)} if mask else {})
                lr_mult = own.lr_mult
                if lr_mult > 0 and (options.larc or options.local_lr_auto):
                    further["rate"], lr_mult = self._adapted_rate(weights, gradient, scalars), 1
                formula = partial(self._formula, lr_mult, own.decay_mult, list(further))
                results = ops.apply_together(formula, weights, gradient, *histories, *further.values())
                writes.update(zip((own.blob.storage, own.blob.diff_storage, *own.histories), results, strict=True))
        return writes

    def _adapted_rate(self, weights: Value, diff: Value, scalars: Mapping[str, Value]) -> Value:
        """By the gradient as it is after clipping and averaging, and before the decay."""
        size = _norm([diff])
        size = ops.multiply(size, scalars["clipping"]) if "clipping" in scalars else size
        size = ops.apply(lambda size: size * (1 / self._options.iter_size), size)
        correction = read(self._scheduled["correction"], ())
        return ops.apply(
            partial(rules.adapted_rate, self._options), scalars["rate"], correction, _norm([weights]), size
        )

    def _formula(self, lr_mult: float, decay_mult: float, names: Sequence[str], *operands: Expr) -> list[Expr]:
        options, old = self._options, operands[: -len(names)]
        further = dict(zip(names, operands[len(old) :], strict=True))
        weights, diff, *histories = old
        gradient = diff * further.get("clipping", 1) * (1 / options.iter_size)
        if options.weight_decay * decay_mult:
            decay = further.get("weight_decay", options.weight_decay) * decay_mult
            gradient += (weights if options.regularization_type == "L2" else expr.sign(weights)) * decay
        pace = rules.Pace(further["rate"] * lr_mult, further.get("momentum", options.momentum))
        step, *histories = self._rule.function(options, pace, gradient, *histories)
        new = [weights - step, step, *histories]
        if "mask" in further:
            new = [expr.where(further["mask"] > 0, x, 0) for x in new]
        if "finite" in further:
            return [expr.where(further["finite"] > 0, *pair) for pair in zip(new, old, strict=True)]
        return new


def _norm(parts: Sequence[Value]) -> Value:
    """Of all together."""
    squares = [ops.reshape(ops.total(ops.multiply(x, x)), (1,)) for x in parts]
    return ops.apply(expr.sqrt, ops.total(ops.concat(squares, 0)))
