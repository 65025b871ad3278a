"""Reverse-mode differentiation."""

from collections.abc import Iterable, Sequence
from functools import reduce

from caffepy.graph.core import Value, topological
from caffepy.graph.ops.arithmetic import add
from caffepy.graph.ops.movement import WHOLE, Paste, concat


def _joined(shares: Sequence[Value]) -> Value | None:
    """If they come from the parts of a split: those side by side. To pad and add n of them would cost n * n."""
    parts, axes = {}, set()
    for share in shares:
        if not isinstance(share.op, Paste):
            return None
        cuts = [(axis, span) for axis, span in enumerate(share.op.part.spans) if span != WHOLE]
        if len(cuts) != 1 or cuts[0][1][2] != 1:
            return None
        axes.add(axis := cuts[0][0])
        parts[share.op.part.cuts(share.shape)[axis]] = share.inputs[0]
    cuts_in_order = sorted(parts)
    ends = [0, *[cut.start + cut.length for cut in cuts_in_order]]
    if len(axes) > 1 or len(parts) < len(shares) or ends != [*[cut.start for cut in cuts_in_order], share.shape[axis]]:
        return None
    return concat([parts[cut] for cut in cuts_in_order], axis)


def _total(shares: Sequence[Value]) -> Value:
    return shares[0] if len(shares) == 1 else _joined(shares) or reduce(add, shares)


def backpropagate(seeds: Iterable[tuple[Value, Value]], targets: Sequence[Value]) -> list[Value | None]:
    """The gradient of each target, given those of some outputs. None where no gradient arrives.

    What lies before a target is not looked at.
    """
    shares: dict[Value, list[Value]] = {}
    for output, gradient in seeds:
        shares.setdefault(output, []).append(gradient)
    wanted = set(targets)
    order = [value for value in topological(shares, into_constants=True, leaves=wanted) if value not in wanted]
    on_path: set[Value] = set()
    for value in order:
        if any(source in wanted or source in on_path for source in value.inputs):
            on_path.add(value)
    for value in reversed(order):
        if value in shares and value in on_path:
            for source, share in zip(value.inputs, value.op.gradient(value, _total(shares[value])), strict=False):
                if share is not None:
                    shares.setdefault(source, []).append(share)
    return [_total(shares[target]) if target in shares else None for target in targets]
