"""The graph of a range of layers: forward, backward, or both for a training step.

Each Input of such a graph has the Storage to read as its key.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from caffepy.blob import Blob, Shape, Storage
from caffepy.errors import ShapeError
from caffepy.graph import ops
from caffepy.graph.core import Value, replaced
from caffepy.graph.gradients import backpropagate
from caffepy.layers.context import LayerGraph
from caffepy.net.node import Node


def read(storage: Storage, shape: Shape) -> Value:
    return ops.Input(storage, shape)()


def boundary(nodes: Sequence[Node]) -> list[Blob]:
    """The blobs whose values come from outside the graph of these layers."""
    outside: dict[Blob, bool] = {}
    for node in nodes:
        for blob in node.bottoms:
            outside.setdefault(blob, True)
        for blob in node.tops:
            outside.setdefault(blob, not node.in_graph)
    return [blob for blob, given in outside.items() if given]


class Traced(NamedTuple):
    node: Node
    bottoms: list[Value]
    graph: LayerGraph


class ForwardTrace:
    def __init__(self, nodes: Sequence[Node], shapes: Sequence[Shape], *, training: bool = False) -> None:
        """The shapes are those of the boundary. In training, weights are inputs rather than constants."""
        values = {blob: read(blob.storage, shape) for blob, shape in zip(boundary(nodes), shapes, strict=True)}
        self.layers: list[Traced] = []
        self.shapes: dict[Blob, Shape] = {}
        self.writes: dict[Storage, Value] = {}
        """What each blob holds after the pass, and what in-place layers overwrite."""
        self.updates: dict[Storage, Value] = {}
        self.preparations: list[Callable[[], None]] = []
        for node in (node for node in nodes if node.in_graph):
            # A value of its own for each bottom, at which the layer's gradient can stop.
            bottoms = [ops.stop_gradient(values[blob]) if training else values[blob] for blob in node.bottoms]
            graph = node.trace(bottoms, training, self.updates)
            self.layers.append(Traced(node, bottoms, graph))
            for blob, kept in node.overwritten.items():
                self.shapes[kept], self.writes[kept.storage] = values[blob].shape, values[blob]
            for blob, value in zip(node.tops, graph.tops, strict=True):
                values[blob], self.shapes[blob] = value, value.shape
            self.writes.update({blob.storage: values[blob] for blob in node.computed_tops})
            self.updates.update(graph.updates)
            self.preparations += graph.preparations


def _reading_tops(
    node: Node, graph: LayerGraph, gradients: list[Value | None], seeds: list[Value]
) -> list[Value | None]:
    pairs, final = zip(node.tops, graph.tops, strict=True), set(node.final_tops)
    stored = {y: read(top.storage, y.shape) for top, y in pairs if top in final and y.inputs and not y.op.dynamic}
    new = iter(replaced([x for x in gradients if x], stored | {seed: seed for seed in seeds}))
    return [gradient and next(new) for gradient in gradients]


def _times(x: Value, factor: Value | None) -> Value:
    return ops.multiply(x, factor) if factor else x


class Diffs:
    """The new diffs, from going through traced layers from the last to the first."""

    def __init__(
        self, layers: Iterable[Traced], loss_scale: Storage | None, *, accumulate: bool, from_blobs: bool = False
    ) -> None:
        """With `from_blobs`, a rule that needs a layer's result reads it from the top, edits and all, as in Caffe.

        Gradients are multiplied by the `loss_scale` on their way in, and divided by it on their way out.
        """
        scale = read(loss_scale, ()) if loss_scale else None
        inverse = scale and ops.apply(lambda scale: 1 / scale, scale)
        flowing: dict[Storage, Value] = {}
        self.of_blobs: dict[Storage, Value] = {}
        self.of_parameters: dict[Storage, Value] = {}
        for node, bottoms, graph in layers:
            diffs = [flowing.get(top.diff_storage) for top in node.tops]
            shapes = [
                top.shape if value.op.dynamic else value.shape for top, value in zip(node.tops, graph.tops, strict=True)
            ]
            seeds = [
                diff or _times(read(top.diff_storage, shape), scale)
                for diff, top, shape in zip(diffs, node.tops, shapes, strict=True)
            ]
            gradients = backpropagate(zip(graph.tops, seeds, strict=True), [*bottoms, *graph.parameters])
            if from_blobs:
                gradients = _reading_tops(node, graph, gradients, seeds)
            for blob, x, flows, gradient in zip(node.bottoms, bottoms, node.propagates, gradients, strict=False):
                if flows:
                    flowing[blob.diff_storage] = gradient or ops.zeros_like(x)
                    self.of_blobs[blob.diff_storage] = _times(flowing[blob.diff_storage], inverse)
            for at, (blob, gradient) in enumerate(zip(node.layer.blobs, gradients[len(bottoms) :], strict=True)):
                if gradient and node.wants_gradient(at):
                    key, gradient = blob.diff_storage, _times(gradient, inverse)
                    old = self.of_parameters.get(key) or (read(key, blob.shape) if accumulate else None)
                    self.of_parameters[key] = ops.add(ops.reshape(old, blob.shape), gradient) if old else gradient


def _retraced(node: Node, weights_vary: bool) -> Traced:
    bottoms = [read(kept.storage, kept.shape) for kept in map(node.overwritten.get, node.bottoms, node.bottoms)]
    graph = node.trace(bottoms, weights_vary)
    if any(value.shape != top.shape and not value.op.dynamic for value, top in zip(graph.tops, node.tops, strict=True)):
        raise node.blame(ShapeError("its bottoms were reshaped since the forward pass", help="run forward() first"))
    return Traced(node, bottoms, graph)


def trace_backward(nodes: Sequence[Node], loss_scale: Storage | None, weights_vary: bool) -> dict[Storage, Value]:
    """Each layer is differentiated at the blobs that it read, so no earlier layer runs again."""
    diffs = Diffs(
        (_retraced(node, weights_vary) for node in reversed(nodes) if node.runs_backward and node.in_graph),
        loss_scale,
        accumulate=True,
        from_blobs=True,
    )
    return diffs.of_blobs | diffs.of_parameters
