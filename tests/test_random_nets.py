"""The compiled back end against the float64 reference."""

import itertools
from functools import cache

import numpy as np
import pytest
from random_nets import RandomNet, smooth
from support import assert_close, build, layer, randomise, source

import caffepy
from caffepy.backends.cpu.backend import CpuBackend
from caffepy.backends.cpu.jit import target

SEEDS = range(48)


@cache
def reference(seed):
    text = RandomNet(seed).text
    net = randomise(build(text, precision="fp64"), seed)
    net.forward(list(net.blobs))
    return text, net


@pytest.mark.parametrize("isa", ["avx512", "avx2", "sse2", "neon"])
@pytest.mark.parametrize("seed", SEEDS)
def test_forward(seed, isa, monkeypatch):
    if isa not in target.available():
        pytest.skip(f"this processor lacks {isa}")
    monkeypatch.setenv("CAFFEPY_ISA", isa)
    text, expected = reference(seed)
    for threads in (1, 2, 3):
        net = randomise(build(text, threads=threads), seed)
        first = {name: values.copy() for name, values in net.forward().items()}
        for name, values in net.forward().items():
            assert_close(values, expected.blobs[name].data, 5e-5, f"{name} on {threads} threads of\n{text}")
            assert np.array_equal(values, first[name]), "results repeat bit for bit"
    for name, blob in net.blobs.items():
        assert_close(blob.data, expected.blobs[name].data, 5e-5, f"{name} of\n{text}")


@pytest.mark.parametrize("seed", range(100, 140))
def test_backward(seed):
    assert_same_gradients(smooth(RandomNet(seed).text), seed)


def assert_same_gradients(text, seed):
    nets = [
        randomise(build("force_backward: true\n", text, precision=precision), seed) for precision in ("fp32", "fp64")
    ]
    for net in nets:
        random = np.random.default_rng(seed)
        net.backward(**{name: random.standard_normal(y.shape) for name, y in net.forward().items()})
    ours, expected = ([net.blobs["data"], *(blob for blobs in net.params.values() for blob in blobs)] for net in nets)
    largest = max(np.abs(blob.diff).max() for blob in expected)
    for got, want in zip(ours, expected, strict=True):
        np.testing.assert_allclose(
            got.diff, want.diff, atol=1e-4 * np.abs(want.diff).max() + 1e-6 * largest, err_msg=text
        )


@pytest.mark.parametrize("kind", ["Convolution", "Deconvolution"])
@pytest.mark.parametrize("stride", [1, 2, 3])
def test_gradients_at_every_alignment_of_kernel_padding_and_stride(kind, stride):
    for kernel, pad, size in itertools.product(range(1, 7), range(5), range(9, 9 + stride)):
        fields = f"convolution_param {{ num_output: 2 kernel_size: {kernel} pad: {pad} stride: {stride} }}"
        if kind == "Convolution" or (size - 1) * stride + kernel > 2 * pad:
            assert_same_gradients(source("data", 1, 2, size) + layer(kind, "y", "data", fields), 0)


@pytest.mark.parametrize("seed", range(200, 240))
def test_new_sizes_give_what_a_net_built_for_them_gives(seed):
    """Further sizes are mostly served by a recorded plan, which must be the very plan that a fresh net makes."""
    generated, random = RandomNet(seed), np.random.default_rng(seed)
    images, channels, *space = first = generated.shapes["data"]
    net = randomise(build(generated.text), seed)
    for _ in range(7):
        shape = (images + random.integers(2), channels, *(space + random.integers(0, 9, 2)))
        x = random.standard_normal(shape)
        try:
            fresh = build(generated.text.replace(str(list(first)), str([*map(int, shape)]), 1))
            fresh.share_with(net)
        except caffepy.Error:
            with pytest.raises(caffepy.NetError):
                net.infer({"data": x})
            continue
        net.blobs["data"].reshape(*shape)
        net.reshape()
        assert [blob.shape for blob in net.blobs.values()] == [blob.shape for blob in fresh.blobs.values()]
        got, want = net.infer({"data": x}), fresh.infer({"data": x})
        assert all(np.array_equal(got[name], want[name]) for name in want), generated.text


def test_a_pyramid_of_sizes_is_planned_only_a_few_times(monkeypatch):
    net = randomise(
        build(
            source("x", 1, 3, 12, 12),
            layer("Convolution", "a", "x", "convolution_param { num_output: 10 kernel_size: 3 pad: 1 }"),
            layer("Pooling", "b", "a", "pooling_param { kernel_size: 2 stride: 2 }"),
            layer("Deconvolution", "c", "b", "convolution_param { num_output: 16 kernel_size: 4 stride: 2 }"),
            layer("Crop", "d", "c x", "crop_param { offset: 1 }"),
            layer("Softmax", "y", "d"),
        )
    )
    compiled, compile_graph = [], CpuBackend.compile
    monkeypatch.setattr(CpuBackend, "compile", lambda *args: compiled.append(1) or compile_graph(*args))
    for side in range(20, 120):
        y = net.infer({"x": np.ones((1, 3, side, side + 7))})["y"]
        assert_close(y.sum(1), np.ones((1, side, side + 7)))
    assert len(compiled) < 8
