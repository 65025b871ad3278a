"""A net's layers and blobs, how they connect, and which of them the backward pass visits."""

import warnings
from collections.abc import Mapping
from functools import partial

from caffepy import limits
from caffepy.blob import UNSHAPED, Blob, Parameter, Storage, Weights
from caffepy.errors import Error, FieldError, IndexRangeError
from caffepy.formats.coordinates import spell_crops
from caffepy.formats.netfile import NetFile
from caffepy.layers.context import LayerContext, Permissions, Stream
from caffepy.layers.data import Feed
from caffepy.layers.registry import LayerType
from caffepy.net.node import UNNAMED_TOP, Node
from caffepy.net.wiring import Entry, insert_splits, select_layers
from caffepy.schema import messages as pb

_Shared = dict[str, tuple[str, Parameter, pb.ParamSpec]]


class Structure:
    """Parameters and shapes come from the first trace; `finish` follows that."""

    def __init__(
        self, file: NetFile, state: pb.NetState, permissions: Permissions, kinds: Mapping[str, LayerType]
    ) -> None:
        if file.net.quantize:
            warnings.warn(f"{file.path}: quantize is not honoured, so the net runs in floating point", stacklevel=1)
        self._kinds = kinds
        self._folders = file.folders
        self.name = file.net.name
        self.path = file.path
        self.force_backward = file.net.force_backward
        self.nodes: list[Node] = []
        self.blobs: dict[str, Blob] = {}
        self.blob_names: list[str] = []
        self._shared: _Shared = {}
        unread: set[str] = set()
        entries = select_layers(file, state)
        derived = spell_crops([x.spec for x in entries], [x.origin for x in entries], from_v1=file.from_v1)
        self.derived_crops = {
            entries[at].spec.top[0]: offsets for at, offsets in derived.items() if entries[at].spec.top
        }
        """The offsets that were not in the file, by the Crop's top."""
        for entry in insert_splits(entries, file):
            try:
                self.nodes.append(self._connect(entry, state.phase, permissions))
            except Error as error:
                raise entry.origin.blame(entry.spec.name, error) from None
            unread.difference_update(entry.spec.bottom)
            unread.update(entry.spec.top)
        self.outputs = sorted(unread)
        self.inputs = [name for node in self.nodes if node.is_input for name in node.top_names]
        self._alias_views()

    @property
    def crop_note(self) -> str:
        """Empty if all offsets were in the file."""
        listed = ", ".join(f"{top} at {height},{width}" for top, (height, width) in self.derived_crops.items())
        return listed and f"Crop offsets derived from the graph: {listed}"

    def _connect(self, entry: Entry, phase: int, permissions: Permissions) -> Node:
        spec = entry.spec
        share, kind = partial(self._share, self._shared), self._kinds.get(spec.name)
        node = Node(entry, LayerContext(spec, phase, permissions, share, kind, self._folders))
        for field, given, wanted in (
            ("loss_weight", len(node.loss_weights), len(node.top_names)),
            ("propagate_down", len(spec.propagate_down) or len(spec.bottom), len(spec.bottom)),
        ):
            if given != wanted:
                raise FieldError(field, f"must be left out or given {wanted} times, got {given}")
        node.bottoms = [self.blobs[name] for name in spec.bottom]
        repeats_a_top = len(spec.top) != len(set(spec.top))
        for name in node.top_names:
            if name not in entry.overwrites or repeats_a_top:
                if name in self.blobs and name != UNNAMED_TOP:
                    help = "rename it, or make it this layer's bottom too to work in place"
                    raise FieldError("top", f'"{name}" is already the top of another layer', value=name, help=help)
                self.blobs[name] = Blob(UNSHAPED)
                self.blob_names.append(name)
            node.tops.append(self.blobs[name])
        if node.is_input:
            for blob, declared in zip(node.tops, node.layer.trace(()).tops, strict=True):
                blob.shape = declared.shape
        return node

    @staticmethod
    def _share(shared: _Shared, layer: LayerContext, parameter: Parameter) -> None:
        """Layers hold it, so it must not hold the structure."""
        specs, position = layer.spec.param, len(layer.blobs)
        if position >= len(specs) or not (name := specs[position].name):
            return
        spec = specs[position]
        owner_name, owner, agreed = shared.setdefault(name, (layer.spec.name, parameter, pb.ParamSpec()))
        if owner.count != parameter.count or (owner.shape != parameter.shape and spec.share_mode != spec.PERMISSIVE):
            message = (
                f'"{name}" is shared with the layer "{owner_name}" as {owner.shape}, but here it is {parameter.shape}'
            )
            raise FieldError("name", message, value=name)
        for field in ("lr_mult", "decay_mult"):
            if spec.HasField(field) and agreed.HasField(field) and getattr(spec, field) != getattr(agreed, field):
                raise FieldError(field, f'of the shared "{name}" is {getattr(agreed, field):g} in an earlier layer')
        agreed.MergeFrom(spec)
        parameter.share(owner)

    def _alias_views(self) -> None:
        """As in Caffe, a blob shares memory with its splits and reshapes; but not where a layer works in place."""
        last_write = {top: index for index, node in enumerate(self.nodes) for top in node.tops}
        first_write = {top: index for index, node in reversed(list(enumerate(self.nodes))) for top in node.tops}
        for index, node in enumerate(self.nodes):
            node.final_tops = [top for top in node.tops if last_write[top] == index]
            if node.layer.kind.view and last_write[node.bottoms[0]] < index:
                for top in node.tops:
                    if first_write[top] == last_write[top]:
                        top.storage = node.bottoms[0].storage

    def finish(self) -> None:
        losses = sum(top.count for node in self.nodes for top in node.loss_tops)
        limits.require_memory(4 * losses, "the tops that have a loss_weight")
        for node in self.nodes:
            if (given := len(node.layer.spec.param)) > (blobs := len(node.layer.blobs)):
                raise node.blame(FieldError("param", f"is given {given} times, but the layer has {blobs} blobs"))
            for top, weight in zip(node.tops, node.loss_weights, strict=True):
                if weight:
                    top.diff[...] = weight
        self._mark_backward()
        for node in self.nodes:
            if node.runs_backward and node.in_graph:
                node.overwritten = {blob: Blob(blob.shape) for blob in node.bottoms if blob in node.tops}

    def learnable_parameters(self) -> list[tuple[Parameter, float, float]]:
        """Each once, with its lr_mult and decay_mult. A shared one takes them from whichever layer states them."""
        found: dict[Weights, tuple[Parameter, float, float]] = {}
        for layer in (node.layer for node in self.nodes):
            for at, blob in enumerate(layer.blobs):
                spec = layer.spec.param[at] if at < len(layer.spec.param) else pb.ParamSpec()
                spec = self._shared[spec.name][2] if spec.name else spec
                found.setdefault(blob.storage, (blob, 0 if at in layer.statistics else spec.lr_mult, spec.decay_mult))
        return list(found.values())

    def differentiated(self) -> set[Storage]:
        """The parameters' diffs that a backward pass may add to. Some are of frozen ones."""
        nodes = (node for node in self.nodes if node.runs_backward)
        return {
            x.diff_storage
            for node in nodes
            for at, x in enumerate(node.layer.blobs)
            if node.host or node.wants_gradient(at)
        }

    @property
    def streams(self) -> list[Stream]:
        return [node.layer.stream for node in self.nodes if node.layer.has_stream]

    def take_turns(self, rank: int, ranks: int) -> None:
        """Of every so many batches and random draws, this net gets one."""
        for stream in self.streams:
            stream.rank, stream.ranks = rank, ranks

    def with_record(self, error: IndexRangeError) -> Error:
        """Add the layer and, if the values came straight from a data layer, the record."""
        reader = next(node for node in self.nodes if node.name == error.layer and node.bottoms)
        indices = reader.bottoms[:2][-1].storage
        for node in self.nodes:
            if isinstance(node.host, Feed) and node.host.names and any(top.storage is indices for top in node.tops):
                error.message += f", in {node.host.names[int(error.place_in_batch * len(node.host.names))]}"
        return reader.blame(error)

    def _mark_backward(self) -> None:
        """A layer runs backward if it lies between something that learns and a loss, or if the net forces it."""
        learning: set[Blob] = set()
        for node in self.nodes:
            fed = [blob in learning for blob in node.bottoms]
            node.propagates = list(node.layer.spec.propagate_down) or fed
            node.runs_backward = any(fed) or any(map(node.lr_mult, range(len(node.layer.blobs))))
            learning.update(node.tops if node.runs_backward else ())
        under_loss: set[Blob] = set()
        blocked: set[Blob] = set()
        for node in reversed(self.nodes):
            counts = any(node.loss_weights) or not under_loss.isdisjoint(node.tops)
            if not counts or (node.runs_backward and blocked.issuperset(node.tops)):
                node.runs_backward, node.propagates = False, [False] * len(node.bottoms)
            under_loss.update(node.bottoms if counts else ())
            blocked.update(blob for blob, flows in zip(node.bottoms, node.propagates, strict=True) if not flows)
        for node in self.nodes if self.force_backward else ():
            node.runs_backward, node.forced, node.propagates = True, True, [True] * len(node.bottoms)
