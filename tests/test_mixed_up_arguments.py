"""A slip in a command gives an error that explains it, and costs no file."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, call, layer, source
from training_support import BODY, write_solver

import caffepy


@pytest.fixture
def lenet(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "models" / "fashion_lenet", tmp_path / "lenet"))
    call("convert weights lenet.caffemodel weights.npz")
    shutil.copy("lenet.caffemodel", "weights.bin")
    np.savez("in.npz", data=np.zeros((1, 1, 28, 28)))


@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ("convert net lenet.prototxt {}", "lenet.caffemodel"),
        ("convert net lenet.prototxt {}", "weights.bin"),
        ("convert net lenet.prototxt f.prototxt --fold -w lenet.caffemodel --weights-out {}", "train.prototxt"),
        ("convert weights lenet.caffemodel {} --format npz", "lenet.prototxt"),
        ("convert mean train_lmdb {}", "lenet.caffemodel"),
        ("convert mean train_lmdb {}", "train_lmdb/data.mdb"),
        ("train demo_solver.prototxt --metrics {}", "train.prototxt"),
        ("run lenet.prototxt {0} -w lenet.caffemodel -o {0}", "in.npz"),
        ("run lenet.prototxt samples -w {0} -o ./{0}", "weights.npz"),
    ],
)
def test_an_output_replaces_no_file_of_another_kind_and_no_input(command, victim, lenet):
    before = Path(victim).read_bytes()
    assert "would be overwritten" in call(command.format(victim), 1).stderr
    assert Path(victim).read_bytes() == before


def test_a_result_still_replaces_the_last_one(lenet):
    for command in (
        "convert net lenet.prototxt new",
        "convert mean test_lmdb mean.bin",
        "convert mean test_lmdb m.npy",
    ):
        assert call(command).stdout == call(command).stdout


def test_inspect_takes_no_solver_state_for_a_blob(training_folder):
    caffepy.get_solver(write_solver("max_iter: 1")).solve()
    assert "holds no weights" in call("inspect out/s_iter_1.solverstate", 1).stderr


def test_a_test_net_on_other_data_says_so(training_folder):
    inputs = [source("data", 1, channels, 6, 6) for channels in (3, 1)]
    inputs = [text[:-2] + f"include {{ phase: {x} }} }}" for text, x in zip(inputs, ("TRAIN", "TEST"), strict=True)]
    solver = write_solver("test_iter: 1 test_interval: 1", "".join(inputs) + source("label", 1) + BODY)
    assert "(1, 1, 6, 6), and the TRAIN net's (1, 3, 6, 6)" in call(f"train {solver}", 1).stderr


def test_time_counts_the_samples_of_a_data_layer(lenet):
    facts = json.loads(call("time train.prototxt -w lenet.caffemodel --iterations 2 --json").stdout)
    assert facts["samples_per_second"] * facts["median_ms"] == pytest.approx(100 * 1e3)


@pytest.mark.skipif(sys.platform == "win32", reason="it cannot catch SIGTERM")
def test_sigterm_leaves_no_partial_file(tmp_path):
    (tmp_path / "net.prototxt").write_text(source("x", 1, 1) + layer("TanH", "y", "x"))
    np.save(tmp_path / "x.npy", np.zeros((10**6, 1), np.float32))
    command = [sys.executable, "-m", "caffepy", "run", "net.prototxt", "x.npy", "-o", "y.npz"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as job:
        while not list(tmp_path.glob(".y.npz*")):
            assert job.poll() is None
            time.sleep(0.02)
        time.sleep(0.1)
        job.terminate()
    assert job.returncode == 128 + signal.SIGTERM
    assert sorted(path.name for path in tmp_path.iterdir()) == ["net.prototxt", "x.npy"]
