"""DeepDream: climb the gradient of an inner blob, at two sizes."""

import materials
import numpy as np
from google.protobuf import text_format

import caffe

prototxt, weights = materials.model()
definition = caffe.io.caffe_pb2.NetParameter()
with open(prototxt) as file:
    text_format.Merge(file.read(), definition)
definition.force_backward = True
del definition.layer[-2:]
net = caffe.Classifier(
    materials.write("dream.prototxt", definition), weights, mean=np.float32([104, 116, 122]), channel_swap=(2, 1, 0)
)

results = {}
for end, size in (("mixed", (14, 18)), ("conv2", (21, 17))):
    image = 255 * caffe.io.load_image(materials.picture("sky.png", *size))
    source, target = net.blobs["data"], net.blobs[end]
    source.reshape(1, 3, *size)
    source.data[0] = np.rollaxis(image, 2)[::-1] - net.transformer.mean["data"]
    for blob in net.blobs.values():
        blob.diff[...] = 0
    for shift in (1, -2, 3):
        source.data[0] = np.roll(source.data[0], shift, -1)
        net.forward(end=end)
        target.diff[:] = target.data
        net.backward(start=end)
        source.data[:] += 1.5 / np.abs(source.diff[0]).mean() * source.diff[0]
        source.data[0] = np.roll(source.data[0], -shift, -1)
    results[end] = np.dstack((source.data[0] + net.transformer.mean["data"])[::-1])
    results[end + " gradient"] = source.diff.copy()
materials.report(results)
