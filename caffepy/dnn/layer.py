"""A layer as OpenCV shows it."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from caffepy.blob import Floats, Shape
from caffepy.dnn.failures import fails_like_opencv
from caffepy.dnn.targets import DNN_TARGET_CPU
from caffepy.errors import InputError
from caffepy.formats.netfile import Origin
from caffepy.formats.reals import Reals
from caffepy.schema import messages as pb


def matrix_shape(shape: Shape) -> Shape:
    """OpenCV 4's arrays have two axes at least."""
    return shape if len(shape) > 1 else (*shape, 1, 1)[:2]


def numbers(values: ArrayLike, what: str) -> Reals:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{what} must be one array, but its parts have different shapes") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} must be an array of numbers, got {type(values).__name__} of {array.dtype}")
    return array


class Layer:
    def __init__(self, spec: pb.LayerParameter, origin: Origin, strays: dict[str, str] | None = None) -> None:
        self.spec = spec
        """Its name and its tops are unique in the net."""
        self.name_in_file = spec.name
        self.origin = origin
        self.strays = strays or {}
        """The fields that the schema lacks."""
        self.weights: list[Reals] = []
        """Nobody writes to these arrays, which may be a file's or a running net's."""
        self.from_nvcaffe = False
        self.edits: set[str] = set()
        """The names of the layers with new weights. A net's layers share one set."""
        self.preferableTarget = DNN_TARGET_CPU

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def type(self) -> str:
        return {"Input": "", "ConvolutionDepthwise": "Convolution"}.get(self.spec.type, self.spec.type)

    @property
    def blobs(self) -> tuple[Floats, ...]:
        """Copies. To change the layer, assign a list."""
        shapes = [matrix_shape(array.shape) for array in self.weights]
        if self.type == "InnerProduct" and (outputs := self.spec.inner_product_param.num_output):
            rows = zip((outputs, 1), self.weights, strict=False)
            shapes[:2] = [array.shape if array.size % count else (count, array.size // count) for count, array in rows]
        return tuple(np.array(x, np.float32).reshape(shape) for x, shape in zip(self.weights, shapes, strict=True))

    @blobs.setter
    @fails_like_opencv
    def blobs(self, arrays: Iterable[ArrayLike]) -> None:
        if not isinstance(arrays, list | tuple):
            raise InputError(f'the blobs of layer "{self.name}" must be a list of arrays')
        self.weights = [np.array(numbers(array, f'a blob of layer "{self.name}"'), np.float32) for array in arrays]
        self.edits.add(self.name)

    def outputNameToIndex(self, outputName: str) -> int:
        """Only the input layer names its outputs."""
        if self.spec.type != "Input":
            return 0
        return list(self.spec.top).index(outputName) if outputName in self.spec.top else -1

    def __repr__(self) -> str:
        return f'<Layer "{self.name}" {self.type}>'
