"""caffepy under pycaffe's name, which is what existing scripts and Python layers import."""

import importlib

import caffepy

__version__ = "1.0.0"
"""Of the Caffe whose interface this is. Scripts compare it."""
__all__ = caffepy.__all__

_MODULES = ("_caffe", "classifier", "coord_map", "detector", "draw", "io", "net_spec", "proto", "pycaffe")


def __getattr__(name: str) -> object:
    if name in _MODULES:
        return importlib.import_module(f"caffe.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'caffe' has no attribute {name!r}")
    if name.endswith(("Solver", "get_solver")):
        # pycaffe's solvers log. The import alone must not start that, since Python layers import this too.
        caffepy.init_log()
    value = globals()[name] = caffepy.net_spec.layers if name == "layers" else getattr(caffepy, name)
    return value


def __dir__() -> list[str]:
    return sorted({*__all__, *_MODULES, "__version__"})
