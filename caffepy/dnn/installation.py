"""Puts Caffe back into `cv2.dnn`."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

from caffepy.dnn import custom, models, reading
from caffepy.dnn.net import Net
from caffepy.errors import Error

_MODELS = "Model", "ClassificationModel", "DetectionModel", "KeypointsModel", "SegmentationModel"


def _read_net(native: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(native)
    def readNet(*arguments: Any, **keywords: Any) -> Any:
        return (reading.readNet if reading.caffe_sources(*arguments, **keywords) else native)(*arguments, **keywords)

    return readNet


def _model_class(native: type, ours: type) -> type:
    """Stands for both, and makes no instance of itself: with those, OpenCV 5 can crash. A subclass extends OpenCV's."""

    class Either(type):
        def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
            if cls is not both:
                return super().__call__(*arguments, **keywords)
            has_our_net = any(isinstance(argument, Net) for argument in (*arguments, *keywords.values()))
            is_caffe = has_our_net or reading.caffe_sources(*arguments, **keywords)
            return (ours if is_caffe else native)(*arguments, **keywords)

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, (native, ours)) if cls is both else super().__instancecheck__(instance)

    both = Either(ours.__name__, (native,), {"__doc__": native.__doc__})
    return both


def _share_registry(cv2: Any) -> None:
    """A class reaches OpenCV's own nets too. OpenCV aborts if it is given a type twice."""
    register, unregister = cv2.dnn_registerLayer, cv2.dnn_unregisterLayer
    shared: set[str] = set()

    def dnn_unregisterLayer(type: str) -> None:
        custom.unregisterLayer(type)
        if type in shared:
            shared.remove(type)
            unregister(type)

    def dnn_registerLayer(type: str, layerClass: Any) -> None:
        custom.registerLayer(type, layerClass)
        if type in shared:
            unregister(type)
        register(type, layerClass)
        shared.add(type)

    cv2.dnn_registerLayer, cv2.dnn_unregisterLayer = dnn_registerLayer, dnn_unregisterLayer


def install() -> None:
    """Make `cv2.dnn` run Caffe models on caffepy, in OpenCV 5 or 4. Other formats stay with OpenCV."""
    try:
        cv2 = importlib.import_module("cv2")
    except ImportError as error:
        help = "pip install opencv-python; or call caffepy.dnn.readNetFromCaffe, which needs no OpenCV"
        raise Error(f"install() needs OpenCV: {error}", help=help) from None
    dnn = cv2.dnn
    if getattr(dnn, "readNetFromCaffe", None) is reading.readNetFromCaffe:
        return
    dnn.readNetFromCaffe, dnn.shrinkCaffeModel = reading.readNetFromCaffe, reading.shrinkCaffeModel
    dnn.readNet = _read_net(dnn.readNet)
    for name in _MODELS:
        both = _model_class(getattr(dnn, name), getattr(models, name))
        setattr(dnn, name, both)
        setattr(cv2, f"dnn_{name}", both)
    _share_registry(cv2)
