"""Which values are stored in half precision. All arithmetic outside the libraries is float32 regardless.

Caffe keeps labels, ids, masks and boxes as floats, so nothing marks them. Instead, a value is narrow
only if a convolution or a matrix product makes it, or is its only reader, or if it lies on the way from
one of those to another. Sums, indices, squares and exponentials end such a way.
"""

from collections.abc import Mapping, Sequence

from caffepy.backends.cuda.epilogues import Fused
from caffepy.backends.cuda.rewrites import Blocked
from caffepy.backends.rewrites import RowProduct
from caffepy.graph import ops
from caffepy.graph.core import Value, topological
from caffepy.graph.expr import Expr
from caffepy.graph.passes.fusion import WithEpilogue

_PRODUCTS = (
    ops.Convolution | ops.TransposedConvolution | ops.ConvolutionWeightGradient | ops.MatMul | RowProduct | Fused
)
_VIEWS = ops.Reshape | ops.Transpose | ops.Slice | ops.Broadcast
_NORMS = ops.ResponseNorm | ops.ResponseNormGradient | ops.ChannelSum
_PICKS = ops.Gather | ops.Scatter | ops.RegionPool
_LINEAR = _NORMS | _PICKS | ops.Paste | ops.Pool | ops.PoolGradient | Blocked
_INDEPENDENT, _BOUNDED = -1, 0
"""The degrees of what is no activation, and of one such as a gate."""


def _degree(formula: Expr, operands: Sequence[int]) -> int:
    """How fast it grows with the activations, given how its operands do. Above 1 it may leave the range of fp16."""

    def step(part: Expr, degrees: list[int]) -> int:
        highest = max(degrees, default=_INDEPENDENT)
        match part.kind:
            case "operand":
                return operands[int(part.number)]
            case "where":
                return max(degrees[1:])
            case "mul" if min(degrees) > _BOUNDED:
                return sum(degrees)
            case "div" if degrees[1] > _INDEPENDENT:
                return 2
            case "sigmoid" | "tanh":
                return min(highest, _BOUNDED)
            case "exp" | "log" | "power" | "sqrt" if highest > _INDEPENDENT:
                return 2
        return highest

    return formula.fold(step)


def _core(value: Value) -> object:
    return value.op.core if isinstance(value.op, WithEpilogue) else value.op


def _growth(value: Value, known: Mapping[Value, int]) -> int:
    """Its degree if it is an activation."""
    op, core, degrees = value.op, _core(value), [known.get(source, _INDEPENDENT) for source in value.inputs]
    if isinstance(op, _VIEWS | ops.Concat):
        return max(degrees) if min(degrees) > _INDEPENDENT else _INDEPENDENT
    if isinstance(op, ops.Elementwise):
        degree = _degree(op.formula, degrees)
        return degree if degree <= 1 else _INDEPENDENT
    # A pooling's gradient takes only places from the pooling's input.
    supplied = degrees[isinstance(core, ops.PoolGradient)] > _INDEPENDENT
    made = isinstance(core, _PRODUCTS) or (isinstance(core, _LINEAR) and supplied)
    degree = _degree(op.formula, [1, *degrees[op.arity :]]) if isinstance(op, WithEpilogue) else 1
    return degree if made and degree <= 1 else _INDEPENDENT


def narrow_values(outputs: Sequence[Value], readers: Mapping[Value, Sequence[Value]]) -> set[Value]:
    order = [value for value in topological(outputs) if value.inputs and not value.constant]
    activations: dict[Value, int] = {}
    made: set[Value] = set()
    for value in order:
        if (degree := _growth(value, activations)) > _INDEPENDENT:
            activations[value] = degree
        if isinstance(value.op, _PRODUCTS) or (isinstance(value.op, ops.Concat) and made.issuperset(value.inputs)):
            made.add(value)
    kept = set(outputs)
    on_the_way: set[Value] = set()
    mere_factors: set[Value] = set()
    for value in reversed(order):
        own = readers[value]
        if value in activations and any(isinstance(_core(x), _PRODUCTS) or x in on_the_way for x in own):
            on_the_way.add(value)
        if value not in kept and all(
            isinstance(x.op, _PRODUCTS) or (x in mere_factors and isinstance(x.op, _VIEWS)) for x in own
        ):
            mere_factors.add(value)
    return on_the_way | mere_factors | made
