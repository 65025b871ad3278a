"""How many times as fast nets are with pruned weights as unpruned, in alternating rounds.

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
from racing import TOLERANCE, print_heads, print_row, race
from seeding import seed_weights

import caffepy


def prepared(path, pruning, threads):
    net, fresh = caffepy.Net(path), caffepy.Net(path, threads=threads)
    seed_weights(net, pruning)
    fresh.share_with(net)
    return fresh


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
    prunings = args.prunings.split(",")
    print_heads("Net", *prunings)
    for name in args.nets:
        path, _, batch = name.partition(":")
        dense, ratios = prepared(path, None, args.threads), []
        shape = int(batch or 1), *dense.blobs[dense.inputs[0]].shape[1:]
        dense.infer({dense.inputs[0]: (x := np.random.default_rng(1).standard_normal(shape, np.float32))})
        for pruning in prunings:
            pruned = prepared(path, pruning, args.threads)
            if not (error := outputs_error(pruned, path, x)) <= TOLERANCE:
                sys.exit(f"{name} at {pruning} is {error:.1e} from float64")
            runs = {net: partial(net.forward, **{net.inputs[0]: x}) for net in (dense, pruned)}
            before, after = race(runs, args.rounds, args.seconds).values()
            ratios.append(f"{before / after:.2f}")
        print_row(Path(path).stem + f":{batch}" * bool(batch), *ratios)


if __name__ == "__main__":
    main()
