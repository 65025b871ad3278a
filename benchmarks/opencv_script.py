"""One script of `cv2.dnn` calls, under OpenCV 4 alone and under OpenCV 5 with `caffepy.dnn.install()`.

    python benchmarks/opencv_script.py --opencv4 PYTHON CASE...

Run it with a Python that has caffepy and OpenCV 5. A case is a folder with net.prototxt, perhaps weights.caffemodel,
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

TOLERANCE = 1e-4


def script(cv2, case, args):
    cv2.setNumThreads(args.threads)
    weights = case / "weights.caffemodel"
    started = time.perf_counter()
    net = cv2.dnn.readNetFromCaffe(str(case / "net.prototxt"), str(weights) if weights.exists() else "")
    inputs = {key[3:]: array for key, array in np.load(case / "expected.npz").items() if key.startswith("in/")}
    names = net.getUnconnectedOutLayersNames()

    def one_pass(inputs):
        for name, array in inputs.items():
            net.setInput(array, name)
        return net.forward(names)

    outputs = one_pass(inputs)
    first = time.perf_counter() - started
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
    return {"outputs": outputs, "facts": facts, "ms": 1e3 * statistics.median(times), "first_ms": 1e3 * first}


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
    """A line of text, the ratio of the times, and whether the results agree."""
    laps = [start("opencv", case, args)]
    if "error" in laps[0]:
        return f"OpenCV 4 cannot run it: {laps[0]['error']}", None, True
    laps += [start(("opencv", "caffepy")[at % 2], case, args) for at in range(1, 2 * args.rounds)]
    if "error" in laps[1]:
        return f"FAILED: {laps[1]['error']}", None, False
    theirs, ours = (min(own, key=lambda result: result["ms"]) for own in (laps[::2], laps[1::2]))
    error = max(distance(*pair) for pair in zip(ours["outputs"], theirs["outputs"], strict=True))
    faults = [key for key, fact in theirs["facts"].items() if ours["facts"][key] != fact]
    faults += [] if error <= TOLERANCE else ["outputs"]
    ratio = theirs["ms"] / ours["ms"]
    line = f"caffepy {ours['ms']:7.3f} ms  OpenCV {theirs['ms']:7.3f} ms  {ratio:5.2f}x  error {error:.0e}"
    line += f"  first result {ours['first_ms']:4.0f} and {theirs['first_ms']:4.0f} ms"
    return line + "".join(f"  DIFFERENT {fault}" for fault in faults), ratio, not faults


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
    ratios, all_agree = [], True
    for case in args.cases:
        line, ratio, agrees = race(case, args)
        ratios += [ratio] if ratio else []
        all_agree &= agrees
        print(f"{case.name:28} {line}", flush=True)
    if ratios:
        print(f"geometric mean {statistics.geometric_mean(ratios):.2f}x")
    return not all_agree


if __name__ == "__main__":
    sys.exit(main())
