"""The time and the peak memory of `caffepy convert weights`, as a whole process, on made-up weights.

usage: convert_weights.py NET.prototxt [FOLDER]

FOLDER is for the temporary files. The first row is the floor that its disk sets: a copy with fsync.
Sizes are relative to the dense caffemodel, and the pruned one has 90% zeros.
"""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from racing import CAFFEPY, print_heads, print_row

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
    net = Path(net).resolve()
    with tempfile.TemporaryDirectory(dir=folder and Path(folder).resolve()) as scratch:
        os.chdir(scratch)
        subprocess.run([sys.executable, "-c", MAKE, net], check=True)
        size = os.path.getsize("dense.caffemodel")
        print_heads("Arguments", "Seconds", "Peak memory", "The output is smaller by")
        floor, _ = measure(["dd", "if=dense.caffemodel", "of=out.caffemodel", "bs=8M", "conv=fsync", "status=none"])
        print_row("`dd`", f"{floor:.1f}", "", "")
        for arguments in CONVERSIONS:
            seconds, peak = measure([*CAFFEPY, "convert", "weights", *arguments.split()])
            ratio = size / os.path.getsize(arguments.split()[1])
            print_row(f"`{arguments}`", *(f"{x:.1f}" for x in (seconds, peak / size, ratio)))


if __name__ == "__main__":
    main(*sys.argv[1:])
