"""Caffe in Python. The names are pycaffe's; each is imported when it is first used."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

TRAIN, TEST = 0, 1

if TYPE_CHECKING:
    from caffepy.blob import Blob
    from caffepy.errors import Error, FileError, FormatError, InputError, NetError, ShapeError, WeightsError
    from caffepy.layers import layer_type_list, register_layer
    from caffepy.net import Net
    from caffepy.settings import get_device, set_device, set_mode_cpu, set_mode_gpu, set_random_seed

_HOMES = {
    "Blob": "blob",
    "Net": "net",
    **dict.fromkeys(
        ["Error", "FileError", "FormatError", "InputError", "NetError", "ShapeError", "WeightsError"], "errors"
    ),
    **dict.fromkeys(["layer_type_list", "register_layer"], "layers"),
    **dict.fromkeys(["get_device", "set_device", "set_mode_cpu", "set_mode_gpu", "set_random_seed"], "settings"),
}

__all__ = [
    "TEST", "TRAIN", "Blob", "Error", "FileError", "FormatError", "InputError", "Net", "NetError", "ShapeError",
    "WeightsError", "get_device", "layer_type_list", "register_layer", "set_device", "set_mode_cpu", "set_mode_gpu",
    "set_random_seed",
]  # fmt: skip


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = getattr(importlib.import_module(f"caffepy.{_HOMES[name]}"), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return __all__
