"""Time MultiStageMeanfield beside pydensecrf2 in alternating rounds, and check that they agree. Linux only.

The layer has the published settings: 500x500 pixels, 21 labels and 10 iterations. Both engines build the
bilateral lattice at each run. pydensecrf2 has one thread. It also reports the peak memory of a process that
makes a forward and a backward pass.
"""

import argparse
import multiprocessing
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

import caffepy
from caffepy.formats.netfile import parse_net

LABELS, ITERATIONS = 21, 10
NET = """force_backward: true
input: "unary" input_shape {{ dim: [1, {labels}, {side}, {side}] }}
input: "image" input_shape {{ dim: [1, 3, {side}, {side}] }}
layer {{ name: "crf" type: "MultiStageMeanfield" bottom: "unary" bottom: "unary" bottom: "image" top: "pred"
  multi_stage_meanfield_param {{ num_iterations: {iterations} theta_alpha: 160 theta_beta: 3 theta_gamma: 3
    spatial_filter_weight: 3 bilateral_filter_weight: 5 }} }}"""


def problem(args):
    size = args.side, args.side
    noise = np.random.default_rng(0).normal(0, 3, (LABELS, 16, 16)).astype(np.float32)
    unary = np.stack([Image.fromarray(plane).resize(size, Image.Resampling.BILINEAR) for plane in noise])
    return unary, np.array(Image.open(args.photograph).convert("RGB").resize(size, Image.Resampling.BILINEAR))


def open_net(args):
    text = NET.format(labels=LABELS, side=args.side, iterations=ITERATIONS)
    return caffepy.Net(parse_net(text, "crf.prototxt"), threads=args.threads)


def ours(net, unary, picture):
    return net.forward(unary=unary[None], image=picture.transpose(2, 0, 1)[None])["pred"][0]


def theirs(energy, picture):
    from pydensecrf import densecrf

    crf = densecrf.DenseCRF2D(*picture.shape[1::-1], LABELS)
    crf.setUnaryEnergy(energy)
    crf.addPairwiseGaussian(sxy=3, compat=3, normalization=densecrf.NORMALIZE_AFTER)
    crf.addPairwiseBilateral(sxy=160, srgb=3, rgbim=picture, compat=5, normalization=densecrf.NORMALIZE_AFTER)
    return crf.inference(ITERATIONS)


def both_passes(args):
    net, (unary, picture) = open_net(args), problem(args)
    laps = []
    for _ in range(4):
        ours(net, unary, picture)
        laps.append(timed(lambda: net.backward(pred=unary[None]))[0])
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return min(laps), int(peak.split()[1]) / 1024


def timed(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photograph")
    parser.add_argument("--side", type=int, default=500)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    net, (unary, picture) = open_net(args), problem(args)
    energy = -unary.reshape(LABELS, -1)
    ours(net, unary, picture)
    laps = []
    for _ in range(args.rounds):
        (own, scores), (other, expected) = (
            timed(lambda: ours(net, unary, picture)),
            timed(lambda: theirs(energy, picture)),
        )
        laps.append((own, other))
    powers = np.exp(scores - scores.max(0)).reshape(LABELS, -1)
    errors = np.abs(powers / powers.sum(0) - np.array(expected))
    own, other = (statistics.median(times) for times in zip(*laps, strict=True))
    print(f"caffepy takes {own:.3f} s and pydensecrf2 {other:.3f} s, a ratio of {other / own:.1f}.")
    print(f"No probability differs by more than {errors.max():.0e}.")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        figures = pool.apply(both_passes, [args])
    print("The backward pass takes {:.2f} s, and a process that makes both peaks at {:.0f} MB.".format(*figures))
    sys.exit(not errors.max() < 1e-3)


if __name__ == "__main__":
    main()
