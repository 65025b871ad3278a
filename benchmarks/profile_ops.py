"""Where a forward pass spends its time, op by op, after fusion.

usage: profile_ops.py NET.prototxt[:NxCxHxW] [THREADS]
"""

import math
import sys
import time

import numpy as np

import caffepy
from caffepy.backends.cpu.lowering import rules
from caffepy.graph import ops
from caffepy.tools.timing import random_inputs
from caffepy.tools.weights import invent_missing


def describe(value):
    op = getattr(value.op, "core", value.op)
    name, flops = type(op).__name__, 0
    if isinstance(op, ops.Convolution):
        name = f"Convolution {'x'.join(map(str, op.window.kernel))}/{op.window.stride[0]} g{op.groups}"
    if name.startswith(("Convolution", "RowProduct")):
        flops = 2 * value.size * math.prod(value.inputs[1].shape[1:])
    return f"{name:26} {value.inputs[0].shape!s:22} -> {value.shape!s:22}", flops


def main():
    path, _, shape = sys.argv[1].partition(":")
    lower, stamps, values = rules.lower, [], []

    def lower_and_stamp(lowering, value):
        if not values:
            lowering.program.on_host(lambda: stamps.append(time.perf_counter()), [])
        tensor = lower(lowering, value)
        lowering.program.on_host(lambda: stamps.append(time.perf_counter()), [])
        values.append(value)
        return tensor

    rules.lower = lower_and_stamp
    net = caffepy.Net(path, threads=int(sys.argv[2]) if len(sys.argv) > 2 else None)
    if shape:
        net.blobs[net.inputs[0]].reshape(*map(int, shape.split("x")))
    invent_missing(net, 0)
    inputs = random_inputs(net, 0)
    net.infer(inputs)
    deadline = time.perf_counter() + 1
    while time.perf_counter() < deadline:
        net.infer(inputs)
    seconds = np.median(np.diff(np.reshape(stamps, (-1, len(values) + 1))), axis=0)
    for value, spent in zip(values, seconds, strict=True):
        text, flops = describe(value)
        if spent > 1e-6:
            print(f"{text} {spent * 1e6:9.1f} us" + (f" {flops / spent / 1e9:7.0f} GFLOP/s" if flops else ""))
    print(f"in all {seconds.sum() * 1e3:.3f} ms")


if __name__ == "__main__":
    main()
