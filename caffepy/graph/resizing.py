"""From a graph that was built on a tape to the graph for one replay's sizes."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from caffepy.graph.core import Op, Value
from caffepy.graph.sizes import Resolve


def _resolved(item: Any, resolve: Resolve) -> Any:
    if isinstance(item, Op):
        return dataclasses.replace(item, **{name: _resolved(field, resolve) for name, field in vars(item).items()})  # type: ignore[type-var]
    if isinstance(item, tuple):
        return getattr(item, "_make", tuple)(_resolved(part, resolve) for part in item)
    return resolve([item])[0]


def resized(outputs: Sequence[Value], resolve: Resolve) -> list[Value]:
    """Unlike `topological`, this also visits the values of which only the shape is read."""
    new: dict[Value, Value] = {}
    stack = list(outputs)
    while stack:
        if missing := [source for source in stack[-1].inputs if source not in new]:
            stack += missing
        elif (value := stack.pop()) not in new:
            new[value] = _resolved(value.op, resolve)(*map(new.__getitem__, value.inputs))
    return [new[value] for value in outputs]
