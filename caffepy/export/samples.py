"""Inputs to check an export on."""

import math

import numpy as np

from caffepy.blob import Floats, Shape
from caffepy.export.axes import Shapes
from caffepy.net import Net


def _regions(random: np.random.Generator, count: int, picture: Shape) -> Floats:
    corners = np.sort(random.random((count, 2, 2)), 1) * picture[:1:-1]
    return np.hstack([random.integers(picture[0], size=(count, 1)), corners.reshape(count, 4)]).astype(np.float32)


def random_inputs(net: Net, shapes: Shapes, seed: int) -> dict[str, Floats]:
    """In [0, 1), except where the layer that reads an input needs ids, flags, regions or the picture's size."""
    random = np.random.default_rng(seed)
    inputs = {name: np.asarray(random.random(shape, np.float32)) for name, shape in shapes.items()}
    picture = max((shape for shape in shapes.values() if len(shape) == 4), key=math.prod, default=(1, 1, 1, 1))
    source = {net.blobs[name]: name for name in shapes}
    for node in net.structure.nodes:
        for position, name in enumerate(map(source.get, node.bottoms)):
            if name is None:
                continue
            values = inputs[name]
            match node.layer.type, position:
                case ("Split" | "Reshape" | "Flatten", _):
                    source |= dict.fromkeys(node.tops, name)
                case ("Embed", 0) if values.max(initial=0) < 1:
                    values[...] = random.integers(node.layer.spec.embed_param.input_dim, size=values.shape)
                case ("LSTM" | "RNN", 1):
                    values[...] = values > 0.2
                case ("ROIPooling" | "PSROIPooling", 1):
                    values[...] = _regions(random, values.size // 5, picture).reshape(values.shape)
                case (kind, 2) if "Proposal" in kind:
                    values[...] = np.resize((*picture[2:], 1), values.shape)
    return inputs
