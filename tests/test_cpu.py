"""The compiled back end's numerics, targets, threads and cache."""

import os
import threading

import llvmlite.binding as llvm
import numpy as np
import pytest
from random_nets import RandomNet
from support import assert_close, build, layer, randomise, run_python, source

from caffepy.backends.cpu import threads
from caffepy.backends.cpu.jit import target
from caffepy.backends.cpu.jit.compiler import Kernel

BUSY = (
    source("x", 1, 32, 40, 40)
    + layer("Convolution", "a", "x", "convolution_param { num_output: 32 kernel_size: 3 }")
    + layer("ReLU", "y", "a")
)
START = f"""
import numpy as np, os
from support import build, randomise
net = randomise(build({BUSY!r}, threads=2))
expected = net.forward()["y"].copy()
"""
EXTREMES = [0, np.inf, -np.inf, np.nan, 1e-42, 1e38, -1e38, 88.7, 88.8, -87, -103, -200, 0.3, -0.3]


@pytest.mark.parametrize("isa", list(target.available()))
@pytest.mark.parametrize(
    ("kind", "fields", "function"),
    [
        ("Exp", "", np.exp),
        ("Log", "", np.log),
        ("TanH", "", np.tanh),
        ("Sigmoid", "", lambda x: 1 / (1 + np.exp(-x))),
        ("Power", "power_param { power: -0.75 }", lambda x: np.abs(x) ** -0.75 * np.where(x < 0, np.nan, 1)),
        ("Power", "power_param { power: 0.125 }", lambda x: np.abs(x) ** 0.125 * np.where(x < 0, np.nan, 1)),
        ("Power", "power_param { power: 3 }", lambda x: x**3),
        ("ReLU", "", lambda x: np.maximum(x, 0)),
    ],
)
def test_elementary_functions(kind, fields, function, isa, monkeypatch):
    monkeypatch.setenv("CAFFEPY_ISA", isa)
    magnitudes = np.geomspace(1e-20, 100, 5000)
    x = np.concatenate([magnitudes, -magnitudes, np.linspace(0.9, 1.1, 999), EXTREMES]).astype(np.float32)
    with np.errstate(all="ignore"):
        expected = function(x.astype(np.float64)).astype(np.float32)
    y = build(source("x", len(x)), layer(kind, "y", "x", fields)).forward(x=x)["y"]
    np.testing.assert_allclose(y, expected, rtol=1e-6, atol=2e-38)


def test_nan_passes_a_fused_relu_and_loses_in_max_pooling():
    """Both as in Caffe."""
    convolution = layer(
        "Convolution", "c", "x", "convolution_param { num_output: 1 kernel_size: 1 weight_filler { value: 1 } }"
    )
    net = build(
        source("x", 1, 1, 2, 3),
        convolution,
        layer("ReLU", "r", "c"),
        layer("Pooling", "y", "r", "pooling_param { kernel_size: 2 }"),
    )
    outputs = net.forward(["r"], x=[[[[np.nan, -1, 2], [3, 0, np.nan]]]])
    np.testing.assert_array_equal(outputs["r"], [[[[np.nan, 0, 2], [3, 0, np.nan]]]])
    assert outputs["y"].tolist() == [[[[3, 2]]]]


def test_the_callers_floating_point_mode_is_left_alone():
    randomise(build(BUSY)).forward()
    assert np.float32(1e-38) / np.float32(100) > 0


def test_long_sums_stay_accurate():
    net = build(source("x", 3_000_000), layer("Reduction", "y", "x", "reduction_param { operation: MEAN }"))
    assert net.forward(x=np.full(3_000_000, 0.1))["y"] == pytest.approx(0.1, rel=5e-6)


def test_every_kernel_compiles_for_arm(monkeypatch):
    """The nets are planned as for NEON's lanes and registers, but not run."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    wanted = {(kernel, ()) for kernel in vars(threads).values() if isinstance(kernel, Kernel)}
    monkeypatch.setattr(target, "chosen", lambda: target.NEON)
    monkeypatch.setattr(Kernel, "_load", lambda kernel, _, static: wanted.add((kernel, static)) or 0)
    monkeypatch.setattr(threads, "run", lambda job, count: None)
    for seed in range(12):
        randomise(build(RandomNet(seed).text)).forward()
    sources = source("loc", 1, 8), source("conf", 1, 4), source("priors", 1, 2, 8)
    build(
        *sources,
        layer("DetectionOutput", "y", "loc conf priors", "detection_output_param { num_classes: 2 }"),
        layer("Softmax", "p", "loc"),
        layer("InnerProduct", "row", "loc", "inner_product_param { num_output: 9 }"),
    ).infer({}, ["p", "row"])
    for kernel, static in wanted:
        code = kernel.object_code("kernel", target.NEON, static)
        assert (code[:4], code[18]) == (b"\x7fELF", 183), "an object file for AArch64"
    assert len({kernel for kernel, _ in wanted}) >= 15


def test_python_threads_share_the_workers_and_a_net():
    shared = randomise(build(BUSY, threads=3))
    x = shared.blobs["x"].data.copy()
    expected = [shared.infer({"x": x * factor})["y"] for factor in range(4)]
    agreed = []

    def work(factor):
        net = shared if factor % 2 else randomise(build(BUSY, threads=3))
        agreed.extend(np.array_equal(net.infer({"x": x * factor})["y"], expected[factor]) for _ in range(100))

    workers = [threading.Thread(target=work, args=[factor]) for factor in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert agreed == [True] * 400


def test_more_threads_than_cores():
    assert_close(*(randomise(build(BUSY, threads=count)).forward()["y"] for count in (40, 1)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_net_works_on_both_sides_of_a_fork():
    run_python(
        START
        + """
child = os.fork()
good = all(np.array_equal(net.forward()["y"], expected) for _ in range(50))
if not child:
    os._exit(not good)
assert good and os.waitpid(child, 0)[1] == 0
"""
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs POSIX timers")
def test_a_net_works_after_ctrl_c():
    run_python(
        START
        + """
import signal
signal.signal(signal.SIGALRM, signal.default_int_handler)
for delay in np.linspace(1e-4, 2e-3, 200):
    try:
        signal.setitimer(signal.ITIMER_REAL, delay)
        while True:
            net.forward()
    except KeyboardInterrupt:
        assert np.array_equal(net.forward()["y"], expected)
"""
    )


def test_the_cache_is_used_and_survives_damage(tmp_path):
    def run(prelude="", folder=tmp_path):
        return run_python(
            prelude + START + "print(expected.sum())", env=os.environ | {"CAFFEPY_CACHE_DIR": str(folder)}
        )

    cold = run()
    without_compiler = "from caffepy.backends.cpu.jit.compiler import Kernel; del Kernel.object_code"
    assert run(without_compiler) == cold
    first, second, third, *_ = sorted((tmp_path / "kernels").iterdir())
    first.write_bytes(second.read_bytes())
    third.write_bytes(third.read_bytes()[:100])
    assert run() == cold
    assert run(without_compiler) == cold
    assert run(folder=first / "cannot be made") == cold
