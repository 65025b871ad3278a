"""Small models on disk, for the tests of `caffepy prune`. They work in the current folder."""

import json
from pathlib import Path

import numpy as np
from support import build, call, layer, randomise

from caffepy.formats import weightsfile


def conv(name, bottoms, outputs, fields="kernel_size: 3 pad: 1", kind="Convolution", more="", tops=None):
    return layer(kind, name, bottoms, f"convolution_param {{ num_output: {outputs} {fields} }} {more}", tops)


def dense(name, bottom, outputs, fields="", more=""):
    return layer("InnerProduct", name, bottom, f"inner_product_param {{ num_output: {outputs} {fields} }} {more}")


def in_place(kind, blob, fields=""):
    return layer(kind, f"{blob}_{kind}", blob, fields, tops=blob)


def normalised(blob):
    return in_place("BatchNorm", blob) + in_place("Scale", blob, "scale_param { bias_term: true }")


def save_model(*pieces, seed=0, **options):
    """As net.prototxt and in.caffemodel, with random weights."""
    Path("net.prototxt").write_text("".join(pieces))
    net = randomise(build(*pieces, **options), seed)
    net.save("in.caffemodel")
    return net


def prune(arguments, weights="in.caffemodel", output="out.caffemodel"):
    return json.loads(call(f"prune {weights} -o {output} {arguments} --json").stdout)


def stored(path):
    """By layer name, the arrays."""
    layers = weightsfile.read(path).layers
    return {x.name: [blob.data for blob in x.blobs.values()] for x in layers if x.blobs}


def zeros(path):
    return {name: int(np.sum(blobs[0] == 0)) for name, blobs in stored(path).items()}
