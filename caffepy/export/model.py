"""An ONNX graph under construction, and its file."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from caffepy.formats import reals

OPSET = 17
MOST_INLINE = 2**31 - 2**26
"""Bytes of weights. One protobuf message ends at 2 GB."""
_SMALL = 1024
_PAGE = 2**16

Declared = Sequence[int | str | None]
Operand = Any
"""A Tensor; an array; a float, as float32; an int or a list of them, as int64; or None for an input left out."""


class Tensor:
    def __init__(self, model: "Model", name: str, values: NDArray[Any] | None = None) -> None:
        self.model = model
        self.name = name
        """A wish, which gets a number if it is taken."""
        self.values = values
        self.maker: Node | None = None

    def __add__(self, other: Operand) -> "Tensor":
        return self.model("Add", self, other)

    def __sub__(self, other: Operand) -> "Tensor":
        return self.model("Sub", self, other)

    def __mul__(self, other: Operand) -> "Tensor":
        return self.model("Mul", self, other)

    def __truediv__(self, other: Operand) -> "Tensor":
        return self.model("Div", self, other)

    def __gt__(self, other: Operand) -> "Tensor":
        return self.model("Greater", self, other)

    def __lt__(self, other: Operand) -> "Tensor":
        return self.model("Less", self, other)

    def __ge__(self, other: Operand) -> "Tensor":
        return self.model("GreaterOrEqual", self, other)

    def __and__(self, other: Operand) -> "Tensor":
        return self.model("And", self, other)

    def floats(self) -> "Tensor":
        return self.model("Cast", self, to=onnx.TensorProto.FLOAT)

    def integers(self) -> "Tensor":
        """Truncated. Indices travel as floats between ops, and this spares them the round trip."""
        made = self.maker
        if made and made.kind == "Cast" and (source := made.inputs[0]) and source.is_index:
            return source
        return self.model("Cast", self, to=onnx.TensorProto.INT64)

    @property
    def is_index(self) -> bool:
        made = self.maker
        return bool(made and (made.kind == "ArgMax" or made.attributes.get("to") == onnx.TensorProto.INT64))


class Node(NamedTuple):
    kind: str
    name: str
    inputs: tuple[Tensor | None, ...]
    outputs: list[Tensor]
    attributes: dict[str, Any]


class Port(NamedTuple):
    tensor: Tensor
    shape: Declared


class Names:
    def __init__(self, taken: Sequence[str] = ()) -> None:
        self._taken = dict.fromkeys(("", *taken), 1)

    def claim(self, wish: str) -> str:
        name = wish
        while name in self._taken:
            self._taken[wish] += 1
            name = f"{wish}_{self._taken[wish]}"
        self._taken[name] = 1
        return name


class Model:
    """Calling it adds a node. Equal nodes and constants are kept once, and only what the outputs need is written."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.scope = ""
        """The layer after which new nodes are named."""
        self.inputs: dict[str, Port] = {}
        self.outputs: dict[str, Port] = {}
        self._nodes: dict[object, Node] = {}
        self._constants: dict[object, Tensor] = {}

    def __call__(self, kind: str, *inputs: Operand, **attributes: Any) -> Tensor:
        return self.several(1, kind, *inputs, **attributes)[0]

    def several(self, count: int, kind: str, *inputs: Operand, **attributes: Any) -> list[Tensor]:
        tensors = tuple(None if item is None else self.tensor(item) for item in inputs)
        key = object() if kind.startswith("Random") else (kind, count, tensors, repr(attributes))
        if key not in self._nodes:
            name = f"{self.scope}/{kind}"
            node = self._nodes[key] = Node(kind, name, tensors, [Tensor(self, name) for _ in range(count)], attributes)
            for output in node.outputs:
                output.maker = node
        return self._nodes[key].outputs

    def tensor(self, item: Operand, role: str = "constant") -> Tensor:
        if isinstance(item, Tensor):
            return item
        values = np.asarray(item, np.int64 if isinstance(item, list) else None)
        with np.errstate(over="ignore"):
            values = values.astype(np.float32 if values.dtype.kind == "f" else values.dtype, copy=False)
        shares = role != "constant" or values.nbytes > _SMALL
        content = (values.ctypes.data, values.strides) if shares else values.tobytes()
        key = values.dtype, values.shape, content
        return self._constants.setdefault(key, Tensor(self, f"{self.scope}.{role}", values))

    def _needed(self, outputs: Mapping[str, Port]) -> tuple[list[Node], list[Tensor]]:
        wanted, nodes = dict.fromkeys(port.tensor for port in outputs.values()), []
        for node in reversed(self._nodes.values()):
            if any(output in wanted for output in node.outputs):
                nodes.append(node)
                wanted.update(dict.fromkeys(filter(None, node.inputs[::-1])))
        return nodes[::-1], [tensor for tensor in reversed(wanted) if tensor.values is not None]

    def save(self, path: Path, more_outputs: Mapping[str, Port] | None = None) -> list[Path]:
        """Returns the files: the model, and after it the one with its weights if they are too large to go inside."""
        outputs = {**self.outputs, **(more_outputs or {})}
        nodes, constants = self._needed(outputs)
        unique, node_names = Names([*self.inputs, *outputs]), Names()
        names = {port.tensor: name for name, port in self.inputs.items()}
        for name, port in outputs.items():
            if port.tensor.maker:
                names.setdefault(port.tensor, name)
        for tensor in (*(output for node in nodes for output in node.outputs), *constants):
            names[tensor] = names.get(tensor) or unique.claim(tensor.name)

        opsets = [helper.make_opsetid("", OPSET)]
        proto = onnx.ModelProto(producer_name="caffepy", producer_version=version("caffepy"), opset_import=opsets)
        proto.ir_version, graph = helper.find_min_ir_version_for(opsets), proto.graph
        graph.name = self.name
        for kind, name, sources, results, attributes in nodes:
            ends = [names[tensor] if tensor else "" for tensor in sources], [names[tensor] for tensor in results]
            graph.node.append(helper.make_node(kind, *ends, node_names.claim(name), **attributes))
        for name, port in outputs.items():
            if names[port.tensor] != name:
                graph.node.append(helper.make_node("Identity", [names[port.tensor]], [name], node_names.claim(name)))
        for field, ports in ((graph.input, self.inputs), (graph.output, outputs)):
            field.extend(
                helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ports[name].shape) for name in ports
            )
        arrays = {names[tensor]: tensor.values for tensor in constants if tensor.values is not None}
        beside = [path.with_name(f"{path.name}.data")] * (sum(x.nbytes for x in arrays.values()) > MOST_INLINE)
        for data_path in beside:
            with open(data_path, "wb") as file:
                for name in [name for name, values in arrays.items() if values.nbytes > _SMALL]:
                    graph.initializer.append(_stored_in(file, data_path.name, name, arrays.pop(name)))
        graph.initializer.extend(numpy_helper.from_array(values, name) for name, values in arrays.items())
        path.write_bytes(proto.SerializeToString())
        return [path, *beside]


def _stored_in(file: BinaryIO, location: str, name: str, values: NDArray[Any]) -> onnx.TensorProto:
    """At a page's start, so that runtimes can map it."""
    offset = file.seek(-(-file.tell() // _PAGE) * _PAGE)
    file.write(reals.to_bytes(values))
    kind = helper.np_dtype_to_tensor_dtype(values.dtype)
    tensor = onnx.TensorProto(name=name, data_type=kind, dims=values.shape, data_location=onnx.TensorProto.EXTERNAL)
    for key, value in (("location", location), ("offset", offset), ("length", values.nbytes)):
        tensor.external_data.add(key=key, value=str(value))
    return tensor
