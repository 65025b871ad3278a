"""pycaffe's Classifier and Detector: nets that prepare their own pictures."""

import importlib
import os
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from caffepy.blob import Floats
from caffepy.errors import InputError
from caffepy.formats.files import PathLike
from caffepy.net import Net
from caffepy.schema import messages as pb
from caffepy.scripting import io

_CROPS = 10


class _PictureNet(Net):
    def __init__(
        self,
        model_file: PathLike,
        pretrained_file: PathLike,
        mean: ArrayLike | None,
        input_scale: float | None,
        raw_scale: float | None,
        channel_swap: Sequence[int] | None,
        **net_settings: Any,
    ) -> None:
        super().__init__(model_file, pb.TEST, weights=pretrained_file, **net_settings)
        if not self.inputs or len(self.blobs[self.inputs[0]].shape) != 4:
            message = f"{model_file} has no input of (batch, channels, height, width)"
            raise InputError(message, help="give the deploy net, not the one for training")
        name = self.inputs[0]
        self.transformer = io.Transformer({name: self.blobs[name].shape})
        self.transformer.set_transpose(name, (2, 0, 1))
        if mean is not None:
            self.transformer.set_mean(name, mean)
        if input_scale is not None:
            self.transformer.set_input_scale(name, input_scale)
        if raw_scale is not None:
            self.transformer.set_raw_scale(name, raw_scale)
        if channel_swap is not None:
            self.transformer.set_channel_swap(name, channel_swap)

    def _scores(self, pictures: Iterable[Floats]) -> Floats:
        """The first output for each picture. Only one batch of them is in memory at a time."""
        name, output = self.inputs[0], self.outputs[0]
        prepared = (self.transformer.preprocess(name, picture) for picture in pictures)
        parts = []
        while batch := list(islice(prepared, self.blobs[name].num)):
            if batch[0].shape[0] != (channels := self.blobs[name].channels):
                help = "load_image(path, color=False) gives one channel, and load_image(path) three"
                raise InputError(f"the net takes {channels} channels, but a picture has {len(batch[0])}", help=help)
            parts.append(self.forward_all(None, **{name: np.stack(batch)})[output])
        return np.concatenate(parts) if parts else np.empty((0, *self.blobs[output].shape[1:]), np.float32)


class Classifier(_PictureNet):
    """Pictures are resized to `image_dims`, by default the net's input size, and then cropped to that."""

    def __init__(
        self,
        model_file: PathLike,
        pretrained_file: PathLike,
        image_dims: io.Sizes | None = None,
        mean: ArrayLike | None = None,
        input_scale: float | None = None,
        raw_scale: float | None = None,
        channel_swap: Sequence[int] | None = None,
        **net_settings: Any,
    ) -> None:
        super().__init__(model_file, pretrained_file, mean, input_scale, raw_scale, channel_swap, **net_settings)
        self.crop_dims = np.array(self.blobs[self.inputs[0]].shape[2:])
        self.image_dims = image_dims if image_dims is not None and len(image_dims) else self.crop_dims

    def predict(self, inputs: Iterable[ArrayLike], oversample: bool = True) -> Floats:
        """A row of scores for each (height, width, channels): the mean over ten crops, or those of the central one."""
        if isinstance(inputs, np.ndarray) and inputs.ndim == 3 and inputs.shape[2] in (1, 3):
            raise InputError("predict takes a list of pictures, but was given one picture", help="pass [picture]")
        resized = (np.atleast_3d(io.resize_image(picture, self.image_dims)) for picture in inputs)
        if not oversample:
            (y, x), (height, width) = io.crop_corners(self.image_dims, self.crop_dims)[-1], self.crop_dims
            return self._scores(picture[y : y + height, x : x + width] for picture in resized)
        scores = self._scores(crop for picture in resized for crop in io.oversample([picture], self.crop_dims))
        return np.asarray(scores.reshape(-1, _CROPS, np.prod(scores.shape[1:], dtype=int)).mean(1))


class Detector(_PictureNet):
    """R-CNN: scores windows of pictures. A border of `context_pad` input pixels shows what lies around a window."""

    def __init__(
        self,
        model_file: PathLike,
        pretrained_file: PathLike,
        mean: ArrayLike | None = None,
        input_scale: float | None = None,
        raw_scale: float | None = None,
        channel_swap: Sequence[int] | None = None,
        context_pad: int | None = None,
        **net_settings: Any,
    ) -> None:
        super().__init__(model_file, pretrained_file, mean, input_scale, raw_scale, channel_swap, **net_settings)
        self.configure_crop(context_pad)

    def configure_crop(self, context_pad: int | None) -> None:
        name = self.inputs[0]
        channels, height, width = self.blobs[name].shape[1:]
        if context_pad and not 0 < 2 * context_pad < min(height, width):
            raise InputError(f"a context_pad of {context_pad} does not fit an input of {height}x{width}")
        self.context_pad = context_pad
        self.crop_dims = np.array((height, width, channels))
        self.crop_mean = self.transformer.deprocess(name, np.zeros((channels, height, width), np.float32))
        """The picture that the net sees as zeros. It fills what lies outside an image."""

    def crop(self, im: Floats, window: ArrayLike) -> Floats:
        """The window is (top, left, bottom, right). With context, the result has the size of the net's input."""
        corners = np.reshape(window, (2, 2))
        if (corners[1] < corners[0]).any() or (corners[0] >= im.shape[:2]).any() or (corners[1] < 0).any():
            raise InputError(f"the window {corners.ravel().tolist()} lies outside an image of {im.shape[:2]}")
        if not self.context_pad:
            return _cut(im, corners)
        size = self.crop_dims[:2]
        half = (corners[1] - corners[0] + 1) / 2
        reach = half * (size / (size - 2 * self.context_pad))
        wide = np.round([corners[0] + half - reach, corners[0] + half + reach])
        zoom = size / (wide[1] - wide[0] + 1)
        inside = wide.clip(0, im.shape[:2])
        start = np.round((inside[0] - wide[0]) * zoom).astype(int)
        extent = np.minimum(np.round((inside[1] - inside[0] + 1) * zoom).astype(int), size - start)
        result = self.crop_mean.astype(np.float32)
        _cut(result, np.array([start, start + extent]))[...] = io.resize_image(_cut(im, inside), extent)
        return result

    def detect_windows(self, images_windows: Iterable[tuple[PathLike, Iterable[ArrayLike]]]) -> list[dict[str, Any]]:
        """For pairs of a file and its windows, gives {"filename", "window", "prediction"} for each window."""
        detections: list[dict[str, Any]] = []

        def crops() -> Iterable[Floats]:
            for filename, windows in images_windows:
                image = io.load_image(filename, color=self.crop_dims[2] != 1)
                for window in windows:
                    detections.append({"window": window, "filename": filename})
                    yield self.crop(image, window)

        for at, scores in enumerate(self._scores(crops())):
            detections[at]["prediction"] = scores
        return detections

    def detect_selective_search(self, image_fnames: Iterable[PathLike]) -> list[dict[str, Any]]:
        """As in pycaffe, the windows come from selective_search_ijcv_with_python, which runs MATLAB."""
        search = importlib.import_module("selective_search_ijcv_with_python")
        paths = [os.path.abspath(name) for name in image_fnames]
        return self.detect_windows(zip(paths, search.get_windows(paths, cmd="selective_search_rcnn"), strict=True))


def _cut(image: Floats, corners: ArrayLike) -> Floats:
    (top, left), (bottom, right) = np.maximum(corners, 0).astype(int)
    return image[top:bottom, left:right]
