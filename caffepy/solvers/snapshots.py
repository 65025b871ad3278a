"""Snapshots: a weights file and a solver state, which real Caffe reads and writes too."""

import os
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from caffepy.blob import Parameter, Shape, Storage
from caffepy.errors import FileError, TrainingError, WeightsError
from caffepy.formats import blobproto, caffemodel, paths, solverstate
from caffepy.formats.blobproto import StoredBlob
from caffepy.formats.solverstate import SolverState
from caffepy.layers.context import LayerContext
from caffepy.net import Net, loading
from caffepy.schema import messages as pb

History = Sequence[tuple[Storage, Shape]]
_VERSION = 1


def _stateful_layers(nets: Sequence[Net]) -> Iterator[tuple[int, LayerContext, list[Parameter]]]:
    """Each with its net's number, and its parameters that the first net lacks."""
    saved = {blob.storage for net in nets[:1] for blobs in net.params.values() for blob in blobs}
    for number, net in enumerate(nets):
        for layer in (node.layer for node in net.structure.nodes):
            own = [blob for blob in layer.blobs if number and blob.storage not in saved]
            if layer.has_stream or layer.carried or own:
                yield number, layer, own


def positions(nets: Sequence[Net]) -> pb.ResumeState:
    """Where each layer stands in its data and its random numbers, and the state that it carries."""
    state = pb.ResumeState(version=_VERSION)
    for number, layer, blobs in _stateful_layers(nets):
        stream = {"seed": layer.stream.seed, "position": layer.stream.position} if layer.has_stream else {}
        stored = state.layer.add(net=number, name=layer.spec.name, type=layer.type, **stream)
        stored.carried.extend(blobproto.to_message(x.after.held) for x in layer.carried.values())
        stored.blobs.extend(blobproto.to_message(x.read()) for x in blobs)
    return state


def return_to(state: pb.ResumeState, nets: Sequence[Net]) -> None:
    """A layer that the state does not know starts from the beginning, as all do in Caffe."""
    unclaimed = list(state.layer)
    for number, layer, blobs in _stateful_layers(nets):
        own = next((x for x in unclaimed if (x.net, x.name, x.type) == (number, layer.spec.name, layer.type)), None)
        if own is not None:
            unclaimed.remove(own)
        if layer.has_stream:
            layer.stream.seed, layer.stream.position = (own.seed, own.position) if own else (layer.stream.seed, 0)
        for carried in layer.carried.values():
            carried.after.held.fill(0)
        for carried, stored in zip(layer.carried.values(), own.carried if own else (), strict=False):
            values = blobproto.from_message(stored).data
            np.copyto(carried.after.view(values.shape), values)
        for blob, weights in zip(blobs, map(blobproto.from_message, own.blobs if own else ()), strict=False):
            if weights.fits(blob.shape):
                blob.data[...] = weights.data.reshape(blob.shape)


def add_masks(state: pb.ResumeState, parameters: Sequence[Parameter]) -> None:
    """The zeros alone would not do: a live weight may happen to be zero."""
    for at, blob in enumerate(parameters):
        if (alive := blob.connectivity) is not None:
            state.mask.add(parameter=at, bits=np.packbits(alive).tobytes(), checksum=zlib.crc32(blob.read().data))


def restore_masks(state: pb.ResumeState, parameters: Sequence[Parameter]) -> list[Parameter]:
    """Gives those that had a mask. One whose weights have been edited since, as by pruning, does not get it back."""
    masks = {mask.parameter: mask for mask in state.mask}
    for at, blob in enumerate(parameters):
        mask = masks.get(at)
        if mask is None or (mask.HasField("checksum") and mask.checksum != zlib.crc32(blob.read().data)):
            blob.connectivity = None
        else:
            blob.connectivity = np.unpackbits(np.frombuffer(mask.bits, np.uint8), count=blob.count).reshape(blob.shape)
    return [blob for at, blob in enumerate(parameters) if at in masks]


def write(
    options: pb.SolverParameter, net: Net, history: History, iteration: int, steps: int, resume: pb.ResumeState
) -> tuple[str, str]:
    """The weights come first, so a state file never exists without them."""
    for name, blobs in net.params.items():
        if not all(np.isfinite(blob.read()).all() for blob in blobs):
            raise TrainingError(
                f'at iteration {iteration} the weights of layer "{name}" are not finite, so no snapshot was written'
            )
    hdf5 = options.snapshot_format == options.HDF5
    prefix = paths.as_path(options.snapshot_prefix)
    weights, state = (f"{prefix}_iter_{iteration}.{kind}{'.h5' * hdf5}" for kind in ("caffemodel", "solverstate"))
    (net.save_hdf5 if hdf5 else net.save)(weights, diffs=options.snapshot_diff)
    arrays = [StoredBlob(storage.read(shape)) for storage, shape in history]
    solverstate.write(state, SolverState(iteration, paths.as_text(weights), arrays, steps, resume), hdf5)
    return weights, state


def restore(path: Path, nets: Sequence[Net], history: History) -> SolverState:
    """If anything does not fit, nothing changes."""
    state = solverstate.read(path)
    if state.resume.version > _VERSION:
        raise WeightsError(f"{path} was written by a later version of caffepy")
    if len(state.history) != len(history) or not all(
        x.fits(shape) for x, (_, shape) in zip(state.history, history, strict=True)
    ):
        help = "resume with the solver type and the net that wrote it, or start from its weights alone with -w"
        raise WeightsError(
            f"the {len(state.history)} histories in {path} do not fit the solver's {len(history)}", help=help
        )
    if state.learned_net:
        # The state's namesake comes first, since a pair may have been moved, copied or renamed.
        renamed = path.with_name(path.name.replace(".solverstate", ".caffemodel"))
        places = [renamed, path.with_name(PureWindowsPath(state.learned_net).name or "_"), Path(state.learned_net)]
        found = next((place for place in places if place != path and os.path.isfile(place)), None)
        if found is None:
            raise FileError(f"{path} needs the weights {state.learned_net}, which are neither there nor beside it")
        loading.load(nets[0].structure.nodes, caffemodel.read_weights(found), str(found))
    for stored, (storage, shape) in zip(state.history, history, strict=True):
        np.copyto(storage.view(shape), stored.data.reshape(shape))
    return_to(state.resume, nets)
    return state
