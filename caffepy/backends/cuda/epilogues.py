"""Fit epilogues to the libraries, which can add a bias and a residual, and rectify.

A constant factor for each channel goes into the weights. Any other formula becomes a kernel of its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from caffepy.backends.constants import computed
from caffepy.backends.rewrites import RowProduct, is_depthwise
from caffepy.graph import expr, ops
from caffepy.graph.core import Array, Op, Shape, Value, topological
from caffepy.graph.expr import ONE, ZERO, Expr
from caffepy.graph.passes.fusion import WithEpilogue, pruned

_FP16_MOST = 65504
_FP16_LEAST = 2.0**-12
"""If the largest weight is below this, the others are mostly denormal and lose their digits."""
_Terms = dict[int | None, Expr]
"""The factor of each large operand, by its position, and under None what is added."""


@dataclass(frozen=True)
class Fused(Op):
    """The core on x and weights, plus a bias and perhaps a residual, and perhaps rectified."""

    core: Op
    relu: bool
    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        return self.core.shape(*shapes[:2])

    def compute(self, xp: Any, *arrays: Array) -> Array:
        total = sum(arrays[2:], self.core.compute(xp, *arrays[:2]))
        return xp.maximum(total, 0) if self.relu else total


class Fold(NamedTuple):
    """Constant weights, and the factor and the bias that each of their outputs is to get."""

    weights: Value
    factor: Value
    bias: Value

    def fits_fp16(self) -> bool:
        """As a whole, since trained nets have dead channels whose factors are all but zero."""
        weights = computed(self.weights).reshape(self.weights.shape[0], -1)
        with np.errstate(all="ignore"):
            largest = (np.maximum(weights.max(1), -weights.min(1)) * abs(computed(self.factor).ravel())).max()
        bias = abs(computed(self.bias)).max() if self.bias.constant else 0
        return bool((largest == 0 or _FP16_LEAST <= largest <= _FP16_MOST) and bias <= _FP16_MOST)


def _linear(formula: Expr, large: Sequence[bool]) -> _Terms | None:
    def step(part: Expr, forms: list[_Terms | None]) -> _Terms | None:
        if not any(large[at] for at in part.operands):
            return {None: part}
        if part.kind == "operand":
            return {int(part.number): ONE}
        if part.kind not in ("add", "sub", "mul") or forms[0] is None or forms[1] is None:
            return None
        left, right = forms[0], forms[1]
        if part.kind != "mul":
            return {key: expr.OPERATORS[part.kind](left.get(key, ZERO), right.get(key, ZERO)) for key in left | right}
        factor, terms = (left, right) if left.keys() == {None} else (right, left)
        return {key: term * factor[None] for key, term in terms.items()} if factor.keys() == {None} else None

    return formula.fold(step)


def _fused(op: WithEpilogue, core: Value, others: Sequence[Value], may_fold: Callable[[Fold], bool]) -> Value | None:
    x, weights = core.inputs
    operands, formula = [core, *others], op.formula
    relu = formula.kind == "where" and formula is expr.rectify(formula.args[2])
    if relu and not weights.constant:  # The libraries may rectify NaN to 0, which would hide that training diverges.
        return None
    per_channel = (1, core.shape[1], *[1] * (core.rank - 2))
    large = [True, *(((1,) * core.rank + x.shape)[-core.rank :] != per_channel and x.size > 1 for x in others)]
    terms = _linear(formula.args[2] if relu else formula, large)
    if terms is None or 0 not in terms:
        return None
    factor, offset = terms.pop(0), terms.pop(None, ZERO)
    residuals = [operands[at] for at, term in terms.items() if at and term is ONE and operands[at].shape == core.shape]
    if len(terms) > 1 or len(residuals) < len(terms):
        return None

    def by_channel(known: Expr) -> Value:
        # A formula of numbers alone still needs an operand.
        own = pruned(known, operands if known.operands else [ops.zeros_like(ops.reduce("sum", core, range(core.rank)))])
        return ops.broadcast(own, per_channel)

    bias = by_channel(offset)
    if factor is not ONE:
        fold = Fold(weights, by_channel(factor), bias)
        if not (weights.constant and fold.factor.constant and may_fold(fold)):
            return None
        weights = ops.multiply(weights, ops.transpose(fold.factor, (1, 0, *range(2, core.rank))))
    return Fused(op.core, relu)(x, weights, bias, *residuals)


def fit(outputs: Sequence[Value], may_fold: Callable[[Fold], bool]) -> list[Value]:
    new: dict[Value, Value] = {}
    for value in topological(outputs):
        op, inputs = value.op, [] if value.constant else [new[source] for source in value.inputs]
        new[value] = value.with_inputs(inputs) if inputs else value
        by_library = isinstance(op, WithEpilogue) and isinstance(op.core, ops.Convolution | RowProduct)
        if isinstance(op, WithEpilogue) and by_library and not is_depthwise(op.core, inputs[1].shape):
            core = op.core(*inputs[:2])
            new[value] = _fused(op, core, inputs[2:], may_fold) or ops.Elementwise(op.formula)(core, *inputs[2:])
    return [new[value] for value in outputs]
