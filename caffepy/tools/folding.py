"""Folding normalisation into the weights before it, for a net that only predicts."""

import copy
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from caffepy.blob import Floats
from caffepy.errors import NetError, ShapeError
from caffepy.formats.netfile import NetFile
from caffepy.net import Net
from caffepy.net.node import Node
from caffepy.net.wiring import Entry
from caffepy.prune.model import LINEAR, filters, groups_of, options_of
from caffepy.schema import messages as pb
from caffepy.tools import drafts
from caffepy.tools.timing import random_inputs

NORMALISING = ("BatchNorm", "BN", "Scale", "Bias")
_CHOOSING = ("Accuracy", "ArgMax", "Threshold")
_FAR = 2.0**40  # So far out that a gain shows in full precision beside any offset.
TOLERANCE = 1e-3


class Affine(NamedTuple):
    """gain * x + offset, with one of each for each channel."""

    gain: NDArray[np.float64]
    offset: NDArray[np.float64]

    def then(self, other: "Affine") -> "Affine":
        return Affine(self.gain * other.gain, self.offset * other.gain + other.offset)


class Folded(NamedTuple):
    entries: list[Entry]
    weights: list[list[Floats]]
    """Of each layer that has any."""
    changed_tops: list[str]
    absorbed: int
    """How many layers went into the weights of others."""
    merged: int
    """How many, with no such weights before them, became Scale layers."""


def _affine(file: NetFile, entry: Entry, node: Node) -> Affine | None:
    """What the layer does to each channel, found by running it. None if it does more, as by batch statistics."""
    spec, shape = copy.deepcopy(entry.spec), node.bottoms[0].shape
    if len(shape) < 2:
        return None
    spec.bottom[0], spec.top[0] = "x", "y"
    dims = (2, shape[1], *[1] * (len(shape) - 2))
    source = pb.LayerParameter(type="Input", top=["x"], input_param={"shape": [{"dim": dims}]})
    alone = NetFile(file.path, pb.NetParameter(layer=[source, spec]), [entry.origin] * 2)
    try:
        net = Net(alone, precision="fp64", device="cpu", threads=1)
    except NetError:
        return None
    for own, given in zip(net.layers[1].blobs, node.layer.blobs, strict=True):
        if own.shape != given.shape:
            return None
        own.storage.assign(given.read())

    def at(*rows: float) -> NDArray[np.float64]:
        x = np.repeat(rows, shape[1]).reshape(dims)
        return net.infer({"x": x})["y"].reshape(2, -1).astype(np.float64)

    with np.errstate(all="ignore"):
        offset, far = at(0, _FAR)
        gain = (far - offset) / _FAR
        error = np.abs(at(1, -3) - (np.outer([1, -3], gain) + offset))
        return Affine(gain, offset) if (error <= 1e-5 * (np.abs(gain) + np.abs(offset))).all() else None


def _takes_factors(spec: pb.LayerParameter, node: Node, shared: Collection[str]) -> bool:
    if spec.type not in LINEAR or len(spec.top) != 1 or not spec.convolution_param.shared_bias:
        return False
    axis = (spec.inner_product_param if spec.type == "InnerProduct" else spec.convolution_param).axis
    return axis % len(node.bottoms[0].shape) == 1 and not any(param.name in shared for param in spec.param)


def _absorb(spec: pb.LayerParameter, blobs: Sequence[Floats], affine: Affine) -> list[Floats]:
    weights = blobs[0].copy()
    filters(weights, spec)[...] *= affine.gain.reshape(groups_of(spec, len(weights)), -1, 1, 1)
    if len(blobs) == 1 and not affine.offset.any():
        return [weights]
    if len(blobs) == 1:
        options_of(spec).bias_term = True
    bias = affine.offset + (affine.gain * blobs[1].ravel() if len(blobs) > 1 else 0)
    return [weights, bias.astype(np.float32).reshape((1, 1, 1, 1, -1) if spec.type == "Convolution3D" else -1)]


def _chains(file: NetFile, entries: Sequence[Entry], nodes: dict[int, Node]) -> Iterator[tuple[list[int], Affine]]:
    """Runs of layers in which each is the only reader of the last, with what their normalisation comes to.

    The first of a run may be a layer whose weights can take that.
    """
    specs = [entry.spec for entry in entries]
    readers = defaultdict(list)
    for index, tops in enumerate(drafts.sources(entries, file)):
        for layer, _ in tops:
            readers[layer].append(index)
    uses = Counter(param.name for spec in specs for param in spec.param if param.name)
    shared, names = {name for name in uses if uses[name] > 1}, Counter(spec.name for spec in specs)
    affines = {
        index: affine
        for index, spec in enumerate(specs)
        if spec.type in NORMALISING and len(spec.bottom) == len(spec.top) == 1 and not any(spec.loss_weight)
        if (affine := _affine(file, entries[index], nodes[index]))
    }
    for first, node in nodes.items():
        spec, chain, total = specs[first], [first], affines.pop(first, None)
        # Weights go by name, so of two namesakes neither may change.
        if names[spec.name] > 1 or any(spec.loss_weight) or not (total or _takes_factors(spec, node, shared)):
            continue
        while len(readers[chain[-1]]) == 1 and (affine := affines.pop(readers[chain[-1]][0], None)):
            chain, total = [*chain, readers[chain[-1]][0]], total.then(affine) if total else affine
        is_a_forks = spec.type == "BN" or len(node.layer.blobs) == 5
        if total and (len(chain) > 1 or is_a_forks):
            yield chain, total


def fold(file: NetFile, entries: Sequence[Entry], net: Net) -> Folded:
    """`net` is made of the entries, and has its weights."""
    unsplit = [index for index, entry in enumerate(entries) if entry.spec.type != "Split"]
    nodes = dict(zip(unsplit, (node for node in net.structure.nodes if node.layer.type != "Split"), strict=True))
    kept = dict(enumerate(entries))
    weights = {index: [blob.read() for blob in node.layer.blobs] for index, node in nodes.items()}
    tops, absorbed, merged = [], 0, 0
    for (first, *rest), affine in _chains(file, entries, nodes):
        spec = copy.deepcopy(entries[first].spec)
        if spec.type in NORMALISING:
            spec = pb.LayerParameter(
                name=spec.name, type="Scale", bottom=spec.bottom, top=spec.top, scale_param={"bias_term": True}
            )
            weights[first] = [values.astype(np.float32) for values in affine]
            merged += 1 + len(rest)
        else:
            spec.ClearField("blobs")
            weights[first] = _absorb(spec, weights[first], affine)
            absorbed += len(rest)
        for index in rest:
            spec.top[0] = kept.pop(index).spec.top[0]
        kept[first] = entries[first]._replace(spec=spec)
        tops.append(spec.top[0])
    return Folded(list(kept.values()), [weights[at] for at in kept if weights.get(at)], tops, absorbed, merged)


def _choosers(net: Net) -> list[int]:
    """The layers whose results are random, or jump when their input moves by a rounding error."""
    return [
        index
        for index, node in enumerate(net.structure.nodes)
        if node.host
        or node.layer.kind.dynamic
        or node.layer.has_stream
        or node.layer.type in _CHOOSING
        or (node.layer.type == "Pooling" and len(node.tops) > 1)
    ]


def _run_alike(nets: tuple[Net, Net], watched: Collection[str]) -> None:
    """Wherever a layer chooses, the second net goes on with the first one's choice."""
    stops = [[*_choosers(net), len(net.layers)] for net in nets]
    starts = [0, 0]
    for indices in zip(*stops, strict=True):
        tops = []
        for net, start, index in zip(nets, starts, indices, strict=True):
            tops.append([top for node in net.structure.nodes[index : index + 1] for top in node.tops])
            read_later = (blob for node in net.structure.nodes[index + 1 :] for blob in node.bottoms)
            wanted = [blob.storage for blob in (*tops[-1], *read_later, *map(net.blobs.__getitem__, watched))]
            net.engine.forward(range(start, min(index + 1, len(net.layers))), wanted, only_wanted=True)
        for chosen, copied in zip(*tops, strict=True):
            copied.reshape(*chosen.shape)
            copied.data[...] = chosen.read()
        starts = [index + 1 for index in indices]


def difference(before: Net, after: Net, changed_tops: Collection[str]) -> float:
    """The largest on random input, relative to each blob's range. Raises an error if it is beyond rounding."""
    for name, values in random_inputs(before, 0).items():
        before.blobs[name].data[...] = after.blobs[name].data[...] = values
    watched = [name for name in dict.fromkeys([*changed_tops, *after.outputs]) if name in before.blobs]
    _run_alike((before, after), watched)
    worst = 0.0
    for name in watched:
        want, got = before.blobs[name].read(), after.blobs[name].read()
        if want.shape != got.shape:
            raise ShapeError(f'folding would change the shape of "{name}" from {want.shape} to {got.shape}')
        if not (finite := np.isfinite(want)).all():
            if name in changed_tops:
                raise NetError(f'the folded net cannot be checked, since "{name}" is not finite before folding either')
            want, got = want[finite], got[finite]
        gap = float(np.abs(got - want).max(initial=0) / max(np.abs(want).max(initial=0), 1e-6))
        if not gap <= TOLERANCE:
            raise NetError(f'folding would change "{name}" by {gap:.2g} of its range, so nothing was written')
        worst = max(worst, gap)
    return worst
