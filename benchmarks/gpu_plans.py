"""Count what a pass and a training step would launch on an H100. It needs no GPU, and measures no time.

The chain is the longest run of launches that wait for each other. Traffic counts each byte that a launch of our own
kernels reads or writes once, whatever the caches would spare. The libraries' launches are left out of it.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pytest
from racing import MODELS, print_heads, print_row
from seeding import input_shape
from solving import open_solver

import caffepy
from caffepy.backends.cuda import schedule
from caffepy.backends.cuda.program import Kernel

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import simulated_gpu


def counts(program):
    depths = []
    for needs in schedule.Schedule(program).needs:
        depths.append(1 + max((depths[at] for at in schedule.members(needs)), default=0))
    traffic = sum(launch.traffic for launch in program.launches if isinstance(launch.work, Kernel))
    return f"{len(program.launches)}, {max(depths)}, {traffic / 1e9:.2f}"


def count(name, args):
    path, settings = MODELS / f"{name}.prototxt", {"device": "cuda", "precision": args.precision}
    x = np.zeros((args.batch, *input_shape(path)), np.float32)
    net, solver = caffepy.Net(path, **settings), open_solver(name, x, np.zeros(args.batch), **settings)
    forward = simulated_gpu.plans.program(net, lambda: net.infer({"data": x}))
    print_row(name, counts(forward), counts(simulated_gpu.plans.program(solver.net, lambda: solver.step(2))))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    usual = ["lenet", "alexnet", "googlenet", "mobilenet_v2", "resnet50"]
    parser.add_argument("nets", nargs="*", default=usual, metavar="NAME", help="of models/benchmarks")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--precision", default="fp16")
    args = parser.parse_args()
    simulated_gpu.install(pytest.MonkeyPatch())
    print_heads("Net", "Forward: launches, chain, GB", "Step: launches, chain, GB")
    for name in args.nets:
        count(name, args)


if __name__ == "__main__":
    main()
