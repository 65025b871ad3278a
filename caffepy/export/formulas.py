"""Elementwise ops. A formula that has an operator of its own gets it."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from caffepy.export.linear import scaled
from caffepy.export.model import Tensor
from caffepy.export.sizes import is_fixed
from caffepy.export.translation import Affine, Numbers, Result, Translator, inexpressible, rule
from caffepy.graph import expr, ops
from caffepy.graph.core import Value
from caffepy.graph.expr import ONE, ZERO, Expr, where
from caffepy.graph.passes.affine import hoist_constants

_OPERATORS = {
    "add": "Add", "sub": "Sub", "mul": "Mul", "div": "Div", "greater": "Greater", "at_least": "GreaterOrEqual",
    "equal": "Equal", "where": "Where", "abs": "Abs", "exp": "Exp", "log": "Log", "sqrt": "Sqrt", "tanh": "Tanh",
    "sigmoid": "Sigmoid", "floor": "Floor", "ceil": "Ceil",
}  # fmt: skip


def _extremum(part: Expr) -> tuple[str, Expr, Expr] | None:
    """If it is the "Max" or the "Min" of two terms, those, with a literal last."""
    if part.kind != "where" or part.args[0].kind == "equal" or {*part.args[1:]} != {*part.args[0].args}:
        return None
    first, second = sorted(part.args[1:], key=lambda term: term.kind == "literal")
    return "Max" if part.args[1] is part.args[0].args[0] else "Min", first, second


def _bounds(part: Expr) -> tuple[Expr, dict[str, float]]:
    """What is clamped, and its floor under "Max" and its ceiling under "Min"."""
    bounds: dict[str, float] = {}
    while (found := _extremum(part)) and found[2].kind == "literal" and found[0] not in bounds:
        more = {**bounds, found[0]: found[2].number}
        if more.get("Max", -np.inf) > more.get("Min", np.inf):
            break
        part, bounds = found[1], more
    return part, bounds


def _activation(part: Expr) -> tuple[str, Sequence[Any], dict[str, float]] | None:
    """The operator, its inputs and its attributes."""
    if part.kind == "where" and part.args[1].kind == "literal" and part.args[1].number > 0:
        x, ceiling = part.args[0].args[0], part.args[1]
        if part is where(x >= ceiling, ceiling, expr.rectify(x)):
            return "Clip", [x, 0.0, ceiling], {}
    x, bounds = _bounds(part)
    if bounds:
        return ("Relu", [x], {}) if bounds == {"Max": 0} else ("Clip", [x, bounds.get("Max"), bounds.get("Min")], {})
    if found := _extremum(part):
        return found[0], found[1:], {}
    if part.kind == "where":
        x, below = part.args[1:]
        factor = below.args[1] if below.kind == "mul" else ONE
        if part is where(x > 0, x, x * factor):
            return (
                ("LeakyRelu", [x], {"alpha": factor.number}) if factor.kind == "literal" else ("PRelu", [x, factor], {})
            )
        if part is where(x > 0, x, (expr.exp(x) - 1) * factor) and factor.kind == "literal":
            return "Elu", [x], {"alpha": factor.number}
    return ("Pow", [part.args[0], part.number], {}) if part.kind == "power" else None


def _constant(part: Expr, known: Sequence[Numbers | None]) -> Numbers | None:
    if any(known[at] is None for at in part.operands) or not is_fixed(part):
        return None
    with np.errstate(all="ignore"):
        return np.asarray(expr.evaluate(part, np, known, float))


def _affine(formula: Expr, known: Sequence[Numbers | None]) -> tuple[int, Numbers, Numbers] | None:
    """If it is just one operand times a constant plus a constant: its position, and those."""
    formula, hoisted = hoist_constants(formula, tuple(values is not None for values in known), False)
    known = [*known, *(_constant(part, known) for part in hoisted)]
    terms = {"add": np.zeros(()), "mul": np.ones(())}
    for kind in terms:
        if formula.kind == kind and (values := _constant(formula.args[1], known)) is not None:
            formula, terms[kind] = formula.args[0], values
    if formula.kind != "operand" or known[int(formula.number)] is not None:
        return None
    finite = all(np.isfinite(values).all() for values in terms.values())
    return (int(formula.number), terms["mul"], terms["add"]) if finite else None


@rule(ops.Elementwise)
def elementwise(g: Translator, op: ops.Elementwise, y: Value, *inputs: Value) -> Result:
    known = [None if values is None else values.astype(float) for values in map(g.known, inputs)]
    if is_fixed(op.formula) and (found := _affine(op.formula, known)) and (x := inputs[found[0]]).shape == y.shape:
        inner = g.results[x]
        if not (isinstance(inner, Affine) and g.readers[x] == 1):
            inner = Affine(partial(scaled, g, g.tensor(x), x.shape), g.scope)
        return inner._replace(factor=inner.factor * found[1], offset=inner.offset * found[1] + found[2])

    @cache
    def write(part: Expr) -> Tensor:
        if (values := _constant(part, known)) is not None:
            return g.tensor(values)
        if part.kind == "operand":
            return g.tensor(inputs[int(part.number)])
        if part.kind == "size":
            return g.real(part.number)
        if special := _activation(part):
            kind, terms, attributes = special
            return g(kind, *[write(term) if isinstance(term, Expr) else term for term in terms], **attributes)
        if part.kind == "where" and part.args[1:] == (ONE, ZERO):
            return write(part.args[0]).floats()
        if part.kind not in _OPERATORS:
            raise inexpressible(f'the function "{part.kind}"')
        return g(_OPERATORS[part.kind], *map(write, part.args))

    return write(op.formula) if op.formula.operands else g("Expand", write(op.formula), list(y.shape))
