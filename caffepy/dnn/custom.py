"""Layers that the user writes in Python, with OpenCV's protocol."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf.message import Message

from caffepy.blob import Blob, Shape
from caffepy.dnn.failures import fails_like_opencv
from caffepy.dnn.layer import Layer, matrix_shape, numbers
from caffepy.errors import InputError, ShapeError
from caffepy.layers import host
from caffepy.layers.registry import LayerType

registered: dict[str, type] = {}


@fails_like_opencv
def registerLayer(type: str, layerClass: Any) -> None:
    """Run the layers of this type, even a built-in one, with a class, in the nets that have not run yet.

    It is made with `(params, blobs)`, and has `getMemoryShapes(shapes)` and `forward(arrays)`, which return lists.
    """
    if not all(hasattr(layerClass, method) for method in ("getMemoryShapes", "forward")):
        raise InputError(f'the class for "{type}" needs the methods getMemoryShapes and forward')
    registered[type] = layerClass


def unregisterLayer(type: str) -> None:
    registered.pop(type, None)


def _flattened(block: Message) -> dict[str, Any]:
    """As in OpenCV, booleans are integers, a repeated field is a tuple only if it has several values, and of a
    repeated block only the first counts.
    """
    params: dict[str, Any] = {}
    for field, given in block.ListFields():
        values = list(given) if hasattr(given, "append") else [given]
        if field.message_type is not None:
            params |= _flattened(values[0])
            continue
        if field.enum_type is not None:
            values = [field.enum_type.values_by_number[value].name for value in values]
        values = [int(value) if isinstance(value, bool) else value for value in values]
        params[field.name] = tuple(values) if len(values) > 1 else values[0]
    return params


class _Custom(host.Layer):
    def __init__(self, layer: Layer, layer_class: type) -> None:
        params: dict[str, Any] = {}
        for field, block in layer.spec.ListFields():
            params |= _flattened(block) if field.name.endswith("_param") else {}
        self._instance = layer_class(params | layer.strays, layer.blobs)
        self._shapes: list[Shape] | None = None

    def reshape(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        if (shapes := [matrix_shape(blob.shape) for blob in bottom]) == self._shapes:
            return
        self._shapes = None
        results = self._instance.getMemoryShapes(list(shapes))
        if not isinstance(results, list | tuple) or len(results) < len(top) or not all(map(np.ndim, results)):
            raise ShapeError(f"getMemoryShapes must return a list of {len(top)} shapes, got {results!r}")
        for blob, shape in zip(top, results, strict=False):
            blob.reshape(*shape)
        self._shapes = shapes

    def forward(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        results = self._instance.forward(tuple(x.read().reshape(matrix_shape(x.shape)).copy() for x in bottom))
        if not isinstance(results, list | tuple) or len(results) < len(top):
            raise ShapeError(f"forward must return a list of {len(top)} arrays, got {type(results).__name__}")
        for blob, result in zip(top, results, strict=False):
            array = numbers(result, "a result of forward")
            if matrix_shape(array.shape) != matrix_shape(blob.shape):
                raise ShapeError(f"forward gave an array of shape {array.shape}, but getMemoryShapes said {blob.shape}")
            blob.storage.fill(blob.shape, array.reshape(blob.shape))


def kind_of(layer: Layer, layer_class: type) -> LayerType:
    any_number = (0, None)
    return LayerType("Custom", lambda _: _Custom(layer, layer_class), any_number, any_number, on_host=True)
