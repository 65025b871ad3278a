"""The graph of a range of layers, forward or backward.

Each Input of such a graph has the Storage to read as its key.
"""

from collections.abc import Callable, Sequence

from caffepy.blob import Blob, Shape, Storage
from caffepy.errors import ShapeError
from caffepy.graph import ops
from caffepy.graph.core import Value
from caffepy.graph.gradients import backpropagate
from caffepy.net.structure import Node


def _read(storage: Storage, shape: Shape) -> Value:
    return ops.Input(storage, shape)()


def boundary(nodes: Sequence[Node]) -> list[Blob]:
    """The blobs whose values come from outside these layers."""
    outside: dict[Blob, bool] = {}
    for node in nodes:
        for blob in node.bottoms:
            outside.setdefault(blob, True)
        for blob in node.tops:
            outside.setdefault(blob, node.is_input)
    return [blob for blob, given in outside.items() if given]


class ForwardTrace:
    def __init__(self, nodes: Sequence[Node], shapes: Sequence[Shape]) -> None:
        """The shapes are those of the boundary."""
        values = {blob: _read(blob.storage, shape) for blob, shape in zip(boundary(nodes), shapes, strict=True)}
        self.shapes: dict[Blob, Shape] = {}
        self.writes: dict[Storage, Value] = {}
        """What each blob holds after the pass, and what in-place layers overwrite."""
        self.updates: dict[Storage, Value] = {}
        self.preparations: list[Callable[[], None]] = []
        for node in (node for node in nodes if not node.is_input):
            graph = node.trace([values[blob] for blob in node.bottoms])
            for blob, kept in node.overwritten.items():
                self.shapes[kept], self.writes[kept.storage] = values[blob].shape, values[blob]
            for blob, value in zip(node.tops, graph.tops, strict=True):
                values[blob], self.shapes[blob] = value, value.shape
            self.writes.update({blob.storage: values[blob] for blob in node.computed_tops})
            self.updates.update(graph.updates)
            self.preparations += graph.preparations


def trace_backward(nodes: Sequence[Node], every_parameter: bool) -> dict[Storage, Value]:
    """The new diffs. Each layer is differentiated at its own bottoms, so no earlier layer runs again."""
    diffs: dict[Storage, Value] = {}

    def diff(blob: Blob) -> Value:
        return diffs.get(blob.diff_storage) or _read(blob.diff_storage, blob.shape)

    for node in reversed([node for node in nodes if node.runs_backward and not node.is_input]):
        bottoms = [_read(kept.storage, kept.shape) for kept in map(node.overwritten.get, node.bottoms, node.bottoms)]
        graph = node.trace(bottoms)
        seeds = [(value, diff(blob)) for value, blob in zip(graph.tops, node.tops, strict=True)]
        if any(value.shape != seed.shape and not value.op.dynamic for value, seed in seeds):
            raise node.blame(ShapeError("its bottoms were reshaped since the forward pass", help="run forward() first"))
        gradients = backpropagate(seeds, [*bottoms, *graph.parameters])
        for blob, x, flows, gradient in zip(node.bottoms, bottoms, node.propagates, gradients, strict=False):
            if flows:
                diffs[blob.diff_storage] = gradient or ops.zeros_like(x)
        for at, (blob, gradient) in enumerate(zip(node.layer.blobs, gradients[len(bottoms) :], strict=True)):
            if gradient and at not in node.layer.statistics and (every_parameter or node.lr_mult(at)):
                diffs[blob.diff_storage] = ops.add(ops.reshape(diff(blob), blob.shape), gradient)
    return diffs
