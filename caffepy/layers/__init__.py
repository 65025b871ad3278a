"""Caffe's layers, by family. Each says what it computes, once, in ops; its quirks live with it."""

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
