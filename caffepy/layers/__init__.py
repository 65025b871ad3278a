"""Caffe's layers, by family. Each says what it computes, once, in ops; its quirks live with it."""

from typing import Any

from caffepy.layers import (  # noqa: F401 (importing a family registers its layers)
    activations,
    arithmetic,
    convolution,
    crf,
    data,
    host,
    losses,
    normalisation,
    pooling,
    rcnn,
    recurrent,
    resizing,
    selection,
    shapes,
    sources,
    ssd,
    unfolding,
    yolo,
)
from caffepy.layers.context import LayerContext
from caffepy.layers.host import Layer
from caffepy.layers.registry import LayerType, layer_type_list, register

register_layer = register

__all__ = ["Layer", "LayerContext", "LayerType", "layer_type_list", "register_layer"]


def __getattr__(name: str) -> Any:
    """pycaffe's `layers` has this package's name, so `layers.Convolution(...)` makes a layer of a NetSpec here too."""
    if not name[0].isupper():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from caffepy.scripting.net_spec import layers

    return getattr(layers, name)
