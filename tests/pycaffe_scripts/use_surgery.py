"""Fold BatchNorm into its convolution, make the net fully convolutional, and walk it by pycaffe's private names."""

import materials
import numpy as np
from google.protobuf import text_format

import caffe
from caffe.proto import caffe_pb2

prototxt, weights = materials.model()
net = caffe.Net(prototxt, caffe.TEST, weights=weights)

definition = caffe_pb2.NetParameter()
with open(prototxt) as file:
    text_format.Merge(file.read(), definition)
edited = caffe_pb2.NetParameter()
edited.CopyFrom(definition)
del edited.layer[:]
edited.layer.extend(layer for layer in definition.layer if layer.type not in ("BatchNorm", "Scale"))
head = edited.layer[-2]
head.name, head.type = "fc-conv", "Convolution"
head.convolution_param.num_output = head.inner_product_param.num_output
head.convolution_param.kernel_size.append(6)
head.ClearField("inner_product_param")

dense = caffe.Net(materials.write("dense.prototxt", edited), caffe.TEST)
dense.copy_from(weights)
for ours, theirs in zip(dense.params["fc-conv"], net.params["fc"]):
    ours.data.flat = theirs.data.flat
if type(net.params["conv1"]) is caffe._caffe.BlobVec:
    mean, variance, count = (blob.data for blob in net.params["conv1/bn"])
    factor = net.params["conv1/scale"][0].data / np.sqrt(variance / count + 1e-5)
    dense.params["conv1"][0].data[...] *= factor[:, None, None, None]
    bias = dense.params["conv1"][1].data
    bias[...] = (bias - mean / count) * factor + net.params["conv1/scale"][1].data
dense.save("dense.caffemodel")

dense = caffe.Net("dense.prototxt", "dense.caffemodel", caffe.TEST)
dense.blobs["data"].reshape(1, 3, 16, 20)
dense.reshape()
saved = caffe_pb2.NetParameter()
with open("dense.caffemodel", "rb") as file:
    saved.ParseFromString(file.read())

calls = []
for moment in ("before_forward", "after_forward", "before_backward", "after_backward"):
    getattr(net, moment)(lambda layer, moment=moment: calls.append((moment, layer)))
watched = net.forward(data=np.random.RandomState(3).randn(4, 3, 12, 12))["prob"]
net.backward(end="conv2")

wiring = [
    (name, net.layers[at].type, list(net._bottom_ids(at)), list(net._top_ids(at)))
    for at, name in enumerate(net._layer_names)
]
materials.report(
    {
        "prototxt": str(edited),
        "map": dense.forward(data=np.random.RandomState(2).randn(1, 3, 16, 20))["prob"],
        "stored": np.float32(saved.layer[1].blobs[0].data),
        "stored names": str([(layer.name, [list(blob.shape.dim) for blob in layer.blobs]) for layer in saved.layer]),
        "wiring": str(wiring),
        "numbers": str([list(net._blob_names), list(net._inputs), list(net._outputs), [x.count for x in net._blobs]]),
        "names": str([list(net.top_names.items()), list(net.bottom_names.items()), net.inputs, net.outputs]),
        "calls": str(calls),
        "watched": watched,
        "version": caffe.__version__,
    }
)
