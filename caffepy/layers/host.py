"""Layers that run as Python on blobs, between the compiled parts of a net."""

import importlib
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from caffepy.blob import Blob, Parameter, Weights
from caffepy.errors import FieldError, FileError, NetError
from caffepy.formats.files import write_atomically
from caffepy.layers.context import LayerContext
from caffepy.layers.registry import register_host


class Layer:
    """The base class of a Python layer, as in pycaffe. The net sets the attributes before `setup`."""

    blobs: "ParameterList"
    param_str: str
    param_str_: str
    """Its name in Faster R-CNN's fork."""
    phase: int
    type = "Python"

    def __init__(self, *definition: Any) -> None:
        pass

    def setup(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        """Called once."""

    def reshape(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        """Called after `setup`, and before every `forward`."""

    def forward(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        pass

    def backward(self, top: Sequence[Blob], propagate_down: Sequence[bool], bottom: Sequence[Blob]) -> None:
        pass


class _OwnParameter(Parameter):
    """Unlike other parameters, it has the shape that its layer's code gives it."""

    reshape = Blob.reshape


class ParameterList(list[Parameter]):
    def __init__(self, context: LayerContext) -> None:
        self._context = context

    def add_blob(self, *shape: int) -> None:
        parameter = _OwnParameter((), Weights(lambda out: None))
        parameter.reshape(*shape)
        self._context.add_parameter(parameter)


@register_host("Python", bottoms=(0, None), tops=(0, None))
def python(context: LayerContext) -> Layer:
    options = context.spec.python_param
    if not context.permissions.run_python:
        message = f'"{options.module}" is Python code, which is not run without your consent'
        raise FieldError("module", message, help="if you trust this model, pass --allow-python")
    try:
        module = importlib.import_module(options.module)
    except (ImportError, ValueError, TypeError) as error:
        help = "its folder has to be on PYTHONPATH"
        raise FieldError("module", f'"{options.module}" cannot be imported: {error}', help=help) from error
    kind = getattr(module, options.layer, None)
    if not (isinstance(kind, type) and issubclass(kind, Layer)):
        raise FieldError("python_param", f'names "{options.layer}", but {options.module} has no such subclass of Layer')
    layer = kind(context.spec)
    layer.blobs = context.blobs = ParameterList(context)
    layer.param_str = layer.param_str_ = options.param_str
    layer.phase = int(not context.training)
    return layer


@register_host("HDF5Output", bottoms=2, tops=0)
class Hdf5Output(Layer):
    """Writes its bottoms as "data" and "label". Caffe aborts at a second pass; here that adds its rows."""

    def __init__(self, context: LayerContext) -> None:
        self._path = context.spec.hdf5_output_param.file_name if context.permissions.write_files else None
        self._rows = context.stream
        """Its position counts the rows written, so that a resumed run carries on from there."""

    def forward(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        if self._path is None:
            return
        import h5py

        if max(len(blob.shape) for blob in bottom) > 4 or bottom[0].num != bottom[1].num:
            raise NetError(f"needs equally many rows and at most 4 axes, got {bottom[0].shape} and {bottom[1].shape}")
        arrays = {
            name: x.data.reshape((*x.shape, 1, 1, 1, 1)[:4]) for name, x in zip(("data", "label"), bottom, strict=True)
        }
        if not self._rows.position or not os.path.exists(self._path):
            with write_atomically(self._path) as file, h5py.File(file, "w") as hdf5:
                for name, array in arrays.items():
                    hdf5.create_dataset(name, data=array, maxshape=(None, *array.shape[1:]))
            self._rows.position = bottom[0].num
            return
        try:
            with h5py.File(self._path, "r+") as hdf5:
                if any(hdf5[name].shape[1:] != array.shape[1:] for name, array in arrays.items()):
                    raise NetError(f"cannot add rows of another shape to {self._path}")
                rows = min(self._rows.position, len(hdf5["data"])) + bottom[0].num
                for name, array in arrays.items():
                    hdf5[name].resize(rows, 0)
                    hdf5[name][-len(array) :] = np.asarray(array)
                self._rows.position = rows
        except (OSError, KeyError, TypeError) as error:
            raise FileError(f"cannot write {self._path}: {error}") from None
