"""Inputs to check an export on."""

import numpy as np

from caffepy.blob import Floats
from caffepy.export.axes import Shapes
from caffepy.net import Net


def random_inputs(net: Net, shapes: Shapes, seed: int) -> dict[str, Floats]:
    """In [0, 1), except where the layer that reads an input needs ids or flags."""
    random = np.random.default_rng(seed)
    inputs = {name: np.asarray(random.random(shape, np.float32)) for name, shape in shapes.items()}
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
    return inputs
