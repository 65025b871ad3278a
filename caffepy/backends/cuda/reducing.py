"""Lowers a reduction together with its neighbours.

The arithmetic on its totals, such as BatchNorm's, would be tiny launches. And a value that has to be stored
anyway, such as the gradient behind a ReLU, is summed while it is at hand.
"""

from caffepy.backends.cuda.kernels import reductions, strided
from caffepy.backends.cuda.lowering import Lowering
from caffepy.backends.cuda.rewrites import Moments
from caffepy.backends.tensors import FP32, Tensor, common_order
from caffepy.graph import expr, ops
from caffepy.graph.core import Shape, Value
from caffepy.graph.expr import Expr
from caffepy.graph.passes.fusion import Chain, WithPrologue, merge

_MOST_RESULTS = 8
Reduction = ops.Reduce | WithPrologue | Moments


def _parts(op: Reduction) -> tuple[str, Shape, Expr]:
    """The kind, the axes, and the formula of the terms."""
    if isinstance(op, Moments):
        return "moments", op.axes, expr.bundle(strided.COPY, expr.ZERO, expr.ONE)
    core, formula = (op.core, op.formula) if isinstance(op, WithPrologue) else (op, strided.COPY)
    return core.kind, core.axes, formula


def _followers(lowering: Lowering, totals: dict[Value, Expr], count: int) -> tuple[dict[Value, Expr], list[Value]]:
    """The formulas of the totals and of what can be worked out at once, and the further operands of those."""
    formulas, further, queue = dict(totals), dict[Value, Expr](), list(totals)
    for value in queue:
        for reader in lowering.readers[value]:
            ready = all(x in formulas or _is_ready(lowering, x) for x in reader.inputs)
            fits = reader.shape == value.shape and reader not in formulas and len(formulas) < _MOST_RESULTS
            if ready and fits and isinstance(reader.op, ops.Elementwise):
                terms = (
                    formulas.get(x) or further.setdefault(x, expr.operand(count + len(further))) for x in reader.inputs
                )
                formulas[reader] = expr.substitute(reader.op.formula, tuple(terms))
                queue.append(reader)
    return formulas, list(further)


def _is_ready(lowering: Lowering, value: Value) -> bool:
    return value.constant or value in lowering.lowered


def summed_at_once(lowering: Lowering, value: Value) -> bool:
    """Lower an elementwise value within a reduction of it, if there is one that waits for nothing else."""
    for reader in lowering.readers[value]:
        if isinstance(reader.op, Reduction) and reader not in lowering.lowered:
            whole = ops.Elementwise(strided.COPY).shape(*[x.shape for x in reader.inputs])
            # A maximum or a mean is later held against the stored values, so it has to be of those, as rounded.
            exact = _parts(reader.op)[0] == "sum" or lowering.number_type(value) == FP32
            if exact and whole == value.shape and all(x is value or _is_ready(lowering, x) for x in reader.inputs):
                lowering.tensors[reader] = reduce(lowering, reader.op, reader, value)
                return True
    return False


def reduce(lowering: Lowering, op: Reduction, value: Value, stored: Value | None = None) -> Tensor:
    kind, axes, formula = _parts(op)
    sources, count = value.inputs, len(expr.unbundled(formula))
    results = [lowering.bundled.get((value, at)) for at in range(count)] if formula.kind == "bundle" else [value]
    if stored and isinstance(stored.op, ops.Elementwise):
        with_stored = expr.bundle(*expr.unbundled(expr.shifted(formula)), strided.COPY)
        formula, sources, _ = merge(with_stored, (stored, *sources), {stored: Chain(stored.op.formula, stored.inputs)})
    operands = [*map(lowering.tensor, sources)]
    order = common_order(operands, ops.Elementwise(formula).shape(*[x.shape for x in operands]))
    formulas, further = _followers(lowering, {x: expr.operand(at) for at, x in enumerate(results) if x}, count)
    outs = [lowering.place(x, order) for x in formulas]
    into = reductions.Results(outs, expr.bundle(*formulas.values()), [*map(lowering.tensor, further)])
    whole = [lowering.place(stored, order)] if stored else []
    reductions.reduce(lowering.program, kind, formula, operands, axes, into, whole)
    lowering.lowered.update([value, *formulas])
    return outs[0]
