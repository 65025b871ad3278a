"""Running a folded net against the net that it came from."""

from collections.abc import Collection

import numpy as np

from caffepy.errors import NetError, ShapeError
from caffepy.net import Net
from caffepy.tools.inputs import random_inputs

_CHOOSING = ("Accuracy", "ArgMax", "Threshold")
_TOLERANCE = 1e-3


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
        if not gap <= _TOLERANCE:
            raise NetError(f'folding would change "{name}" by {gap:.2g} of its range, so nothing was written')
        worst = max(worst, gap)
    return worst
