"""Ops and spellings that the compiled back ends share."""

import math
import operator
from dataclasses import dataclass, replace
from typing import Any

from caffepy.graph import expr, ops
from caffepy.graph.core import Array, Op, Shape, Value


@dataclass(frozen=True)
class Ordered(Op):
    """The input, dense in memory with its axes in this order."""

    order: Shape

    def shape(self, *shapes: Shape) -> Shape:
        return shapes[0]

    def compute(self, xp: Any, *arrays: Array) -> Array:
        return arrays[0]


@dataclass(frozen=True)
class RowProduct(Op):
    """x @ w.T, whose weights are laid out like a convolution's."""

    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        return shapes[0][0], shapes[1][0]

    def compute(self, xp: Any, *arrays: Array) -> Array:
        return arrays[0] @ arrays[1].T


@dataclass(frozen=True)
class PoolDivisors(Op):
    pool: ops.Pool
    reads_data = False

    def shape(self, *shapes: Shape) -> Shape:
        return (shapes[0][0], 1, *self.pool.shape(*shapes)[2:])

    def compute(self, xp: Any, *arrays: Array) -> Array:
        return xp.broadcast_to(self.pool.divisors(arrays[0].shape), self.shape(arrays[0].shape))


def is_depthwise(op: Op, weights: Shape) -> bool:
    """Whether it is a convolution, in any direction, that keeps each channel to itself."""
    return getattr(op, "groups", 0) == weights[0] and weights[1] == 1


def _averaged(op: ops.Pool, x: Value, sums: Value) -> Value:
    window = op.window_on(x.shape)
    last_starts = [(size - 1) * stride for size, stride in zip(sums.shape[2:], window.stride, strict=True)]
    if (op.counts_padding or not any(window.pad)) and all(map(operator.le, last_starts, window.slack(x.shape[2:]))):
        return ops.apply(lambda total: total / math.prod(window.kernel), sums)
    return ops.apply(lambda total, count: total / count, sums, PoolDivisors(op)(x))


def _is_global(op: ops.Pool, x: Value) -> bool:
    window = op.window_on(x.shape)
    return window.kernel == x.shape[2:] and not any(window.pad)


def pool(op: ops.Pool, value: Value) -> Value:
    (x,) = value.inputs
    if op.kind == "average":
        return _averaged(op, x, replace(op, kind="sum")(x))
    return ops.reduce(op.kind, x, range(2, x.rank)) if _is_global(op, x) else value


def pool_gradient(op: ops.Pool, value: Value) -> Value:
    x, upstream = value.inputs
    if op.kind == "average":
        return ops.PoolGradient(replace(op, kind="sum"))(x, _averaged(op, x, upstream))
    return ops.broadcast(upstream, x.shape) if op.kind == "sum" and _is_global(op, x) else value


def unpool(op: ops.Scatter, value: Value) -> Value:
    """Sending values back to the winners of windows that do not overlap is what the pooling's gradient does."""
    x, places = value.inputs
    if not (isinstance(places.op, ops.Reshape) and isinstance(winner := places.inputs[0].op, ops.PoolWinner)):
        return value
    pooling, (mask,) = replace(winner.pool, all_ties=False), places.inputs
    (pooled,) = mask.inputs
    window = pooling.window_on(pooled.shape)
    apart = all(map(operator.le, window.extent, window.stride))
    if not apart or op.axis != 2 or value.shape != (*pooled.shape[:2], math.prod(pooled.shape[2:])):
        return value
    return ops.flatten(ops.PoolGradient(pooling)(pooled, ops.reshape(x, mask.shape)), 2, pooled.rank)


def top_index(op: ops.TopIndices, x: Value) -> Value:
    top, places = ops.reduce("max", x, [op.axis]), ops.positions(x, op.axis)
    return ops.reduce("max", ops.apply(lambda x, top, at: expr.where(x.equals(top), at, 0), x, top, places), [op.axis])
