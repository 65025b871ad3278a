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
from racing import TOLERANCE, free_the_peers, print_heads, print_row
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
        """Each engine's best figures."""
        laps = [[self.lap(engine, task) for engine in ENGINES] for _ in range(self.args.rounds)]
        ours, theirs = (np.load(self.folder / f"{engine}.npy") for engine in ENGINES)
        error = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs) if ours.shape == theirs.shape else np.inf
        if not error <= TOLERANCE:
            raise RuntimeError(f"the outputs differ by {error:.1e}")
        return [{key: min(lap[key] for lap in own) for key in own[0]} for own in zip(*laps, strict=True)]


def pyramid(subject):
    ours, theirs = (figures["median_ms"] for figures in subject.rounds("pyramid"))
    return {"caffepy": ours, "OpenCV": theirs, "Ratio": f"{theirs / ours:.2f}"}


def start(subject):
    subject.lap("caffepy", "once")
    ours, theirs = subject.rounds("once")
    with tempfile.TemporaryDirectory() as empty:
        cold = subject.lap("caffepy", "once", CAFFEPY_CACHE_DIR=empty)
    times = {"caffepy": ours, "With an empty kernel cache": cold, "OpenCV": theirs}
    peaks = {"caffepy's memory": round(ours["peak_mb"]), "OpenCV's": round(theirs["peak_mb"])}
    return {name: f"{figures['first_s']:.2f}" for name, figures in times.items()} | peaks


def sharing(subject):
    """By the mean, since a median would hide the passes during which a process waits for a core."""
    alone, together = [], []
    for _ in range(subject.args.rounds):
        alone.append(subject.lap("caffepy", "repeat")["mean_ms"])
        pair = [subject.start("caffepy", "repeat") for _ in range(2)]
        together.append(max(subject.finish(*started)["mean_ms"] for started in pair))
    alone, together = statistics.median(alone), statistics.median(together)
    return {"Alone": alone, "The slower of two": together, "Ratio": f"{together / alone:.2f}"}


MEASURES = {measure.__name__: measure for measure in (start, pyramid, sharing)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=MEASURES)
    parser.add_argument("nets", nargs="+", metavar="NET.prototxt")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1)
    args = parser.parse_args()
    free_the_peers()
    for path in map(Path, args.nets):
        with tempfile.TemporaryDirectory() as folder:
            figures = MEASURES[args.measure](Subject(path, Path(folder), args))
        if path == Path(args.nets[0]):
            print_heads("Net", *figures)
        print_row(path.parent.name if path.stem == "net" else path.stem, *figures.values())


if __name__ == "__main__":
    main()
