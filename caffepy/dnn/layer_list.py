"""The part of OpenCV 4's Net that needs no input: its layers by id and by name, and their weights."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from caffepy.blob import Floats
from caffepy.dnn.failures import fails_like_opencv
from caffepy.dnn.layer import Layer
from caffepy.errors import InputError, suggestion
from caffepy.formats import files

Integers = NDArray[np.int32]
_INPUT_TYPE = "__NetInputLayer__"


class LayerList:
    def __init__(self, layers: Sequence[Layer]) -> None:
        self._layers = list(layers)
        self._ids = {layer.name_in_file: at for at, layer in reversed(list(enumerate(layers)))}
        self._ids |= {layer.name: at for at, layer in enumerate(layers)}
        self._registered: set[str] = set()
        """The outputs that `registerOutput` has named."""

    def empty(self) -> bool:
        return len(self._layers) < 2

    def _layer(self, key: int | str) -> Layer:
        if isinstance(key, str):
            if key in self._ids:
                return self._layers[self._ids[key]]
            makers = [layer.name for layer in self._layers[1:] if key in layer.spec.top]
            help = f'that is a blob, which the layer "{makers[0]}" makes' if makers else suggestion(key, [*self._ids])
            raise InputError(f'the net has no layer "{key}"', help=help)
        if not isinstance(key, int | np.integer) or not 0 <= key < len(self._layers):
            raise InputError(f"the net has no layer with the id {key}")
        return self._layers[key]

    @fails_like_opencv
    def getLayer(self, layerId: int | str = -1, *, layerName: str | None = None) -> Layer:
        return self._layer(layerId if layerName is None else layerName)

    def getLayerId(self, layer: str) -> int:
        return self._ids.get(layer, -1)

    def getLayerNames(self) -> tuple[str, ...]:
        """Without the input layer, whose id is 0."""
        return tuple(layer.name for layer in self._layers[1:])

    def getUnconnectedOutLayersNames(self) -> tuple[str, ...]:
        if self._registered:
            return tuple(sorted(self._registered))
        read = {name for layer in self._layers for name in layer.spec.bottom}
        return tuple(layer.name for layer in self._layers[1:] if read.isdisjoint(layer.spec.top))

    def getUnconnectedOutLayers(self) -> Integers:
        return np.array([self._ids[name] for name in self.getUnconnectedOutLayersNames()], np.int32)

    def getLayerTypes(self) -> tuple[str, ...]:
        return tuple(sorted({layer.type or _INPUT_TYPE for layer in self._layers}))

    def getLayersCount(self, layerType: str) -> int:
        return sum((layer.type or _INPUT_TYPE) == layerType for layer in self._layers)

    def _blobs_with(self, key: int | str, position: int) -> list[Floats]:
        layer = self._layer(key)
        if not 0 <= position < len(layer.weights):
            raise InputError(f'the layer "{layer.name}" has {len(layer.weights)} blobs, so none with index {position}')
        return list(layer.blobs)

    @fails_like_opencv
    def getParam(self, layer: int | str, numParam: int = 0) -> Floats:
        return self._blobs_with(layer, numParam)[numParam]

    @fails_like_opencv
    def setParam(self, layer: int | str, numParam: int, blob: Floats) -> None:
        blobs = self._blobs_with(layer, numParam)
        blobs[numParam] = blob
        self._layer(layer).blobs = blobs

    def dump(self) -> str:
        """The layers and their connections, in Graphviz's DOT."""
        makers = {top: at for at, layer in enumerate(self._layers) for top in layer.spec.top}
        lines = []
        for at, layer in enumerate(self._layers):
            label = "\\n".join(text.replace("\\", "\\\\").replace('"', '\\"') for text in (layer.name, layer.type))
            lines += [f'{at} [label="{label}" shape=box]', *(f"{makers[name]} -> {at}" for name in layer.spec.bottom)]
        return "digraph G {\n" + "".join(f"\t{line}\n" for line in lines) + "}\n"

    @fails_like_opencv
    def dumpToFile(self, path: files.PathLike) -> None:
        files.write_text(path, self.dump())
