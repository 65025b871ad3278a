"""Do not compute the pixels that all readers skip.

A 1x1 convolution with a stride reads only some pixels. If every reader of a value does that, the
stride moves up through elementwise ops into the convolutions that produce it.
"""

import operator
from collections.abc import Sequence

from caffepy.graph import ops
from caffepy.graph.core import Shape, Value, topological


def _is_pointwise(value: Value) -> bool:
    return isinstance(value.op, ops.Convolution) and max(value.op.window.kernel) == 1 and not any(value.op.window.pad)


def _combined(stride: Shape, steps: Shape | None) -> Shape:
    return tuple(map(operator.mul, stride, steps)) if steps else stride


def _subsampled(x: Value, steps: Shape) -> Value:
    steps = steps[max(0, len(steps) - x.rank) :]
    if max(x.shape[x.rank - len(steps) :], default=1) == 1:
        return x
    return ops.take(x, [(None, None, step) for step in steps], x.rank - len(steps))


def hoist_strides(outputs: Sequence[Value]) -> list[Value]:
    order = topological(outputs)
    wishes: dict[Value, Shape | None] = dict.fromkeys(outputs)
    thinned: dict[Value, Shape] = {}
    for value in reversed(order):
        if value.constant:
            continue
        steps = wishes[value] if isinstance(value.op, ops.Elementwise | ops.Convolution) else None
        if steps and max(steps) > 1:
            thinned[value] = steps
        for position, source in enumerate(value.inputs):
            wish = None
            if isinstance(value.op, ops.Elementwise) and source.shape == value.shape:
                wish = thinned.get(value)
            elif isinstance(value.op, ops.Convolution) and position == 0 and _is_pointwise(value):
                wish = _combined(value.op.window.stride, thinned.get(value))
            wishes[source] = wish if wishes.get(source, wish) == wish else None
    if not thinned:
        return list(outputs)

    new = {value: value for value in order if value.constant}
    for value in (value for value in order if not value.constant):
        inputs = [new[source] for source in value.inputs]
        if isinstance(value.op, ops.Convolution):
            window = value.op.window
            stride = window.kernel if value.inputs[0] in thinned else _combined(window.stride, thinned.get(value))
            new[value] = ops.Convolution(window._replace(stride=stride), value.op.groups)(*inputs)
        elif value in thinned:
            pairs = zip(value.inputs, inputs, strict=True)
            new[value] = value.op(*[x if old in thinned else _subsampled(x, thinned[value]) for old, x in pairs])
        else:
            new[value] = value.with_inputs(inputs)
    return [new[value] for value in outputs]
