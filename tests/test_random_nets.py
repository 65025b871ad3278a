"""The compiled back end against the float64 reference."""

from functools import cache

import numpy as np
import pytest
from random_nets import RandomNet
from support import assert_close, build, randomise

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


@pytest.mark.parametrize("seed", range(100, 116))
def test_backward(seed):
    # Without kinks, at which rounding may choose the other side.
    text = "force_backward: true\n" + RandomNet(seed).text.replace('"ReLU"', '"TanH"').replace('"PReLU"', '"Sigmoid"')
    text = text.replace("pool: MAX", "pool: AVE").replace("operation: MAX", "")
    nets = [randomise(build(text, precision=precision), seed) for precision in ("fp32", "fp64")]
    for net in nets:
        random = np.random.default_rng(seed)
        net.backward(**{name: random.standard_normal(y.shape) for name, y in net.forward().items()})
    ours, expected = ([net.blobs["data"], *(blob for blobs in net.params.values() for blob in blobs)] for net in nets)
    largest = max(np.abs(blob.diff).max() for blob in expected)
    for got, want in zip(ours, expected, strict=True):
        np.testing.assert_allclose(got.diff, want.diff, atol=1e-4 * np.abs(want.diff).max() + 1e-6 * largest, err_msg=text)
