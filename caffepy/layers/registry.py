"""Layer types by name."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from caffepy.errors import FieldError, suggestion
from caffepy.graph.core import Value
from caffepy.layers.unsupported import MISSING_TYPES
from caffepy.schema import messages as pb

LayerFunction = Callable[..., Value | Sequence[Value]]
"""Takes a LayerContext and one value for each bottom, and returns the tops."""
Count = int | tuple[int, int | None]
"""Exactly so many, or the least and the most."""
F = TypeVar("F", bound=LayerFunction)
H = TypeVar("H", bound=Callable[..., Any])
BVLC = "BVLC"


class LayerType(NamedTuple):
    name: str
    function: Callable[..., Any]
    bottoms: Count
    tops: Count
    loss: bool = False
    view: bool = False
    dynamic: bool = False
    on_host: bool = False
    """Then the function takes only the context, and returns a `host.Layer`."""
    origin: str = BVLC


_TYPES: dict[str, LayerType] = {}
_STAND_INS: dict[str, LayerType] = {}


def register(
    name: str,
    *,
    bottoms: Count = 1,
    tops: Count = 1,
    loss: bool = False,
    view: bool = False,
    dynamic: bool = False,
    origin: str = BVLC,
    stands_in: bool = False,
) -> Callable[[F], F]:
    """Decorates a layer's function.

    loss: the first top counts towards the loss unless `loss_weight` says otherwise, and need not be named.
    view: the tops are the bottom's memory under another name or shape.
    dynamic: the tops' shapes depend on the data.
    origin: the fork that it comes from.
    stands_in: the name is a Python layer's "module.Class", and this runs wherever that module is not imported.
    """

    def add(function: F) -> F:
        table = _STAND_INS if stands_in else _TYPES
        table[name] = LayerType(name, function, bottoms, tops, loss, view, dynamic, origin=origin)
        return function

    return add


def register_host(name: str, *, bottoms: Count, tops: Count) -> Callable[[H], H]:
    def add(factory: H) -> H:
        _TYPES[name] = LayerType(name, factory, bottoms, tops, on_host=True)
        return factory

    return add


def layer_type_list() -> list[str]:
    return sorted(_TYPES)


def all_types() -> list[LayerType]:
    return [*_TYPES.values(), *_STAND_INS.values()]


def _imports(module: str) -> bool:
    try:
        importlib.import_module(module)
    except (ImportError, SyntaxError):  # The originals are Python 2.
        return False
    return True


def kind_of(spec: pb.LayerParameter, run_python: bool) -> LayerType:
    python = spec.python_param
    stand_in = _STAND_INS.get(f"{python.module}.{python.layer}") if spec.type == "Python" else None
    return stand_in if stand_in and not (run_python and _imports(python.module)) else lookup(spec.type)


def lookup(name: str) -> LayerType:
    if name in _TYPES:
        return _TYPES[name]
    if name in MISSING_TYPES:
        raise FieldError("type", f'"{name}" is a layer of {MISSING_TYPES[name]}, which caffepy does not run yet')
    help = suggestion(name, layer_type_list()) or "it may come from a fork of Caffe; see caffepy.register_layer"
    raise FieldError("type", f'"{name}" is not a known layer type', help=help)


def check_count(field: str, found: int, allowed: Count) -> None:
    least, most = (allowed, allowed) if isinstance(allowed, int) else allowed
    if found < least or (most is not None and found > most):
        wanted = f"{least}" if least == most else f"at least {least}" if most is None else f"{least} to {most}"
        raise FieldError(field, f"count must be {wanted} for this type, got {found}")
