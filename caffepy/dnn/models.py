"""OpenCV's Model classes, which take a picture. They need OpenCV, whose resizing decides the numbers."""

import importlib
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from caffepy.blob import Floats
from caffepy.dnn.failures import fails_like_opencv
from caffepy.dnn.net import Net
from caffepy.dnn.reading import readNet
from caffepy.errors import InputError, ShapeError
from caffepy.formats.files import PathLike

Picture = NDArray[Any]
_RCNN_SCALE = 1.6  # What OpenCV tells Faster R-CNN about every picture.


def _four(values: ArrayLike) -> NDArray[np.float64]:
    """As OpenCV's Scalar, which is padded with zeros."""
    return np.concatenate([np.ravel(values), np.zeros(4)])[:4]


class Model:
    def __init__(self, model: PathLike | Net = "", config: PathLike = "", *, network: Net | None = None) -> None:
        self._net = network or (model if isinstance(model, Net) else readNet(model, config))
        self._outputs = self._net.getUnconnectedOutLayersNames()
        self._declared = self._net.declared_shapes()
        shape = next(iter(self._declared.values()), ())
        self.setInputParams(size=shape[:1:-1] if len(shape) == 4 else (0, 0))

    def setInputParams(
        self,
        scale: float = 1,
        size: Sequence[int] = (0, 0),
        mean: ArrayLike = 0,
        swapRB: bool = False,
        crop: bool = False,
    ) -> None:
        self.setInputScale(scale).setInputSize(size).setInputMean(mean).setInputSwapRB(swapRB).setInputCrop(crop)

    def setInputSize(self, size: Any = None, height: int | None = None, *, width: int | None = None) -> Self:
        """`((width, height))` or `(width, height)`."""
        self._size = tuple(size) if height is None else (width or size, height)
        return self

    def setInputMean(self, mean: ArrayLike) -> Self:
        self._mean = _four(mean)
        return self

    def setInputScale(self, scale: ArrayLike) -> Self:
        """One for all channels, or one for each."""
        scales = _four(scale)
        self._scale = scales if scales[1:].any() else scales[:1].repeat(4)
        return self

    def setInputCrop(self, crop: bool) -> Self:
        self._crop = crop
        return self

    def setInputSwapRB(self, swapRB: bool) -> Self:
        self._swap = swapRB
        return self

    def setOutputNames(self, outNames: Sequence[str]) -> Self:
        self._outputs = tuple(outNames)
        return self

    def setPreferableBackend(self, backendId: int) -> Self:
        return self

    def setPreferableTarget(self, targetId: int) -> Self:
        self._net.setPreferableTarget(targetId)
        return self

    def enableWinograd(self, useWinograd: bool) -> Self:
        return self

    @fails_like_opencv
    def predict(self, frame: Picture) -> tuple[Floats, ...]:
        if not all(self._size):
            raise InputError("the model has no input size", help="call setInputSize, or give setInputParams a size")
        dnn = importlib.import_module("cv2").dnn
        options = dnn.Image2BlobParams()
        options.size, options.mean, options.scalefactor = self._size, tuple(self._mean), tuple(self._scale)
        options.swapRB = self._swap
        options.paddingmode = dnn.DNN_PMODE_CROP_CENTER if self._crop else dnn.DNN_PMODE_NULL
        self._net.setInput(dnn.blobFromImageWithParams(frame, options))
        if "im_info" in self._declared:
            self._net.setInput([[*self._size[::-1], _RCNN_SCALE]], "im_info")
        return self._net.forward(self._outputs)

    def _only_output(self, frame: Picture) -> Floats:
        outputs = self.predict(frame)
        if len(outputs) > 1:
            raise InputError(f"the net has the outputs {', '.join(self._outputs)}", help="choose with setOutputNames")
        return outputs[0]


class ClassificationModel(Model):
    _softmax = False

    def setEnableSoftmaxPostProcessing(self, enable: bool) -> Self:
        self._softmax = enable
        return self

    def getEnableSoftmaxPostProcessing(self) -> bool:
        return self._softmax

    @fails_like_opencv
    def classify(self, frame: Picture) -> tuple[int, float]:
        """The best class and its score."""
        scores = self._only_output(frame).ravel()
        best = int(scores.argmax())
        return best, float(1 / np.exp(scores - scores[best]).sum() if self._softmax else scores[best])


class DetectionModel(Model):
    _across_classes = False

    def setNmsAcrossClasses(self, value: bool) -> Self:
        self._across_classes = value
        return self

    def getNmsAcrossClasses(self) -> bool:
        return self._across_classes

    @fails_like_opencv
    def detect(self, frame: Picture, confThreshold: float = 0.5, nmsThreshold: float = 0) -> tuple[Any, Any, Any]:
        """Classes, scores, and boxes as x, y, width and height. Suppression is left to the net, as in OpenCV."""
        if (last := self._net.getLayer(len(self._net.getLayerNames())).type) != "DetectionOutput":
            raise InputError(f'detect needs a net that ends with DetectionOutput, not with "{last}"')
        rows = np.concatenate([output.reshape(-1, 7) for output in self.predict(frame)])
        rows = rows[rows[:, 2] >= np.float32(confThreshold)]
        if not len(rows):
            return (), (), ()
        size = np.array(self._size if "im_info" in self._declared else frame.shape[1::-1], np.int32)
        corners = rows[:, 3:].astype(np.int32)
        are_fractions = (corners[:, 2:] - corners[:, :2] < 2).any(1, keepdims=True)
        corners = np.where(are_fractions, rows[:, 3:] * np.tile(size, 2).astype(np.float32), corners).astype(np.int32)
        starts = corners[:, :2].clip(0, size - 1)
        sides = (corners[:, 2:] - corners[:, :2] + 1).clip(1, size - starts)
        return rows[:, 1].astype(np.int32), rows[:, 2].copy(), np.hstack([starts, sides])


def _maps(output: Floats) -> Floats:
    if output.ndim != 4:
        raise ShapeError(f"expected a map for each class, but the output has shape {output.shape}")
    maps: Floats = output[0]
    return maps


class SegmentationModel(Model):
    @fails_like_opencv
    def segment(self, frame: Picture) -> NDArray[np.uint8]:
        """The best class of each pixel of the first output."""
        classes: NDArray[np.uint8] = _maps(self.predict(frame)[0]).argmax(0).astype(np.uint8)
        return classes


class KeypointsModel(Model):
    @fails_like_opencv
    def estimate(self, frame: Picture, thresh: float = 0.5) -> Floats:
        """The (x, y) of each heat map's peak, or -1 where it is too low. The last map is the background."""
        output = self._only_output(frame)
        if output.ndim != 4:
            return output.reshape(-1, 2)
        height, width = output.shape[2:]
        maps = output[0, :-1].reshape(-1, height * width)
        rows, columns = np.divmod(maps.argmax(1), width)
        points = np.stack([columns * frame.shape[1] / width, rows * frame.shape[0] / height], 1)
        return np.where(maps.max(1, keepdims=True) > thresh, points, -1).astype(np.float32)
