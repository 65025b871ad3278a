"""`caffe.net_spec`: nets written as Python calls. They get the names, and the order, that pycaffe gives them."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from google.protobuf.message import Message

from caffepy.errors import InputError, suggestion
from caffepy.schema import messages as caffe_pb2

__all__ = [
    "Function",
    "Layers",
    "NetSpec",
    "Parameters",
    "Top",
    "assign_proto",
    "caffe_pb2",
    "layers",
    "param_name_dict",
    "params",
    "to_proto",
]


class UnknownNameError(InputError, AttributeError, KeyError):
    """Scripts catch these built-in types, and `hasattr` needs the first."""


class ArgumentTypeError(InputError, TypeError):
    pass


def param_name_dict() -> dict[str, str]:
    """From a layer type to the stem of its block: "InnerProduct" to "inner_product"."""
    stems: dict[str, str] = {}
    for field in caffe_pb2.LayerParameter.DESCRIPTOR.fields:
        if field.name.endswith("_param") and field.message_type:
            stems.setdefault(field.message_type.name.removesuffix("Parameter"), field.name.removesuffix("_param"))
    return stems


_STEMS = param_name_dict() | {
    "Deconvolution": "convolution",
    "DepthwiseConvolution": "convolution",
    "Im2col": "convolution",
    "LSTM": "recurrent",
    "RNN": "recurrent",
    "ReLU6": "relu6",
}


def assign_proto(proto: Message, name: str, val: Any) -> None:
    """Set a field. A dict fills a message, a list extends a repeated field, and one value stands for a list of it."""
    fields = proto.DESCRIPTOR.fields_by_name
    if name not in fields:
        raise UnknownNameError(f'{proto.DESCRIPTOR.name} has no field "{name}"', help=suggestion(name, list(fields)))
    field, target = fields[name], getattr(proto, name)
    val = val.tolist() if isinstance(val, np.ndarray) else val
    repeated = hasattr(target, "extend")
    many = repeated and isinstance(val, Iterable) and not isinstance(val, str | bytes | Mapping)
    try:
        for item in val if many else [val]:
            if field.message_type:
                _fill(target.add() if repeated else target, item)
            elif repeated:
                target.append(_scalar(field, item))
            else:
                setattr(proto, name, _scalar(field, item))
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise ArgumentTypeError(f"{name} cannot be {val!r}: {error}") from None


def _fill(message: Message, content: Any) -> None:
    if isinstance(content, Message):
        message.MergeFrom(content)
    elif isinstance(content, Mapping):
        for name, value in content.items():
            assign_proto(message, name, value)
    else:
        raise TypeError("it takes a dict")


def _scalar(field: Any, value: Any) -> Any:
    """protobuf has grown strict about NumPy's numbers and about truth values, and `/` now gives floats."""
    value = value.item() if isinstance(value, np.generic) else value
    if field.enum_type and isinstance(value, str):
        if value not in field.enum_type.values_by_name:
            raise ValueError(f"it is one of {', '.join(field.enum_type.values_by_name)}")
        return field.enum_type.values_by_name[value].number
    wants_whole = field.type not in (field.TYPE_FLOAT, field.TYPE_DOUBLE)
    return int(value) if wants_whole and isinstance(value, bool | float) and value % 1 == 0 else value


class Top:
    """Output number `n` of the layer `fn`."""

    def __init__(self, fn: "Function", n: int) -> None:
        self.fn = fn
        self.n = n

    def to_proto(self) -> caffe_pb2.NetParameter:
        return to_proto(self)


class Function:
    """A layer, with the tops that it reads and its keywords."""

    def __init__(self, type_name: str, inputs: Sequence[Top], params: dict[str, Any]) -> None:
        for position, given in enumerate(inputs):
            if not isinstance(given, Top):
                raise ArgumentTypeError(f"input {position} of {type_name} is a {type(given).__name__}, not a Top")
        self.type_name = type_name
        self.inputs = inputs
        self.params = params
        self.ntop: int = params.pop("ntop", 1)
        self.in_place: bool = params.pop("in_place", False)
        self.tops = tuple(Top(self, n) for n in range(self.ntop))


def set_keywords(layer: caffe_pb2.LayerParameter, keywords: Mapping[str, Any]) -> None:
    """Each goes to the block of the layer's type if that has such a field, and else to the layer."""
    block = getattr(layer, f"{_STEMS[layer.type]}_param") if layer.type in _STEMS else layer
    known = [*block.DESCRIPTOR.fields_by_name, *layer.DESCRIPTOR.fields_by_name]
    try:
        for name, value in keywords.items():
            if name not in known:
                raise UnknownNameError(f'{layer.type} has no field "{name}"', help=suggestion(name, known))
            assign_proto(block if name in block.DESCRIPTOR.fields_by_name else layer, name, value)
    except InputError as error:
        error.message = f'layer "{layer.name}": {error.message}'
        raise


class _Writer:
    def __init__(self, names: dict[Top | Function, str]) -> None:
        self.net = caffe_pb2.NetParameter()
        self._names = names
        self._unnamed: Counter[str] = Counter()
        self._written: dict[Function, caffe_pb2.LayerParameter] = {}

    def _name(self, owner: Top | Function, kind: str) -> str:
        if owner not in self._names:
            self._unnamed[kind] += 1
            self._names[owner] = f"{kind}{self._unnamed[kind]}"
        return self._names[owner]

    def add(self, wanted: Top | Function) -> None:
        """With all that it needs, depth first. Nets can be deeper than Python's stack."""
        stack = [wanted.fn if isinstance(wanted, Top) else wanted]
        while stack:
            if missing := [top.fn for top in stack[-1].inputs if top.fn not in self._written]:
                stack.append(missing[0])
            elif (function := stack.pop()) not in self._written:
                self._write(function)

    def _write(self, function: Function) -> None:
        kind = function.type_name
        bottoms = [self._written[top.fn].top[top.n] for top in function.inputs]
        tops = bottoms if function.in_place else [self._name(top, kind) for top in function.tops]
        name = self._name(function.tops[0] if function.tops else function, kind)
        if len(tops) < function.ntop:
            raise InputError(f'layer "{name}": in_place needs a bottom for each of its tops')
        layer = self._written[function] = self.net.layer.add(name=name, type=kind, bottom=bottoms, top=tops)
        set_keywords(layer, function.params)


def to_proto(*tops: Top | Function) -> caffe_pb2.NetParameter:
    """The layers that compute these tops, named by their types: Convolution1, Convolution2."""
    writer = _Writer({})
    for top in tops:
        writer.add(top)
    return writer.net


class NetSpec:
    """Assigning a top to an attribute or an item names it and its layer."""

    tops: OrderedDict[str, Any]

    def __init__(self) -> None:
        vars(self)["tops"] = OrderedDict()

    def __setitem__(self, name: str, top: Top | Function) -> None:
        self.tops[name] = top

    def __getitem__(self, name: str) -> Any:
        tops = vars(self).get("tops", {})  # copy and pickle ask for attributes before there are any.
        if name not in tops:
            raise UnknownNameError(f'the NetSpec has no top "{name}"', help=suggestion(str(name), list(tops)))
        return tops[name]

    def __delitem__(self, name: str) -> None:
        del self.tops[name]

    __setattr__, __getattr__, __delattr__ = __setitem__, __getitem__, __delitem__

    def __contains__(self, name: str) -> bool:
        return name in self.tops

    def keys(self) -> list[str]:
        """The SSD fork's generators index this list."""
        return list(self.tops)

    def to_proto(self) -> caffe_pb2.NetParameter:
        for name, top in self.tops.items():
            if not isinstance(top, Top | Function):
                help = "a layer with ntop=2 needs two names, as in n.data, n.label = ..." * isinstance(top, tuple)
                raise ArgumentTypeError(f'"{name}" of the NetSpec is a {type(top).__name__}, not a Top', help=help)
        writer = _Writer({top: name for name, top in self.tops.items()})
        for top in self.tops.values():
            writer.add(top)
        return writer.net


class Layers:
    """`layers.ReLU(bottom, in_place=True)` gives a Top; with `ntop`, a tuple of them, or for none the layer."""

    def __getattr__(self, type_name: str) -> Callable[..., Any]:
        if type_name.startswith("__"):
            raise AttributeError(type_name)

        def layer(*bottoms: Top, **keywords: Any) -> Any:
            function = Function(type_name, bottoms, keywords)
            return function.tops[0] if function.ntop == 1 else function.tops or function

        return layer


class Parameters:
    """`params.Pooling.MAX` is `caffe_pb2.PoolingParameter.MAX`."""

    def __getattr__(self, name: str) -> Any:
        known = [kind.removesuffix("Parameter") for kind in caffe_pb2.DESCRIPTOR.message_types_by_name]
        if not hasattr(caffe_pb2, f"{name}Parameter"):
            raise UnknownNameError(f"Caffe has no {name}Parameter", help=suggestion(name, known))
        return getattr(caffe_pb2, f"{name}Parameter")


layers = Layers()
params = Parameters()
