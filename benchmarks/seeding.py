"""Weights and inputs that keep every engine away from denormals, saturation and dead units."""

import numpy as np

from caffepy.export import samples
from caffepy.tools.weights import invent_missing


def pictures(net, seed):
    """Noise alone averages out, so each picture also gets coarse patches."""
    inputs = samples.random_inputs(net, {name: net.blobs[name].shape for name in net.inputs}, seed)
    random = np.random.default_rng(seed)
    for values in (values for values in inputs.values() if values.ndim > 3):
        patches = random.random((*values.shape[:2], *[3] * (values.ndim - 2)), np.float32)
        values *= patches[(..., *np.ix_(*[np.arange(size) * 3 // size for size in values.shape[2:]]))] ** 2 * 3
    return inputs


def seed_weights(net):
    """Layer by layer, scale the first weights so that the top's root mean square is 1."""
    invent_missing(net, 0)
    for name, values in pictures(net, 1).items():
        net.blobs[name].data[...] = values
    for at, node in enumerate(net.structure.nodes):
        net.engine.forward(range(at, at + 1), [top.storage for top in node.tops])
        blobs, top = node.layer.blobs, node.tops and node.tops[0]
        if blobs and ("Conv" in node.layer.type or node.layer.type in ("Deconvolution", "InnerProduct")):
            gain = 1 / np.sqrt(np.square(top.read()).mean())
            for blob in blobs:
                blob.storage.assign(blob.read() * gain)
            top.data[...] *= gain
