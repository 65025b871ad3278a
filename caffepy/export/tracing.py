"""One graph for a whole net, through the layers at which its plans would end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from caffepy.blob import Blob, Shape, Storage
from caffepy.errors import Error, NetError
from caffepy.export.sizes import Symbols
from caffepy.graph import ops
from caffepy.graph.core import Op, Value
from caffepy.graph.sizes import Unrecordable
from caffepy.net import Net
from caffepy.net.node import Node

CUT_SHORT = "--blob NAME exports the net up to that blob"
_ROWS_TRACED = 7


class NeedsFixedSize(NetError):
    """A layer has no one graph for all sizes."""

    def __init__(self, node: Node | None) -> None:
        super().__init__("cannot be exported for bottoms whose size varies")
        self.subject = f'the layer "{node.name}"' if node else "some layer"
        if node:
            node.blame(self)


@dataclass(frozen=True)
class Counted(Op):
    """The result of a dynamic op, with a symbol for the size that its data decides."""

    sizes: Shape
    foldable = False

    def shape(self, *shapes: Shape) -> Shape:
        return self.sizes


class Step(NamedTuple):
    position: int
    node: Node
    bottoms: list[Value]
    tops: list[Value]


class Trace(NamedTuple):
    inputs: dict[str, Value]
    outputs: dict[str, Value]
    steps: list[Step]
    states: dict[str, tuple[Storage, Value]]
    """Where each recurrent state is read from, and its last value."""


def needed_nodes(net: Net, blobs: Sequence[str]) -> list[tuple[int, Node]]:
    wanted, found = {net.blob_named(name) for name in blobs}, []
    for position, node in reversed([*enumerate(net.structure.nodes)]):
        if not wanted.isdisjoint(node.tops):
            wanted.update(node.bottoms)
            found.append((position, node))
    return found[::-1]


def _constant_tops(node: Node) -> list[Value]:
    """Of the host layers, only DummyData with constant fillers has a fixed meaning."""
    fillers = node.layer.spec.dummy_data_param.data_filler
    if node.layer.type != "DummyData" or any(filler.type != "constant" for filler in fillers):
        reads = not node.bottoms and node.layer.type != "Python"
        help = "export a deploy net; `caffepy convert net --deploy` makes one" if reads else CUT_SHORT
        what = "reads or draws its own data" if reads else "runs as Python code"
        raise node.blame(NetError(f"{node.layer.type} {what}, which ONNX cannot express", help=help))
    node.forward_on_host()
    return [ops.broadcast(ops.Listed((float(top.read().flat[0]),), ())(), top.shape) for top in node.tops]


def _counted(symbols: Symbols, node: Node, tops: Sequence[Value]) -> list[Value]:
    """Detections lie along axis 2, and all other rows along axis 0."""
    rows = symbols.new(f"{node.top_names[0]}_rows", _ROWS_TRACED)
    axis = 0 if isinstance(tops[0].op, ops.KeepRows) else 2
    return [Counted((*top.shape[:axis], rows, *top.shape[axis + 1 :]))(top) for top in tops]


def trace(net: Net, blobs: Sequence[str], shapes: Mapping[str, Shape], symbols: Symbols) -> Trace:
    values: dict[Blob, Value] = {net.blobs[name]: ops.Input(name, shape)() for name, shape in shapes.items()}
    inputs, steps, states = {name: values[net.blobs[name]] for name in shapes}, [], {}
    for position, node in needed_nodes(net, blobs):
        if node.is_input:
            continue
        bottoms = [values[blob] for blob in node.bottoms]
        if node.host:
            tops = _constant_tops(node)
        else:
            try:
                graph = node.trace(bottoms)
            except (Unrecordable, TypeError, AttributeError):
                raise NeedsFixedSize(node) from None
            tops = _counted(symbols, node, graph.tops) if node.layer.kind.dynamic else list(graph.tops)
            for name, (before, after) in node.layer.carried.items():
                states[f"{node.name}.{name}"] = before, graph.updates[after]
        values.update(zip(node.tops, tops, strict=True))
        steps.append(Step(position, node, bottoms, tops))
    return Trace(inputs, {name: values[net.blobs[name]] for name in blobs}, steps, states)


def output_shapes(net: Net, blobs: Sequence[str], shapes: Mapping[str, Shape]) -> list[Shape]:
    """Empty if the net does not take such inputs."""
    try:
        with Symbols() as symbols:
            outputs = trace(net, blobs, shapes, symbols).outputs.values()
    except Error:
        return []
    return [tuple(map(symbols.example, value.shape)) for value in outputs]
