"""Layers with no bottoms."""

from caffepy.blob import UNSHAPED
from caffepy.errors import FieldError
from caffepy.graph import ops
from caffepy.graph.core import Value
from caffepy.layers.context import LayerContext
from caffepy.layers.registry import register


@register("Input", bottoms=0, tops=(1, None))
def input_(layer: LayerContext) -> list[Value]:
    """Gives only the first shapes: the net reads these tops from their blobs."""
    shapes = [tuple(shape.dim) for shape in layer.spec.input_param.shape] or [UNSHAPED]
    if len(shapes) not in (1, layer.top_count):
        raise FieldError("shape", f"must be given once, or once for each of {layer.top_count} tops, got {len(shapes)}")
    return [ops.Input(None, shapes[at % len(shapes)])() for at in range(layer.top_count)]


@register("Parameter", bottoms=0)
def parameter(layer: LayerContext) -> Value:
    return layer.param(tuple(layer.spec.parameter_param.shape.dim))
