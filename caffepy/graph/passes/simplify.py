"""Drop what only matters to gradients, apply the back end's rewrites, and compute equal values once."""

import math
from collections.abc import Callable, Sequence

from caffepy.graph import ops
from caffepy.graph.core import Op, Value
from caffepy.graph.passes.factors import factor_sum

Rewrite = Callable[[Value], Value]
"""Gives an equivalent of a value, built on the same inputs, or the value itself."""


def _cannot_fail(value: Value) -> bool:
    """A check of a pooling's mask, against a map that is at least as large as the one that was pooled."""
    if not isinstance(value.op, ops.CheckedIndex) or value.op.exempt != -1:
        return False
    source = value.inputs[0]
    while isinstance(source.op, ops.WithSlopes):
        source = source.inputs[0]
    return isinstance(source.op, ops.PoolWinner) and math.prod(source.inputs[0].shape[2:]) <= value.op.limit


def simplify(outputs: Sequence[Value], rewrite: Rewrite) -> list[Value]:
    done: dict[Value, Value] = {}
    by_definition: dict[tuple[Op, tuple[Value, ...]], Value] = {}
    rewritten: dict[Value, Value] = {}
    stack = list(outputs)
    while stack:
        value = stack[-1]
        if value in done or value.constant:
            done.setdefault(stack.pop(), value)
            continue
        if isinstance(value.op, ops.WithSlopes) or _cannot_fail(value):
            rewritten[value] = value.inputs[0]
        needed = (rewritten[value],) if value in rewritten else value.inputs
        if missing := [source for source in needed if source not in done]:
            stack += missing
        elif value in rewritten:
            done[value] = done[rewritten[value]]
        else:
            rebuilt = value.with_inputs([done[source] for source in value.inputs])
            rebuilt = by_definition.setdefault((rebuilt.op, rebuilt.inputs), rebuilt)
            better = done.get(rebuilt) or factor_sum(rebuilt)
            better = rewrite(rebuilt) if better is rebuilt and rebuilt not in done else better
            if better is rebuilt:
                done[value] = done[rebuilt] = rebuilt
            else:
                rewritten[value] = better
    return [done[value] for value in outputs]
