"""Take the work on constants out of an expression.

A bias, a BatchNorm and a Scale become one multiplication and one addition by values known ahead
of time. In a convolution's epilogue that is as cheap as folding them into the weights, and it
lets all plans share one packed copy of those.
"""

from functools import lru_cache
from typing import NamedTuple

from caffepy.graph import expr
from caffepy.graph.expr import ONE, ZERO, Expr


class _Affine(NamedTuple):
    """base * factor + offset, where only base varies. A constant has no base, and is its offset."""

    base: Expr | None
    factor: Expr
    offset: Expr


@lru_cache(maxsize=1024)
def hoist_constants(formula: Expr, constant: tuple[bool, ...], centre_first: bool) -> tuple[Expr, tuple[Expr, ...]]:
    """A cheaper formula, and the formulas of the further operands that it reads after the given ones.

    With `centre_first`, (x - mean) * factor is not multiplied out, which would lose the digits of an
    x that lies close to a large mean.
    """
    hoisted: dict[Expr, Expr] = {}

    def slot(known: Expr) -> Expr:
        if known.kind in ("literal", "operand"):
            return known
        if not known.operands or known.kind in ("greater", "at_least", "equal"):
            return expr.rebuild(known, [slot(arg) for arg in known.args])
        return hoisted.setdefault(known, expr.operand(len(constant) + len(hoisted)))

    def spell(form: _Affine) -> Expr:
        return slot(form.offset) if form.base is None else form.base * slot(form.factor) + slot(form.offset)

    def step(part: Expr, forms: list[_Affine]) -> _Affine:
        varying = [form for form in forms if form.base is not None]
        if not varying:
            varies = part.kind == "operand" and not constant[int(part.number)]
            return _Affine(part, ONE, ZERO) if varies else _Affine(None, ONE, part)
        if len(forms) == 2 and len(varying) == 1:
            form, leads = varying[0], forms[0].base is not None
            known = forms[leads].offset
            if part.kind == "add" or (part.kind == "sub" and leads):
                return form._replace(offset=form.offset + known if part.kind == "add" else form.offset - known)
            # Dividing by a literal stays exact: n / n has to be 1.
            if part.kind == "mul" or (part.kind == "div" and leads and known.operands):
                factor = known if part.kind == "mul" else 1 / known
                if centre_first and form.factor is ONE:
                    form = _Affine(spell(form), ONE, ZERO)
                return _Affine(form.base, form.factor * factor, ZERO if form.offset is ZERO else form.offset * factor)
        return _Affine(expr.rebuild(part, [spell(form) for form in forms]), ONE, ZERO)

    return spell(formula.fold(step)), tuple(hoisted)
