"""Which products are worth trying with the zeros of their input skipped."""

from typing import NamedTuple

from caffepy.backends.cpu.jit.target import Target, first_cache
from caffepy.backends.cpu.kernels.skipping import SLAB
from caffepy.backends.cpu.lowering.panels import Panels
from caffepy.graph import expr, ops
from caffepy.graph.core import Value
from caffepy.graph.expr import Expr

FEWEST_PIXELS, MOST_PIXELS = 24, 256
_LEAST_PERCENT = 50
# In cycles: for each pixel and slab, for each pixel, and the latency of a multiplication.
_SLAB_COST, _PIXEL_COST, _LATENCY = 25, 30, 4.4


class Band(NamedTuple):
    panels: int
    percent: int
    """Skipping wins while fewer of the inputs than this are not zero."""


def _is_often_zero(formula: Expr) -> bool:
    return formula.kind == "where" and any(x is expr.ZERO or _is_often_zero(x) for x in formula.args[1:])


def is_rectified(value: Value) -> bool:
    """Whether it comes from a ReLU, or from the gradient of one."""
    while not isinstance(formula := getattr(value.op, "formula", None), Expr):
        if value.constant or not isinstance(value.op, ops.Concat | ops.Reshape | ops.Slice | ops.Pool):
            return False
        value = value.inputs[-1]
    return _is_often_zero(formula)


def choose_band(target: Target, panels: Panels, depth: int) -> Band | None:
    """`depth` is that of one tap."""
    options = []
    for count in range(1, min(panels.per_group, 8) + 1):
        vectors = count * panels.width // target.lanes
        fits = vectors + 2 <= target.registers and 4 * SLAB * count * panels.width <= 0.75 * first_cache()
        if fits and not panels.per_group % count:
            fixed = _SLAB_COST * -(-depth // SLAB) + _PIXEL_COST * depth / panels.depth
            each = max(_LATENCY, 0.545 * (vectors + 1))
            options.append(Band(count, int(100 * (0.515 * vectors * depth - fixed) / (each * depth))))
    best = max(options, key=lambda band: band.percent, default=None)
    return best if best and best.percent >= _LEAST_PERCENT and panels.groups == 1 else None
