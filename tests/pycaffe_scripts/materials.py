"""The files that the scripts start from."""

import numpy as np
from PIL import Image

import caffe

DEPLOY = """
name: "Tiny"
input: "data"
input_shape { dim: 4 dim: 3 dim: 12 dim: 12 }
layer { name: "conv1" type: "Convolution" bottom: "data" top: "conv1"
        convolution_param { num_output: 6 kernel_size: 3 pad: 1 } }
layer { name: "conv1/bn" type: "BatchNorm" bottom: "conv1" top: "conv1" }
layer { name: "conv1/scale" type: "Scale" bottom: "conv1" top: "conv1" scale_param { bias_term: true } }
layer { name: "relu1" type: "ReLU" bottom: "conv1" top: "conv1" }
layer { name: "pool1" type: "Pooling" bottom: "conv1" top: "pool1" pooling_param { kernel_size: 2 stride: 2 } }
layer { name: "conv2" type: "Convolution" bottom: "pool1" top: "conv2"
        convolution_param { num_output: 4 kernel_size: 1 } }
layer { name: "mixed" type: "Concat" bottom: "pool1" bottom: "conv2" top: "mixed" }
layer { name: "fc" type: "InnerProduct" bottom: "mixed" top: "fc" inner_product_param { num_output: 5 } }
layer { name: "prob" type: "Softmax" bottom: "fc" top: "prob" }
"""


def write(path, text):
    with open(path, "w") as file:
        file.write(str(text))
    return path


def fill(net):
    """Fillers draw other numbers in each implementation, and NumPy's old generator does not."""
    random = np.random.RandomState(0)
    for name, blobs in net.params.items():
        for blob in blobs:
            shape = blob.data.shape
            spread = 0.5 / np.sqrt(np.prod(shape[1:]))
            blob.data[...] = random.uniform(0.5, 1.5, shape) if name.endswith("bn") else random.normal(0, spread, shape)


def model():
    net = caffe.Net(write("deploy.prototxt", DEPLOY), caffe.TEST)
    fill(net)
    net.save("tiny.caffemodel")
    return "deploy.prototxt", "tiny.caffemodel"


def picture(path, height, width, mode="RGB"):
    pixels = np.random.RandomState(height * width).randint(0, 256, (height, width, 4)).astype(np.uint8)
    image = Image.frombytes(mode, (width, height), pixels[..., : len(mode)].tobytes())
    if mode == "P":
        image.putpalette([7 * at % 256 for at in range(768)])
    image.save(path)
    return path


def report(results):
    np.savez_compressed("results.npz", **results)
