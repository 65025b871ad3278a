"""Time a step of SGD beside PyTorch, in alternating rounds, and check that the first gradients agree.

The step has momentum and weight decay. PyTorch is eager, with its fused optimiser and the better of its two memory
layouts. The error is that of the median layer's gradient against float64: deep nets with batch statistics amplify
rounding, so caffepy's may be up to twice PyTorch's own.
"""

import argparse
import statistics
import sys

import numpy as np
import torch
from racing import MODELS, TOLERANCE, print_heads, print_row, race
from seeding import input_shape
from solving import DECAY, MOMENTUM, RATE, open_solver
from torch_twin import Twin


def first_gradients(solver):
    """Those of the first step that fp16 does not skip."""
    found = {}
    solver.add_callback(bool, lambda: found.update({name: x[0].diff.copy() for name, x in solver.net.params.items()}))
    while not (found and all(np.isfinite(x).all() for x in found.values())):
        solver.step(1)
    return found


def distance(got, want):
    return np.linalg.norm(got.ravel() - want.ravel()) / np.linalg.norm(want)


def gradient_error(found, exact):
    return statistics.median(distance(found[name], x) for name, x in exact.items())


def optimiser_of(twin):
    return torch.optim.SGD(twin.parameters(), RATE, momentum=MOMENTUM, weight_decay=DECAY, fused=True)


class Peer:
    def __init__(self, net, x, labels, dtype=torch.float32, layout=torch.contiguous_format):
        self.twin, self.x = (each.to(dtype, memory_format=layout) for each in (Twin(net), torch.tensor(x)))
        self.labels, self.optimiser = torch.tensor(labels), optimiser_of(self.twin)

    def step(self):
        self.optimiser.zero_grad()
        torch.nn.functional.cross_entropy(self.twin(self.x), self.labels).backward()
        self.optimiser.step()

    def first_gradients(self):
        self.step()
        return {name: own[0].grad.numpy() for name, own in self.twin.learned.items()}


def measure(name, batch, args):
    x = np.random.default_rng(1).standard_normal((batch, *input_shape(MODELS / f"{name}.prototxt")), np.float32)
    labels = np.arange(batch) % 10
    checked, solver = (open_solver(name, x, labels, threads=args.threads) for _ in range(2))
    exact = Peer(solver.net, x, labels, torch.float64).first_gradients()
    peers = {
        layout: Peer(solver.net, x, labels, layout=layout) for layout in (torch.contiguous_format, torch.channels_last)
    }
    ours = gradient_error(first_gradients(checked), exact)
    theirs = max(gradient_error(peer.first_gradients(), exact) for peer in peers.values())
    if not ours <= max(TOLERANCE, 2 * theirs):
        sys.exit(f"{name}: caffepy's gradients are {ours:.1e} from float64, and PyTorch's {theirs:.1e}")
    solver.step(2)
    runs = {"caffepy": lambda: solver.step(1), **{layout: peer.step for layout, peer in peers.items()}}
    times = race(runs, args.rounds, args.seconds)
    own, other = times.pop("caffepy"), min(times.values())
    print_row(name, batch, own, other, f"{other / own:.2f}", f"{ours:.0e}, {theirs:.0e}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    usual = ["lenet:64", "cifar10_quick:100", "resnet50:8", "mobilenet_v2:8"]
    parser.add_argument("nets", nargs="*", default=usual, metavar="NAME:BATCH", help="of models/benchmarks")
    for name, default in {"threads": 2, "rounds": 3, "seconds": 1.5}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    print_heads("Net", "Batch", "caffepy", "PyTorch", "Ratio", "Errors")
    for name, batch in (net.split(":") for net in args.nets):
        measure(name, int(batch), args)


if __name__ == "__main__":
    main()
