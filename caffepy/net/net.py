"""pycaffe's Net."""

import os
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from caffepy import settings
from caffepy.blob import UNSHAPED, Blob, Floats, Parameter
from caffepy.errors import InputError, WeightsError, suggestion
from caffepy.formats import caffemodel, netfile
from caffepy.formats.blobproto import StoredBlob
from caffepy.formats.files import PathLike
from caffepy.layers.context import Permissions
from caffepy.layers.data import MemoryData
from caffepy.layers.registry import LayerType
from caffepy.net import collector, loading
from caffepy.net.engine import Engine
from caffepy.net.structure import Structure
from caffepy.schema import messages as pb


class Net:
    """`Net(prototxt, phase, weights=caffemodel)`, or in pycaffe's older order `Net(prototxt, caffemodel, phase)`."""

    @collector.paused()
    def __init__(
        self,
        network_file: PathLike | netfile.NetFile,
        phase: int | PathLike = pb.TEST,
        level: int | None = None,
        stages: Iterable[str] | None = None,
        weights: PathLike | None = None,
        *,
        threads: int | None = None,
        precision: str | None = None,
        device: str | None = None,
        permissions: Permissions = Permissions(),  # noqa: B008 (it is immutable)
        kinds: Mapping[str, LayerType] | None = None,
    ) -> None:
        """`kinds` says, by a layer's name, what to run in the place of its registered type."""
        if isinstance(phase, str | os.PathLike):
            weights, phase, level = phase, pb.TEST if level is None else level, 0
        if phase not in (pb.TRAIN, pb.TEST):
            raise InputError(f"the phase must be TRAIN or TEST, got {phase!r}")
        file = network_file if isinstance(network_file, netfile.NetFile) else netfile.read_net(network_file)
        stages = [stages] if isinstance(stages, str) else stages or ()
        state = pb.NetState(phase=pb.Phase.Name(phase), level=level or 0, stage=[*file.net.state.stage, *stages])
        prefers_half = file.net.default_forward_type == pb.FLOAT16
        self._choose_settings = partial(settings.resolve, threads, precision, device, prefers_half=prefers_half)
        self._choose_settings()
        self.structure = structure = Structure(file, state, permissions, kinds or {})
        self._built: Engine | None = None
        self._early_weights: list[tuple[list[caffemodel.StoredLayer], str]] = []

        nodes = structure.nodes
        self.name = structure.name
        self.blobs: OrderedDict[str, Blob] = OrderedDict(structure.blobs)
        self.inputs: list[str] = structure.inputs
        self.outputs: list[str] = structure.outputs
        self.layers: list[Any] = [node.host if node.layer.type == "Python" else node.layer for node in nodes]
        self.layer_dict = OrderedDict((node.name, layer) for node, layer in zip(nodes, self.layers, strict=True))
        self.params: OrderedDict[str, list[Parameter]] = OrderedDict()
        self.top_names = OrderedDict((node.name, node.top_names) for node in nodes)
        self.bottom_names = OrderedDict((node.name, list(node.layer.spec.bottom)) for node in nodes)
        self.blob_loss_weights = OrderedDict(
            pair for node in nodes for pair in zip(node.top_names, node.loss_weights, strict=True)
        )
        self._layer_names = [node.name for node in nodes]
        self._blob_names = structure.blob_names
        if not self.unshaped_inputs:
            self._built = self.engine
        if weights is not None:
            self.copy_from(weights)

    def __del__(self, exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if not exiting() and (engine := vars(self).get("_built")):
            engine.release()

    @property
    def settings(self) -> settings.Settings:
        """The threads, the precision and the device of the next pass."""
        if self._built is None:
            return self._choose_settings()
        self._built.follow_mode()
        return self._built.settings

    @property
    def unshaped_inputs(self) -> list[str]:
        return [name for name in self.inputs if self.blobs[name].shape == UNSHAPED]

    @property
    def engine(self) -> Engine:
        """OpenCV lets a net leave out its input's shape. Its parameters and weights then wait for one."""
        if self._built is None:
            for name in self.unshaped_inputs:
                help = "add a line such as input_shape { dim: 1 dim: 3 dim: 224 dim: 224 }, or give the net an array"
                raise InputError(f'{self.structure.path} gives the input "{name}" no shape', help=help)
            nodes, engine = self.structure.nodes, Engine(self.structure, self._choose_settings)
            self.params.update((node.name, node.layer.blobs) for node in nodes if node.layer.blobs)
            loading.load_inline(nodes)
            for stored, source in self._early_weights:
                loading.load(nodes, stored, source)
            self._built, self._early_weights = engine, []
        return self._built

    def _engine_for(self, inputs: Mapping[str, ArrayLike]) -> Engine:
        if self._built is None:
            for name in inputs.keys() & self.inputs:
                self.blobs[name].reshape(*np.shape(inputs[name]))
        return self.engine

    def blob_named(self, name: str) -> Blob:
        if name not in self.blobs:
            raise InputError(f'the net has no blob "{name}"', help=suggestion(name, list(self.blobs)))
        return self.blobs[name]

    def _index(self, layer: str | None, default: int) -> int:
        if layer is None:
            return default
        if layer not in self.layer_dict:
            raise InputError(f'the net has no layer "{layer}"', help=suggestion(layer, self._layer_names))
        return self._layer_names.index(layer)

    def _checked(self, given: Mapping[str, ArrayLike], expected: Sequence[str], role: str) -> dict[str, Any]:
        if given and given.keys() != set(expected):
            raise InputError(f"the net's {role} are {', '.join(expected)}, but {', '.join(given)} was given")
        arrays = {}
        for name, values in given.items():
            array, shape = np.asanyarray(values), self.blobs[name].shape
            sizes = zip(array.shape[::-1], shape[::-1], strict=False)
            broadcasts = array.ndim <= len(shape) and all(size in (1, wanted) for size, wanted in sizes)
            if array.dtype.kind not in "biuf":
                raise InputError(f'"{name}" takes numbers, but was given {array.dtype}')
            if array.shape[:1] != shape[:1] or not broadcasts:
                help = f'to change that, first call net.blobs["{name}"].reshape{array.shape}'
                raise InputError(f'"{name}" has shape {shape}, but was given {array.shape}', help=help)
            arrays[name] = array
        return arrays

    def _give(self, inputs: Mapping[str, ArrayLike]) -> None:
        for name, array in self._checked(inputs, self.inputs, "inputs").items():
            blob = self.blobs[name]
            blob.storage.announce()
            blob.storage.fill(blob.shape, array)

    def forward(
        self, blobs: Iterable[str] | None = None, start: str | None = None, end: str | None = None, **inputs: ArrayLike
    ) -> dict[str, Floats]:
        """Run the layers from `start` to `end`, both included.

        Returns the outputs, or the tops of `end`, and `blobs`, as views that the next pass overwrites.
        """
        layers = range(self._index(start, 0), self._index(end, len(self.layers) - 1) + 1)
        if start and end and not layers:
            raise InputError(f'the layer "{start}" comes after "{end}"')
        names = self.outputs if end is None else self.structure.nodes[layers.stop - 1].top_names
        results = {name: self.blob_named(name) for name in (*names, *(blobs or ()))}
        with self._engine_for(inputs).lock:
            self._give(inputs)
            self.engine.forward(layers, [blob.storage for blob in results.values()])
            return {name: blob.data for name, blob in results.items()}

    def backward(
        self,
        diffs: Iterable[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **top_diffs: ArrayLike,
    ) -> dict[str, Floats]:
        """Run the layers from `start` down to `end`.

        Returns the diffs of the inputs, or of `end`'s bottoms, and of `diffs`.
        Blob diffs are overwritten; parameter diffs are added to, until `clear_param_diffs`.
        """
        layers = range(self._index(end, 0), self._index(start, len(self.layers) - 1) + 1)
        names = self.inputs if end is None else self.structure.nodes[layers.start].layer.spec.bottom
        results = {name: self.blob_named(name) for name in (*names, *(diffs or ()))}
        with self.engine.lock:
            for name, array in self._checked(top_diffs, self.outputs, "outputs").items():
                self.blobs[name].diff[...] = array
            self.engine.backward(layers)
            return {name: blob.diff for name, blob in results.items()}

    def _forward(self, start: int, end: int) -> float:
        """By layer numbers, which scripts use although it is private in pycaffe. Returns the loss."""
        nodes = self.structure.nodes[start : end + 1]
        losses = [top for node in nodes for top in node.loss_tops]
        self.engine.forward(range(start, end + 1), [top.storage for top in (*losses, *nodes[-1].tops)])
        return sum(float(np.vdot(top.data, top.diff)) for top in losses)

    def _backward(self, start: int, end: int) -> None:
        self.engine.backward(range(end, start + 1))

    # Converters and profilers walk a net by these numbers, which count through `_blob_names`.

    @property
    def _blobs(self) -> list[Blob]:
        return list(dict.fromkeys(top for node in self.structure.nodes for top in node.tops))

    def _ids(self, blobs: Iterable[Blob]) -> list[int]:
        return list(map(self._blobs.index, blobs))

    def _top_ids(self, layer: int) -> list[int]:
        return self._ids(self.structure.nodes[layer].tops)

    def _bottom_ids(self, layer: int) -> list[int]:
        return self._ids(self.structure.nodes[layer].bottoms)

    @property
    def _inputs(self) -> list[int]:
        return self._ids(map(self.blob_named, self.inputs))

    @property
    def _outputs(self) -> list[int]:
        return self._ids(map(self.blob_named, self.outputs))

    @property
    def _blob_loss_weights(self) -> list[float]:
        return [self.blob_loss_weights[name] for name in self._blob_names]

    def before_forward(self, callback: Callable[[int], object]) -> None:
        """Call this with each layer's number, in a solver's steps too. Layers are then no longer fused."""
        self.engine.callbacks.before_forward.append(callback)

    def after_forward(self, callback: Callable[[int], object]) -> None:
        self.engine.callbacks.after_forward.append(callback)

    def before_backward(self, callback: Callable[[int], object]) -> None:
        self.engine.callbacks.before_backward.append(callback)

    def after_backward(self, callback: Callable[[int], object]) -> None:
        self.engine.callbacks.after_backward.append(callback)

    def infer(self, inputs: Mapping[str, ArrayLike], blobs: Iterable[str] | None = None) -> dict[str, Floats]:
        """The leanest pass: reshape to these inputs and compute only `blobs`, by default the outputs.

        Returns copies. It is safe to call from several threads. Other blobs hold no meaningful values afterwards.
        """
        results = {name: self.blob_named(name) for name in (self.outputs if blobs is None else blobs)}
        with self._engine_for(inputs).lock:
            for name in inputs.keys() & self.inputs:
                self.blobs[name].reshape(*np.shape(inputs[name]))
            self._give(inputs)
            self.engine.forward(range(len(self.layers)), [blob.storage for blob in results.values()], only_wanted=True)
            return {name: blob.read().copy() for name, blob in results.items()}

    def forward_all(self, blobs: Iterable[str] | None = None, **inputs: ArrayLike) -> dict[str, Floats]:
        """`forward` on any number of rows, a batch at a time. Returns copies."""
        return self._in_batches(list(blobs or ()), None, inputs)[0]

    def forward_backward_all(
        self, blobs: Iterable[str] | None = None, diffs: Iterable[str] | None = None, **arrays: ArrayLike
    ) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """Likewise with `backward`. The arrays are the inputs and the diffs of the outputs."""
        return self._in_batches(list(blobs or ()), list(diffs or ()), arrays)

    def _in_batches(
        self, blobs: list[str], diffs: list[str] | None, given: Mapping[str, ArrayLike]
    ) -> tuple[dict[str, Floats], dict[str, Floats]]:
        arrays = {name: np.atleast_1d(values) for name, values in given.items()}
        counts = {len(array) for array in arrays.values()}
        if len(counts) != 1 or not self.inputs or 0 in counts:
            raise InputError("give every input, each with the same number of rows and at least one")
        (rows,), size = counts, max(1, self.blobs[self.inputs[0]].shape[0])
        parts: tuple[dict[str, list[Floats]], ...] = ({}, {})
        for first in range(0, rows, size):
            padding = max(0, first + size - rows)
            batch = {
                name: np.pad(x[first : first + size], [(0, padding)] + [(0, 0)] * (x.ndim - 1))
                for name, x in arrays.items()
            }
            seeds = {name: batch.pop(name) for name in self.outputs if diffs is not None and name in batch}
            results = (
                self.forward(blobs, None, None, **batch),
                {} if diffs is None else self.backward(diffs, None, None, **seeds),
            )
            for collected, result in zip(parts, results, strict=True):
                for name, values in result.items():
                    by_row = values.shape[:1] == (size,)
                    collected.setdefault(name, []).append(
                        np.array(values[: size - padding] if by_row else values, ndmin=1)
                    )
        outputs, gradients = ({name: np.concatenate(pieces) for name, pieces in part.items()} for part in parts)
        return outputs, gradients

    def reshape(self) -> None:
        """Give every blob the shape that follows from those of the inputs."""
        self.engine.reshape()

    def clear_param_diffs(self) -> None:
        if self._built:
            self._built.clear_parameter_diffs()

    def copy_from(self, path: PathLike) -> None:
        """Load a caffemodel, or an HDF5, .npz or .safetensors file. Layers that it lacks keep their weights."""
        stored = caffemodel.read_weights(path)
        if self._built is None and self.unshaped_inputs:
            self._early_weights.append((stored, os.fspath(path)))
            return
        with self.engine.lock:
            loading.load(self.structure.nodes, stored, os.fspath(path))

    load_hdf5 = copy_from

    def share_with(self, other: "Net") -> None:
        """From now on, use the other net's parameters in the layers of the same name."""
        names = [name for name in self.layer_dict if name in other.layer_dict]
        for name in names:
            ours, theirs = ([blob.shape for blob in net.layer_dict[name].blobs] for net in (self, other))
            if ours != theirs:
                raise WeightsError(f'layer "{name}" needs weights of shapes {ours}, but the other net has {theirs}')
        with self.engine.lock:
            self.engine.fill_pending()
            owners = {
                blob.storage: owner.storage
                for name in names
                for blob, owner in zip(self.layer_dict[name].blobs, other.layer_dict[name].blobs, strict=True)
            }
            for blob in (blob for layer in self.layers for blob in layer.blobs):
                blob.storage = owners.get(blob.storage, blob.storage)
            self.engine.parameters_replaced()

    def set_input_arrays(self, data: ArrayLike, labels: ArrayLike) -> None:
        """Give the first MemoryData layer its data."""
        layer = next((node.host for node in self.structure.nodes if isinstance(node.host, MemoryData)), None)
        if layer is None:
            raise InputError("set_input_arrays needs a net with a MemoryData layer")
        layer.set_arrays(data, labels)

    _set_input_arrays = set_input_arrays

    def save(self, path: PathLike, *, diffs: bool = False) -> None:
        with self.engine.lock:
            layers = [(node.layer.spec, [_stored(x, diffs) for x in node.layer.blobs]) for node in self.structure.nodes]
            caffemodel.write_weights(path, self.name, layers)

    def save_hdf5(self, path: PathLike, *, diffs: bool = False) -> None:
        """As in Caffe, a shared parameter is stored only under the first layer that has it."""
        with self.engine.lock:
            owners = {blob for blob, _, _ in self.structure.learnable_parameters()}
            layers = [
                (node.name, {at: _stored(x, diffs) for at, x in enumerate(node.layer.blobs) if x in owners})
                for node in self.structure.nodes
            ]
            caffemodel.write_hdf5(path, layers)


def _stored(blob: Parameter, with_diff: bool) -> StoredBlob:
    return StoredBlob(blob.read(), blob.diff if with_diff else None)
