"""The cases recorded from real Caffe; conformance/README.md describes them."""

import csv
import json
import shutil

import numpy as np
import pytest
from conformance import check
from support import CASES, PUBLIC, needs_public

import caffepy

NAMES = [f"{suite}/{case}" for suite, case in check.discover(CASES)]


def run_case(folder, tmp_path, monkeypatch):
    if any(folder.glob("*/CURRENT")):
        pytest.importorskip("plyvel")
    copy = shutil.copytree(folder, tmp_path / "case", copy_function=shutil.copyfile)
    monkeypatch.chdir(copy)
    monkeypatch.syspath_prepend(copy)
    settings = check.settings(folder)
    verdict = check.Verdict(settings)
    run = check.run_solver if (folder / "solver.prototxt").exists() else check.run_net
    (check.run_error if "must_mention" in settings else run)(caffepy, settings, verdict)
    assert verdict.compared
    assert not verdict.problems


@pytest.mark.parametrize("precision", ["fp32", "fp64"])
@pytest.mark.parametrize("name", NAMES)
def test_case(name, precision, tmp_path, monkeypatch):
    monkeypatch.setenv("CAFFEPY_PRECISION", precision)
    run_case(CASES / name, tmp_path, monkeypatch)


@pytest.mark.parametrize("precision", ["fp32", "fp64"])
@pytest.mark.parametrize("name", NAMES)
def test_case_on_a_gpu(name, precision, gpu, tmp_path, monkeypatch):
    """fp64 runs the array definitions on CuPy."""
    test_case(name, precision, tmp_path, monkeypatch)


@needs_public
@pytest.mark.parametrize("folder", sorted(PUBLIC.glob("*/*/case.json")), ids=lambda path: path.parent.name)
def test_published_model(folder, tmp_path, monkeypatch):
    run_case(folder.parent, tmp_path, monkeypatch)


def _tf32_case(path):
    # Rounding the operands of any one of its convolutions to TF32 moves its output by up to 3e-3.
    sensitive = pytest.mark.xfail(path.parent.name == "mobilenet_yolo_lanes", reason="TF32 itself misses the target")
    return pytest.param(path.parent, marks=sensitive, id=path.parent.name)


@needs_public
@pytest.mark.parametrize("folder", [*map(_tf32_case, sorted(PUBLIC.glob("models/*/case.json")))])
def test_published_model_in_tf32(folder, gpu):
    with np.load(folder / "expected.npz") as arrays:
        inputs = {key[3:]: arrays[key] for key in arrays if key.startswith("in/")}
    files = folder / "net.prototxt", folder / check.settings(folder).get("weights", "weights.caffemodel")
    nets = caffepy.Net(*files, precision="tf32"), caffepy.Net(*files, precision="fp64", device="cpu")
    # Which boxes survive is no continuous function, so of a detector it is the offsets and scores of all boxes.
    last = nets[0].layers[-1]
    names = last.spec.bottom[:2] if last.type == "DetectionOutput" else None
    ours, exact = (net.infer(inputs, names) for net in nets)
    for name, want in exact.items():
        assert np.linalg.norm(ours[name] - want) <= 2e-3 * np.linalg.norm(want), name


def published_deploy_nets():
    if not PUBLIC.is_dir():
        return []
    with open(PUBLIC / "prototxt" / "index.tsv", encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [
            row
            for row in rows
            if row["kind"] == "deploy" and row["shapes_from"] == "caffe-1.0" and row["output_shapes"]
        ]


@needs_public
@pytest.mark.parametrize("row", published_deploy_nets(), ids=lambda row: row["file"])
def test_published_net_has_caffes_shapes(row):
    net = caffepy.Net(PUBLIC / "prototxt" / row["file"])
    assert {name: list(net.blobs[name].shape) for name in net.outputs} == json.loads(row["output_shapes"])
