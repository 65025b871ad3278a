"""What is bundled in models/."""

import json
import re
import runpy
from pathlib import Path

from support import ROOT, call

import caffepy

LENET, BENCHMARKS = ROOT / "models" / "fashion_lenet", ROOT / "models" / "benchmarks"


def test_the_demo_classifies_and_trains(monkeypatch):
    monkeypatch.chdir(LENET)
    results = json.loads(call("run lenet.prototxt samples --json").stdout)
    assert len(results) == 5
    for result in results:
        assert result["outputs"]["prob"]["classes"][0]["label"].lower() == Path(result["input"]).stem.replace("_", " ")
    assert json.loads(call("test train.prototxt -w lenet.caffemodel --iterations 4 --json").stdout)["accuracy"] > 0.85
    accuracies = [float(x) for x in re.findall(r"accuracy = (\S+)", call("train demo_solver.prototxt").stderr)]
    assert accuracies[0] < 0.3 < 0.7 < accuracies[-1]


def test_the_benchmark_nets_are_fresh_and_of_their_known_sizes():
    for name, text in runpy.run_path(BENCHMARKS / "generate.py")["prototxts"]():
        assert (BENCHMARKS / name).read_text() == text
    for name, count in {
        "alexnet": 60_965_224,
        "vgg16": 138_357_544,
        "squeezenet11": 1_235_496,
        "lenet": 431_080,
    }.items():
        assert (
            sum(x.count for blobs in caffepy.Net(BENCHMARKS / f"{name}.prototxt").params.values() for x in blobs)
            == count
        )
