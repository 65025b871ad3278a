"""Caffe in Python. The names are pycaffe's; each is imported when it is first used."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

TRAIN, TEST = 0, 1

if TYPE_CHECKING:
    from caffepy import layers
    from caffepy.backends.devices import get_device, set_device, set_mode_cpu, set_mode_gpu
    from caffepy.blob import Blob
    from caffepy.errors import (
        DeviceError,
        Error,
        FileError,
        FormatError,
        InputError,
        LimitError,
        NetError,
        ShapeError,
        TrainingError,
        WeightsError,
    )
    from caffepy.layers import Layer, layer_type_list, register_layer
    from caffepy.net import Net
    from caffepy.scripting import coord_map, draw, io, net_spec, proto
    from caffepy.scripting.net_spec import NetSpec, params, to_proto
    from caffepy.scripting.picture_nets import Classifier, Detector
    from caffepy.scripting.runtime import (
        NCCL,
        Timer,
        has_nccl,
        set_multiprocess,
        set_solver_count,
        set_solver_rank,
        solver_count,
        solver_rank,
    )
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
    from caffepy.tools.logs.pycaffe import init_log, log

_EXPORTS = {
    "backends.devices": "get_device set_device set_mode_cpu set_mode_gpu",
    "blob": "Blob",
    "errors": (
        "DeviceError Error FileError FormatError InputError LimitError NetError ShapeError TrainingError WeightsError"
    ),
    "layers": "Layer layer_type_list register_layer",
    "net": "Net",
    "scripting.net_spec": "NetSpec params to_proto",
    "scripting.picture_nets": "Classifier Detector",
    "scripting.runtime": (
        "NCCL Timer has_nccl set_multiprocess set_solver_count set_solver_rank solver_count solver_rank"
    ),
    "settings": "set_random_seed",
    "solvers": "AdaDeltaSolver AdaGradSolver AdamSolver NesterovSolver RMSPropSolver SGDSolver Solver get_solver",
    "tools.logs.pycaffe": "init_log log",
}
_MODULES = {name: f"scripting.{name}" for name in ("coord_map", "draw", "io", "net_spec", "proto")} | {
    "layers": "layers"
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

__all__ = [
    "NCCL",
    "TEST",
    "TRAIN",
    "AdaDeltaSolver",
    "AdaGradSolver",
    "AdamSolver",
    "Blob",
    "Classifier",
    "Detector",
    "DeviceError",
    "Error",
    "FileError",
    "FormatError",
    "InputError",
    "Layer",
    "LimitError",
    "NesterovSolver",
    "Net",
    "NetError",
    "NetSpec",
    "RMSPropSolver",
    "SGDSolver",
    "ShapeError",
    "Solver",
    "Timer",
    "TrainingError",
    "WeightsError",
    "coord_map",
    "draw",
    "get_device",
    "get_solver",
    "has_nccl",
    "init_log",
    "io",
    "layer_type_list",
    "layers",
    "log",
    "net_spec",
    "params",
    "proto",
    "register_layer",
    "set_device",
    "set_mode_cpu",
    "set_mode_gpu",
    "set_multiprocess",
    "set_random_seed",
    "set_solver_count",
    "set_solver_rank",
    "solver_count",
    "solver_rank",
    "to_proto",
]


def __getattr__(name: str) -> object:
    if name in _MODULES:
        return importlib.import_module(f"caffepy.{_MODULES[name]}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = getattr(importlib.import_module(f"caffepy.{_HOMES[name]}"), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return __all__
