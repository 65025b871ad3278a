"""Pooling by Caffe's rules.

Runtimes disagree on `ceil_mode`, so none is used. Rounding up is the same as rounding down with stride - 1 more
padding at the end, and dropping a window that starts outside is the same as capping that padding at kernel - 1.
"""

import math
from typing import Any

from caffepy.export.model import Tensor
from caffepy.export.sizes import is_fixed
from caffepy.export.translation import Result, Translator, inexpressible, rule
from caffepy.graph import ops
from caffepy.graph.core import FLOAT_MAX, Shape, Value
from caffepy.graph.sizes import Unrecordable


def _end_padding(op: ops.Pool, window: ops.Window, x: Value, y: Value) -> Shape:
    if not is_fixed(window):
        raise Unrecordable
    if len(window.kernel) > 3:
        raise inexpressible("pooling over more than three axes")
    ends = []
    for size, outputs, kernel, stride, pad in zip(x.shape[2:], y.shape[2:], *window[:3], strict=True):
        if is_fixed(size):
            ends.append(max(pad, (outputs - 1) * stride + kernel - size - pad))
        else:
            end = pad + (stride - 1) * op.round_up
            ends.append(min(end, kernel - 1) if any(window.pad) and not op.keeps_last else end)
    return tuple(ends)


def _has_empty_windows(window: ops.Window, ends: Shape) -> bool:
    return any(end >= kernel for end, kernel in zip(ends, window.kernel, strict=True))


def _geometry(window: ops.Window, ends: Shape) -> dict[str, Any]:
    return {"kernel_shape": window.kernel, "strides": window.stride, "pads": window.pad + ends}


def _pooled(g: Translator, kind: str, x: Value, window: ops.Window, ends: Shape, **attributes: int) -> Tensor:
    source = g.tensor(x)
    if _has_empty_windows(window, ends):
        source = g("Pad", x, [0] * (x.rank + 2) + list(ends), -FLOAT_MAX if kind == "MaxPool" else 0.0)
        # ONNX Runtime would merge the Pad into the pooling, and then refuse so much padding.
        source, ends = g("Max", source, float("-inf")), (0,) * len(ends)
    return g(kind, source, **_geometry(window, ends), **attributes)


def _counted_shares(g: Translator, op: ops.Pool, window: ops.Window, x: Value, pooled: Tensor) -> Tensor:
    """Of each window, how much the divisor counts."""
    if is_fixed(x.shape[2:]):
        return g.tensor(op.divisors((1, 1, *x.shape[2:])) / math.prod(window.kernel))
    shares = g.tensor(1 / math.prod(window.kernel))
    for axis, (kernel, stride, pad) in enumerate(zip(*window[:3], strict=True), 2):
        starts, margin = g.count_to(g.size(pooled, axis)) * stride - pad, pad * op.counts_padding
        counts = g("Min", starts + kernel, x.shape[axis] + margin) - g("Max", starts, -margin)
        shares = shares * g("Reshape", g("Max", counts, 1).floats(), [-1] + [1] * (x.rank - 1 - axis))
    return shares


@rule(ops.Pool)
def pool(g: Translator, op: ops.Pool, y: Value, x: Value) -> Result:
    if op.window is None:
        if op.kind == "sum":
            return g("ReduceSum", x, list(range(2, x.rank)))
        return g("GlobalMaxPool" if op.kind == "max" else "GlobalAveragePool", x)
    window, ends = op.window, _end_padding(op, op.window, x, y)
    if op.kind == "max":
        return _pooled(g, "MaxPool", x, window, ends)
    pads_count = op.counts_padding and any(window.pad)
    if op.kind == "average" and not pads_count and not _has_empty_windows(window, ends):
        return _pooled(g, "AveragePool", x, window, ends)
    means = _pooled(g, "AveragePool", x, window, ends, count_include_pad=1)
    if op.kind == "sum":
        return means * float(math.prod(window.kernel))
    return means if pads_count and ends == window.pad else means / _counted_shares(g, op, window, x, means)


@rule(ops.PoolWinner)
def winner(g: Translator, op: ops.PoolWinner, y: Value, x: Value) -> Result:
    if op.pool.window is None:
        return g("Reshape", g("ArgMax", ops.flatten(x, 2, x.rank), axis=2), [0, 0] + [1] * (x.rank - 2)).floats()
    ends = _end_padding(op.pool, op.pool.window, x, y)
    if _has_empty_windows(op.pool.window, ends):
        raise inexpressible("the mask of windows that can be empty") if is_fixed(x.shape[2:]) else Unrecordable
    _, places = g.several(2, "MaxPool", x, **_geometry(op.pool.window, ends))
    return g("Mod", places, math.prod(x.shape[2:])).floats()
