"""A net's ONNX model, for some choice of dynamic dimensions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from caffepy.errors import Error
from caffepy.export import axes, boxes, formulas, movement, pooling, regions  # noqa: F401 (they register the rules)
from caffepy.export.model import Model, Names, Port, Tensor
from caffepy.export.sizes import Symbols, is_fixed
from caffepy.export.tracing import NeedsFixedSize, Step, Trace, trace
from caffepy.export.translation import Translator, ordered
from caffepy.graph import ops
from caffepy.graph.core import Value
from caffepy.graph.sizes import Unrecordable
from caffepy.net import Net


class Built(NamedTuple):
    model: Model
    trace: Trace
    symbols: Symbols
    ports: dict[Value, Port]
    """The layers' tops that are tensors of the model."""
    output_names: dict[str, str]
    """By blob. They differ only where a layer works in place on an input."""


def _port(g: Translator, value: Value) -> Port:
    return Port(g.tensor(value), [g.symbols.declared(size) for size in value.shape])


def _translate(g: Translator, step: Step, states: dict[object, str]) -> None:
    """`states` names the storages that are inputs of the model. Any other state is zero, as in a net's first pass."""
    g.scope = step.node.name
    tops = [top for top in step.tops if g.readers[top]]
    try:
        for value in ordered(tops, g.results):
            if not isinstance(value.op, ops.Input):
                continue
            if name := states.get(value.op.key):
                g.give(value, Tensor(g, name))
                g.inputs[name] = _port(g, value)
            else:
                g.results[value] = (
                    np.zeros(value.shape) if is_fixed(value.shape) else g("ConstantOfShape", [*value.shape])
                )
        g.translate(tops)
    except Unrecordable:
        raise NeedsFixedSize(step.node) from None
    except Error as error:
        raise step.node.blame(error) from None


def _name_tensors(g: Translator, steps: Sequence[Step]) -> dict[Value, Port]:
    """A blob's last value gets its name, and an earlier one the name of its layer."""
    ports, final = {}, set()
    for _, node, _, tops in steps:
        for name, blob, value in zip(node.top_names, node.tops, tops, strict=True):
            if isinstance(tensor := g.results.get(value), Tensor) and tensor.maker:
                ports[value] = _port(g, value)
                if tensor not in final:
                    tensor.name = name if blob in node.final_tops else f"{node.name}/top"
                    final.update([tensor] * (blob in node.final_tops))
    return ports


def build(
    net: Net, blobs: Sequence[str], shapes: axes.Shapes, dimensions: Sequence[axes.Dimension], with_state: bool
) -> Built:
    with Symbols() as symbols:
        free = [each._replace(other=symbols.new(each.name, each.other)) for each in dimensions]
        traced = trace(net, blobs, axes.resized(shapes, free), symbols)
        taken = Names([*traced.inputs, *traced.outputs])
        names = {
            name: name if traced.inputs.get(name, value) is value else taken.claim(f"{name}_out")
            for name, value in traced.outputs.items()
        }
        outputs = {names[name]: value for name, value in traced.outputs.items()}
        states = traced.states if with_state else {}
        outputs |= {f"{name}_out": last for name, (_, last) in states.items()}
        g = Translator(net.name or "net", symbols, [*outputs.values()])
        for name, value in traced.inputs.items():
            g.give(value, Tensor(g, name))
            g.inputs[name] = _port(g, value)
        for step in traced.steps:
            _translate(g, step, {storage: f"{name}_in" for name, (storage, _) in states.items()})
        g.outputs = {name: _port(g, value) for name, value in outputs.items()}
        return Built(g, traced, symbols, _name_tensors(g, traced.steps), names)
