"""One layer of one net: its definition, its parameters and its state."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from caffepy import locks, settings
from caffepy.blob import Parameter, Shape, Storage, Weights, shape_fault
from caffepy.errors import FieldError, ShapeError
from caffepy.formats.paths import Folders
from caffepy.graph import ops
from caffepy.graph.core import Array, Value
from caffepy.graph.sizes import refuse_recording
from caffepy.layers import fillers, registry, unsupported
from caffepy.schema import messages as pb


class Carried(NamedTuple):
    """What a pass reads, which stays for the backward pass, and what it leaves for the next."""

    before: Storage
    after: Storage


@dataclass
class Stream:
    """All that decides a layer's next random numbers or batch of data."""

    seed: int
    position: int = 0
    """How many batches or draws all ranks together have taken."""
    rank: int = 0
    ranks: int = 1

    def take(self) -> int:
        """The number of this rank's next one."""
        self.position += self.ranks
        return self.position - self.ranks + self.rank


class Permissions(NamedTuple):
    """What a net's definition may cause beyond computing."""

    run_python: bool = True
    write_files: bool = True


class LayerGraph(NamedTuple):
    tops: Sequence[Value]
    parameters: list[Value]
    updates: dict[Storage, Value]
    """New values for parameters and carried state, which the forward pass stores."""
    preparations: list[Callable[[], None]]
    """To be called before each forward pass."""


class LayerContext:
    """A layer's function gets this first. It is called again for every new input shape."""

    def __init__(
        self,
        spec: pb.LayerParameter,
        phase: int,
        permissions: Permissions,
        on_new_parameter: Callable[["LayerContext", Parameter], None],
        kind: registry.LayerType | None = None,
        folders: Folders = (),
    ) -> None:
        self.spec = spec
        self.folders = folders
        """Where to look for the files that it names."""
        self.permissions = permissions
        self.kind = kind or registry.kind_of(spec, permissions.run_python)
        self.training = (spec.phase if spec.HasField("phase") else phase) == pb.TRAIN
        self.top_count = max(len(spec.top), self.kind.loss)
        self.blobs: list[Parameter] = []
        self.statistics: set[int] = set()
        """The positions of the blobs that get no gradient."""
        self.differentiates_frozen = False
        """Whether a blob gets its gradient even with an `lr_mult` of 0. That counts towards `clip_gradients`."""
        self.stateful = False
        """Whether a second forward pass would differ from the first, or change something."""
        self._on_new_parameter = on_new_parameter
        self.carried: dict[str, Carried] = {}
        self._table: Value | None = None
        self._seed, self._first = Storage(), Storage()
        self._weights_vary = False
        self._updated: Mapping[Storage, Value] = {}
        self._graph = LayerGraph((), [], {}, [])
        registry.check_count("bottom", len(spec.bottom), self.kind.bottoms)
        registry.check_count("top", self.top_count, self.kind.tops)
        unsupported.check_fields(spec)

    @property
    def type(self) -> str:
        return self.kind.name

    @locks.cached_property
    def stream(self) -> Stream:
        return Stream(settings.next_seed())

    @property
    def has_stream(self) -> bool:
        return "stream" in vars(self)

    def add_parameter(self, parameter: Parameter) -> None:
        self._on_new_parameter(self, parameter)
        self.blobs.append(parameter)

    def trace(
        self, bottoms: Sequence[Value], weights_vary: bool = False, updated: Mapping[Storage, Value] | None = None
    ) -> LayerGraph:
        """`updated` has what earlier layers of the pass stored in their blobs, which this one may share."""
        self._weights_vary, self._updated = weights_vary, updated or {}
        graph = self._graph = LayerGraph((), [], {}, [])
        result = self.kind.function(self, *bottoms)
        tops = (result,) if isinstance(result, Value) else result
        registry.check_count("top", self.top_count, len(tops))
        for top in tops:
            if fault := shape_fault(top.shape):
                raise ShapeError(f"its output of shape {top.shape} {fault}")
        self.stateful = bool(graph.updates or graph.preparations)
        self._graph, self._updated = LayerGraph((), [], {}, []), {}  # Its preparations refer back to the layer.
        return LayerGraph(tops, *graph[1:])

    def param(self, shape: Shape, filler: fillers.Filler = 0, *, learned: bool = True) -> Value:
        """The layer's next blob. It is made the first time, and has to keep its shape."""
        position = len(self._graph.parameters)
        if position == len(self.blobs):
            if fault := shape_fault(shape):
                raise ShapeError(f"its weights of shape {shape} {fault.replace('has', 'have')}")
            self.add_parameter(Parameter(shape, Weights(fillers.filler(filler, shape))))
            self.statistics.update([] if learned else [position])
        if self.blobs[position].shape != shape:
            raise ShapeError(
                f"this input needs weights of shape {shape}, but the layer's are {self.blobs[position].shape}",
                help="the net takes only inputs of the size that it was built for",
            )
        storage = self.blobs[position].storage
        if storage in self._updated:
            value = ops.stop_gradient(ops.reshape(self._updated[storage], shape))
        else:
            value = (ops.Input if self._weights_vary else ops.Stored)(storage, shape)()
        self._graph.parameters.append(value)
        return value

    def table(self, read: Callable[[], Array]) -> Value:
        """A fixed array that is not one of the layer's blobs. It is read once."""
        if self._table is None:
            values = read()
            self._table = ops.Stored(Weights(lambda out: np.copyto(out, values.ravel())), values.shape)()
        return self._table

    def update(self, position: int, value: Value) -> None:
        """Have the forward pass store a new value in one of the blobs."""
        self._graph.updates[self.blobs[position].storage] = value

    def recall(self, name: str, shape: Shape) -> Value:
        """What the last forward pass was told to `remember`; at first, zeros."""
        refuse_recording()
        before, after = self.carried.setdefault(name, Carried(Storage(), Storage()))
        self._graph.preparations.append(lambda: np.copyto(before.view(shape), after.view(shape)))
        return ops.Input(before, shape)()

    def remember(self, name: str, value: Value) -> None:
        self._graph.updates[self.carried[name].after] = value

    def random(self, like: Value) -> Value:
        """Uniform in [0, 1), and new at each forward pass. The backward pass gets the same numbers."""
        stream = self.stream

        def draw() -> None:
            key = stream.seed + stream.take() + 1
            self._seed.view((4,))[...] = [key >> shift & 0xFFFF for shift in range(0, 64, 16)]

        self._graph.preparations.append(draw)
        return ops.uniform(ops.Input(self._seed, (4,))(), like)

    def is_first_pass(self) -> Value:
        """1 in the layer's first forward pass, and 0 from then on, also after a resume."""
        stream = self.stream

        def count() -> None:
            if (first := stream.position == 0) != self._first.read(()):  # Writing costs a GPU an upload.
                self._first.view(())[...] = first
            stream.take()

        self._graph.preparations.append(count)
        return ops.Input(self._first, ())()


def canonical_axis(axis: int, x: Value, field: str = "axis") -> int:
    if not -x.rank <= axis < x.rank:
        raise FieldError(field, f"{axis} is out of range for a bottom of shape {x.shape}")
    return axis % x.rank


def require_rank(x: Value, least: int, most: int | None = None) -> None:
    if x.rank < least or (most is not None and x.rank > most):
        wanted = f"{least}" if least == most else f"at least {least}" if most is None else f"{least} to {most}"
        raise ShapeError(f"needs a bottom with {wanted} axes, got shape {x.shape}")


def same_shape(*bottoms: Value) -> None:
    if any(x.shape != bottoms[0].shape for x in bottoms):
        raise ShapeError(f"needs bottoms of one shape, got {' and '.join(str(x.shape) for x in bottoms)}")


def positive(field: str, number: int) -> int:
    if number < 1:
        raise FieldError(field, f"must be at least 1, got {number}")
    return number
