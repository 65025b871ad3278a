"""The time and the peak memory of `caffepy convert weights`, as a whole process, on made-up weights.

usage: convert_weights.py NET.prototxt [FOLDER]

FOLDER is for the temporary files. The first row is the floor that its disk sets: a copy with fsync.
"""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPEATS = 3
CONVERSIONS = [
    "dense.caffemodel out.caffemodel",
    "dense.caffemodel out.caffemodel --encoding raw --schema v1",
    "dense.caffemodel half.caffemodel --dtype float16",
    "half.caffemodel out.caffemodel --dtype float32",
    "dense.caffemodel out.caffemodel --dtype float64",
    "dense.caffemodel dense.h5",
    "dense.h5 out.h5",
    "dense.h5 out.caffemodel",
    "dense.caffemodel dense.npz",
    "dense.npz out.caffemodel",
    "dense.caffemodel dense.safetensors",
    "dense.safetensors out.caffemodel",
    "pruned.caffemodel compact.npz --compact",
    "compact.npz out.caffemodel",
    "pruned.caffemodel compact.safetensors --compact",
    "compact.safetensors out.caffemodel",
]
MAKE = """
import sys, numpy as np, caffepy
from caffepy.tools.weights import invent_missing
net = caffepy.Net(sys.argv[1], caffepy.TEST)
invent_missing(net, 0)
net.save("dense.caffemodel")
for layer in net.layers:
    if layer.type in ("Convolution", "Deconvolution", "InnerProduct"):
        weights = layer.blobs[0].data
        weights[np.abs(weights) <= np.quantile(np.abs(weights), 0.9)] = 0
net.save("pruned.caffemodel")
"""


def measure(command):
    """The median seconds, and the peak bytes."""
    seconds, peak = [], 0
    for _ in range(REPEATS):
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        seconds.append(time.perf_counter() - start)
        peak = max(peak, usage.ru_maxrss * 1024)
        if status:
            sys.exit(f"failed: {shlex.join(command)}")
    return statistics.median(seconds), peak


def main(net, folder=None):
    net, caffepy = Path(net).resolve(), str(Path(sys.executable).absolute().with_name("caffepy"))
    with tempfile.TemporaryDirectory(dir=folder and Path(folder).resolve()) as scratch:
        os.chdir(scratch)
        subprocess.run([sys.executable, "-c", MAKE, net], check=True)
        size = os.path.getsize("dense.caffemodel")
        print(f"{size / 2**20:.1f} MB; memory and output are multiples of that, and pruned is 90% zeros")
        floor, _ = measure(["dd", "if=dense.caffemodel", "of=out.caffemodel", "bs=8M", "conv=fsync", "status=none"])
        print(f"{'dd':60}{floor:5.2f} s")
        for arguments in CONVERSIONS:
            seconds, peak = measure([caffepy, "convert", "weights", *arguments.split()])
            ratio = os.path.getsize(arguments.split()[1]) / size
            print(f"{arguments:60}{seconds:5.2f} s   memory {peak / size:.2f}   output {ratio:.3f} = 1/{1 / ratio:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
