"""OpenCV's layers as a net of caffepy's."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from caffepy.blob import Blob, Shape, Storage
from caffepy.dnn import custom, dialect
from caffepy.dnn.layer import Layer, matrix_shape
from caffepy.errors import Error, FieldError, WeightsError
from caffepy.formats.blobproto import StoredBlob
from caffepy.formats.netfile import NetFile, input_layer
from caffepy.formats.netproto import StoredLayer
from caffepy.formats.reals import Reals
from caffepy.layers.context import Permissions
from caffepy.layers.registry import LayerType
from caffepy.net import Net, loading
from caffepy.schema import messages as pb

_ONLY_COMPUTE = Permissions(run_python=False, write_files=False)


class Request(NamedTuple):
    """What it takes to compute some blobs."""

    layers: range
    blobs: list[Blob]
    storages: list[Storage]


def _fitted(array: Reals, shape: Shape, layer: Layer) -> StoredBlob:
    """Axes of size 1 do not matter, nor how InnerProduct's weights are folded."""
    same = [size for size in array.shape if size != 1] == [size for size in shape if size != 1]
    folded = layer.type == "InnerProduct" and array.shape[:1] == shape[:1] and array.size == np.prod(shape)
    return StoredBlob(array.reshape(shape) if same or folded else array)


class Runner:
    """It has shapes once it is made, and runs once it has loaded the weights."""

    def __init__(
        self, layers: Sequence[Layer], shapes: Mapping[str, Shape], classes: Mapping[str, type], **options: Any
    ) -> None:
        self.layers = layers
        self.classes = classes
        self._weights = {layer.name: list(layer.weights) for layer in layers}
        self._kinds: dict[str, LayerType] = {}
        inputs = input_layer(layers[0].name, shapes)
        pairs = [(inputs, layers[0].origin)] * bool(shapes) + [(self._spec(x), x.origin) for x in layers[1:]]
        definition = pb.NetParameter(layer=[spec for spec, _ in pairs])
        file = NetFile(layers[0].origin.source.path, definition, [origin for _, origin in pairs])
        try:
            self.net = Net(file, pb.TEST, permissions=_ONLY_COMPUTE, kinds=self._kinds, **options)
        except FieldError as error:
            if error.field == "module":
                error.help = 'give registerLayer a class for the type "Python"; it gets the fields of python_param'
            error.help = error.help.replace("caffepy.register_layer", "caffepy.dnn.registerLayer")
            raise
        self.engine = self.net.engine

    def _spec(self, layer: Layer) -> pb.LayerParameter:
        spec = layer.spec
        if layer_class := self.classes.get(spec.type):
            self._kinds[spec.name], self._weights[spec.name] = custom.kind_of(layer, layer_class), []
            return pb.LayerParameter(name=spec.name, type=spec.type, bottom=spec.bottom, top=spec.top)
        spec = copy.deepcopy(spec)
        try:
            if kind := dialect.adapt(spec, self._weights[spec.name], layer.strays):
                self._kinds[spec.name] = kind
        except Error as error:
            raise layer.origin.blame(spec.name, error) from None
        return spec

    def load_weights(self, source: str) -> None:
        params = self.net.params
        if missing := [name for name in params if not self._weights.get(name)]:
            help = "give readNetFromCaffe the caffemodel that has them, or set getLayer(name).blobs"
            raise WeightsError(f"there are no weights for the layers {loading.some(missing)}", help=help)
        weighted, stored = [layer for layer in self.layers if layer.name in params], []
        for layer in weighted:
            shapes = dict(enumerate(blob.shape for blob in params[layer.name]))
            blobs = {at: _fitted(x, shapes.get(at, x.shape), layer) for at, x in enumerate(self._weights[layer.name])}
            stored.append(StoredLayer(layer.name, blobs, layer.from_nvcaffe))
        try:
            loading.load(self.net.structure.nodes, stored, source)
        except WeightsError as error:
            error.help = "check the input's shape, that the files belong together, and any blobs that you have set"
            raise
        for layer in weighted:  # So that the file's memory is freed.
            pairs = zip(layer.weights, params[layer.name], strict=False)
            layer.weights = [
                new.read().reshape(old.shape if old.size == new.count else new.shape) for old, new in pairs
            ]
        self._weights.clear()

    def request(self, names: Sequence[str]) -> Request:
        last = max(at for at, node in enumerate(self.net.structure.nodes) if set(node.top_names).intersection(names))
        blobs = [self.net.blobs[name] for name in names]
        return Request(range(last + 1), blobs, [blob.storage for blob in blobs])

    def shapes(self, names: Sequence[str]) -> list[Shape]:
        return [matrix_shape(self.net.blobs[name].shape) for name in names]
