"""Where a forward pass or a training step spends its time, op by op, after fusion.

usage: profile_ops.py NET.prototxt[:NxCxHxW] [WEIGHTS]
       profile_ops.py --train SOLVER.prototxt
"""

import math
import sys
import time
from collections import Counter

import numpy as np

import caffepy
from caffepy.backends.cpu.lowering import rules
from caffepy.graph import ops
from caffepy.tools.inputs import random_inputs
from caffepy.tools.weights import invent_missing


def describe(value):
    op = getattr(value.op, "core", value.op)
    name, flops = type(op).__name__, 0
    if isinstance(op, ops.ConvolutionWeightGradient):
        name, flops = "WeightGradient", 2 * value.inputs[1].size * math.prod(value.shape[1:])
    elif name in ("Convolution", "RowProduct"):
        flops = 2 * value.size * math.prod(value.inputs[1].shape[1:])
    if isinstance(op, ops.Convolution | ops.ConvolutionWeightGradient):
        name += f" {'x'.join(map(str, op.window.kernel))}/{op.window.stride[0]}{' grouped' * (op.groups > 1)}"
    return name, flops


def prepare(arguments):
    solver = None
    if arguments[0] == "--train":
        solver = caffepy.get_solver(arguments[1])
        net = solver.net
    else:
        path, _, shape = arguments[0].partition(":")
        net = caffepy.Net(path, weights=arguments[1] if arguments[1:] else None)
        if shape:
            net.blobs[net.inputs[0]].reshape(*map(int, shape.split("x")))
    invent_missing(net, 0)
    inputs = random_inputs(net, 0)
    for name, values in inputs.items():
        net.blobs[name].data[...] = values
    return (lambda: solver.step(1)) if solver else (lambda: net.infer(inputs))


def main():
    lower, laps, clock = rules.lower, {}, [0.0]

    def lower_and_time(lowering, value):
        def stop():
            laps.setdefault(value, []).append(time.perf_counter() - clock[0])

        lowering.program.on_host(lambda: clock.__setitem__(0, time.perf_counter()), [])
        tensor = lower(lowering, value)
        lowering.program.on_host(stop, [])
        return tensor

    rules.lower = lower_and_time
    run = prepare(sys.argv[1:])
    run()
    deadline = time.perf_counter() + 2
    while time.perf_counter() < deadline:
        run()
    totals = Counter()
    for value, seconds in laps.items():
        (name, flops), spent = describe(value), np.median(seconds)
        totals[name] += spent
        if spent > 2e-6:
            line = f"{name:30} {value.inputs[0].shape!s:22} -> {value.shape!s:22} {spent * 1e6:9.1f} us"
            print(line + (f" {flops / spent / 1e9:7.0f} GFLOP/s" if flops else ""))
    print("", *(f"{name:30} {spent * 1e3:9.3f} ms" for name, spent in totals.most_common()), sep="\n")
    print(f"{'in all':30} {totals.total() * 1e3:9.3f} ms")


if __name__ == "__main__":
    main()
