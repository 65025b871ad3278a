"""Asking for a GPU that cannot be had."""

import sys
from pathlib import Path

import pytest
from support import build, call, layer, source
from training_support import write_solver

import caffepy
from caffepy.backends.cuda import device

pytestmark = pytest.mark.usefixtures("training_folder")
NET = source("x", 2) + layer("ReLU", "y", "x")


def without_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)


def failing(status, driver):
    def arrange(monkeypatch):
        runtime = pytest.importorskip("cupy").cuda.runtime

        def count():
            raise runtime.CUDARuntimeError(status)

        monkeypatch.setattr(runtime, "getDeviceCount", count)
        monkeypatch.setattr(runtime, "driverGetVersion", lambda: driver)

    return arrange


def without_cudnn(monkeypatch):
    monkeypatch.setattr(pytest.importorskip("cupy").cuda.runtime, "getDeviceCount", lambda: 1)
    from cuda import pathfinder

    def load(name, real=pathfinder.load_nvidia_dynamic_lib):
        if name == "cudnn":
            raise pathfinder.DynamicLibNotFoundError(name)
        return real(name)

    monkeypatch.setattr(pathfinder, "load_nvidia_dynamic_lib", load)
    device.library.cache_clear()


@pytest.mark.parametrize(
    ("arrange", "cause", "fix"),
    [
        (without_cupy, "needs CuPy", '".[cuda13]"'),
        (failing(35, 0), "no NVIDIA driver", "install one"),
        (failing(35, 12040), "for CUDA 12", '".[cuda12]"'),
        (failing(100, 13000), "sees no GPU", "CUDA_VISIBLE_DEVICES"),
        (without_cudnn, "library cudnn", "pip install"),
    ],
)
def test_a_demand_is_an_error_and_a_wish_falls_back(arrange, cause, fix, monkeypatch):
    monkeypatch.setattr(device, "_devices", {})
    arrange(monkeypatch)
    Path("relu.prototxt").write_text(NET)
    error = call("run relu.prototxt --device cuda", 1).stderr
    assert cause in error
    assert fix in error
    with pytest.warns(UserWarning, match=cause):
        caffepy.set_mode_gpu()
    assert caffepy.get_device() == build(NET).settings.device == "cpu"
    log = call(f"train {write_solver('solver_mode: GPU max_iter: 1')}").stderr
    assert cause in log
    assert "training on the CPU" in log


def test_a_bad_number_names_the_good_ones(gpu):
    for ask in (lambda: build(NET, device="cuda:99"), lambda: caffepy.set_device(99)):
        with pytest.raises(caffepy.DeviceError, match="no GPU number 99\nhelp: this machine has cuda:0"):
            ask()
    assert caffepy.get_device() == "cuda:0"
