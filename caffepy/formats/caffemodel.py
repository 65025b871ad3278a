"""Weights files as a net loads and saves them."""

from collections.abc import Iterable, Sequence

from caffepy.errors import FileError
from caffepy.formats import blobproto, files, hdf5, keyed, netproto, weightsfile, wire
from caffepy.formats.blobproto import StoredBlob
from caffepy.formats.netproto import CURRENT
from caffepy.formats.netproto import StoredLayer as StoredLayer
from caffepy.schema import messages as pb


def read_weights(path: files.PathLike) -> list[StoredLayer]:
    weights = weightsfile.read(path)
    if weights.container != weightsfile.HDF5:
        return weights.layers
    # Caffe does not load the diffs that it saves to HDF5.
    return [x._replace(blobs={at: blob._replace(diff=None) for at, blob in x.blobs.items()}) for x in weights.layers]


def write_weights(
    path: files.PathLike, name: str, layers: Iterable[tuple[pb.LayerParameter, Sequence[StoredBlob]]]
) -> None:
    """Write a caffemodel. Each layer's definition, which must hold no blobs, goes with its arrays."""
    pieces: wire.Pieces = [pb.NetParameter(name=name).SerializeToString()]
    for spec, arrays in layers:
        blobs = [
            piece for array in arrays for piece in wire.nested(CURRENT.blobs, *blobproto.encode(array.data, array.diff))
        ]
        pieces += wire.nested(CURRENT.layers, spec.SerializePartialToString(), *blobs)
    help = f"{netproto.LARGER_FORMATS}: call save_hdf5, whose file `caffepy convert weights` turns into the others"
    files.write_message(path, pieces, help)


def write_hdf5(path: files.PathLike, layers: Iterable[tuple[str, dict[int, StoredBlob]]]) -> None:
    stored = [StoredLayer(name, blobs) for name, blobs in layers]
    if names := keyed.needs_stand_in(stored):
        raise FileError(f'cannot write {path}: HDF5 cannot tell the layer "{names[0]}" by its name alone')
    with files.write_atomically(path) as file:
        hdf5.write(file, keyed.named_arrays(stored), None)
