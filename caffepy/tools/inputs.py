"""A net's inputs, taken whole: the shapes and arrays that a user gives, or random ones."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from caffepy.blob import Floats, Shape
from caffepy.errors import InputError, suggestion
from caffepy.net import Net
from caffepy.net.room import require_room
from caffepy.tools.arrays import is_npy, read_npy, read_npz


def _input_named(net: Net, name: str) -> str:
    """No name stands for the only input."""
    if name in net.inputs or (not name and len(net.inputs) == 1):
        return name or net.inputs[0]
    inputs = f"its inputs are {', '.join(net.inputs)}" if net.inputs else "it reads its own data"
    what = f'the net has no input "{name}"' if name else "the net does not have just one input, so say which is meant"
    raise InputError(what, help=suggestion(name, net.inputs) or inputs)


def read_sample(net: Net, path: Path) -> dict[str, Floats]:
    arrays = {_input_named(net, ""): read_npy(path)} if is_npy(path) else read_npz(path, net.inputs)
    return {name: np.array(values, np.float32) for name, values in arrays.items()}


def reshape(net: Net, shapes: Mapping[str, Shape], sample: Mapping[str, Floats]) -> None:
    """To the shapes that are given, or else to the sample's."""
    given = {_input_named(net, name): shape for name, shape in shapes.items()}
    for name, shape in ({name: values.shape for name, values in sample.items()} | given).items():
        net.blobs[name].reshape(*shape)
    for name in net.unshaped_inputs:
        help = f"give one, as in --shape {name}=1x3x224x224"
        raise InputError(f'{net.structure.path} gives the input "{name}" no shape', help=help)
    net.reshape()


def random_inputs(net: Net, seed: int, blobs: Sequence[str] = ()) -> dict[str, Floats]:
    """In [0, 1), which is also valid as a label or an id. `blobs` are those that the pass is for."""
    require_room(net, blobs)
    random = np.random.default_rng(seed)
    return {name: random.random(net.blobs[name].shape, np.float32) for name in net.inputs}
