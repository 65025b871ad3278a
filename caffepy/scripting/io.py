"""`caffe.io`: pictures to a net's input, and arrays to and from messages."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from caffepy.blob import Floats
from caffepy.data.pictures import decode_picture
from caffepy.data.records import datum_planes
from caffepy.errors import FileError, InputError, suggestion
from caffepy.formats import blobproto, wire
from caffepy.formats.files import PathLike
from caffepy.schema import messages as caffe_pb2
from caffepy.scripting.resizing import resize_image

__all__ = [
    "Transformer",
    "array_to_blobproto",
    "array_to_datum",
    "arraylist_to_blobprotovector_str",
    "blobproto_to_array",
    "blobprotovector_str_to_arraylist",
    "caffe_pb2",
    "datum_to_array",
    "load_image",
    "oversample",
    "resize_image",
]

Sizes = Sequence[int] | NDArray[np.integer]

_LUMINANCE = np.array([0.2125, 0.7154, 0.0721], np.float32)


class PictureError(FileError, OSError):
    """Scripts skip bad pictures with `except IOError`."""


def blobproto_to_array(blob: caffe_pb2.BlobProto, return_diff: bool = False) -> NDArray[np.float64]:
    """A blob with num, channels, height and width, such as a mean, has four axes."""
    stored = blobproto.decode(memoryview(blob.SerializeToString()))
    values = stored.diff if return_diff else stored.data
    if values is None:
        raise InputError("the blob has no diff")
    return np.array(values, np.float64)


def array_to_blobproto(arr: ArrayLike, diff: ArrayLike | None = None) -> caffe_pb2.BlobProto:
    return blobproto.to_message(np.asarray(arr), None if diff is None else np.asarray(diff))


def arraylist_to_blobprotovector_str(arraylist: Iterable[ArrayLike]) -> bytes:
    return caffe_pb2.BlobProtoVector(blobs=map(array_to_blobproto, arraylist)).SerializeToString()


def blobprotovector_str_to_arraylist(str: bytes) -> list[NDArray[np.float64]]:
    return [blobproto_to_array(blob) for blob in caffe_pb2.BlobProtoVector.FromString(str).blobs]


def array_to_datum(arr: ArrayLike, label: int | None = None) -> caffe_pb2.Datum:
    """Of (channels, height, width). uint8 goes into `data`, and other types into `float_data`."""
    planes = np.asarray(arr)
    if planes.ndim != 3:
        raise InputError(f"a Datum holds (channels, height, width), but the array has shape {planes.shape}")
    datum = caffe_pb2.Datum()
    datum.channels, datum.height, datum.width = planes.shape
    if planes.dtype == np.uint8:
        datum.data = planes.tobytes()
    else:
        packed = wire.nested(caffe_pb2.Datum.FLOAT_DATA_FIELD_NUMBER, planes.astype("<f4").tobytes())
        datum.MergeFromString(b"".join(packed))
    if label is not None:
        if label != int(label):
            raise InputError(f"a Datum's label is a whole number, got {label}")
        datum.label = int(label)
    return datum


def datum_to_array(datum: caffe_pb2.Datum) -> NDArray[Any]:
    """uint8 or float64. An encoded picture is decoded to BGR, as the Data layer does it."""
    planes = datum_planes(datum, "the Datum")
    return np.array(planes, np.uint8 if planes.dtype == np.uint8 else np.float64)


def load_image(filename: PathLike | IO[bytes], color: bool = True) -> Floats:
    """(height, width, 3) in RGB, or (height, width, 1) in grey, in 0..1."""
    source = Path(filename) if isinstance(filename, str | os.PathLike) else filename
    try:
        picture = decode_picture(source, str(filename), "RGB", keep_deep_grey=True)
    except FileError as error:
        raise PictureError(error.message) from None
    pixels: Floats = np.divide(np.asarray(picture), 255 if picture.mode == "RGB" else 65535, dtype=np.float32)
    if pixels.ndim == 2:
        return np.repeat(pixels[..., None], 3 if color else 1, 2)
    return pixels if color else np.einsum("hwc,c->hw", pixels, _LUMINANCE).clip(0, 1)[..., None]


def crop_corners(image_dims: Sizes, crop_dims: Sizes) -> list[tuple[int, int]]:
    """The top and left of the four crops in the corners, and of the central one."""
    bottom, right = (int(size - crop) for size, crop in zip(image_dims[:2], crop_dims[:2], strict=True))
    if min(bottom, right) < 0:
        raise InputError(f"an image of {image_dims[0]}x{image_dims[1]} has no crop of {crop_dims[0]}x{crop_dims[1]}")
    return [(0, 0), (0, right), (bottom, 0), (bottom, right), (bottom // 2, right // 2)]


def oversample(images: Iterable[ArrayLike], crop_dims: Sizes) -> Floats:
    """Ten crops of each (height, width, channels): the corners, the centre, and then those five mirrored."""
    crops = []
    for image in map(np.asarray, images):
        if image.ndim != 3:
            raise InputError(f"oversample takes a list of (height, width, channels), but one has shape {image.shape}")
        five = [image[y:, x:][: crop_dims[0], : crop_dims[1]] for y, x in crop_corners(image.shape, crop_dims)]
        crops += [*five, *(crop[:, ::-1] for crop in five)]
    return np.array(crops, np.float32)


class Transformer:
    """Prepares pictures for the inputs of a net, which are given as {name: (batch, channels, height, width)}."""

    def __init__(self, inputs: Mapping[str, Sequence[int]]) -> None:
        self.inputs = inputs
        self.transpose: dict[str, Sequence[int]] = {}
        self.channel_swap: dict[str, Sequence[int]] = {}
        self.raw_scale: dict[str, float] = {}
        self.mean: dict[str, NDArray[Any]] = {}
        self.input_scale: dict[str, float] = {}

    def _shape(self, name: str) -> tuple[int, ...]:
        """Without the batch."""
        if name not in self.inputs:
            message = f'"{name}" is not among the inputs, which are {", ".join(self.inputs)}'
            raise InputError(message, help=suggestion(name, list(self.inputs)))
        return tuple(self.inputs[name])[1:]

    def preprocess(self, in_: str, data: ArrayLike) -> Floats:
        """Resize, transpose, swap channels, scale, subtract the mean and scale again. Returns a new array."""
        shape, values = self._shape(in_), np.asarray(data, np.float32)
        if values.shape[:2] != shape[1:]:
            values = resize_image(values, shape[1:])
        if (order := self.transpose.get(in_)) is not None:
            values = np.atleast_3d(values).transpose(order)
        swap, mean = self.channel_swap.get(in_), self.mean.get(in_)
        channels = len(swap) if swap is not None else len(mean) if mean is not None and np.ndim(mean) == 3 else 1
        drops_alpha = swap is not None and order is not None and len(values) > channels
        if channels > 1 and len(values) != channels and not drops_alpha:
            help = "" if order is not None else f'call set_transpose("{in_}", (2, 0, 1)) to put the channels first'
            raise InputError(f'"{in_}" takes {shape}, but the image becomes {values.shape}', help=help)
        values = values.copy() if swap is None else values.take(swap, 0)
        for combine, operands in (
            (np.multiply, self.raw_scale),
            (np.subtract, self.mean),
            (np.multiply, self.input_scale),
        ):
            if (operand := operands.get(in_)) is not None:
                combine(values, np.asarray(operand, np.float32), out=values)
        return values

    def deprocess(self, in_: str, data: ArrayLike) -> NDArray[np.floating]:
        """Undo all of `preprocess` but the resizing. A batch of one loses that axis."""
        self._shape(in_)
        given = np.asarray(data)
        values = given.astype(np.result_type(given, np.float32)).squeeze()
        swap, order = self.channel_swap.get(in_), self.transpose.get(in_)
        if values.ndim < 3 and (swap is not None or order is not None or np.ndim(self.mean.get(in_, 0)) == 3):
            values = values.reshape((1, *given.shape)[-3:])
        for combine, operands in ((np.divide, self.input_scale), (np.add, self.mean), (np.divide, self.raw_scale)):
            if (operand := operands.get(in_)) is not None:
                combine(values, operand, out=values)
        values = values if swap is None else values[np.argsort(swap)]
        return values if order is None else values.transpose(np.argsort(order))

    def set_transpose(self, in_: str, order: Sequence[int]) -> None:
        """(2, 0, 1) puts a picture's channels first."""
        if sorted(order) != list(range(axes := len(self._shape(in_)))):
            raise InputError(f'"{in_}" needs an order of {axes} axes, such as (2, 0, 1), got {order}')
        self.transpose[in_] = order

    def set_channel_swap(self, in_: str, order: Sequence[int]) -> None:
        """(2, 1, 0) turns RGB into BGR."""
        if len(order) != (channels := self._shape(in_)[0]):
            raise InputError(f'"{in_}" has {channels} channels, but the order {order} has {len(order)}')
        self.channel_swap[in_] = order

    def set_raw_scale(self, in_: str, scale: float) -> None:
        """It applies before the mean. 255 suits a net that was trained on 0..255."""
        self._shape(in_)
        self.raw_scale[in_] = scale

    def set_mean(self, in_: str, mean: ArrayLike) -> None:
        """(channels,), (height, width) or (channels, height, width). One of another size is resized."""
        shape, given = self._shape(in_), np.asarray(mean)
        values = given[0] if given.ndim == 4 and len(given) == 1 else given
        values = values[:, None, None] if values.ndim == 1 else values
        if not (values.ndim == 2 or (values.ndim == 3 and len(values) == shape[0])):
            raise InputError(f'"{in_}" takes {shape}, which a mean of shape {given.shape} does not fit')
        if values.shape[-2:] not in ((1, 1), shape[1:]):
            planes = values.reshape(-1, *values.shape[-2:])
            resized = resize_image(planes.transpose(1, 2, 0), shape[1:]).transpose(2, 0, 1)
            values = resized.reshape(*values.shape[:-2], *shape[1:])
        self.mean[in_] = values

    def set_input_scale(self, in_: str, scale: float) -> None:
        """It applies after the mean."""
        self._shape(in_)
        self.input_scale[in_] = scale
