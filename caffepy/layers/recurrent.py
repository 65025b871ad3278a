"""LSTM and RNN, unrolled over time.

The bottoms are x (T, N, ...), cont (T, N), perhaps a static input (N, ...), and with
`expose_hidden` the first states, each (1, N, outputs). A cont of 0 starts a new sequence.
"""

from collections.abc import Sequence

from caffepy import limits
from caffepy.errors import FieldError, ShapeError
from caffepy.graph import expr, ops
from caffepy.graph.core import Value
from caffepy.graph.expr import Expr, where
from caffepy.layers.arithmetic import project
from caffepy.layers.context import LayerContext, positive, require_rank
from caffepy.layers.registry import register


class _Sequence:
    """What the two layers share: the blobs up to the hidden weights, the steps' inputs and the states."""

    def __init__(self, layer: LayerContext, bottoms: Sequence[Value], gates: int, states: Sequence[str]) -> None:
        self._layer, self._names, options = layer, states, layer.spec.recurrent_param
        layer.differentiates_frozen = True  # Caffe's unrolled net knows nothing of lr_mult.
        x, cont, *rest = bottoms
        require_rank(x, 2)
        steps, streams, size = *x.shape[:2], positive("num_output", options.num_output)
        limits.require_unrollable(steps, "time steps")
        exposed = len(states) if options.expose_hidden else 0
        if len(rest) - exposed not in (0, 1):
            raise FieldError(
                "bottom", f"count must be {2 + exposed}, or one more with a static input, got {len(bottoms)}"
            )
        static, given = rest[: len(rest) - exposed], rest[len(rest) - exposed :]
        if cont.shape != (steps, streams) or not steps:
            raise ShapeError(f"an input of shape {x.shape} needs cont of shape {x.shape[:2]}, got {cont.shape}")
        if any(value.shape != (1, streams, size) for value in given):
            raise ShapeError(f"needs first states of shape {(1, streams, size)}, got {[h.shape for h in given]}")
        if static and static[0].shape[:1] != (streams,):
            raise ShapeError(f"needs a static input for each of {streams} streams, got shape {static[0].shape}")

        def weights(inputs: int) -> Value:
            return layer.param((gates * size, inputs), options.weight_filler)

        rows = ops.flatten(ops.flatten(x, 2, x.rank), 0, 2)
        driven = project(rows, weights(rows.shape[1]), layer.param((gates * size,), options.bias_filler))
        self._driven = ops.split(driven, 0, [streams] * steps)
        for value in static:
            value = ops.flatten(value, 1, value.rank)
            constant_part = project(value, weights(value.shape[1]))
            self._driven = [ops.add(part, constant_part) for part in self._driven]
        self._hidden_weights = weights(size)
        self.conts = ops.split(ops.reshape(ops.stop_gradient(cont), (steps * streams, 1)), 0, [streams] * steps)
        self.first_states = [ops.flatten(h, 0, 2) for h in given] or [
            layer.recall(name, (streams, size)) for name in states
        ]

    def gates(self, step: int, h: Value) -> Value:
        return ops.add(project(ops.multiply(h, self.conts[step]), self._hidden_weights), self._driven[step])

    def tops(self, rows: Value, last_states: Sequence[Value]) -> list[Value]:
        y = ops.Reshape(0, 1, (len(self.conts), -1))(rows)
        if self._layer.spec.recurrent_param.expose_hidden:
            return [y, *(ops.Reshape(0, 0, (1,))(state) for state in last_states)]
        for name, state in zip(self._names, last_states, strict=True):
            self._layer.remember(name, state)
        return [y]


def _cell(c: Value, gates: Value, cont: Value) -> tuple[Value, Value]:
    """The gates lie along the last axis: input, forget, output, candidate."""

    def next_c(c: Expr, i: Expr, f: Expr, g: Expr, cont: Expr) -> Expr:
        return where(cont.equals(0), 0, cont * expr.sigmoid(f) * c) + expr.sigmoid(i) * expr.tanh(g)

    i, f, o, g = ops.split(gates, c.rank - 1, [c.shape[-1]] * 4)
    c = ops.apply(next_c, c, i, f, g, cont)
    return c, ops.apply(lambda o, c: expr.sigmoid(o) * expr.tanh(c), o, c)


@register("LSTM", bottoms=(2, 5), tops=(1, 3))
def lstm(layer: LayerContext, *bottoms: Value) -> list[Value]:
    sequence = _Sequence(layer, bottoms, 4, ("h", "c"))
    (h, c), outputs = sequence.first_states, []
    for step, cont in enumerate(sequence.conts):
        c, h = _cell(c, sequence.gates(step, h), cont)
        outputs.append(h)
    return sequence.tops(ops.concat(outputs, 0), (h, c))


@register("LSTMUnit", bottoms=3, tops=2)
def lstm_unit(layer: LayerContext, c: Value, gates: Value, cont: Value) -> tuple[Value, Value]:
    require_rank(c, 3, 3)
    if gates.shape != (*c.shape[:2], 4 * c.shape[2]) or cont.shape != c.shape[:2]:
        raise ShapeError(
            f"needs bottoms (1, N, D), (1, N, 4D) and (1, N), got {c.shape}, {gates.shape} and {cont.shape}"
        )
    return _cell(c, gates, ops.align(ops.stop_gradient(cont), 0, 3))


@register("RNN", bottoms=(2, 4), tops=(1, 2))
def rnn(layer: LayerContext, *bottoms: Value) -> list[Value]:
    """Its output is a second tanh projection of the state."""
    options, sequence = layer.spec.recurrent_param, _Sequence(layer, bottoms, 1, ("h",))
    (h,), states = sequence.first_states, []
    for step in range(len(sequence.conts)):
        h = ops.apply(expr.tanh, sequence.gates(step, h))
        states.append(h)
    weights = layer.param((options.num_output,) * 2, options.weight_filler)
    y = project(ops.concat(states, 0), weights, layer.param((options.num_output,), options.bias_filler))
    return sequence.tops(ops.apply(expr.tanh, y), (h,))
