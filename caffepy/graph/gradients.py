"""Reverse-mode differentiation."""

from collections.abc import Iterable, Sequence

from caffepy.graph.core import Value, topological
from caffepy.graph.ops.arithmetic import add


def backpropagate(seeds: Iterable[tuple[Value, Value]], targets: Sequence[Value]) -> list[Value | None]:
    """The gradient of each target, given those of some outputs. None where no gradient arrives.

    What lies before a target is not looked at.
    """
    gradients: dict[Value, Value] = {}

    def accumulate(value: Value, gradient: Value) -> None:
        gradients[value] = add(gradients[value], gradient) if value in gradients else gradient

    for output, gradient in seeds:
        accumulate(output, gradient)
    wanted = set(targets)
    order = [value for value in topological(gradients, into_constants=True, leaves=wanted) if value not in wanted]
    on_path: set[Value] = set()
    for value in order:
        if any(source in wanted or source in on_path for source in value.inputs):
            on_path.add(value)
    for value in reversed(order):
        if value in gradients and value in on_path:
            for source, share in zip(value.inputs, value.op.gradient(value, gradients[value]), strict=False):
                if share is not None:
                    accumulate(source, share)
    return [gradients.get(target) for target in targets]
