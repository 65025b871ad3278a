"""Made-up subjects. Their weights and inputs keep every engine away from denormals, saturation and dead units."""

import numpy as np
from PIL import Image

from caffepy.export import samples
from caffepy.formats.netfile import read_net
from caffepy.schema import messages as pb
from caffepy.tools.weights import invent_missing


def pictures(net, seed):
    """Noise alone averages out, so each picture also gets coarse patches."""
    inputs = samples.random_inputs(net, {name: net.blobs[name].shape for name in net.inputs}, seed)
    random = np.random.default_rng(seed)
    for values in (values for values in inputs.values() if values.ndim > 3):
        patches = random.random((*values.shape[:2], *[3] * (values.ndim - 2)), np.float32)
        values *= patches[(..., *np.ix_(*[np.arange(size) * 3 // size for size in values.shape[2:]]))] ** 2 * 3
    return inputs


def _kept(weights, pruning, random):
    sizes = np.abs(weights).reshape(len(weights), -1)
    if ":" in pruning:
        kept, run = map(int, pruning.split(":"))
        if sizes.shape[1] % run:
            return np.ones(weights.shape, bool)
        return (np.argsort(np.argsort(-sizes.reshape(-1, run))) < kept).reshape(weights.shape)
    if pruning == "uneven":
        sizes, pruning = sizes * random.lognormal(0, 0.5, (len(sizes), 1)), random.uniform(0.3, 0.99)
    return (sizes >= np.quantile(sizes, float(pruning))).reshape(weights.shape)


def seed_weights(net, pruning=None):
    """Layer by layer, scale the first weights so that the top's root mean square is 1. sparse.py explains prunings."""
    invent_missing(net, 0)
    random = np.random.default_rng(0)
    for layer in net.layers:
        if pruning and layer.type in ("Convolution", "InnerProduct"):
            layer.blobs[0].data *= _kept(layer.blobs[0].data, pruning, random)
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


def save_photographs(folder, count):
    """JPEGs that cost about as much to decode as photographs: 500x375 or so, with detail at every scale."""
    random, paths = np.random.default_rng(0), [folder / f"{number:04}.jpg" for number in range(count)]
    coarse = [random.integers(0, 256, (side, side, 3), np.uint8) for side in (4, 16, 64, 256)]
    canvas = np.mean([np.asarray(Image.fromarray(x).resize((1000, 1000))) for x in coarse], 0).astype(np.uint8)
    folder.mkdir()
    for path in paths:
        top, left, height, width = random.integers((0, 0, 330, 450), (500, 450, 420, 550))
        Image.fromarray(canvas[top : top + height, left : left + width]).save(path, quality=95)
    return paths


def trainable(path, source):
    """A classifier's deploy net with the layer `source` for its input, xavier fillers and a loss."""
    net = read_net(path).net
    first, last = net.layer[0], net.layer[-1]
    first.CopyFrom(pb.LayerParameter(name="data", top=[first.top[0], "label"], **source))
    last.type = "SoftmaxWithLoss"
    last.bottom.append("label")
    for layer in net.layer:
        if layer.type in ("Convolution", "InnerProduct"):
            options = layer.convolution_param if layer.type == "Convolution" else layer.inner_product_param
            options.weight_filler.type = "xavier"
    return net


def input_shape(path):
    """Of one sample."""
    return tuple(read_net(path).net.layer[0].input_param.shape[0].dim[1:])
