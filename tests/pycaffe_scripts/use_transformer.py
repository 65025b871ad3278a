"""Classify a picture, with a mean from a binaryproto."""

import sys

sys.path.insert(0, "../caffe/python")

import materials
import numpy as np

import caffe

caffe.set_mode_cpu()
prototxt, weights = materials.model()
stored = caffe.io.array_to_blobproto(np.random.RandomState(1).uniform(100, 130, (1, 3, 12, 12)))
with open("mean.binaryproto", "wb") as file:
    file.write(stored.SerializeToString())

net = caffe.Net(prototxt, weights, caffe.TEST)
blob = caffe.proto.caffe_pb2.BlobProto()
with open("mean.binaryproto", "rb") as file:
    blob.ParseFromString(file.read())
mean = caffe.io.blobproto_to_array(blob)[0]

results = {"mean": mean}
for kind, subtracted in (("pixel", mean), ("channel", mean.mean(1).mean(1))):
    transformer = caffe.io.Transformer({"data": net.blobs["data"].data.shape})
    transformer.set_input_scale("data", 0.05)
    transformer.set_mean("data", subtracted)
    transformer.set_transpose("data", (2, 0, 1))
    transformer.set_raw_scale("data", 255)
    transformer.set_channel_swap("data", (2, 1, 0))

    net.blobs["data"].reshape(1, 3, 12, 12)
    image = caffe.io.load_image(materials.picture("cat.png", 31, 45))
    net.blobs["data"].data[...] = transformer.preprocess("data", image)
    results[kind + " prob"] = net.forward()["prob"][0].copy()
    results[kind + " features"] = net.blobs["pool1"].data.copy()
    results[kind + " shown"] = transformer.deprocess("data", net.blobs["data"].data)
    results[kind + " mean"] = transformer.mean["data"]

batch = np.array([transformer.preprocess("data", np.roll(image, shift, 1)) for shift in range(3)])
results["all"] = net.forward_all(data=batch)["prob"]
results["shapes"] = str([(name, tuple(blob.shape)) for name, blob in net.blobs.items()])
materials.report(results)
