"""Make one pass over the data of reductions that read the same values."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from caffepy.graph import expr, ops
from caffepy.graph.core import Value, topological
from caffepy.graph.expr import Expr
from caffepy.graph.passes.fusion import WithPrologue


@dataclass
class _Shallower:
    depth: int

    def __contains__(self, value: object) -> bool:
        return isinstance(value, Value) and value.depth <= self.depth


def _parts(value: Value) -> tuple[ops.Reduce, Expr] | None:
    if isinstance(value.op, WithPrologue):
        return value.op.core, value.op.formula
    return (value.op, expr.operand(0)) if isinstance(value.op, ops.Reduce) else None


def pair_reductions(outputs: Sequence[Value]) -> list[Value]:
    order = [value for value in topological(outputs) if not value.constant]
    readers: defaultdict[tuple[ops.Reduce, Value], list[tuple[Value, Expr]]] = defaultdict(list)
    for value in order:
        if parts := _parts(value):
            readers[parts[0], max(value.inputs, key=lambda x: (x.size, x.depth))].append((value, parts[1]))
    pairs: dict[Value, tuple[WithPrologue, Value, int]] = {}
    for (core, _), alike in readers.items():
        (small, small_formula), (large, large_formula) = sorted([alike[0], alike[-1]], key=lambda x: len(x[0].inputs))
        if small is not large and small.shape == large.shape and set(small.inputs) <= set(large.inputs):
            renamed = expr.substitute(small_formula, tuple(expr.operand(large.inputs.index(x)) for x in small.inputs))
            same_terms = max(x.size for x in small.inputs) == ops.Elementwise(large_formula)(*large.inputs).size
            # The larger may need the smaller's result, and can only do so through something deeper than that.
            if same_terms and small not in topological(large.inputs, leaves=_Shallower(small.depth)):
                op = WithPrologue(core, expr.bundle(renamed, large_formula))
                pairs |= {small: (op, large, 0), large: (op, large, 1)}
    return _rebuilt(outputs, pairs) if pairs else list(outputs)


def _rebuilt(outputs: Sequence[Value], pairs: dict[Value, tuple[WithPrologue, Value, int]]) -> list[Value]:
    new: dict[Value, Value] = {}
    together: dict[Value, Value] = {}
    stack = list(outputs)
    while stack:
        value = stack[-1]
        needed = () if value in new or value.constant else (pairs[value][1] if value in pairs else value).inputs
        if missing := [source for source in needed if source not in new]:
            stack += missing
        elif value in pairs and value not in new:
            op, large, position = pairs[value]
            new[value] = ops.Result(position)(together.setdefault(large, op(*map(new.__getitem__, needed))))
        else:
            new.setdefault(stack.pop(), value.with_inputs([new[source] for source in needed]) if needed else value)
    return [new[value] for value in outputs]
