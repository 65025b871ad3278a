"""Caffe in Python. The names are pycaffe's; each is imported when it is first used."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

TRAIN, TEST = 0, 1

if TYPE_CHECKING:
    from caffepy.backends.devices import get_device, set_device, set_mode_cpu, set_mode_gpu
    from caffepy.blob import Blob
    from caffepy.errors import (
        DeviceError,
        Error,
        FileError,
        FormatError,
        InputError,
        NetError,
        ShapeError,
        TrainingError,
        WeightsError,
    )
    from caffepy.layers import Layer, layer_type_list, register_layer
    from caffepy.net import Net
    from caffepy.settings import set_random_seed
    from caffepy.solvers import (
        AdaDeltaSolver,
        AdaGradSolver,
        AdamSolver,
        NesterovSolver,
        RMSPropSolver,
        SGDSolver,
        Solver,
        get_solver,
    )

_EXPORTS = {
    "backends.devices": "get_device set_device set_mode_cpu set_mode_gpu",
    "blob": "Blob",
    "errors": "DeviceError Error FileError FormatError InputError NetError ShapeError TrainingError WeightsError",
    "layers": "Layer layer_type_list register_layer",
    "net": "Net",
    "settings": "set_random_seed",
    "solvers": "AdaDeltaSolver AdaGradSolver AdamSolver NesterovSolver RMSPropSolver SGDSolver Solver get_solver",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

__all__ = [
    "TEST",
    "TRAIN",
    "AdaDeltaSolver",
    "AdaGradSolver",
    "AdamSolver",
    "Blob",
    "DeviceError",
    "Error",
    "FileError",
    "FormatError",
    "InputError",
    "Layer",
    "NesterovSolver",
    "Net",
    "NetError",
    "RMSPropSolver",
    "SGDSolver",
    "ShapeError",
    "Solver",
    "TrainingError",
    "WeightsError",
    "get_device",
    "get_solver",
    "layer_type_list",
    "register_layer",
    "set_device",
    "set_mode_cpu",
    "set_mode_gpu",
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
