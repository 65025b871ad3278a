"""Merge chains of elementwise ops, and hand them to the op before them or to the reduction after them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from caffepy.graph import expr, ops
from caffepy.graph.core import Array, Op, Shape, Value, topological
from caffepy.graph.expr import Expr
from caffepy.graph.passes.affine import hoist_constants

_LARGEST_FORMULA = 96
_LARGEST_RECOMPUTED = 8
_LARGEST_EPILOGUE = 24  # It is repeated for every accumulator of a tile.


@dataclass(frozen=True)
class WithEpilogue(Op):
    """`core` on the first `arity` inputs, then a formula of its result and of the remaining inputs.

    Each of those is a scalar, one value per channel, one per pixel, or as large as the result.
    """

    core: Op
    arity: int
    formula: Expr
    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        return self.core.shape(*shapes[: self.arity])

    def compute(self, xp: Any, *arrays: Array) -> Array:
        result = self.core.compute(xp, *arrays[: self.arity])
        return ops.Elementwise(self.formula).compute(xp, result, *arrays[self.arity :])


@dataclass(frozen=True)
class WithPrologue(Op):
    """A reduction of a formula of the inputs, or of each in a bundle, which gives a stack for `ops.Result`."""

    core: ops.Reduce
    formula: Expr

    def shape(self, *shapes: Shape) -> Shape:
        shape = self.core.shape(ops.Elementwise(self.formula).shape(*shapes))
        return (len(self.formula.args), *shape) if self.formula.kind == "bundle" else shape

    def compute(self, xp: Any, *arrays: Array) -> Array:
        results = [self.core.compute(xp, ops.Elementwise(x).compute(xp, *arrays)) for x in expr.unbundled(self.formula)]
        return xp.stack(results).reshape(self.shape(*[array.shape for array in arrays]))


class Chain(NamedTuple):
    formula: Expr
    operands: tuple[Value, ...]
    core: Value | None = None
    """The operand that would take the formula as its epilogue."""

    def hoisted(self) -> tuple[Expr, tuple[Expr, ...]]:
        return hoist_constants(self.formula, tuple(value.constant for value in self.operands), self.core is None)


@lru_cache(maxsize=1024)
def is_cheap(formula: Expr) -> bool:
    kinds = {part.kind for part in (*formula.parts, formula)}
    return len(formula.parts) < _LARGEST_EPILOGUE and not kinds & expr.TRANSCENDENTAL


def _suits_epilogue(operand: Shape, result: Shape) -> bool:
    operand = (1,) * (len(result) - len(operand)) + operand
    pixels = (operand[0], *operand[2:])
    return max(pixels) == 1 or pixels == (result[0], *result[2:])


def merge(formula: Expr, inputs: Sequence[Value], inlined: dict[Value, Chain], core: Value | None = None) -> Chain:
    """The formula of these inputs, with the chains of some put in their place."""
    positions: dict[Value, Expr] = {core: expr.operand(0)} if core else {}

    def operand(value: Value) -> Expr:
        return positions.setdefault(value, expr.operand(len(positions)))

    terms = tuple(
        expr.substitute(inlined[x].formula, tuple(map(operand, inlined[x].operands))) if x in inlined else operand(x)
        for x in inputs
    )
    return Chain(expr.substitute(formula, terms), tuple(positions), core)


def _extend(value: Value, formula: Expr, open_chains: dict[Value, Chain], position: dict[Value, int]) -> Chain:
    """The longest chain that ends in this value. It takes over at most one core: the latest."""
    available = {x: open_chains[x] for x in value.inputs if x in open_chains and x.shape == value.shape}
    plain = {x: chain for x, chain in available.items() if chain.core is None}
    if cored := [x for x in available if x not in plain]:
        last = max(cored, key=position.__getitem__)
        chain = merge(formula, value.inputs, {**plain, last: available[last]}, available[last].core)
        if is_cheap(chain.hoisted()[0]) and all(_suits_epilogue(x.shape, value.shape) for x in chain.operands):
            return chain
    chain = merge(formula, value.inputs, plain)
    return chain if len(chain.formula.parts) < _LARGEST_FORMULA else merge(formula, value.inputs, {})


def _recomputable(value: Value, chain: Chain, readers: set[Value]) -> bool:
    """Whether each reader can work it out from one other value, for less than it would cost to store."""
    if not all(
        isinstance(x.op, ops.Reduce) or (isinstance(x.op, ops.Elementwise) and x.shape == value.shape) for x in readers
    ):
        return False
    large = [x for x in chain.operands if x.shape == value.shape]
    return (
        not chain.core
        and len(large) == 1
        and len(chain.formula.parts) < _LARGEST_RECOMPUTED
        and is_cheap(chain.formula)
    )


def fuse(outputs: Sequence[Value], takes_epilogue: Callable[[Value], bool]) -> list[Value]:
    order = [value for value in topological(outputs) if not value.constant]
    position = {value: at for at, value in enumerate(order)}
    readers: defaultdict[Value, set[Value]] = defaultdict(set)
    for value in order:
        for source in value.inputs:
            readers[source].add(value)
    needed = set(outputs)
    chains: dict[Value, Chain] = {}
    open_chains: dict[Value, Chain] = {}
    for value in order:
        private = len(readers[value]) == 1 and value not in needed
        if isinstance(value.op, ops.Elementwise):
            chain = chains[value] = _extend(value, value.op.formula, open_chains, position)
            if private or (value not in needed and _recomputable(value, chain, readers[value])):
                open_chains[value] = chain
        elif isinstance(value.op, ops.Reduce):
            if value.inputs[0] in open_chains and not open_chains[value.inputs[0]].core:
                chains[value] = open_chains[value.inputs[0]]
        elif private and takes_epilogue(value):
            open_chains[value] = Chain(expr.operand(0), (value,), value)

    for value in reversed(order):
        if value in needed:
            needed.update(chains[value].operands if value in chains else value.inputs)
    new: dict[Value, Value] = {}
    for value in filter(needed.__contains__, order):
        if value not in chains:
            new[value] = value.with_inputs([new.get(x, x) for x in value.inputs])
            continue
        operands = [new.get(x, x) for x in chains[value].operands]
        if isinstance(value.op, ops.Reduce):
            new[value] = WithPrologue(value.op, chains[value].formula)(*operands)
        else:
            new[value] = _build(chains[value], operands, value.shape)
    return [new.get(value, value) for value in outputs]


def _build(chain: Chain, operands: list[Value], shape: Shape) -> Value:
    formula, hoisted = chain.hoisted()
    constants = [pruned(known, operands) for known in hoisted]
    result = pruned(formula, [*operands, *constants])
    core = operands[0]
    if chain.core and isinstance(result.op, ops.Elementwise) and result.inputs[0] is core:
        return WithEpilogue(core.op, len(core.inputs), result.op.formula)(*core.inputs, *result.inputs[1:])
    return ops.broadcast(result, shape)


def pruned(formula: Expr, operands: list[Value]) -> Value:
    """The formula on just the operands that it reads, whatever shape that gives."""
    used = formula.operands or (0,)
    return ops.elementwise(expr.renumber(formula), *[operands[at] for at in used])
