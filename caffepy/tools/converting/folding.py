"""Folding normalisation into the weights before it, for a net that only predicts."""

import copy
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from caffepy.blob import Floats
from caffepy.errors import NetError
from caffepy.formats.netfile import NetFile
from caffepy.net import Net
from caffepy.net.node import Node
from caffepy.net.wiring import Entry
from caffepy.prune.model import LINEAR, filters, groups_of, options_of
from caffepy.schema import messages as pb
from caffepy.tools.converting import drafts

NORMALISING = ("BatchNorm", "BN", "Scale", "Bias")
_FAR = 2.0**40  # So far out that a gain shows in full precision beside any offset.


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
