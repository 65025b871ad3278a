"""Take out of a sum the factors that all its terms have.

The gradients of a BatchNorm and of the Scale after it then need the same two sums.
"""

from functools import reduce

from caffepy.graph import ops
from caffepy.graph.core import Value

_DEEPEST = 3


def _factors(value: Value, depth: int) -> list[Value]:
    formula = value.op.formula if isinstance(value.op, ops.Elementwise) and depth else None
    if formula is None or formula.kind != "mul" or any(arg.kind != "operand" for arg in formula.args):
        return [value]
    return [factor for arg in formula.args for factor in _factors(value.inputs[int(arg.number)], depth - 1)]


def factor_sum(value: Value) -> Value:
    if not isinstance(value.op, ops.Reduce) or value.op.kind != "sum":
        return value
    (x,) = value.inputs
    axes = tuple(axis for axis in value.op.axes if x.shape[axis] != 1)
    factors = _factors(x, _DEEPEST)
    common = [f for f in factors if all(((1,) * (x.rank - f.rank) + f.shape)[axis] == 1 for axis in axes)]
    varying = [factor for factor in factors if factor not in common]
    if not axes:
        return x
    if not common or max(factor.rank for factor in varying) < x.rank:
        return value if axes == value.op.axes else ops.reduce("sum", x, axes)
    return reduce(ops.multiply, common, ops.reduce("sum", reduce(ops.multiply, varying), axes))
