"""Scalar expressions: what an elementwise op computes.

One expression is evaluated on arrays, differentiated, fused with its neighbours and printed as
vector code. Equal expressions are one object, so comparing and hashing them is free.
"""

import math
import operator
import weakref
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeVar, cast

from caffepy import locks
from caffepy.graph.sizes import Size, refuse_recording

T = TypeVar("T")

_ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    **_ARITHMETIC,
    "greater": operator.gt,
    "at_least": operator.ge,
    "equal": operator.eq,
}
TRANSCENDENTAL = frozenset({"exp", "log", "power", "sigmoid", "tanh"})


class Expr:
    """`kind` applied to `args`. `number` is an operand's position, a literal's value or a power's exponent."""

    def __init__(self, kind: str, args: tuple["Expr", ...], number: float) -> None:
        self.kind = kind
        self.args = args
        self.number = number

    def __add__(self, other: "Term") -> "Expr":
        return _arithmetic("add", self, other)

    def __radd__(self, other: float) -> "Expr":
        return _arithmetic("add", self, other)

    def __sub__(self, other: "Term") -> "Expr":
        return _arithmetic("sub", self, other)

    def __rsub__(self, other: float) -> "Expr":
        return _arithmetic("sub", other, self)

    def __mul__(self, other: "Term") -> "Expr":
        return _arithmetic("mul", self, other)

    def __rmul__(self, other: float) -> "Expr":
        return _arithmetic("mul", self, other)

    def __truediv__(self, other: "Term") -> "Expr":
        return _arithmetic("div", self, other)

    def __rtruediv__(self, other: float) -> "Expr":
        return _arithmetic("div", other, self)

    def __neg__(self) -> "Expr":
        return self * -1

    def __abs__(self) -> "Expr":
        return node("abs", self)

    def __pow__(self, exponent: float) -> "Expr":
        simple: dict[float, Expr] = {0: ONE, 1: self, 2: self * self}
        return simple.get(exponent) or node("power", self, number=float(exponent))

    def __gt__(self, other: "Term") -> "Expr":
        return node("greater", self, other)

    def __lt__(self, other: "Term") -> "Expr":
        return node("greater", other, self)

    def __ge__(self, other: "Term") -> "Expr":
        return node("at_least", self, other)

    def equals(self, other: "Term") -> "Expr":
        return node("equal", self, other)

    @locks.cached_property
    def parts(self) -> list["Expr"]:
        """The distinct expressions inside this one, each after its arguments."""
        return list(dict.fromkeys(part for arg in self.args for part in (*arg.parts, arg)))

    @locks.cached_property
    def operands(self) -> tuple[int, ...]:
        """The positions of the operands that it reads."""
        return tuple(sorted(int(part.number) for part in (*self.parts, self) if part.kind == "operand"))

    def fold(self, step: Callable[["Expr", list[T]], T]) -> T:
        """Compute bottom-up: `step` gets each part once, with the results for its arguments."""
        results: dict[Expr, T] = {}
        for part in (*self.parts, self):
            results[part] = step(part, [results[arg] for arg in part.args])
        return results[self]

    def __repr__(self) -> str:
        names = {part: f"v{index}" for index, part in enumerate((*self.parts, self))}
        return "; ".join(
            f"{name} = {part.kind}[{part.number!r}]({', '.join(names[arg] for arg in part.args)})"
            for part, name in names.items()
        )


Term = Expr | float
_interned: "weakref.WeakValueDictionary[tuple[object, ...], Expr]" = weakref.WeakValueDictionary()
_interning = locks.new()


@lru_cache(maxsize=4096)
def node(kind: str, *args: Term, number: float = 0) -> Expr:
    exprs = tuple(map(literal, args))
    with _interning:  # Two threads could each keep their own, and equal expressions would then differ.
        return _interned.setdefault((kind, exprs, number), Expr(kind, exprs, number))


def literal(value: Term | Size) -> Expr:
    if isinstance(value, Size):  # Only the ONNX export can read such a formula.
        refuse_recording()
        return Expr("size", (), cast(float, value))
    return value if isinstance(value, Expr) else node("literal", number=float(value))


@lru_cache(maxsize=256)
def operand(position: int) -> Expr:
    return node("operand", number=position)


ZERO, ONE = literal(0), literal(1)


@lru_cache(maxsize=4096)
def _arithmetic(kind: str, first: Term, second: Term) -> Expr:
    left, right = literal(first), literal(second)
    neutral = ZERO if kind in ("add", "sub") else ONE
    if right is neutral:
        return left
    if left is neutral and kind in ("add", "mul"):
        return right
    if left.kind == right.kind == "literal" and right is not ZERO:
        return literal(_ARITHMETIC[kind](left.number, right.number))
    return node(kind, left, right)


def where(condition: Expr, then: Term, otherwise: Term) -> Expr:
    """The only place where a comparison may stand."""
    return literal(then) if literal(then) is literal(otherwise) else node("where", condition, then, otherwise)


def maximum(x: Expr, floor: Term) -> Expr:
    """As C++'s std::max: a NaN in x comes through."""
    return where(x < floor, floor, x)


def rectify(x: Expr) -> Expr:
    """As maximum(x, 0), but with no slope at 0."""
    return where(ZERO >= x, 0, x)  # noqa: SIM300


def minimum(x: Expr, ceiling: Term) -> Expr:
    return where(x > ceiling, ceiling, x)


def exp(x: Expr) -> Expr:
    return node("exp", x)


def log(x: Expr) -> Expr:
    return node("log", x)


def sqrt(x: Expr) -> Expr:
    return node("sqrt", x)


def tanh(x: Expr) -> Expr:
    return node("tanh", x)


def sigmoid(x: Expr) -> Expr:
    return node("sigmoid", x)


def sign(x: Expr) -> Expr:
    return where(x > 0, 1, where(x < 0, -1, 0))


def is_finite(x: Expr) -> Expr:
    """A condition for `where`."""
    return abs(x) < math.inf


def rebuild(part: Expr, args: Sequence[Expr]) -> Expr:
    return node(part.kind, *args, number=part.number)


@lru_cache(maxsize=4096)
def substitute(expr: Expr, operands: tuple[Expr, ...]) -> Expr:
    return expr.fold(lambda part, args: operands[int(part.number)] if part.kind == "operand" else rebuild(part, args))


@lru_cache(maxsize=1024)
def renumber(expr: Expr) -> Expr:
    """Close the gaps that unread operands leave."""
    used = expr.operands
    return substitute(expr, tuple(operand(sum(at < old for at in used)) for old in range(max(used, default=-1) + 1)))


def evaluate(expr: Expr, xp: Any, operands: Sequence[Any], dtype: Any) -> Any:
    def step(part: Expr, args: list[Any]) -> Any:
        match part.kind:
            case "operand":
                return operands[int(part.number)]
            case "literal":
                return xp.asarray(part.number, dtype)
            case "power":
                return xp.power(args[0], part.number)
            case "bundle":
                return xp.stack(xp.broadcast_arrays(*args))
            case "sigmoid":
                return 1 / (1 + xp.exp(-args[0]))
        return (OPERATORS.get(part.kind) or getattr(xp, part.kind))(*args)

    return expr.fold(step)


# For y = f(a, ...): the derivatives of y by each argument.
_PARTIALS: dict[str, Callable[..., tuple[Term, ...]]] = {
    "add": lambda y, a, b: (1, 1),
    "sub": lambda y, a, b: (1, -1),
    "mul": lambda y, a, b: (b, a),
    "div": lambda y, a, b: (1 / b, -y / b),
    "abs": lambda y, a: (sign(a),),
    "sqrt": lambda y, a: (0.5 / y,),
    "exp": lambda y, a: (y,),
    "log": lambda y, a: (1 / a,),
    "tanh": lambda y, a: (1 - y * y,),
    "sigmoid": lambda y, a: (y * (1 - y),),
    "power": lambda y, a: (y.number * a ** (y.number - 1),),
}


@lru_cache(maxsize=1024)
def derivative(expr: Expr, position: int) -> Expr:
    """By one operand. At a kink it is the slope of the branch that `where` takes."""

    def step(part: Expr, slopes: list[Expr]) -> Expr:
        if part.kind == "where":
            return where(part.args[0], slopes[1], slopes[2])
        if part.kind not in _PARTIALS:
            return ONE if part is operand(position) else ZERO
        partials = _PARTIALS[part.kind](part, *part.args)
        terms = (slope * partial for slope, partial in zip(slopes, partials, strict=True) if slope is not ZERO)
        return sum(terms, ZERO)

    return expr.fold(step)


@lru_cache(maxsize=1024)
def slope_by_result(expr: Expr, position: int, result: int) -> Expr:
    """The derivative, using the operand `result` for the expression's own value."""
    x = operand(position)
    leak = expr.args[2].args[1] if expr.kind == "where" and expr.args[2].kind == "mul" else ZERO
    if expr is rectify(x) or (leak.kind == "literal" and leak.number > 0 and expr is where(x > 0, x, x * leak)):
        return where(operand(result) > 0, 1, leak)
    return derivative(expr, position).fold(lambda part, args: operand(result) if part is expr else rebuild(part, args))


@lru_cache(maxsize=1024)
def shifted(expr: Expr) -> Expr:
    """With each operand one position later."""
    return substitute(expr, tuple(map(operand, range(1, max(expr.operands, default=0) + 2))))


@lru_cache(maxsize=1024)
def lift_literals(expr: Expr, operands: int) -> tuple[Expr, tuple[float, ...]]:
    """Make further operands of its numbers, so that one kernel serves whatever they are."""
    numbers = [part for part in (*expr.parts, expr) if part.kind == "literal" and part.number != 0]
    slots = {part: operand(operands + at) for at, part in enumerate(numbers)}
    return expr.fold(lambda part, args: slots.get(part) or rebuild(part, args)), tuple(x.number for x in numbers)


def unbundled(expr: Expr) -> tuple[Expr, ...]:
    return expr.args if expr.kind == "bundle" else (expr,)


def bundle(*results: Expr) -> Expr:
    """Several results at once, for `ops.Simultaneous`."""
    return node("bundle", *results)
