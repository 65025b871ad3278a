"""Follows every channel from the layer that makes it to the layers that read it.

It needs the definitions and the weights but no shapes, so it serves nets whose data is elsewhere. A channel may go only
if all its paths end in the weights of a linear layer: removing it is then the same as zeroing those weights.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from caffepy.errors import Error, NetError, WeightsError
from caffepy.formats.netfile import NetFile, Origin
from caffepy.net.wiring import Entry, insert_splits, select_layers
from caffepy.prune.model import LINEAR, Model, filters, inputs_come_first
from caffepy.prune.ties import Ids, Ties
from caffepy.schema import messages as pb

Loudness = Mapping[str, NDArray[np.float64]]
"""For some linear layers, the mean square of each input, measured on real data."""

_MOST_STAGES = 10
_FAINT = 0.05
"""Of the mean energy. Above it, what a channel's readers make of it says more than how it was made."""
_SAME_CHANNELS = {
    "AbsVal", "BatchNorm", "BN", "BNLL", "Clip", "Dropout", "ELU", "Exp", "Interp", "Log", "LRN", "MVN", "Normalize",
    "Pooling", "Pooling3D", "Power", "PReLU", "ReLU", "ReLU6", "Sigmoid", "Softmax", "Split", "Swish", "TanH",
    "Threshold",
}  # fmt: skip


class Channels(NamedTuple):
    """Axis 1 of a blob."""

    ids: Ids
    energy: NDArray[np.float64]
    """A rough mean square for each, from the weights that make it. It serves only to tell dead channels."""
    flat: bool = False
    """Whether each channel has become a run of entries, of unknown length."""


Bottoms = Sequence[Channels | None]
"""None stands for a blob of which nothing is known, and from which nothing goes."""


class Binding(NamedTuple):
    """The channels along the first two axes of a blob of weights."""

    rows: Ids
    columns: Ids | None = None
    """Those of all groups. None for a vector, and for depthwise weights."""
    groups: int = 1


class Size(NamedTuple):
    """A field of a layer that counts channels: each of its values counts one of these sets."""

    spec: pb.LayerParameter
    origin: Origin
    field: str
    counted: Sequence[Ids]


def _states(net: NetFile) -> Iterator[list[Entry]]:
    """The layers of every phase, level and set of stages in which the net is whole."""
    rules = [rule for spec in net.net.layer for rule in (*spec.include, *spec.exclude)]
    names = sorted({name for rule in rules for name in (*rule.stage, *rule.not_stage)})
    if len(names) > _MOST_STAGES:
        raise NetError(f"{net.path} has {len(names)} stages, and channels can be followed through {_MOST_STAGES}")
    stages = [chosen for count in range(len(names) + 1) for chosen in combinations(names, count)]
    bounds = {bound for rule in rules for bound in (rule.min_level, rule.max_level) if abs(bound) < 2**31 - 1}
    levels = sorted({0, *(bound + step for bound in bounds for step in (-1, 0, 1))})
    seen, errors = set(), []
    for phase, level, stage in product((pb.TEST, pb.TRAIN), levels, stages):
        state = pb.NetState(phase=phase, level=level, stage=stage)
        entries = select_layers(net, state)
        if (blocks := tuple(entry.origin.block for entry in entries)) not in seen:
            seen.add(blocks)
            try:
                insert_splits(select_layers(net, state), net)
            except Error as error:
                errors.append(error)
            else:
                yield entries
    if len(errors) == len(seen):
        raise errors[0]


class Flow:
    """Of all the model's nets together, so that one weights file serves them all afterwards."""

    def __init__(self, model: Model, measured: Loudness) -> None:
        self.ties = Ties()
        self.bindings: dict[Hashable, Binding | None] = {}
        """By the model's key. None for a blob that has to keep its shape."""
        self.sizes: list[Size] = []
        self.outputs: dict[str, Ids] = {}
        """Of each linear layer."""
        self.makers: set[str] = set()
        """The linear layers that make channels of their own, which a depthwise one does not."""
        self._model, self._measured = model, measured
        for net in model.nets:
            for entries in _states(net):
                self._walk(entries)

    def _walk(self, entries: Sequence[Entry]) -> None:
        blobs: dict[str, Channels | None] = {}
        unread: set[str] = set()
        for at, (spec, self._origin, _) in enumerate(entries):
            self._spec, self._later = spec, (entry.spec for entry in entries[at + 1 :])
            bottoms = [blobs[name] for name in spec.bottom]
            tops = None if spec.blobs else self._through(bottoms)
            if tops is None:
                self._pin(bottoms, f'its channels reach the {spec.type} layer "{spec.name}"')
                self._keep_blobs()
            blobs.update(zip(spec.top, [*(tops or ()), *[None] * len(spec.top)], strict=False))
            unread = unread.difference(spec.bottom).union(spec.top)
            losses = [name for name, weight in zip(spec.top, spec.loss_weight, strict=False) if weight]
            self._pin([blobs[name] for name in losses], "its channels count towards the loss")
        self._pin([blobs[name] for name in unread], "its channels are an output of the net")

    def _through(self, bottoms: Bottoms) -> Bottoms | None:
        """The tops, or None if the layer cannot do with fewer channels."""
        spec = self._spec
        if spec.type == "Input":
            shapes = [shape.dim for shape in spec.input_param.shape]
            shapes *= len(spec.top) if len(shapes) == 1 else 1
            return [self._fixed(dims[1], "the net's input") if len(dims) > 1 else None for dims in shapes]
        if not bottoms:
            return None
        if _mixes(spec):
            self._pin(bottoms, f'the {spec.type} layer "{spec.name}" mixes its channels')
        match spec.type:
            case kind if kind in LINEAR:
                return self._linear(bottoms)
            case "PriorBox" | "Silence":  # They read no values.
                return []
            case "Eltwise" | "Axpy":
                return [self._joined(bottoms)]
            case "Upsample":  # A pooling's mask has to keep the same channels as the values.
                return bottoms[:1] if self._joined(bottoms) else None
            case "ROIPooling":
                self._pin(bottoms[1:], f'its channels are the regions of "{spec.name}"')
                return bottoms[:1]
            case "ShuffleChannel":
                return self._shuffle(bottoms[0])
            case "Scale" | "Bias":
                return self._scale(bottoms)
            case "Concat":
                return self._concat(bottoms)
            case "Slice":
                return self._slice(bottoms)
            case "Flatten" | "Reshape" if _flattens(spec):
                return [x and x._replace(flat=True) for x in bottoms]
        return self._each(bottoms) if _keeps_channels(spec) else None

    def _pin(self, blobs: Bottoms, reason: str) -> None:
        for blob in filter(None, blobs):
            self.ties.pin(blob.ids, reason)

    def _fixed(self, count: int, source: str) -> Channels:
        ids = self.ties.new(count)
        self.ties.pin(ids, f"its channels are tied to {source}")
        return Channels(ids, np.ones(count))

    def _keep_blobs(self) -> None:
        for position in self._model.blobs(self._spec.name):
            self._bind(position, None)

    def _bind(self, position: int, new: Binding | None) -> None:
        """A blob that several layers use, or one layer in several states, ties their channels."""
        key = self._model.key(self._spec.name, position)
        old = self.bindings.setdefault(key, new)
        if old and new and _form(old) == _form(new) and self._model.copies_agree(key):
            for first, second in zip(_axes(old), _axes(new), strict=True):
                self.ties.tie(first, second)
            return
        self.bindings[key] = None
        for ids in (ids for binding in (old, new) if binding for ids in _axes(binding)):
            self.ties.pin(ids, f'the weights of "{self._spec.name}" are shared with a layer of another shape')

    def _spread(self, x: Channels, count: int, *, flatten: bool = False) -> Channels:
        """With an entry for each of the `count` that some weights expect."""
        if count != len(x.ids) and (not (x.flat or flatten) or not len(x.ids) or count % len(x.ids)):
            error = WeightsError(
                f"gets {len(x.ids)} channels, but its weights in {self._model.path} are for {count}",
                help="give the prototxt that the weights came with",
            )
            raise self._origin.blame(self._spec.name, error)
        times = count // max(1, len(x.ids))
        return Channels(x.ids.repeat(times), x.energy.repeat(times))

    def _joined(self, bottoms: Bottoms) -> Channels | None:
        """Of blobs that have to agree channel for channel."""
        known = list(filter(None, bottoms))
        if len(known) < len(bottoms) or len({len(x.ids) for x in known}) > 1:
            self._pin(known, f'"{self._spec.name}" joins its channels with some that cannot go')
            return None
        for x in known[1:]:
            self.ties.tie(known[0].ids, x.ids)
        return known[0]._replace(energy=np.sum([x.energy for x in known], 0))

    def _linear(self, bottoms: Bottoms) -> Bottoms | None:
        spec, model = self._spec, self._model
        dense = spec.type == "InnerProduct"
        blobs = model.blobs(spec.name)
        if 0 not in blobs or (spec.inner_product_param if dense else spec.convolution_param).axis != 1:
            return None
        weights = filters(blobs[0], spec)
        groups, outputs, inputs, _ = weights.shape
        x = self._joined(bottoms) or self._fixed(groups * inputs, f'those that "{spec.name}" reads')
        x = self._spread(x, groups * inputs, flatten=dense)
        squares = np.einsum("goit,goit->goi", weights, weights, dtype=np.result_type(weights, np.float32))
        alive = np.minimum(1, x.energy / (_FAINT * x.energy.mean() or 1))
        energy = np.einsum("goi,gi->go", squares, alive.reshape(groups, -1)).ravel()
        if (groups > 1 and inputs == 1) or spec.type == "ConvolutionDepthwise":
            ids = np.repeat(x.ids, outputs)
            self._bind(0, Binding(x.ids if inputs_come_first(spec) else ids))
            self.sizes.append(Size(spec, self._origin, "group", [x.ids]))
        else:
            ids = self.ties.new(groups * outputs)
            self.makers.add(spec.name)
            self._bind(0, Binding(x.ids, ids, groups) if inputs_come_first(spec) else Binding(ids, x.ids, groups))
            for side in (ids, x.ids) if groups > 1 else (ids,):
                self.ties.partition(np.split(side, groups), f'the groups of "{spec.name}" would differ in size')
            reach = np.einsum("goi,go->gi", squares, model.gains(spec, self._later) ** 2)
            self.ties.credit(spec.name, x.ids, reach.ravel() * self._measured.get(spec.name, alive))
        self.outputs[spec.name] = ids
        self.sizes.append(Size(spec, self._origin, "num_output", [ids]))
        for position, bias in blobs.items():
            if position:
                count = bias.size if dense or spec.convolution_param.shared_bias else len(ids)
                self._bind(position, Binding(self._spread(Channels(ids, energy), count).ids))
        return [Channels(ids, energy)] * len(spec.top)

    def _each(self, bottoms: Bottoms) -> Bottoms | None:
        """A layer that treats each channel alone. It may have one weight for each, or one for all."""
        x, blobs = bottoms[0], self._model.blobs(self._spec.name)
        if x is None or any(values.size != max(values.shape, default=1) for values in blobs.values()):
            return None
        for position, values in blobs.items():
            self._bind(position, Binding(self._spread(x, values.size).ids) if values.size > 1 else None)
        inverse_deviation, gain = self._model.scaling(self._spec)
        if inverse_deviation is not None:
            x = x._replace(energy=np.sign(x.energy))
        if gain is not None and len(gain) in (1, len(x.ids)):
            x = x._replace(energy=x.energy * gain**2)
        return [x] * len(self._spec.top)

    def _scale(self, bottoms: Bottoms) -> Bottoms | None:
        spec = self._spec
        options = spec.scale_param if spec.type == "Scale" else spec.bias_param
        if len(bottoms) > 1:
            return [self._joined(bottoms)] if options.axis == 0 and not self._model.blobs(spec.name) else None
        return self._each(bottoms) if options.num_axes == 0 or (options.axis, options.num_axes) == (1, 1) else None

    def _shuffle(self, x: Channels | None) -> Bottoms | None:
        """The order is the same afterwards only if every group loses the same places."""
        groups = self._spec.shuffle_channel_param.group
        if x is None or x.flat or not groups or len(x.ids) % groups:
            return None
        first, *others = np.split(x.ids, groups)
        for other in others:
            self.ties.tie(first, other)
        order = np.arange(len(x.ids)).reshape(groups, -1).T.ravel()
        return [Channels(x.ids[order], x.energy[order])]

    def _concat(self, bottoms: Bottoms) -> Bottoms | None:
        options = self._spec.concat_param
        axis = options.concat_dim if options.HasField("concat_dim") else options.axis
        if axis != 1:
            return [self._joined(bottoms)] if axis >= 0 else None
        parts = [x for x in bottoms if x and not x.flat]
        if len(parts) < len(bottoms):
            return None
        return [Channels(np.concatenate([x.ids for x in parts]), np.concatenate([x.energy for x in parts]))]

    def _slice(self, bottoms: Bottoms) -> Bottoms | None:
        spec, x = self._spec, bottoms[0]
        options = spec.slice_param
        axis = options.slice_dim if options.HasField("slice_dim") else options.axis
        if axis != 1:
            return self._each(bottoms) if axis >= 0 else None
        points = list(options.slice_point)
        if x is None or x.flat or not spec.top or (not points and len(x.ids) % len(spec.top)):
            return None
        parts = np.split(x.ids, points or len(spec.top))
        self.ties.partition(parts, "" if points else f'the parts of "{spec.name}" would differ in size')
        if points:
            self.sizes.append(Size(spec, self._origin, "slice_point", [x.ids[:point] for point in points]))
        return list(map(Channels, parts, np.split(x.energy, points or len(spec.top))))


def _keeps_channels(spec: pb.LayerParameter) -> bool:
    """Whether the tops have the first bottom's channels, however many those are."""
    match spec.type:
        case "Crop":
            return spec.crop_param.axis > 1
        case "CropCenter":
            return spec.crop_center_param.crop_size[1:2] == [0]
        case "Flatten":
            return spec.flatten_param.axis > 1
        case "Reshape":
            return spec.reshape_param.axis > 1 or _dims(spec.reshape_param)[:2] == [0, 0]
        case "Tile":
            return spec.tile_param.axis == 0 or spec.tile_param.axis > 1
    return spec.type in _SAME_CHANNELS


def _mixes(spec: pb.LayerParameter) -> bool:
    if spec.type == "LRN":
        return spec.lrn_param.norm_region == pb.LRNParameter.ACROSS_CHANNELS
    return spec.mvn_param.across_channels if spec.type == "MVN" else spec.type in ("Normalize", "Softmax")


def _flattens(spec: pb.LayerParameter) -> bool:
    if spec.type == "Flatten":
        return spec.flatten_param.axis == 1 and (spec.flatten_param.end_axis == -1 or spec.flatten_param.end_axis > 0)
    dims = _dims(spec.reshape_param)
    return dims[:2] == [0, -1] and set(dims[2:]) <= {1}


def _dims(options: pb.ReshapeParameter) -> list[int]:
    """From axis 0 on, or nothing if that takes the bottom's shape to tell."""
    return [0] * options.axis + list(options.shape.dim) if options.axis in (0, 1) and options.num_axes == -1 else []


def _axes(binding: Binding) -> list[Ids]:
    return [binding.rows] if binding.columns is None else [binding.rows, binding.columns]


def _form(binding: Binding) -> list[int]:
    return [binding.groups, *map(len, _axes(binding))]
