"""One script of `cv2.dnn` calls, under OpenCV 4 alone and under OpenCV 5 with `caffepy.dnn.install()`.

    python benchmarks/opencv_script.py --opencv4 PYTHON CASE...

Run it with a Python that has caffepy and OpenCV 5; without --opencv4, its own OpenCV 4 serves both sides.
A case is a folder with net.prototxt, perhaps weights.caffemodel,
and expected.npz, whose arrays "in/NAME" are the inputs. It compares all outputs, names, ids and FLOPS, and times
setInput and forward together. A figure is the best round's median. With --pyramid each pass has another input size.
"""

import argparse
import os
import pickle
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from racing import TOLERANCE, print_heads, print_row


def script(cv2, case, args):
    cv2.setNumThreads(args.threads)
    weights = case / "weights.caffemodel"
    net = cv2.dnn.readNetFromCaffe(str(case / "net.prototxt"), str(weights) if weights.exists() else "")
    inputs = {key[3:]: array for key, array in np.load(case / "expected.npz").items() if key.startswith("in/")}
    names = net.getUnconnectedOutLayersNames()

    def one_pass(inputs):
        for name, array in inputs.items():
            net.setInput(array, name)
        return net.forward(names)

    outputs = one_pass(inputs)
    random, times = np.random.default_rng(0), []
    while sum(times) < args.seconds:
        if args.pyramid:
            size = random.integers(16, 200, 2)
            inputs = {name: random.random((*x.shape[:2], *size), np.float32) for name, x in inputs.items()}
        started = time.perf_counter()
        one_pass(inputs)
        times.append(time.perf_counter() - started)
    flops = 0 if args.pyramid else net.getFLOPS([x.shape for x in inputs.values()])
    facts = {"names": net.getLayerNames(), "ids": net.getUnconnectedOutLayers().tolist(), "FLOPS": flops}
    return {"outputs": outputs, "facts": facts, "ms": 1e3 * statistics.median(times)}


def lap(args):
    import cv2

    if args.lap == "caffepy":
        import caffepy.dnn

        caffepy.dnn.install()
    try:
        result = script(cv2, args.cases[0], args)
    except cv2.error as error:
        result = {"error": str(error).strip().splitlines()[0][-100:]}
    pickle.dump(result, sys.stdout.buffer)


def start(engine, case, args):
    python = args.opencv4 if engine == "opencv" else sys.executable
    options = ["--threads", str(args.threads), "--seconds", str(args.seconds), *["--pyramid"] * args.pyramid]
    environment = os.environ | {"OPENCV_LOG_LEVEL": "OFF"}
    if engine == "opencv":
        environment.pop("PYTHONPATH", None)
    command = [python, __file__, "--lap", engine, *options, case]
    return pickle.loads(subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=True).stdout)


def distance(ours, theirs):
    """The largest difference, relative to the largest value."""
    return np.abs(ours - theirs).max() / (np.abs(theirs).max() or 1) if ours.shape == theirs.shape else np.inf


def race(case, args):
    """Prints a row and gives the ratio of the times, if OpenCV 4 runs the case."""
    laps = [start("opencv", case, args)]
    if "error" in laps[0]:
        return print(f"{case.name}: OpenCV 4 cannot run it: {laps[0]['error']}", file=sys.stderr)
    laps += [start(("opencv", "caffepy")[at % 2], case, args) for at in range(1, 2 * args.rounds)]
    if "error" in laps[1]:
        sys.exit(f"{case.name}: {laps[1]['error']}")
    theirs, ours = (min(own, key=lambda result: result["ms"]) for own in (laps[::2], laps[1::2]))
    error = max(distance(*pair) for pair in zip(ours["outputs"], theirs["outputs"], strict=True))
    faults = [key for key, fact in theirs["facts"].items() if ours["facts"][key] != fact]
    if faults or not error <= TOLERANCE:
        sys.exit(f"{case.name}: the outputs differ by {error:.0e}, and so do: {faults}")
    ratio = theirs["ms"] / ours["ms"]
    print_row(case.name, ours["ms"], theirs["ms"], f"{ratio:.2f}", f"{error:.0e}")
    return ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="+", type=Path, metavar="CASE")
    parser.add_argument("--opencv4", metavar="PYTHON", default=sys.executable)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.5)
    parser.add_argument("--pyramid", action="store_true")
    parser.add_argument("--lap", choices=("opencv", "caffepy"), help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.lap:
        return lap(args)
    print_heads("Net", "caffepy.dnn", "OpenCV", "Ratio", "Difference")
    ratios = [ratio for case in args.cases if (ratio := race(case, args))]
    return print(f"\n- The geometric mean is {statistics.geometric_mean(ratios):.2f}.")


if __name__ == "__main__":
    main()
