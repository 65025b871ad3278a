"""The data layers. Each takes its place in the data from its context's stream, so a snapshot can restore it."""

import math
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from caffepy import limits
from caffepy.blob import Blob, Floats
from caffepy.data.batches import Batch, Prefetcher, Source
from caffepy.data.records import Records
from caffepy.data.transformer import Transformer
from caffepy.errors import FieldError, InputError
from caffepy.layers import fillers
from caffepy.layers.context import LayerContext, positive
from caffepy.layers.host import Layer
from caffepy.layers.registry import register_host


def _fill(tops: Sequence[Blob], arrays: Sequence[Floats]) -> None:
    for blob, array in zip(tops, arrays, strict=False):
        blob.reshape(*array.shape)
        blob.storage.fill(blob.shape, array)


class Feed(Layer):
    """Each batch brings its own shape."""

    def __init__(self, context: LayerContext, batch_size: int, source: Source) -> None:
        positive("batch_size", batch_size)
        self.names: Sequence[str] = ()
        """Of the current batch's samples."""
        self._stream = context.stream
        self.batches = Prefetcher(source)

    def setup(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        first: Batch = self.batches.peek(self._stream.seed, self._stream.position)
        for blob, array in zip(top, first.arrays, strict=False):
            blob.reshape(*array.shape)

    def forward(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        stream = self._stream
        arrays, self.names = self.batches(stream.seed, stream.position + stream.rank, stream.ranks)
        stream.take()
        _fill(top, arrays)


def _transformer(layer: LayerContext) -> Transformer:
    return Transformer(layer.spec.transform_param, layer.training, layer.folders)


@register_host("Data", bottoms=0, tops=(1, 2))
def data(layer: LayerContext) -> Feed:
    options = layer.spec.data_param
    return Feed(layer, options.batch_size, Records(options, _transformer(layer), layer.folders))


@register_host("ImageData", bottoms=0, tops=2)
def image_data(layer: LayerContext) -> Feed:
    from caffepy.data.image_lists import ImageList

    options = layer.spec.image_data_param
    return Feed(layer, options.batch_size, ImageList(options, _transformer(layer), layer.folders))


@register_host("WindowData", bottoms=0, tops=2)
def window_data(layer: LayerContext) -> Feed:
    from caffepy.data.windows import Windows

    options = layer.spec.window_data_param
    return Feed(layer, options.batch_size, Windows(options, _transformer(layer), layer.folders))


@register_host("HDF5Data", bottoms=0, tops=(1, None))
def hdf5_data(layer: LayerContext) -> Feed:
    """Each top reads the dataset of its name."""
    from caffepy.data.hdf5 import Hdf5Rows

    if layer.spec.HasField("transform_param"):
        raise FieldError("transform_param", "does not apply to HDF5Data", help="store the data as the net needs it")
    options = layer.spec.hdf5_data_param
    return Feed(layer, options.batch_size, Hdf5Rows(options, list(layer.spec.top), layer.folders))


@register_host("MemoryData", bottoms=0, tops=2)
class MemoryData(Layer):
    """Goes round the arrays of `Net.set_input_arrays`, as they are at each pass and with no transform."""

    def __init__(self, layer: LayerContext) -> None:
        options = layer.spec.memory_data_param
        self._shape = tuple(
            positive(name, getattr(options, name)) for name in ("batch_size", "channels", "height", "width")
        )
        self._stream = layer.stream
        self._arrays: list[Floats] = []

    def setup(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        top[0].reshape(*self._shape)
        top[1].reshape(self._shape[0])

    def set_arrays(self, data: ArrayLike, labels: ArrayLike) -> None:
        images, numbers = np.asarray(data, np.float32), np.asarray(labels, np.float32)
        if (
            images.shape[1:] != self._shape[1:]
            or numbers.size != len(images)
            or len(images) % self._shape[0]
            or not numbers.size
        ):
            wanted = f"a multiple of {self._shape[0]} samples of shape {self._shape[1:]}, and a label for each"
            raise InputError(f"MemoryData needs {wanted}, but got {images.shape} and {numbers.shape}")
        # Arrays start at their first row, unless they are those that a restored snapshot stopped in.
        # The layer has no use for a seed, so that holds the labels' checksum.
        checksum = zlib.crc32(numbers.tobytes())
        if self._arrays or checksum != self._stream.seed:
            self._stream.seed, self._stream.position = checksum, 0
        self._arrays = [images, numbers.reshape(-1, 1, 1, 1)]

    def forward(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        if not self._arrays:
            raise InputError("has no data yet", help="call net.set_input_arrays(data, labels)")
        batches = len(self._arrays[0]) // self._shape[0]
        first = self._stream.take() % batches * self._shape[0]
        self._stream.position %= batches
        _fill(top, [array[first : first + self._shape[0]] for array in self._arrays])


@register_host("DummyData", bottoms=0, tops=(1, None))
class DummyData(Layer):
    """Constant tops are filled once, so users may overwrite them. Random ones are new at each pass."""

    def __init__(self, layer: LayerContext) -> None:
        options, count = layer.spec.dummy_data_param, layer.top_count
        legacy = ("num", "channels", "height", "width")
        fields = legacy if any(getattr(options, name) for name in legacy) else ("shape",)
        if fields is legacy and options.shape:
            raise FieldError("shape", "cannot be given together with num, channels, height and width")
        for name in (*fields, *["data_filler"] * bool(options.data_filler)):
            if len(getattr(options, name)) not in (1, count):
                raise FieldError(name, f"must be given once, or once for each of {count} tops")
        picked = [[getattr(options, name)[at % len(getattr(options, name))] for name in fields] for at in range(count)]
        self._shapes = [tuple(sizes if fields is legacy else sizes[0].dim) for sizes in picked]
        self._fillers = list(options.data_filler) * math.ceil(count / max(1, len(options.data_filler)))
        self._stream = layer.stream

    def setup(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        for blob, shape in zip(top, self._shapes, strict=True):
            blob.reshape(*shape)
        limits.require_memory(4 * sum(blob.count for blob in top[: len(self._fillers)]), "its tops")
        for blob, spec in zip(top, self._fillers, strict=False):
            fillers.filler(spec, blob.shape, [0])(blob.data)

    def forward(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        number = self._stream.take()
        for at, (blob, spec) in enumerate(zip(top, self._fillers, strict=False)):
            if spec.type != "constant":
                fillers.filler(spec, blob.shape, [self._stream.seed, number, at])(blob.data)
