"""The kernels for pruned weights against the float64 reference, and the choice of them as weights change."""

import math

import llvmlite.binding as llvm
import numpy as np
import pytest
from random_nets import RandomNet
from support import assert_close, build, layer, randomise, source

from caffepy.backends.cpu import program, threads
from caffepy.backends.cpu.backend import CpuBackend
from caffepy.backends.cpu.jit import target
from caffepy.backends.cpu.lowering import break_even, choices
from caffepy.backends.cpu.program import Program

ISAS = list(target.available())


def convolution(name, bottom, outputs, fields):
    return layer("Convolution", name, bottom, f"convolution_param {{ num_output: {outputs} {fields} }}")


def inner_product(name, bottom, outputs, fields=""):
    return layer("InnerProduct", name, bottom, f"inner_product_param {{ num_output: {outputs} {fields} }}")


WIDE = (
    source("x", 1, 128, 9, 9)
    + convolution("a", "x", 128, "kernel_size: 3 pad: 1 stride: 2")
    + layer("ReLU", "r", "a")
    + convolution("b", "r", 128, "kernel_size: 1")
    + layer("Eltwise", "sum", "r b")
    + layer("Pooling", "y", "sum", "pooling_param { kernel_size: 2 }")
)


def prune(net, seed, densities=(0, 0.02, 0.1, 0.1, 0.3, 0.3, 0.5, 1)):
    """Each layer gets one of the densities, and its outputs keep very different numbers of weights."""
    random = np.random.default_rng(seed)
    for context in randomise(net, seed).layers:
        if context.type in ("Convolution", "Deconvolution", "InnerProduct"):
            weights, density = context.blobs[0].data, random.choice(densities)
            chances = density ** random.uniform(0.5, 2, (len(weights), *[1] * (weights.ndim - 1)))
            weights *= (random.random(weights.shape) < chances) / np.sqrt(density or 1)
    return net


def assert_right(net, text, inputs=None, blobs=None):
    """Returns the outputs."""
    reference = build(text, precision="fp64")
    reference.share_with(net)
    inputs = inputs or {name: net.blobs[name].data.copy() for name in net.inputs}
    got = net.infer(inputs, blobs)
    for name, expected in reference.infer(inputs, blobs).items():
        assert_close(got[name], expected, 5e-5, f"{name} of\n{text}")
    return got


@pytest.fixture
def always_sparse(monkeypatch):
    monkeypatch.setattr(break_even, "_MARGIN", math.inf)
    monkeypatch.setattr(choices, "_DENSEST", 1)


@pytest.fixture
def launched(monkeypatch):
    """The names of the kernels in all programs that are put together."""
    names, launch = [], Program.launch

    def noting(self, parts, *rest):
        names.extend(part.call.kernel.function.__name__ for part in parts)
        launch(self, parts, *rest)

    monkeypatch.setattr(Program, "launch", noting)
    return names


@pytest.mark.parametrize("seed", range(300, 327))
@pytest.mark.usefixtures("always_sparse")
def test_random_nets(seed, monkeypatch):
    monkeypatch.setenv("CAFFEPY_ISA", ISAS[seed % len(ISAS)])
    text = RandomNet(seed).text
    for count in (1, 2, 3):
        net = prune(build(text, threads=count), seed)
        first, again = assert_right(net, text), net.forward()
        assert all(np.array_equal(first[name], again[name]) for name in first), "results repeat bit for bit"
    assert_right(net, text, blobs=[name for name in net.blobs if name != "data"])


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize(
    ("shape", "filter_"),
    [
        pytest.param((1, 700), inner_product("y", "x", 4500), id="one-row-in-several-panels"),
        pytest.param((1, 37), inner_product("y", "x", 21, "transpose: true"), id="one-row-transposed"),
        pytest.param((5, 1500), inner_product("y", "x", 2100), id="several-chunks-and-shares"),
        pytest.param((2, 3), inner_product("y", "x", 70_001), id="more-outputs-than-16-bits-count"),
        pytest.param((2, 600, 5, 5), convolution("y", "x", 522, "kernel_size: 3 pad: 1 group: 2"), id="groups"),
        pytest.param((2, 20, 33), convolution("y", "x", 19, "kernel_size: 5 pad: 3 dilation: 2"), id="1-D"),
        pytest.param((1, 20, 4, 6, 5), convolution("y", "x", 19, "kernel_size: 3 pad: 1 stride: 2"), id="3-D"),
    ],
)
@pytest.mark.usefixtures("always_sparse")
def test_large_and_unusual_layers(shape, filter_, isa, launched, monkeypatch):
    monkeypatch.setenv("CAFFEPY_ISA", isa)
    text = source("x", *shape) + filter_
    assert_right(prune(build(text, threads=3), 0, [0.1]), text)
    assert {"sparse_sums", "sparse_row"} & {*launched}


@pytest.mark.parametrize(
    ("shape", "filter_", "density", "kernel"),
    [
        ((1, 256, 14, 14), convolution("y", "x", 256, "kernel_size: 1"), 0.1, "sparse_sums"),
        ((1, 256, 14, 14), convolution("y", "x", 256, "kernel_size: 1"), 0.8, "multiply"),
        ((1, 256, 14, 14), convolution("y", "x", 256, "kernel_size: 3"), 0.03, "sparse_sums"),
        ((1, 256, 14, 14), convolution("y", "x", 256, "kernel_size: 3"), 0.5, "winograd_input"),
        ((1, 4, 30, 30), convolution("y", "x", 4, "kernel_size: 1"), 0.1, "multiply"),
        ((1, 1000), inner_product("y", "x", 1000), 0.02, "sparse_row"),
        ((1, 1000), inner_product("y", "x", 1000), 0.4, "multiply_row"),
    ],
)
def test_the_kernel_suits_the_zeros(shape, filter_, density, kernel, launched):
    prune(build(source("x", *shape), filter_, threads=2), 0, [density]).forward()
    assert {*launched} & {"sparse_sums", "sparse_row", "multiply_row", "winograd_input"} == {kernel} - {"multiply"}


def test_plans_follow_the_weights_at_every_size(launched):
    """The first size is planned plainly, and the others on a tape."""
    net, random = build(WIDE), np.random.default_rng(0)
    inputs = [{"x": random.standard_normal((1, 128, side, side + 2))} for side in (9, 11, 13)]
    for seed, (density, kernel) in enumerate([(1, "multiply"), (0.05, "sparse_sums"), (0.1, None), (1, "multiply")]):
        prune(net, seed, [density])
        inputs.append({"x": random.standard_normal((1, 128, 15 + seed, 12))})
        for at, x in enumerate(inputs):
            launched.clear()
            got = assert_right(net, WIDE, x)
            if at < len(inputs) - 1 and seed:
                assert {*launched} & {"multiply", "sparse_sums"} == {kernel} - {None}, "planned again only if need be"
            fresh = build(WIDE)
            fresh.share_with(net)
            assert np.array_equal(got["y"], fresh.infer(x)["y"]), "a result does not depend on the past"


def test_a_write_through_an_old_view_revives_a_weight():
    net = prune(build(WIDE), 0, [0.05])
    weights = net.params["b"][0].data[3]
    before = assert_right(net, WIDE)["y"]
    weights[weights == 0] = 1
    assert not np.allclose(assert_right(net, WIDE)["y"], before)


def test_new_sizes_stay_cheap_after_pruning(monkeypatch):
    net, compiled, compile_graph = randomise(build(WIDE)), [], CpuBackend.compile
    for side in (9, 10, 11):
        net.infer({"x": np.ones((1, 128, side, side))})
    prune(net, 0, [0.05])
    monkeypatch.setattr(CpuBackend, "compile", lambda *args: compiled.append(1) or compile_graph(*args))
    for side in range(12, 40):
        net.infer({"x": np.ones((1, 128, side, side + 1))})
    assert 0 < len(compiled) < 4


@pytest.mark.usefixtures("always_sparse")
def test_gradients_through_pruned_weights(launched):
    text = "force_backward: true\n" + WIDE.replace("ReLU", "TanH").replace("kernel_size: 2", "kernel_size: 2 pool: AVE")
    nets = [prune(build(text, precision=precision), 0, [0.1]) for precision in ("fp32", "fp64")]
    tops = [net.forward(list(net.blobs))["y"] for net in nets]
    launched.clear()
    for net, top in zip(nets, tops, strict=True):
        net.backward(y=top)
    assert "sparse_sums" in launched
    assert_close(*(net.blobs["x"].diff for net in nets), 5e-5)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("shape", [(1, 40, 1, 1), (2, 40, 7, 5)])
@pytest.mark.usefixtures("always_sparse")
def test_a_zero_weight_does_not_hide_a_bad_input(shape, bad):
    """In IEEE arithmetic, and so in Caffe, 0 times either is NaN."""
    text = source("x", *shape) + convolution("y", "x", 9, "kernel_size: 3 pad: 1" if shape[2] > 1 else "kernel_size: 1")
    net = prune(build(text), 0, [0.1])
    net.params["y"][0].data[:, 33] = 0
    net.blobs["x"].data[0, 33, 0, 0] = bad
    expected = np.zeros(net.blobs["y"].shape, bool)
    expected[0, :, :2, :2] = True
    assert np.array_equal(np.isnan(net.forward()["y"]), expected)


@pytest.mark.usefixtures("always_sparse")
def test_the_kernels_compile_for_arm(monkeypatch):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    wanted = set()
    monkeypatch.setattr(target, "chosen", lambda: target.NEON)
    monkeypatch.setattr(program, "_kernel_address", lambda kernel, _, static: wanted.add((kernel, static)) or 0)
    monkeypatch.setattr(threads, "run", lambda job, count: None)
    build(
        WIDE,
        convolution("c", "y", 7, "kernel_size: 3"),
        convolution("d", "c", 5, "kernel_size: 1"),
        inner_product("z", "d", 9),
    ).forward()
    for kernel, static in wanted:
        code = kernel.object_code("kernel", target.NEON, static)
        assert (code[:4], code[18]) == (b"\x7fELF", 183), "an object file for AArch64"
    names = {kernel.function.__name__ for kernel, _ in wanted}
    assert names >= {
        "sparse_sums",
        "sparse_results",
        "sparse_row",
        "count_bundles",
        "fill_bundles",
        "count_columns",
        "fill_columns",
    }
