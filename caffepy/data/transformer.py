"""Caffe's `transform_param`: crop, mirror, and (pixel - mean) * scale."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from caffepy.blob import Floats, Shape
from caffepy.errors import FieldError, InputError
from caffepy.formats import paths
from caffepy.formats.blobproto import read_blob
from caffepy.schema import messages as pb

Planes = NDArray[Any]
"""(channels, height, width)"""


class Transformer:
    def __init__(self, options: pb.TransformationParameter, training: bool, folders: paths.Folders = ()) -> None:
        if options.HasField("mean_file") and options.mean_value:
            raise FieldError("mean_value", "cannot be given together with mean_file")
        if options.force_color and options.force_gray:
            raise FieldError("force_gray", "cannot be set together with force_color")
        self.options = options
        self._training = training
        self.mean_picture: Floats | None = None
        if options.HasField("mean_file"):
            stored = read_blob(paths.find(options.mean_file, folders, "mean_file"))
            if not stored.size:
                raise FieldError("mean_file", f"holds no values: its shape is {stored.shape}")
            self.mean_picture = stored.reshape(-1, *(1, 1, *stored.shape)[-2:]).astype(np.float32)
        self._mean_values = np.array(options.mean_value or [0], np.float32).reshape(-1, 1, 1)

    def channel_means(self, channels: int) -> Floats:
        if len(self._mean_values) not in (1, channels):
            raise FieldError(
                "mean_value", f"must be given once or for each of {channels} channels, got {len(self._mean_values)}"
            )
        return self._mean_values

    def shape_of(self, sample: Shape) -> Shape:
        crop = self.options.crop_size
        return (sample[0], crop, crop) if 0 < crop <= min(sample[1:]) else sample

    def __call__(self, samples: Sequence[Planes], names: Sequence[str], seed: Sequence[int]) -> Floats:
        """Training crops at random, and testing in the centre. Mirroring is random in both."""
        crop, mean, first = self.options.crop_size, self.mean_picture, samples[0].shape
        for sample, name in zip(samples, names, strict=True):
            if mean is not None and sample.shape != mean.shape:
                raise InputError(f"{name} has shape {sample.shape}, but {self.options.mean_file} has {mean.shape}")
            if min(sample.shape[1:]) < crop:
                raise InputError(f"{name} has shape {sample.shape}, which is too small for crop_size {crop}")
            if sample.shape != first and (not crop or len(sample) != first[0]):
                help = "resize them, or set crop_size, or use batches of 1"
                raise InputError(f"{name} has shape {sample.shape}, but {names[0]} in its batch has {first}", help=help)
        if crop or self.options.mirror:
            batch = self._cropped(samples, np.random.default_rng(seed).random((len(samples), 3)).tolist())
        else:
            batch = np.array(samples).astype(np.float32, copy=False)
            if mean is not None:
                batch -= mean
        if self.options.mean_value:
            batch -= self.channel_means(first[0])
        batch *= np.float32(self.options.scale)
        return batch

    def _cropped(self, samples: Sequence[Planes], chances: list[list[float]]) -> Floats:
        size = (self.options.crop_size,) * 2 if self.options.crop_size else samples[0].shape[1:]
        batch = np.empty((len(samples), len(samples[0]), *size), np.float32)
        for out, sample, (*along, flip) in zip(batch, samples, chances, strict=True):
            spare = [full - side for full, side in zip(sample.shape[1:], size, strict=True)]
            top, left = (
                int(u * (room + 1)) if self._training else room // 2 for u, room in zip(along, spare, strict=True)
            )
            window = np.s_[:, top : top + size[0], left : left + size[1]]
            part = sample[window] if self.mean_picture is None else sample[window] - self.mean_picture[window]
            out[...] = part[..., ::-1] if self.options.mirror and flip < 0.5 else part
        return batch
