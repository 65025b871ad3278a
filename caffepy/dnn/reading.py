"""OpenCV's functions on Caffe's files."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from caffepy.dnn.failures import fails_like_opencv
from caffepy.dnn.lenient import LenientPrototxt
from caffepy.dnn.net import Net
from caffepy.dnn.wiring import layers_of
from caffepy.errors import InputError
from caffepy.formats import files, netfile, reals, weightsfile

Source = Any
"""A path, or the content as bytes, a bytearray or an array of uint8."""
_SUFFIXES = ".caffemodel", ".prototxt"


def _is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def _content(source: Source, what: str) -> memoryview:
    """A copy, since the caller may reuse the buffer before the net first runs."""
    if not isinstance(source, bytes | bytearray | memoryview | np.ndarray) or getattr(source, "itemsize", 1) != 1:
        raise InputError(f"{what} must be a path, bytes or an array of uint8, got {type(source).__name__}")
    return memoryview(source.tobytes() if isinstance(source, np.ndarray) else bytes(source))


@fails_like_opencv
def readNetFromCaffe(
    prototxt: Source = None, caffeModel: Source = None, *, bufferProto: Source = None, bufferModel: Source = None
) -> Net:
    definition = prototxt if bufferProto is None else bufferProto
    weights = caffeModel if bufferModel is None else bufferModel
    if _is_path(definition):
        text, path = files.read_prototxt(definition), os.fspath(definition)
    else:
        text, path = str(_content(definition, "the prototxt"), "utf-8-sig", "replace").rstrip("\0"), "the prototxt"
    file = netfile.parse_net(text, path, LenientPrototxt)
    stored, source = [], "the caffemodel"
    if _is_path(weights):
        stored, source = weightsfile.read(weights).layers if weights else [], os.fspath(weights) or source
    elif weights is not None and (content := _content(weights, source)):
        stored = weightsfile.parse(content, source).layers
    return Net(layers_of(file, stored), source)


def _suffix(source: Source) -> str:
    return Path(source).suffix.lower() if _is_path(source) else ""


def caffe_sources(*arguments: Any, **keywords: Any) -> tuple[Source, Source] | None:
    """The prototxt and the weights among the arguments of `readNet`, unless those are another framework's."""
    by_buffer = "bufferModel" in keywords or any(not _is_path(x) and x is not None for x in arguments[1:2])
    names = ("framework", "bufferModel", "bufferConfig") if by_buffer else ("model", "config", "framework")
    given = dict(zip(names, arguments, strict=False)) | keywords
    named = str(given.get("framework", "")).lower() == "caffe"
    if by_buffer:
        return (given.get("bufferConfig"), given["bufferModel"]) if named else None
    model, config = given.get("model"), given.get("config") or ""
    if not (named or _suffix(model) in _SUFFIXES or _suffix(config) in _SUFFIXES):
        return None
    return (model, config) if _suffix(model) == ".prototxt" or _suffix(config) == ".caffemodel" else (config, model)


@fails_like_opencv
def readNet(*arguments: Any, **keywords: Any) -> Net:
    """`(model, config, framework)`, the two files in either order; or `("caffe", bufferModel, bufferConfig)`."""
    sources = caffe_sources(*arguments, **keywords)
    if sources is None:
        help = 'name a file .prototxt or .caffemodel, or pass framework="caffe"'
        raise InputError("readNet cannot tell that this is a Caffe model", help=help)
    if isinstance(sources[0], str) and not sources[0]:
        raise InputError(f"readNet needs the prototxt too, beside {sources[1]}")
    return readNetFromCaffe(*sources)


@fails_like_opencv
def shrinkCaffeModel(src: files.PathLike, dst: files.PathLike, layersTypes: Sequence[str] | None = None) -> None:
    """Store the weights of these types, by default Convolution and InnerProduct, in 16 bits."""
    weights = weightsfile.read(src)
    for index, layer in enumerate(weights.layers):
        for at, blob in layer.blobs.items() if layer.type in (layersTypes or ("Convolution", "InnerProduct")) else ():
            halves = reals.cast(blob.data, np.float16, weightsfile.blob_title(layer, at))
            weights.put(index, at, blob._replace(data=halves, raw=True))
    weights.write(dst, container=weightsfile.CAFFEMODEL)
