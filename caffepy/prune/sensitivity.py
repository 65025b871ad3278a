"""Which errors in a layer's outputs reach the net's, so that a refit can spend its few weights on those.

It sends noise backward from the net's outputs, and so needs no labels.
"""

import copy
from collections.abc import Mapping, Sequence

import numpy as np

from caffepy.blob import Blob, Floats
from caffepy.formats.netfile import NetFile
from caffepy.net import Net
from caffepy.net.node import Node
from caffepy.prune.model import LINEAR, groups_of
from caffepy.prune.patches import channel_axis
from caffepy.prune.refit import MOST_COUPLED, Metric
from caffepy.schema import messages as pb

_READ_NO_VALUES = ("PriorBox", "Silence")
_DECISIONS = ("Accuracy", "ArgMax", "Softmax")
_FLOOR = 0.01
"""Of the mean, for outputs that happened not to matter on these samples."""
_TRUST = 0.8
"""In the correlations between outputs, given samples enough."""


def _differentiable(node: Node) -> bool:
    return not (node.host or node.layer.kind.dynamic)


def _trunk(net: Net) -> list[Node]:
    """Without the losses and decisions at the end. Nothing, if gradients cannot reach all linear layers."""
    nodes, needed, essential = net.structure.nodes, set[Blob](), set[Node]()
    for node in reversed(nodes):
        if node.layer.type in LINEAR or not needed.isdisjoint(node.tops):
            essential.add(node)
            needed.update(node.bottoms)
    trunk, dropped = [], set[Blob]()
    for node in nodes:
        ends = node.layer.kind.loss or node.layer.type in (*_DECISIONS, *_READ_NO_VALUES) or not _differentiable(node)
        if node in essential or not (ends or dropped.intersection(node.bottoms)):
            trunk.append(node)
        else:
            dropped.update(node.tops)
    return trunk if all(map(_differentiable, trunk)) else []


def _with_backward(net: Net, trunk: Sequence[Node]) -> Net:
    specs = [copy.deepcopy(node.layer.spec) for node in trunk]
    for spec in specs:
        for field in ("include", "exclude", "loss_weight"):
            spec.ClearField(field)
        if spec.type == "Input":
            spec.input_param.CopyFrom(pb.InputParameter(shape=[{"dim": net.blobs[top].shape} for top in spec.top]))
    file = NetFile(net.structure.path, pb.NetParameter(force_backward=True, layer=specs), [x.origin for x in trunk])
    twin = Net(file, permissions=trunk[0].layer.permissions, **net.settings._asdict())
    for node, model in zip(twin.structure.nodes, trunk, strict=True):
        for blob, source in zip(node.layer.blobs, model.layer.blobs, strict=True):
            blob.storage.assign(source.read())
    return twin


def metrics(net: Net, batches: Sequence[Mapping[str, Floats]], seed: int) -> dict[str, Metric]:
    """For each linear layer that it can be had for."""
    if not (trunk := _trunk(net)):
        return {}
    twin, random = _with_backward(net, trunk), np.random.default_rng(seed)
    idle = {name for x in net.structure.nodes if x.layer.type in _READ_NO_VALUES for name in x.layer.spec.bottom}
    linear = [node for node in twin.structure.nodes if node.layer.type in LINEAR]
    sums: dict[str, tuple[Floats, int]] = {}
    for batch in batches:
        for name, values in batch.items():
            twin.blobs[name].reshape(*values.shape)
        for name, y in twin.forward(None, None, None, **batch).items():
            twin.blobs[name].diff[...] = random.standard_normal(y.shape) * (name not in idle) / (np.linalg.norm(y) or 1)
        twin.backward()
        for node in linear:
            spec, diff = node.layer.spec, node.tops[0].diff
            rows = np.moveaxis(diff, channel_axis(spec, len(node.bottoms[0].shape)), 0)
            groups = groups_of(spec, len(rows))
            rows = rows.reshape(groups, len(rows) // groups, -1)
            products = rows @ rows.mT if rows.shape[1] <= MOST_COUPLED else np.square(rows).sum(2)
            total, count = sums.get(node.name, (np.zeros(1, np.float32), 0))
            sums[node.name] = total + products, count + rows.shape[2]
    return {name: _metric(*found) for name, found in sums.items() if np.isfinite(found[0]).all() and found[0].any()}


def _metric(products: Floats, count: int) -> Metric:
    squares = products if products.ndim == 2 else products.diagonal(0, 1, 2)
    lengths = np.sqrt(squares + _FLOOR * squares.mean())[..., None]
    if products.ndim == 2:
        return Metric(lengths / lengths.mean())
    coupling = products / lengths / lengths.mT * (_TRUST * count / (count + products.shape[1] / 4))
    np.einsum("gii->gi", coupling)[...] = 1
    return Metric(lengths / lengths.mean(), coupling)
