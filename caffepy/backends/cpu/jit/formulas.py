"""Scalar expressions as vector code, with the elementary functions that they need."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

from caffepy.backends.cpu.jit.builder import Builder, select
from caffepy.backends.cpu.jit.values import Vector
from caffepy.graph.expr import OPERATORS, Expr, rectify

_LN2_HIGH = 0.693359375  # Short enough that its products with exponents are exact.
_LN2_LOW = math.log(2) - _LN2_HIGH
_ROUNDER = 1.5 * 2**23  # Adding it leaves the nearest whole number in the low bits.
_SQRT_HALF_BITS = 0x3F3504F3


def _polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    return reduce(lambda rest, lower: rest * x + lower, reversed(coefficients[:-1]), x.full(coefficients[-1]))


def exp(x: Vector) -> Vector:
    x = x.at_least(-104).at_most(89)
    shifted = x * math.log2(math.e) + _ROUNDER
    whole = shifted - _ROUNDER
    series = _polynomial(x - whole * _LN2_HIGH - whole * _LN2_LOW, [1 / math.factorial(n) for n in range(8)])
    exponent = shifted.bits() - x.full(_ROUNDER).bits()
    half = exponent >> 1  # In two steps, since 2 ** exponent alone may not be a normal float.
    return series * ((half + 127) << 23).as_floats() * ((exponent - half + 127) << 23).as_floats()


def log(x: Vector) -> Vector:
    denormal = x < 2.0**-126
    bits = select(denormal, x * 2.0**24, x).bits()
    exponent = (bits - _SQRT_HALF_BITS) >> 23
    mantissa = (bits - (exponent << 23)).as_floats()
    ratio = (mantissa - 1) / (mantissa + 1)
    whole = exponent.to_floats(x.lanes) - select(denormal, x.full(24), 0)
    result = whole * _LN2_HIGH + (
        whole * _LN2_LOW + ratio * _polynomial(ratio * ratio, [2, 2 / 3, 2 / 5, 2 / 7, 2 / 9])
    )
    return select(x > 0, select(x < math.inf, result, x), select(x.equals(0), x.full(-math.inf), math.nan))


def sigmoid(x: Vector) -> Vector:
    return x.full(1) / (exp(x * -1) + 1)


def tanh(x: Vector) -> Vector:
    near_zero = x * _polynomial(x * x, [1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835])
    return select(abs(x) < 0.3, near_zero, x.full(1) - x.full(2) / (exp(x * 2) + 1))


def power(x: Vector, exponent: float) -> Vector:
    if abs(exponent) <= 8 and (exponent * 4).is_integer():
        whole, quarters = divmod(int(abs(exponent) * 4), 4)
        factors = [x] * whole + [x.sqrt()] * (quarters // 2) + [x.sqrt().sqrt()] * (quarters % 2)
        product = reduce(Vector.__mul__, factors)
        return product if exponent > 0 else x.full(1) / product
    if not exponent.is_integer():
        return exp(log(x) * exponent)
    magnitude = exp(log(abs(x)) * exponent)
    return select(x < 0, magnitude * -1, magnitude) if exponent % 2 else magnitude


_FUNCTIONS: dict[str, Any] = {
    **OPERATORS,
    "equal": Vector.equals, "where": select, "abs": abs, "sqrt": Vector.sqrt,
    "bundle": lambda *results: results, "exp": exp, "log": log, "sigmoid": sigmoid, "tanh": tanh,
}  # fmt: skip


def emit_each(k: Builder, formula: Expr, operands: Sequence[Vector]) -> list[Vector]:
    """The formula's result, or those of a bundle."""

    def step(part: Expr, args: list[Any]) -> Any:
        match part.kind:
            case "operand":
                return operands[int(part.number)]
            case "literal":
                return k.vector(part.number)
            case "power":
                return power(args[0], part.number)
            case "where" if part is rectify(part.args[2]):
                return args[2].at_least(0)  # One instruction, not two.
        return _FUNCTIONS[part.kind](*args)

    results = formula.fold(step)
    return list(results) if formula.kind == "bundle" else [results]
