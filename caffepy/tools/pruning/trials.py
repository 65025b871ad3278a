"""Builds versions of one net, and the batches that they are all calibrated and measured on."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from caffepy import settings
from caffepy.blob import Weights
from caffepy.errors import Error, InputError
from caffepy.formats.netfile import NetFile, input_layer
from caffepy.formats.weightsfile import WeightsFile
from caffepy.layers import registry
from caffepy.layers.context import Permissions
from caffepy.net import Net, loading
from caffepy.net.wiring import Entry, select_layers
from caffepy.prune.model import Model
from caffepy.schema import messages as pb
from caffepy.tools import card, weights
from caffepy.tools.batches import Inputs
from caffepy.tools.inputs import random_inputs
from caffepy.tools.pictures import Recipe
from caffepy.tools.pruning.measuring import Batch, Reference, size_of

_MOST_HELD = 2**27
"""Values of one blob over all the samples of a calibration, unless the user says how many those are."""
_MOST_AT_ONCE = 2**23
"""Likewise in one pass. Larger batches are cut up."""
_HELD_OUT = 8
"""One in so many batches of the user's inputs is measured on, and not calibrated on."""


class Setup(NamedTuple):
    inputs: Sequence[str] = ()
    recipe: Recipe = Recipe()
    iterations: int = 50
    samples: int | None = None
    seed: int = 0
    level: int = 0
    stages: Sequence[str] = ()
    allow_python: bool = False
    settings: dict[str, Any] = {}  # noqa: RUF012 (it is only read)
    """For `Net`."""


def _with_layers(file: NetFile, entries: Sequence[Entry]) -> NetFile:
    """Without the net's other fields, such as force_backward, which would slow the timed passes."""
    net = pb.NetParameter(name=file.net.name, state=file.net.state, quantize=file.net.quantize)
    net.layer.extend(entry.spec for entry in entries)
    return file._replace(net=net, origins=[entry.origin for entry in entries])


class Trials:
    """The net's data layers run apart from it, so that every version gets the same batches and is timed alone."""

    def __init__(self, file: NetFile, setup: Setup, calibrates: bool, note: Callable[[str], None]) -> None:
        self._file, self._setup, self._note = file, setup, note
        self._noted: set[str] = set()
        self._first: Batch = {}
        self._inputs: Inputs | None = None
        self._feeds = self._feeding_layers(pb.TEST)
        self.source = "data layers" if self._feeds else "inputs" if setup.inputs else "random"
        if self._feeds and setup.inputs:
            raise InputError("the net reads its own data, so it takes no INPUT", help="use the deploy net")
        if self.source == "random" and calibrates:
            help = "add pictures or arrays as INPUT, or give the net that has data layers"
            raise InputError(f"--calibrate needs real data, and {file.path} has no data layer", help=help)
        if setup.inputs:
            self._open_inputs(calibrates)
        if setup.recipe != Recipe() and not (self._inputs and self._inputs.preparations):
            raise InputError("--mean, --scale, --rgb and --size apply to pictures, and none was given")
        if self._feeds or setup.inputs:
            self._first = next(self._fed(self._feeds, pb.TEST) if self._feeds else self._given(), {})
            if not self._first:
                raise InputError("none of the pictures could be read")

    def _open_inputs(self, calibrates: bool) -> None:
        net, own = self._build(self._deployed(self._file)), card.read_card(Path(self._file.path))
        shapes = {name: net.blobs[name].shape for name in net.inputs}
        self._inputs = Inputs(self._setup.inputs, shapes, self._setup.recipe.over(own.recipe))
        self._threads, first = net.settings.threads, next(iter(shapes.values()))
        self._batch_size = max((1, *first[:1]))
        self._pads = self._inputs.row_by_row and self._batch_size > 1 and not self._takes_one_sample()
        self._holds_out = calibrates and self._inputs.row_by_row and self._inputs.count > 3 * self._batch_size
        for text in {*map(str, self._inputs.preparations.values())}:
            self._note(text + (f" (settings in {own.path})" if own.path else ""))

    def _entries(self, file: NetFile, phase: int) -> list[Entry]:
        stages = [*file.net.state.stage, *self._setup.stages]
        return select_layers(file, pb.NetState(phase=pb.Phase.Name(phase), level=self._setup.level, stage=stages))

    def _feeding_layers(self, phase: int) -> list[Entry]:
        """None, if the net also has inputs for the user to fill."""
        sources = [entry for entry in self._entries(self._file, phase) if not entry.spec.bottom]
        if any(entry.spec.type in ("Input", "MemoryData") for entry in sources):
            return []
        known = registry.layer_type_list()
        return [x for x in sources if x.spec.type not in known or registry.lookup(x.spec.type).on_host]

    def _build(self, file: NetFile, phase: int = pb.TEST) -> Net:
        setup = self._setup
        settings.set_random_seed(setup.seed)
        permissions = Permissions(setup.allow_python, write_files=False)
        return Net(file, phase, setup.level, setup.stages, permissions=permissions, **setup.settings)

    def _deployed(self, file: NetFile) -> NetFile:
        """With Input layers in the place of the data layers."""
        entries, fed = [], {top for entry in self._feeds for top in entry.spec.top}
        everything = self._entries(file, pb.TEST)
        read = {name for entry in everything for name in entry.spec.bottom}
        for entry in everything:
            spec, options = entry.spec, entry.spec.memory_data_param
            if spec.type == "MemoryData":
                shapes = [(options.batch_size, options.channels, options.height, options.width), (options.batch_size,)]
            elif not spec.bottom and fed.intersection(spec.top):
                shapes = [self._first[top].shape if top in read else () for top in spec.top]
            else:
                entries.append(entry)
                continue
            if used := {top: shape for top, shape in zip(spec.top, shapes, strict=False) if top in read}:
                entries.append(entry._replace(spec=input_layer(spec.name, used)))
        return _with_layers(file, entries)

    def _takes_one_sample(self) -> bool:
        net = self._build(self._deployed(self._file))
        for blob in (net.blobs[name] for name in net.inputs):
            blob.reshape(1, *blob.shape[1:])
        try:
            net.reshape()
        except Error:
            return False
        return True

    def open(self, model: Model) -> Net:
        net = self.empty(model)
        fill(net, model.file, model.path)
        return net

    def empty(self, model: Model) -> Net:
        """A net that the model's weights fit. It takes no memory for them until it is filled."""
        net = self._build(self._deployed(model.nets[0]))
        for name, values in self._first.items():
            net.blobs[name].reshape(*values.shape)
        net.reshape()
        pairs = loading.match(net.structure.nodes, model.file.layers, model.path)
        Weights.about_to_change([parameter.storage for parameter, _ in pairs])  # They now count as loaded.
        weights.require_all(net, Path(model.path))
        return net

    def _fed(self, feeds: Sequence[Entry], phase: int) -> Iterator[Batch]:
        read = {name for entry in self._entries(self._file, pb.TEST) for name in entry.spec.bottom}
        net = self._build(_with_layers(self._file, feeds), phase)
        return (net.infer({}, [name for name in net.blobs if name in read]) for _ in count())

    def _given(self) -> Iterator[Batch]:
        """For a net that works at one size only, a short batch is filled up with its own samples."""
        assert self._inputs
        for batch, *_ in self._inputs.batches(self._batch_size, self._threads, self._skip):
            size = self._batch_size if self._pads else None
            yield {
                name: np.asarray(np.resize(x, (size, *x.shape[1:])) if size else x, np.float32)
                for name, x in batch.items()
            }

    def _skip(self, error: Error) -> None:
        if error.message not in self._noted:
            self._noted.add(error.message)
            self._note(f"left out: {error.message}")

    def test_batches(self, net: Net) -> Iterator[Batch]:
        if self._feeds:
            batches = self._fed(self._feeds, pb.TEST)
        elif self._inputs:
            batches = islice(self._given(), 1, None, _HELD_OUT) if self._holds_out else self._given()
        else:
            batches = iter([random_inputs(net, self._setup.seed)])
        return islice(batches, self._setup.iterations)

    def reference(self, net: Net) -> Reference:
        return Reference(net, self.test_batches(net))

    def tuning_batches(self, net: Net, most: int) -> tuple[list[Batch], bool]:
        """Batches of real data, and whether they are others than those that are measured on."""
        if self._feeds:
            batches, apart = self._training_batches()
        else:
            apart = self._holds_out
            batches = (batch for at, batch in enumerate(self._given()) if not apart or at % _HELD_OUT != 1)
        per_sample = max(blob.count for blob in net.blobs.values()) / size_of(self._first)
        wanted = self._setup.samples or min(most, math.ceil(_MOST_HELD / max(1, per_sample)))
        if {x.shape[:1] for x in self._first.values()} == {(size_of(self._first),)} and self._takes_one_sample():
            size = math.ceil(_MOST_AT_ONCE / max(1, per_sample))
            batches = (
                {name: x[start : start + size] for name, x in batch.items()}
                for batch in batches
                for start in range(0, size_of(batch), size)
            )
        found = []
        for batch in batches:
            found.append(batch)
            if (wanted := wanted - size_of(batch)) <= 0:
                break
        return found, apart

    def _training_batches(self) -> tuple[Iterator[Batch], bool]:
        """The TRAIN phase's, if they can stand in for the TEST phase's."""
        feeds = self._feeding_layers(pb.TRAIN)
        if feeds and [entry.spec for entry in feeds] != [entry.spec for entry in self._feeds]:
            try:
                first = next(self._fed(feeds, pb.TRAIN))
            except Error as error:
                self._note(f"the TRAIN phase's data cannot be read: {error.message}")
            else:
                if all(name in first and first[name].shape[1:] == x.shape[1:] for name, x in self._first.items()):
                    return self._fed(feeds, pb.TRAIN), True
        return self._fed(self._feeds, pb.TEST), False


def fill(net: Net, file: WeightsFile, path: str) -> None:
    loading.load(net.structure.nodes, file.layers, path)
