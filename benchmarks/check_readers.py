"""Whether BVLC Caffe and OpenCV 4 read what `caffepy convert weights` writes, and caffepy what OpenCV writes.

usage: check_readers.py NET.prototxt WEIGHTS PYTHON_WITH_PYCAFFE PYTHON_WITH_OPENCV
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import caffepy

FOR_CAFFE = [
    "a.caffemodel --dtype float32",
    "a.caffemodel --dtype float64",
    "a.caffemodel --dtype float32 --legacy-shapes",
    "a.caffemodel --dtype float32 --schema current",
    "a.caffemodel --dtype float32 --schema v1",
    "a.caffemodel --dtype float32 --schema v0",
    "a.h5 --dtype float32",
    "a.h5 --dtype float64",
    "a.h5 --dtype float16",
]
FOR_OPENCV = ["a.caffemodel --dtype float16", "a.caffemodel --encoding raw", "a.caffemodel --schema v1"]
LOAD = """
import sys, caffe, numpy as np
net = caffe.Net(sys.argv[1], caffe.TEST, weights=sys.argv[2])
np.save("result.npy", np.concatenate([blob.data.ravel() for blobs in net.params.values() for blob in blobs]))
"""
RUN = """
import sys, cv2, numpy as np
net = cv2.dnn.readNetFromCaffe(sys.argv[1], sys.argv[2])
net.setInput(np.load("input.npy"))
np.save("result.npy", net.forward(sys.argv[3]))
"""
SHRINK = "import cv2; cv2.dnn.shrinkCaffeModel('a.caffemodel', 'shrunk.caffemodel')"


def main(net_path, weights, caffe_python, opencv_python):
    def converted(arguments):
        command = [Path(sys.executable).with_name("caffepy"), "convert", "weights", weights, *arguments.split()]
        subprocess.run([*command, "--net", net_path], check=True, stdout=subprocess.DEVNULL)
        return caffepy.Net(net_path, caffepy.TEST, weights=arguments.split()[0])

    def result_of(python, *arguments):
        subprocess.run([python, "-c", *arguments], check=True, env=os.environ | {"GLOG_minloglevel": "2"})
        return np.load("result.npy")

    def flat(net):
        return np.concatenate([blob.data.ravel() for blobs in net.params.values() for blob in blobs])

    original = caffepy.Net(net_path, caffepy.TEST, weights=weights)
    for arguments in FOR_CAFFE:
        converted(arguments)
        expected = flat(original).astype(np.float16) if "float16" in arguments else flat(original)
        differing = np.count_nonzero(result_of(caffe_python, LOAD, net_path, arguments.split()[0]) != expected)
        print(f"Caffe   {arguments:48}{differing} of {expected.size} weights differ")

    batch = np.random.default_rng(0).random(original.blobs[original.inputs[0]].shape, np.float32)
    np.save("input.npy", batch)
    last = list(original.layer_dict)[-1]
    for arguments in FOR_OPENCV:
        net = converted(arguments)
        ours = net.forward(**{net.inputs[0]: batch})[net.top_names[last][0]]
        theirs = result_of(opencv_python, RUN, net_path, "a.caffemodel", last)
        print(f"OpenCV  {arguments:48}outputs differ by {np.abs(ours.ravel() - theirs.ravel()).max():.1e}")

    converted("a.caffemodel --dtype float32")
    result_of(opencv_python, SHRINK)
    shrunk, full = flat(caffepy.Net(net_path, caffepy.TEST, weights="shrunk.caffemodel")), flat(original)
    differing = np.count_nonzero((shrunk != full.astype(np.float16)) & (shrunk != full))
    print(f"caffepy {'shrinkCaffeModel':48}{differing} weights differ, {np.count_nonzero(shrunk != full)} are rounded")


if __name__ == "__main__":
    paths = [os.path.abspath(path) for path in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(*paths)
