"""Sizes that are known only when the exported model runs."""

import operator
from collections.abc import Callable, Mapping
from typing import Any, cast

from caffepy.graph.expr import Expr
from caffepy.graph.sizes import Size, Tape, Unrecordable


def _varies(item: Any) -> bool:
    if isinstance(item, Expr):
        return any(part.kind == "size" for part in (*item.parts, item))
    return isinstance(item, Size) or (isinstance(item, tuple) and any(map(_varies, item)))


def is_fixed(*items: Any) -> bool:
    return not _varies(items)


def same(first: int, second: int) -> bool:
    """For every input, and not just for the one that was traced."""
    return first is second or (is_fixed(first, second) and first == second)


Sum = dict[int | None, int]
"""The factor of each slot, and under None the constant."""


def _combined(function: Callable[..., Any], left: Sum, right: Sum) -> Sum | None:
    """None unless the result is again a sum of multiples."""
    if function in (operator.add, operator.sub):
        return {key: function(left.get(key, 0), right.get(key, 0)) for key in left | right}
    if function is operator.mul and left.keys() <= {None}:
        left, right = right, left
    number = right.get(None, 0)
    divides = (
        function is operator.floordiv and number and not any(x % number for key, x in left.items() if key is not None)
    )
    if right.keys() <= {None} and (function is operator.mul or divides):
        return {key: function(factor, number) for key, factor in left.items()}
    return None


class Symbols(Tape):
    """A tape that tells how each of its sizes was computed.

    Equal sums are one size, so a padded convolution's height is its input's, and global pooling's is plain 1.
    """

    replays = False

    def __init__(self) -> None:
        super().__init__(())
        self.recipes: dict[int, tuple[Callable[..., Any], tuple[Any, ...]]] = {}
        self.names: dict[int, str] = {}
        """By slot, of the sizes that follow from no others."""
        self._decisions: set[int] = set()
        self._sums: dict[int, Sum] = {}
        self._by_sum: dict[frozenset[tuple[int | None, int]], Size] = {}

    def _sum(self, size: Any) -> Sum:
        return self._sums[size.slot] if isinstance(size, Size) else {None: size}

    def _noted(self, size: Size, terms: Sum | None = None) -> Size:
        terms = self._sums.setdefault(size.slot, terms or {size.slot: 1})
        return self._by_sum.setdefault(frozenset(terms.items()), size)

    def apply(self, function: Callable[..., Any], *args: Any) -> Any:
        if any(isinstance(arg, tuple) and _varies(arg) for arg in args):
            raise Unrecordable
        args = tuple(int(arg) if isinstance(arg, bool) else arg for arg in args)
        whole = len(args) == 2 and all(type(self.example(arg)) is int for arg in args)
        terms = _combined(function, *map(self._sum, args)) if whole else None
        if terms is not None:
            terms = {key: factor for key, factor in terms.items() if factor}
            if terms.keys() <= {None}:
                return terms.get(None, 0)
        size = super().apply(function, *args)
        self.recipes[size.slot] = function, args
        return self._noted(size, terms)

    def decide(self, result: Size) -> Any:
        self._decisions.add(result.slot)
        return self.example(result)

    def branches(self, sizes: Mapping[str, int]) -> set[tuple[int, Any]]:
        """How each comparison would have come out with these sizes, by name."""
        values = {slot: sizes.get(name, self._values[slot]) for slot, name in self.names.items()}
        for slot, (function, args) in self.recipes.items():
            try:
                values[slot] = function(*[values[arg.slot] if isinstance(arg, Size) else arg for arg in args])
            except ZeroDivisionError:
                values[slot] = 0
        return {(slot, values[slot]) for slot in self._decisions}

    def new(self, name: str, example: int) -> int:
        size = self._noted(super().apply(lambda number: number, example))
        self.names[size.slot] = name
        return cast(int, size)

    def example(self, size: Any) -> Any:
        return self._values[size.slot] if isinstance(size, Size) else size

    def declared(self, size: Any) -> int | str | None:
        return self.names.get(size.slot) if isinstance(size, Size) else size
