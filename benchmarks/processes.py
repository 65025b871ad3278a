"""Time caffepy beside OpenCV 4, in alternating rounds, and check that their outputs agree. Linux only.

start    from process start to the first result, with a warm and a cold kernel cache; peak memory
pyramid  a fully convolutional net on sizes that it has not seen
sharing  two caffepy processes at once, against one alone

Nets get seeded weights. A figure is the best of the rounds. docs/performance.md has the results.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from racing import TOLERANCE, free_the_peers
from seeding import pictures, seed_weights

import caffepy

ENGINES = ("caffepy", "opencv")


def seeded_input(net):
    """Seeds the weights too, at batch 1."""
    blob = net.blobs[net.inputs[0]]
    blob.reshape(1, *blob.shape[1:])
    net.reshape()
    seed_weights(net)
    return pictures(net, 2)[net.inputs[0]]


class Subject:
    def __init__(self, path, folder, args):
        self.folder, self.args = folder, args
        net = caffepy.Net(path)
        np.save(folder / "x.npy", seeded_input(net))
        net.save(folder / "weights.caffemodel")
        makers = {top: layer for layer, tops in net.top_names.items() for top in tops}
        (folder / "x.json").write_text(json.dumps([makers[top] for top in net.outputs]))
        self.files = [path, folder / "weights.caffemodel", folder / "x.npy"]

    def start(self, engine, task, **variables):
        arguments = [engine, task, *self.files, self.folder / f"{engine}.npy", self.args.threads, self.args.seconds]
        command = [sys.executable, Path(__file__).with_name("lap.py"), *map(str, arguments)]
        return time.time(), subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | variables)

    def finish(self, started, process):
        output = process.communicate()[0]
        if process.returncode:
            raise RuntimeError(f"{process.args[2]} failed")
        figures = json.loads(output)
        return figures | {"first_s": figures["first_result_at"] - started}

    def lap(self, engine, task, **variables):
        return self.finish(*self.start(engine, task, **variables))

    def rounds(self, task):
        """Each engine's best figures, and how far apart their outputs are."""
        laps = [[self.lap(engine, task) for engine in ENGINES] for _ in range(self.args.rounds)]
        ours, theirs = (np.load(self.folder / f"{engine}.npy") for engine in ENGINES)
        error = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs) if ours.shape == theirs.shape else np.inf
        if not error <= TOLERANCE:
            raise RuntimeError(f"the outputs differ by {error:.1e}")
        return *({key: min(lap[key] for lap in own) for key in own[0]} for own in zip(*laps, strict=True)), error


def race(subject, task):
    ours, theirs, error = subject.rounds(task)
    ratio = theirs["median_ms"] / ours["median_ms"]
    return (
        f"caffepy {ours['median_ms']:8.2f} ms  OpenCV {theirs['median_ms']:8.2f} ms  {ratio:5.2f}x  error {error:.0e}",
        ratio,
    )


def start(subject):
    subject.lap("caffepy", "once")
    ours, theirs, _ = subject.rounds("once")
    with tempfile.TemporaryDirectory() as empty:
        cold = subject.lap("caffepy", "once", CAFFEPY_CACHE_DIR=empty)
    return (
        f"caffepy {ours['first_s']:.3f} s (cold {cold['first_s']:.2f} s) {ours['peak_mb']:5.0f} MB  "
        f"OpenCV {theirs['first_s']:.3f} s {theirs['peak_mb']:5.0f} MB"
    ), theirs["first_s"] / ours["first_s"]


def sharing(subject):
    """By the mean, since a median would hide the passes during which a process waits for a core."""
    alone, together = [], []
    for _ in range(subject.args.rounds):
        alone.append(subject.lap("caffepy", "repeat")["mean_ms"])
        pair = [subject.start("caffepy", "repeat") for _ in range(2)]
        together.append(max(subject.finish(*started)["mean_ms"] for started in pair))
    alone, together = statistics.median(alone), statistics.median(together)
    return f"alone {alone:7.2f} ms  the slower of two {together:7.2f} ms  {together / alone:.2f}x", together / alone


MEASURES = {
    "start": start,
    "pyramid": lambda subject: race(subject, "pyramid"),
    "sharing": sharing,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=MEASURES)
    parser.add_argument("nets", nargs="+", metavar="NET.prototxt")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1)
    args = parser.parse_args()
    free_the_peers()
    ratios = []
    for path in args.nets:
        with tempfile.TemporaryDirectory() as folder:
            try:
                line, ratio = MEASURES[args.measure](Subject(path, Path(folder), args))
                ratios.append(ratio)
            except RuntimeError as error:
                line = f"FAILED: {str(error).splitlines()[0]}"
        print(f"{Path(path).parent.name if Path(path).stem == 'net' else Path(path).stem:24} {line}", flush=True)
    if ratios:
        print(f"geometric mean {statistics.geometric_mean(ratios):.2f}x")
    sys.exit(len(ratios) < len(args.nets))


if __name__ == "__main__":
    main()
