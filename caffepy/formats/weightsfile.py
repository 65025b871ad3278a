"""Any weights file, opened so that its blobs can be changed and written again.

weights = weightsfile.read("net.caffemodel")
for index, layer in enumerate(weights.layers):
    if layer.type == "Convolution":
        weights.replace(index, 0, layer.blobs[0].data * 2)
weights.write("doubled.npz")
"""

import tokenize
import zipfile
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from caffepy.errors import FileError, FormatError, LimitError, WeightsError
from caffepy.formats import files, generations, hdf5, keyed, netproto, npz, reals, safetensors, wire
from caffepy.formats.blobproto import StoredBlob
from caffepy.formats.netproto import StoredLayer
from caffepy.formats.reals import Reals

CAFFEMODEL, HDF5, NPZ, SAFETENSORS = "caffemodel", "hdf5", "npz", "safetensors"
CONTAINERS = {".caffemodel": CAFFEMODEL, ".h5": HDF5, ".hdf5": HDF5, ".npz": NPZ, ".safetensors": SAFETENSORS}
"""By suffix."""
CAN_BE_COMPACT = NPZ, SAFETENSORS

_DAMAGE = (
    OSError, EOFError, LookupError, TypeError, ValueError, OverflowError, RuntimeError, zipfile.BadZipFile, zlib.error,
    SyntaxError, AttributeError, tokenize.TokenError,
)  # fmt: skip


def container_named_by(path: files.PathLike) -> str | None:
    return CONTAINERS.get(Path(path).suffix.lower())


def blob_title(layer: StoredLayer, position: int) -> str:
    return f'blob {position} of layer "{layer.name}"'


@dataclass
class WeightsFile:
    container: str
    layers: list[StoredLayer]
    """In the file's order, with those that have no blobs. The arrays are read-only, and a legacy blob has four axes."""
    net: memoryview
    """A binary NetParameter with these layers in this order."""
    compact: bool = False
    _held: list[StoredLayer] | None = None
    """What `net` holds, unless it is hollow."""
    _noted: bool = True
    _hdf5: memoryview | None = None
    _compressed: bool = False
    _metadata: dict[str, str] = field(default_factory=dict)

    def replace(self, index: int, position: int, values: Reals) -> None:
        """Give a blob of `layers[index]` other values, of any shape, or add a blob to that layer.

        The blob keeps its number type and encoding, and its diff unless the shape changes. A new one copies the first.
        """
        layer = self.layers[index]
        model = layer.blobs.get(position) or next(iter(layer.blobs.values()), StoredBlob(np.empty(0, np.float32)))
        data = reals.cast(np.asarray(values), model.data.dtype, blob_title(layer, position))
        if position in layer.blobs and model.fits(data.shape):
            blob = model._replace(data=data.reshape(model.data.shape))
        elif model.legacy:
            blob = StoredBlob(data, raw=model.raw).as_legacy(layer.implied_axes(position))
            if data.ndim == 4 and position in layer.blobs:
                blob = blob._replace(axes=model.axes)  # The values may come padded, as the old ones did.
        else:
            blob = StoredBlob(data, raw=model.raw)
        self.put(index, position, blob)

    def put(self, index: int, position: int, blob: StoredBlob) -> None:
        layer = self.layers[index]
        self.layers[index] = layer._replace(blobs=dict(sorted((layer.blobs | {position: blob}).items())))

    def set_schema(self, schema: netproto.Schema) -> list[str]:
        """Define the layers as that generation of Caffe did. Gives those of which only name and type could be kept."""
        if all(entry.schema is schema for entry in netproto.entries(self.net)):
            return []
        self.net, reduced = generations.translate(self.hollow(), schema)
        weighted = (layer for layer in self.layers if layer.blobs)
        self.layers = [next(weighted) if entry.blobs else entry.layer for entry in netproto.entries(self.net)]
        self._held = None
        return reduced

    def redefined(self, net: memoryview) -> "WeightsFile":
        """A copy with another hollow `net`, which has the same layers."""
        return replace(self, net=net, _held=None)

    def hollow(self) -> memoryview:
        """`net` without the values."""
        return wire.joined(netproto.rewrite(self.net, self.layers, hollow=True))

    def write(self, path: files.PathLike, *, compact: bool | None = None, container: str | None = None) -> None:
        """Atomically, in the container that the suffix names, or else in the file's own.

        A compact file stays compact where the container allows, unless `compact` says otherwise.
        """
        container = container or container_named_by(path) or self.container
        if compact and container not in CAN_BE_COMPACT:
            raise FileError(f"cannot write {path}: only .npz and .safetensors files can be compact")
        if container == CAFFEMODEL:
            self._write_caffemodel(path)
            return
        compact = (self.compact if compact is None else compact) and container in CAN_BE_COMPACT
        arrays, note = keyed.flatten(keyed.Contents(self.hollow(), self.layers, compact))
        # Another program's file gets nothing that this program might trip over.
        noted = self._noted or container != self.container or compact or keyed.needs_stand_in(self.layers)
        with files.write_atomically(path) as file:
            if container == HDF5:
                hdf5.write(file, arrays, note if noted else None, self._hdf5)
            elif container == NPZ:
                npz.write(file, arrays, note if noted else None, self._compressed)
            else:
                safetensors.write(file, arrays, self._metadata | ({keyed.NOTE: note} if noted else {}))

    def _write_caffemodel(self, path: files.PathLike) -> None:
        if not self.layers:
            raise FileError(f"cannot write {path}: there are no layers to store")
        for layer in self.layers:
            if missing := set(range(len(layer.blobs))) - layer.blobs.keys():
                raise WeightsError(
                    f"{blob_title(layer, min(missing))} is shared with another layer, but a caffemodel needs a copy",
                    help="`caffepy convert weights --net NET` finds it",
                )
        files.write_message(path, netproto.rewrite(self.net, self.layers, self._held), netproto.LARGER_FORMATS)


def read(path: files.PathLike) -> WeightsFile:
    start = files.read(path, 16) if files.size_of(path) else None
    if start and not (hdf5.is_hdf5(start) or npz.is_zip(start) or safetensors.is_safetensors(start)):
        files.check_message_size(path, files.size_of(path), "read", netproto.LARGER_FORMATS)
    return parse(files.read(path).toreadonly(), path)


def parse(content: memoryview, path: files.PathLike) -> WeightsFile:
    """The container is told by the content. The path is for errors."""
    for title, recognises, reader in (
        ("HDF5", hdf5.is_hdf5, _read_hdf5),
        (".npz", npz.is_zip, _read_npz),
        (".safetensors", safetensors.is_safetensors, _read_safetensors),
    ):
        if recognises(content):
            try:
                return reader(content)
            except FormatError as error:
                raise FormatError(f"{path} is not a weights file: {error.message}", help=error.help) from None
            except LimitError as error:
                raise LimitError(f"cannot read {path}: {error.message}") from None
            except _DAMAGE as error:
                raise FormatError(f"{path} is not a whole {title} weights file: {error}") from None
    return _read_caffemodel(content, path)


def is_noted(path: files.PathLike) -> bool:
    """Whether an .npz or .safetensors file says that it holds Caffe weights. It reads little."""
    try:
        if container_named_by(path) == SAFETENSORS:
            return keyed.NOTE in safetensors.metadata_of_file(path)
        with zipfile.ZipFile(path) as archive:
            return f"{keyed.NOTE}.npy" in archive.namelist()
    except _DAMAGE:
        return False


def is_other_hdf5(path: files.PathLike) -> bool:
    """Whether it is a sound HDF5 file of something else, such as training data. It reads little."""
    try:
        with hdf5.open_content(np.memmap(path, mode="r").data) as file:
            return not hdf5.has_layers(file)
    except _DAMAGE:
        return False


def _gathered(container: str, arrays: keyed.Arrays, note: str | None) -> WeightsFile:
    contents = keyed.gather(arrays, note)
    return WeightsFile(container, contents.layers, contents.net, contents.compact, _noted=bool(note))


def _read_hdf5(content: memoryview) -> WeightsFile:
    weights = _gathered(HDF5, *hdf5.read(content))
    weights._hdf5 = content
    return weights


def _read_npz(content: memoryview) -> WeightsFile:
    with zipfile.ZipFile(files.MemoryFile(content)) as archive:
        weights = _gathered(NPZ, *npz.read(archive))
        weights._compressed = npz.is_compressed(archive)
    return weights


def _read_safetensors(content: memoryview) -> WeightsFile:
    metadata = safetensors.metadata(content)
    weights = _gathered(SAFETENSORS, safetensors.read(content), metadata.get(keyed.NOTE))
    weights._metadata = metadata
    return weights


def _read_caffemodel(content: memoryview, path: files.PathLike) -> WeightsFile:
    files.check_message_size(path, len(content), "read", netproto.LARGER_FORMATS)
    try:
        layers = netproto.read(content)
        if not layers:
            raise FormatError("it holds no layers")
    except FormatError as error:
        if files.is_text(content):
            help = "the weights are in a file such as NAME.caffemodel; the prototxt only describes the net"
            raise FormatError(f"{path} is a text file, not a weights file", help=help) from None
        help = "the file is truncated; download it again" if "it ends" in error.message else error.help
        raise FormatError(f"{path} is not a whole caffemodel: {error.message}", help=help) from None
    return WeightsFile(CAFFEMODEL, layers, content, _held=[x._replace(blobs=dict(x.blobs)) for x in layers])
