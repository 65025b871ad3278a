"""Weights and means from one format to another."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import numpy as np

from caffepy.errors import FormatError, InputError, WeightsError, suggestion
from caffepy.formats import blobproto, files, netproto, nvcaffe, reals, weightsfile
from caffepy.formats.blobproto import StoredBlob
from caffepy.formats.netproto import StoredLayer
from caffepy.formats.weightsfile import CAFFEMODEL, CAN_BE_COMPACT, HDF5, WeightsFile, blob_title
from caffepy.layers.context import Permissions
from caffepy.net import Net, loading
from caffepy.tools.arrays import is_npy, read_npy
from caffepy.tools.describe import format_of

_BINARYPROTO, _NPY = "binaryproto", "npy"
_CONTAINERS = weightsfile.CONTAINERS | {".binaryproto": _BINARYPROTO, ".npy": _NPY}
_MEAN_AXES = 3

Warn = Callable[[str], None]


class Request(NamedTuple):
    """None stands for what the input has."""

    container: str | None = None
    dtype: str | None = None
    exclude: tuple[str, ...] = ()
    encoding: str | None = None
    legacy_shapes: bool | None = None
    schema: str | None = None
    compact: bool | None = None
    net: Path | None = None
    allow_python: bool = False

    def settled(self, source: Path, output: Path) -> "Request":
        """With the container that the output's suffix names. It refuses choices that contradict each other."""
        container = self.container or container_for(source, output, _CONTAINERS, "name the format with --format")
        if self.dtype == "float16" and self.encoding == "packed":
            raise InputError("float16 has no packed encoding")
        if self.exclude and not self.dtype:
            raise InputError("--exclude goes with --dtype")
        request = self._replace(container=container)
        if container:
            request.check_fits(container)
        return request

    def check_fits(self, container: str) -> None:
        of_layers = weightsfile.CONTAINERS.values()
        for option, given, containers in (
            ("--encoding", self.encoding, (CAFFEMODEL, _BINARYPROTO)),
            ("--legacy-shapes", self.legacy_shapes, (CAFFEMODEL, _BINARYPROTO)),
            ("--nd-shapes", self.legacy_shapes is False, (CAFFEMODEL,)),
            ("--schema", self.schema, (CAFFEMODEL,)),
            ("--compact", self.compact, CAN_BE_COMPACT),
            ("--exclude", self.exclude, of_layers),
            ("--net", self.net, of_layers),
        ):
            if given and container not in containers:
                raise InputError(f"{option} is for {', '.join(dict.fromkeys(containers))} files, not {container}")


def container_for(source: Path, output: Path, known: Mapping[str, str], advice: str) -> str | None:
    """By the output's suffix. None stands for the source's own."""
    container = known.get(output.suffix.lower())
    if container is None and output.suffix not in ("", source.suffix):
        raise InputError(f"{output.suffix} is not one of {', '.join(known)}; {advice}")
    return container


def warn_of_slashes(weights: WeightsFile, container: str, warn: Warn) -> None:
    nested = [layer.name for layer in weights.layers if layer.blobs and "/" in layer.name]
    if container == HDF5 and nested:
        warn(f"BVLC Caffe cannot load layers with a slash in their name from HDF5: {loading.some(nested)}")


def convert(source: Path, output: Path, request: Request, warn: Warn) -> str:
    """Gives a line about the result."""
    files.check_output(output, *_CONTAINERS, source.suffix.lower())
    if request.container in (_BINARYPROTO, _NPY):
        return convert_blob(source, output, request)
    if _CONTAINERS.get(source.suffix.lower()) in (_BINARYPROTO, _NPY):
        raise FormatError(f"{source} is one blob, not the weights of a net", help="end OUT in .npy or .binaryproto")
    weights = weightsfile.read(source)
    size, container = source.stat().st_size, request.container or weights.container
    request.check_fits(container)
    if request.net:
        _complete(weights, Net(request.net, permissions=Permissions(request.allow_python, write_files=False)), source)
    if request.schema and (reduced := weights.set_schema(netproto.SCHEMAS[request.schema])):
        warn(f"a fork's fields have no place in the new definitions of {loading.some(reduced)}; the weights are whole")
    if request.dtype or request.encoding or request.schema or request.legacy_shapes is not None:  # For another reader.
        weights.layers = [nvcaffe.with_true_weight(layer) for layer in weights.layers]
    _store_values(weights, request)
    _store_shapes(weights, request, container, warn)
    warn_of_slashes(weights, container, warn)
    weights.compact = (weights.compact if request.compact is None else request.compact) and container in CAN_BE_COMPACT
    weights.write(output, container=container)
    count = sum(blob.data.size for _, _, _, blob in _blobs(weights))
    sizes = f"{output.stat().st_size:,} bytes" + f", from {size:,}" * bool(size)
    return f"{', '.join(format_of(weights, container))}; {count:,} parameters in {sizes}"


def _blobs(weights: WeightsFile) -> Iterator[tuple[int, StoredLayer, int, StoredBlob]]:
    return ((index, x, at, blob) for index, x in enumerate(weights.layers) for at, blob in x.blobs.items())


def _complete(weights: WeightsFile, net: Net, source: Path) -> None:
    """Add what the net knows and the file does not."""
    net.reshape()
    nodes = net.structure.nodes
    stored = {parameter.storage: blob for parameter, blob in loading.match(nodes, weights.layers, str(source))}
    by_name = {node.name: node.layer for node in reversed(nodes)}
    for index, layer in enumerate(weights.layers):
        if layer.name not in by_name:
            continue
        weights.layers[index] = layer = layer._replace(type=layer.type or by_name[layer.name].type)
        for at, parameter in enumerate(by_name[layer.name].blobs):
            blob = layer.blobs.get(at) or stored.get(parameter.storage)
            if blob is None or (at in layer.blobs and not blob.legacy):
                continue
            # NVCaffe's BatchNorm loads from other shapes than its own, and in another order.
            shape = blob.data.shape if at in layer.blobs and not blob.fits(parameter.shape) else parameter.shape
            exact = blob.reshaped(shape)._replace(legacy=False, axes=None)
            weights.put(index, at, exact.as_legacy(layer.implied_axes(at)) if blob.legacy else exact)


def _matches(layer: StoredLayer, pattern: str) -> bool:
    return pattern in (layer.name, layer.type) or fnmatchcase(layer.name, pattern)


def _store_values(weights: WeightsFile, request: Request) -> None:
    for pattern in request.exclude:
        if not any(_matches(layer, pattern) for layer in weights.layers):
            known = [word for layer in weights.layers for word in (layer.name, layer.type)]
            help = suggestion(pattern, known) if any(known[1::2]) else "the file has no types; --net supplies them"
            raise InputError(f'no layer has the name or the type "{pattern}"', help=help)
    for index, layer, at, blob in _blobs(weights):
        dtype = None if any(_matches(layer, pattern) for pattern in request.exclude) else request.dtype
        try:
            weights.put(index, at, _encoded(blob, dtype, request.encoding, blob_title(layer, at)))
        except WeightsError as error:
            if layer.type == "BatchNorm":  # Its sums are about a thousand times the statistics.
                error.help = "--exclude BatchNorm leaves those layers as they are"
            else:
                error.help = f"--exclude {shlex.quote(layer.name)} leaves that layer as it is"
            raise


def _encoded(blob: StoredBlob, dtype: str | None, encoding: str | None, title: str) -> StoredBlob:
    def cast(values: reals.Reals, title: str) -> reals.Reals:
        unpackable = encoding == "packed" and values.itemsize == 2
        return reals.cast(values, dtype or (np.float32 if unpackable else values.dtype), title)

    data, diff = cast(blob.data, title), None if blob.diff is None else cast(blob.diff, f"the diff of {title}")
    raw = encoding == "raw" if encoding or dtype else blob.raw
    return blob._replace(data=data, diff=diff, raw=raw or data.itemsize == 2)


def _store_shapes(weights: WeightsFile, request: Request, container: str, warn: Warn) -> None:
    legacy = request.legacy_shapes
    if legacy is None and request.schema:
        legacy = request.schema != "current"
    unknown: dict[str, None] = {}
    for index, layer, at, blob in _blobs(weights):
        if request.legacy_shapes and blob.data.ndim > 4:
            raise WeightsError(f"{blob_title(layer, at)} has {blob.data.ndim} axes, but a legacy shape has four")
        axes = layer.implied_axes(at)
        if legacy is not None:
            weights.put(index, at, blob.as_legacy(axes) if legacy else blob.as_nd(axes))
        if (legacy is False or container != CAFFEMODEL) and blob.as_nd(axes).legacy:
            unknown[layer.name] = None
    if unknown:
        warn(f"blobs of {loading.some(list(unknown))} keep four axes, since only --net can tell their own")


def convert_blob(source: Path, output: Path, request: Request) -> str:
    """A mean's 1xCxHxW is CxHxW in NumPy, as Caffe's scripts expect."""
    if is_npy(source):
        try:
            held, message = StoredBlob(reals.from_numbers(read_npy(source))), memoryview(b"")
        except ValueError as error:
            raise FormatError(f"cannot convert {source}: {error}") from None
    else:
        held, message = blobproto.read_stored(source)
    blob = _encoded(held, request.dtype, request.encoding, str(source))
    if request.container == _NPY:
        blob = blob.as_nd(_MEAN_AXES)
        with files.write_atomically(output) as file:
            np.save(file, blob.data)
    else:
        blob = blob.as_legacy(_MEAN_AXES) if request.legacy_shapes or not message else blob
        pieces = blobproto.rewrite(blob, message, held if message else None)
        files.write_message(output, pieces, netproto.LARGER_FORMATS)
    return f"{'x'.join(map(str, blob.data.shape)) or 'scalar'}, {blob.data.dtype}"
