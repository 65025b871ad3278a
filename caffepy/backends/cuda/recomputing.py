"""Works a formula out again in its readers, where they then fetch no more than they would have.

A GPU has arithmetic to spare. The gradient behind a BatchNorm and a ReLU needs the BatchNorm's input anyway, which
also tells where the ReLU was open. So it neither reads the ReLU's result nor is stored itself.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from caffepy.graph import ops
from caffepy.graph.core import Value, topological
from caffepy.graph.passes.fusion import Chain, WithPrologue, is_cheap, merge

_MOST_OPERANDS = 16
"""Each takes registers."""
_WITH_FORMULAS = ops.Elementwise | ops.Simultaneous | WithPrologue


def _large(form: Chain, size: int) -> set[Value]:
    return {x for x in form.operands if x.size == size}


def _form(value: Value) -> Chain | None:
    """None for a maximum too, and for the search for it: they have to see the very same roundings."""
    op = value.op
    if not isinstance(op, _WITH_FORMULAS) or (isinstance(op, WithPrologue) and op.core.kind != "sum"):
        return None
    return None if any(part.kind == "equal" for part in op.formula.parts) else Chain(op.formula, value.inputs)


class _Forms(dict[Value, Chain]):
    def can_inline(self, value: Value, reader: Value) -> bool:
        if value not in self or reader not in self or not isinstance(value.op, ops.Elementwise):
            return False
        operands = self[reader].operands
        whole = ops.arithmetic.broadcast_shapes(*[x.shape for x in operands])
        few = len({*operands, *self[value].operands}) <= _MOST_OPERANDS
        return whole == value.shape and few and is_cheap(self[value].formula)

    def inlined(self, value: Value, form: Chain) -> Chain:
        return merge(form.formula, form.operands, {value: self[value]})

    def spared(self, reader: Value, form: Chain) -> Chain:
        """Without the operands that follow from its others."""
        for x in form.operands:
            if self.can_inline(x, reader) and set() < _large(self[x], x.size) <= set(form.operands):
                form = self.inlined(x, form)
        return form


def recompute(outputs: Sequence[Value]) -> list[Value]:
    order = [value for value in topological(outputs) if not value.constant]
    forms, kept = _Forms(), set(outputs)
    readers: defaultdict[Value, dict[Value, None]] = defaultdict(dict)
    for value in order:
        if form := _form(value):
            forms[value] = form
        for source in value.inputs:
            readers[source][value] = None
    for value in filter(forms.__contains__, order):
        # Sparing may have taken it out of some readers already.
        own = [reader for reader in readers[value] if reader not in forms or value in forms[reader].operands]
        if value not in kept and all(forms.can_inline(value, reader) for reader in own):
            tried = {reader: forms.spared(reader, forms.inlined(value, forms[reader])) for reader in own}
            if all(len(_large(form, value.size)) <= len(_large(forms[x], value.size)) for x, form in tried.items()):
                forms.update(tried)
    new: dict[Value, Value] = {}
    for value in order:
        op, inputs = value.op, value.inputs
        if isinstance(op, _WITH_FORMULAS) and value in forms and forms[value] != Chain(op.formula, inputs):
            op, inputs = replace(op, formula=forms[value].formula), forms[value].operands
            new[value] = op(*[new.get(x, x) for x in inputs])
        else:
            new[value] = value.with_inputs([new.get(x, x) for x in inputs])
    return [new.get(value, value) for value in outputs]
