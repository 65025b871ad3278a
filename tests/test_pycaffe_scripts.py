"""Whole scripts give what they gave under the real pycaffe."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from support import assert_close

import caffepy

SCRIPTS = Path(__file__).with_name("pycaffe_scripts")


@pytest.fixture
def run_script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(SCRIPTS)
    monkeypatch.setattr(caffepy.Solver, "watcher_makers", [])
    return lambda name: runpy.run_path(str(SCRIPTS / f"{name}.py"), run_name="__main__")


@pytest.mark.parametrize("name", sorted(path.stem for path in SCRIPTS.glob("use_*.py")))
def test_script(name, run_script):
    run_script(name)
    with np.load("results.npz") as results, np.load(SCRIPTS / "recorded" / f"{name}.npz") as recorded:
        assert sorted(results) == sorted(recorded)
        for key, want in recorded.items():
            if want.dtype.kind == "f":
                assert results[key].dtype == want.dtype, key
                assert_close(results[key], want, what=key)
            else:
                assert results[key].tolist() == want.tolist(), key


def test_predict_averages_ten_crops(run_script):
    names = run_script("use_picture_nets")
    with np.load(SCRIPTS / "recorded" / "use_picture_nets.npz") as recorded:
        assert_close(names["classifier"].predict(iter(names["images"])), recorded["ten crops"])
