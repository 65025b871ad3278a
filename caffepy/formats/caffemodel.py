"""Weights files: a binary NetParameter of any age or fork, or HDF5."""

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from caffepy.errors import FileError, FormatError
from caffepy.formats import blobproto, files, wire
from caffepy.formats.blobproto import StoredBlob
from caffepy.schema import messages as pb

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_PROTOBUF_LIMIT = 2**31 - 1


class _Numbers(NamedTuple):
    name: int
    blobs: int


_LAYER, _V1_LAYERS, _V0_LAYER, _NVCAFFE_FORWARD_TYPE = 100, 2, 1, 145
_CURRENT, _V1, _V0 = _Numbers(1, 7), _Numbers(4, 6), _Numbers(1, 50)


class StoredLayer(NamedTuple):
    name: str
    blobs: dict[int, StoredBlob]
    """By position. HDF5 leaves gaps where a layer borrows a shared parameter."""
    from_nvcaffe: bool = False
    may_omit_shared: bool = False


def is_hdf5(content: memoryview) -> bool:
    return content[: len(_HDF5_SIGNATURE)] == _HDF5_SIGNATURE


def check_size(path: files.PathLike, pieces: Sequence[bytes | memoryview]) -> None:
    if sum(map(len, pieces)) > _PROTOBUF_LIMIT:
        raise FileError(f"cannot write {path}: this format holds at most 2 GB", help="use HDF5")


def read_weights(path: files.PathLike) -> list[StoredLayer]:
    content = files.read(path)
    if is_hdf5(content):
        return _read_hdf5(content, path)
    try:
        layers = list(_layers(content))
        if not layers:
            raise FormatError("it holds no layers")
    except FormatError as error:
        if files.is_text(content):
            help = "the net comes first and the weights second"
            raise FormatError(f"{path} is a text file, not a weights file", help=help) from None
        help = "the file is truncated; download it again" if "it ends" in error.message else error.help
        raise FormatError(f"{path} is not a whole caffemodel: {error.message}", help=help) from None
    return layers


def _layers(content: memoryview) -> Iterator[StoredLayer]:
    for number, kind, payload in wire.fields(content):
        if number == 1 and kind == wire.VARINT:
            raise FormatError("it starts with a number, not a name", help="is it a solverstate or a mean file?")
        if kind == wire.BYTES and number in (_LAYER, _V1_LAYERS):
            yield _layer(payload, _CURRENT if number == _LAYER else _V1)


def _layer(content: memoryview, numbers: _Numbers) -> StoredLayer:
    name, from_nvcaffe = "", False
    blobs = []
    for number, kind, payload in wire.fields(content):
        if kind != wire.BYTES:
            from_nvcaffe |= number == _NVCAFFE_FORWARD_TYPE and kind == wire.VARINT
        elif numbers is _V1 and number == _V0_LAYER:
            return _layer(payload, _V0)
        elif number == numbers.name:
            name = str(payload, "utf-8", "replace")
        elif number == numbers.blobs:
            blobs.append(blobproto.decode(payload))
    return StoredLayer(name, dict(enumerate(blobs)), from_nvcaffe)


def _read_hdf5(content: memoryview, path: files.PathLike) -> list[StoredLayer]:
    import h5py

    layers: dict[str, StoredLayer] = {}

    def collect(key: str, item: Any) -> None:
        name, _, index = key.rpartition("/")  # A layer's name may itself hold slashes.
        if isinstance(item, h5py.Dataset):
            if item.external or item.is_virtual:
                raise ValueError(f"{key} is kept in another file")
            layers.setdefault(name, StoredLayer(name, {}, may_omit_shared=True)).blobs[int(index)] = StoredBlob(
                np.asarray(item, np.float32)
            )

    try:
        with h5py.File(io.BytesIO(content)) as file:
            if not isinstance(file.get("data"), h5py.Group):
                raise ValueError('it has no group "data"')
            file["data"].visititems(collect)
    except (OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise FormatError(f"{path} is not a whole HDF5 weights file: {error}") from None
    return list(layers.values())


def write_weights(
    path: files.PathLike, name: str, layers: Iterable[tuple[pb.LayerParameter, Sequence[StoredBlob]]]
) -> None:
    """Write a caffemodel. Each layer's definition, which must hold no blobs, goes with its arrays."""
    pieces: list[bytes | memoryview] = [pb.NetParameter(name=name).SerializeToString()]
    for spec, arrays in layers:
        blobs = [
            piece
            for array in arrays
            for piece in wire.nested(_CURRENT.blobs, *blobproto.encode(array.data, array.diff))
        ]
        pieces += wire.nested(_LAYER, spec.SerializePartialToString(), *blobs)
    check_size(path, pieces)
    with files.write_atomically(path) as file:
        file.writelines(pieces)


def write_hdf5(path: files.PathLike, layers: Iterable[tuple[str, dict[int, StoredBlob]]]) -> None:
    import h5py

    with files.write_atomically(path) as file, h5py.File(file, "w") as hdf5:
        data = hdf5.create_group("data")
        for name, arrays in layers:
            if arrays and (not all(name.split("/")) or "." in name.split("/") or f"{name}/{min(arrays)}" in data):
                raise FileError(f'cannot write {path}: HDF5 cannot tell the layer "{name}" by its name alone')
            for index, array in arrays.items():
                data[f"{name}/{index}"] = array.data
                if array.diff is not None:
                    hdf5[f"diff/{name}/{index}"] = array.diff
