"""Removing whole channels, from the weights and from the nets' text."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from caffepy.blob import Floats
from caffepy.formats import definitions
from caffepy.formats.netfile import NetFile, parse_net
from caffepy.formats.reals import Reals
from caffepy.net import Net
from caffepy.prune.flow import Binding, Flow, Loudness, Size
from caffepy.prune.masks import Mask
from caffepy.prune.model import LINEAR, Model, Selection
from caffepy.prune.patches import channel_axis


class Narrowing(NamedTuple):
    fraction: float


class Narrowed(NamedTuple):
    model: Model
    texts: list[str]
    """The prototxt of each net."""
    outputs: dict[str, Mask]
    """Which outputs of each linear layer are left."""
    obstacles: dict[str, str]
    """For each layer with channels that had to stay, why."""


def loudness(net: Net, batches: Iterable[Mapping[str, Floats]]) -> Loudness:
    """Up to a factor."""
    specs = [node.layer.spec for node in net.structure.nodes if node.layer.type in LINEAR]
    sums = {spec.name: np.zeros(1) for spec in specs}
    for batch in batches:
        blobs = net.infer(batch, [spec.bottom[0] for spec in specs])
        for spec in specs:
            x = blobs[spec.bottom[0]]
            axis = channel_axis(spec, x.ndim)
            rows = x.reshape(-1, math.prod(x.shape[axis:]), 1)
            rows = rows if spec.type == "InnerProduct" else rows.reshape(len(rows), x.shape[axis], -1)
            sums[spec.name] = sums[spec.name] + np.einsum("ncp,ncp->c", rows, rows)
    return {name: squares for name, squares in sums.items() if np.isfinite(squares).all()}


def narrowed(model: Model, fraction: float, selection: Selection, measured: Loudness) -> Narrowed:
    """The result computes what the model would if the weights that read the removed channels were zero."""
    result = _narrowed(model, fraction, selection, measured)
    if result.model.has_batch_norm_of_one_channel():
        return _narrowed(model.in_current_order(), fraction, selection, measured)
    return result


def _narrowed(model: Model, fraction: float, selection: Selection, measured: Loudness) -> Narrowed:
    with np.errstate(all="ignore"):
        flow = Flow(model, measured)
    for name, ids in flow.outputs.items():
        if name in selection.exclude or (selection.include and name in flow.makers - {*selection.include}):
            flow.ties.pin(ids, f'"{name}" is {"excluded" if name in selection.exclude else "not included"}')
    stays, reasons = flow.ties.choose(fraction)

    smaller = model.copy()
    for key, binding in flow.bindings.items():
        if binding and not all(stays[ids].all() for ids in binding[:2] if ids is not None):
            smaller.cut(key, partial(_cut, binding, stays))
    changed = [size for size in flow.sizes if not all(stays[ids].all() for ids in size.counted)]
    by_layer: defaultdict[str, dict[str, list[int]]] = defaultdict(dict)
    for size in changed:
        by_layer[size.spec.name][size.field] = _counts(size, stays)
    file = smaller.file.redefined(definitions.resized(smaller.file.hollow(), by_layer))
    texts = [_text(net, changed, stays) for net in model.nets]
    nets = [parse_net(text, net.path) for text, net in zip(texts, model.nets, strict=True)]
    return Narrowed(
        Model(file, model.path, nets),
        texts,
        {name: stays[ids] for name, ids in flow.outputs.items()},
        {name: next(filter(None, reasons[ids])) for name, ids in flow.outputs.items() if any(reasons[ids])},
    )


def _counts(size: Size, stays: Mask) -> list[int]:
    return [int(stays[ids].sum()) for ids in size.counted]


def _text(net: NetFile, sizes: Sequence[Size], stays: Mask) -> str:
    source = net.origins[0].source
    return source.with_numbers((x.origin.block, x.field, _counts(x, stays)) for x in sizes if x.origin.source is source)


def _cut(binding: Binding, stays: Mask, values: Reals) -> Reals:
    """It keeps the axes that pad a legacy shape."""
    rows = stays[binding.rows]
    if binding.columns is None:
        return values.compress(rows, values.shape.index(len(rows)))
    columns = stays[binding.columns].reshape(binding.groups, -1)
    axis = 0 if values.shape[:2] == (len(rows), columns.shape[1]) else 2
    groups = zip(np.split(values, binding.groups, axis), np.split(rows, binding.groups), columns, strict=True)
    return np.concatenate([part.compress(row, axis).compress(column, axis + 1) for part, row, column in groups], axis)
