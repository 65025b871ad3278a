"""Works a formula out again in its readers, where they then fetch no more than they would have.

A GPU has arithmetic to spare. The gradient behind a BatchNorm and a ReLU needs the BatchNorm's input anyway, which
also tells where the ReLU was open. So it neither reads the ReLU's result nor is stored itself.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from caffepy.graph import expr, ops
from caffepy.graph.core import Value, topological
from caffepy.graph.expr import Expr
from caffepy.graph.passes.fusion import WithPrologue, is_cheap

_MOST_OPERANDS = 16
"""Each takes registers."""
_WITH_FORMULAS = ops.Elementwise | ops.Simultaneous | WithPrologue


class _Form(NamedTuple):
    formula: Expr
    operands: tuple[Value, ...]

    def large(self, size: int) -> set[Value]:
        return {x for x in self.operands if x.size == size}

    def inlined(self, value: Value, own: "_Form") -> "_Form":
        operands = tuple(dict.fromkeys(x for old in self.operands for x in (own.operands if old is value else [old])))
        terms = {x: expr.operand(at) for at, x in enumerate(operands)}
        terms[value] = expr.substitute(own.formula, tuple(terms[x] for x in own.operands))
        return _Form(expr.substitute(self.formula, tuple(terms[x] for x in self.operands)), operands)


def _may_recompute(value: Value) -> bool:
    """Not a maximum, nor the search for it: they have to see the very same roundings."""
    op = value.op
    if not isinstance(op, _WITH_FORMULAS) or (isinstance(op, WithPrologue) and op.core.kind != "sum"):
        return False
    return all(part.kind != "equal" for part in op.formula.parts)


class _Forms(dict[Value, _Form]):
    def can_inline(self, value: Value, reader: Value) -> bool:
        if value not in self or reader not in self or not isinstance(value.op, ops.Elementwise):
            return False
        operands = self[reader].operands
        whole = ops.arithmetic.broadcast_shapes(*[x.shape for x in operands])
        few = len({*operands, *self[value].operands}) <= _MOST_OPERANDS
        return whole == value.shape and few and is_cheap(self[value].formula)

    def spared(self, reader: Value, form: _Form) -> _Form:
        """Without the operands that follow from its others."""
        for x in form.operands:
            if self.can_inline(x, reader) and set() < self[x].large(x.size) <= set(form.operands):
                form = form.inlined(x, self[x])
        return form


def recompute(outputs: Sequence[Value]) -> list[Value]:
    order = [value for value in topological(outputs) if not value.constant]
    forms, kept = _Forms(), set(outputs)
    readers: defaultdict[Value, dict[Value, None]] = defaultdict(dict)
    for value in order:
        if isinstance(value.op, _WITH_FORMULAS) and _may_recompute(value):
            forms[value] = _Form(value.op.formula, value.inputs)
        for source in value.inputs:
            readers[source][value] = None
    for value in filter(forms.__contains__, order):
        # Sparing may have taken it out of some readers already.
        own = [reader for reader in readers[value] if reader not in forms or value in forms[reader].operands]
        if value not in kept and all(forms.can_inline(value, reader) for reader in own):
            tried = {reader: forms.spared(reader, forms[reader].inlined(value, forms[value])) for reader in own}
            if all(len(form.large(value.size)) <= len(forms[x].large(value.size)) for x, form in tried.items()):
                forms.update(tried)
    new: dict[Value, Value] = {}
    for value in order:
        op, inputs = value.op, value.inputs
        if isinstance(op, _WITH_FORMULAS) and value in forms and forms[value] != (op.formula, inputs):
            op, inputs = replace(op, formula=forms[value].formula), forms[value].operands
            new[value] = op(*[new.get(x, x) for x in inputs])
        else:
            new[value] = value.with_inputs([new.get(x, x) for x in inputs])
    return [new.get(value, value) for value in outputs]
