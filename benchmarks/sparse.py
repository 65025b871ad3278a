"""Time nets with pruned weights beside the same nets unpruned, in alternating rounds.

Weights are seeded, and each Convolution and InnerProduct layer loses its smallest. A pruning is a
fraction such as 0.9, a pattern such as 2:4, or `uneven`: a fraction from 0.3 to 0.99 for each layer,
with some outputs keeping far more weights than others. Outputs are checked against the float64
reference. A time is the best round's median.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np
from processes import seeded_input
from racing import TOLERANCE, race

import caffepy
from caffepy.tools.weights import invent_missing


def keep(weights, pruning, random):
    sizes = np.abs(weights).reshape(len(weights), -1)
    if ":" in pruning:
        kept, run = map(int, pruning.split(":"))
        if sizes.shape[1] % run:
            return np.ones(weights.shape, bool)
        return (np.argsort(np.argsort(-sizes.reshape(-1, run))) < kept).reshape(weights.shape)
    if pruning == "uneven":
        sizes, pruning = sizes * random.lognormal(0, 0.5, (len(sizes), 1)), random.uniform(0.3, 0.99)
    return (sizes >= np.quantile(sizes, float(pruning))).reshape(weights.shape)


def prepared(path, pruning, threads):
    """The net, and an input."""
    net, random = caffepy.Net(path), np.random.default_rng(0)
    invent_missing(net, 0)
    for layer in net.layers:
        if pruning and layer.type in ("Convolution", "InnerProduct"):
            layer.blobs[0].data *= keep(layer.blobs[0].data, pruning, random)
    x = seeded_input(net)
    fresh = caffepy.Net(path, threads=threads)
    fresh.share_with(net)
    return fresh, x


def outputs_error(net, path, x):
    reference = caffepy.Net(path, precision="fp64")
    reference.share_with(net)
    ours, expected = (np.concatenate([*each.infer({net.inputs[0]: x}).values()], None) for each in (net, reference))
    return np.linalg.norm(ours - expected) / np.linalg.norm(expected)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("nets", nargs="+", metavar="NET.prototxt[:BATCH]")
    parser.add_argument("--prunings", default="0.9", help="separated by commas")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.3)
    args = parser.parse_args()
    agreed = True
    for name in args.nets:
        path, _, batch = name.partition(":")
        dense, x = prepared(path, None, args.threads)
        x = np.random.default_rng(1).standard_normal((int(batch or 1), *x.shape[1:]), np.float32)
        dense.infer({dense.inputs[0]: x})
        for pruning in args.prunings.split(","):
            pruned, _ = prepared(path, pruning, args.threads)
            error = outputs_error(pruned, path, x)
            agreed &= error <= TOLERANCE
            runs = {net: partial(net.forward, **{net.inputs[0]: x}) for net in (dense, pruned)}
            before, after = race(runs, args.rounds, args.seconds).values()
            print(
                f"{Path(path).stem:16} batch {len(x):<3} {pruning:7} dense {before:8.3f} ms  pruned {after:8.3f} ms  "
                f"{before / after:5.2f}x  error {error:.0e}{'' if error <= TOLERANCE else ' FAILED'}",
                flush=True,
            )
    sys.exit(not agreed)


if __name__ == "__main__":
    main()
