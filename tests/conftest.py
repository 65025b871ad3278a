import importlib.util
import os
import shutil
from pathlib import Path

import pytest
from training_support import make_database

from caffepy import settings
from caffepy.backends import devices

GPUS = ["simulated", pytest.param("real", marks=pytest.mark.gpu)]


@pytest.fixture(scope="session", autouse=True)
def _private_settings(tmp_path_factory):
    """Compile every kernel afresh, and leave the user's cache and settings out of it."""
    for name in [name for name in os.environ if name.startswith("CAFFEPY_")]:
        del os.environ[name]
    os.environ["CAFFEPY_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def training_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_database()
    Path("out").mkdir()


def _use_gpu(kind, request, monkeypatch):
    """Nets then run on it by default, in strict float32."""
    if kind == "simulated":
        if not (importlib.util.find_spec("cupy") and shutil.which("g++")):
            pytest.skip("the simulated GPU needs a CUDA extra and g++")
        import simulated_gpu

        simulated_gpu.install(monkeypatch)
        monkeypatch.setenv("CAFFEPY_CACHE_DIR", os.path.join(os.environ["CAFFEPY_CACHE_DIR"], kind))
    elif error := devices.obstacle():
        (pytest.fail if request.config.option.markexpr == "gpu" else pytest.skip)(f"no GPU: {error.message}")
    monkeypatch.setattr(settings, "default_device", "cuda:0")
    monkeypatch.setenv("CAFFEPY_PRECISION", "fp32")


@pytest.fixture(params=GPUS)
def gpu(request, monkeypatch):
    _use_gpu(request.param, request, monkeypatch)
    return request.param


@pytest.fixture(params=["cpu", *GPUS])
def each_device(request, monkeypatch):
    if request.param != "cpu":
        _use_gpu(request.param, request, monkeypatch)


@pytest.fixture
def simulation(request, monkeypatch):
    """For tests that watch or hinder the device."""
    _use_gpu("simulated", request, monkeypatch)
    return importlib.import_module("simulated_gpu")
