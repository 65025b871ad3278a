"""The CPU's special kernels run where they should, and agree with the float64 reference."""

import numpy as np
import pytest
from support import assert_close, build, layer, randomise, source

import caffepy
from caffepy.backends.cpu.jit import target
from caffepy.backends.cpu.lowering import skipping
from caffepy.backends.cpu.program import Program


@pytest.fixture(params=["avx512", "avx2", "sse2", "neon"])
def launches(request, monkeypatch):
    """The kernels' names, joined by + where they share a launch."""
    if request.param not in target.available():
        pytest.skip(f"this processor lacks {request.param}")
    monkeypatch.setenv("CAFFEPY_ISA", request.param)
    monkeypatch.setattr(skipping, "first_cache", lambda: 48 * 1024)
    names, launch = set(), Program.launch

    def noting(self, parts, *others):
        names.add("+".join(part.call.kernel.function.__name__ for part in parts))
        launch(self, parts, *others)

    monkeypatch.setattr(Program, "launch", noting)
    return names


def conv(name, bottom, outputs, fields="kernel_size: 1"):
    return layer("Convolution", name, bottom, f"convolution_param {{ num_output: {outputs} {fields} }}")


def assert_right(pieces, shapes, shifts=(0,), threads=2):
    net, exact = randomise(build(*pieces, threads=threads)), randomise(build(*pieces, precision="fp64"))
    for seed, shape in enumerate(shapes):
        for shift in shifts:
            x = {"x": np.random.default_rng(seed).standard_normal(shape) + shift}
            assert_close(net.infer(x)["y"], exact.infer(x)["y"])


RECTIFIED = layer("ReLU", "r", "x")


@pytest.mark.parametrize(
    ("inputs", "outputs", "fields"),
    [
        (128, 128, "kernel_size: 1"),
        (150, 250, "kernel_size: 1"),
        (128, 128, "kernel_size: 3 stride: 2 pad: 1"),
        (70, 128, "kernel_size: [2, 3] stride: 2"),
    ],
)
def test_skipping_zeros(inputs, outputs, fields, launches):
    pieces = source("x", 1, inputs, 13, 13), RECTIFIED, conv("y", "r", outputs, fields)
    assert_right(
        pieces, [(1, inputs, 13, 13), (2, inputs, 21, 17), (3, inputs, 11, 12)], shifts=(-9, -1, 0, 9), threads=3
    )
    assert "multiply_live+multiply" in launches


def test_skipping_gives_the_same_bits_and_lets_nan_through(launches, monkeypatch):
    pieces = source("x", 1, 128, 8, 8), RECTIFIED, conv("c", "r", 128), layer("Eltwise", "y", "c r")
    x = np.random.default_rng(0).standard_normal((1, 128, 8, 8)) - 1
    x[0, 70, 2, 3] = np.nan
    skipped = randomise(build(*pieces)).infer({"x": x})["y"]
    monkeypatch.setattr(skipping, "choose_band", lambda *arguments: None)
    assert np.array_equal(skipped, randomise(build(*pieces)).infer({"x": x})["y"], equal_nan=True)
    assert np.isnan(skipped).sum() == 128
    assert {"multiply_live+multiply", "multiply"} <= launches


@pytest.mark.parametrize(("channels", "stride", "fused"), [(21, 1, "multiply"), (128, 2, "multiply_live+multiply")])
def test_depthwise_rows_go_straight_into_the_next_layer(channels, stride, fused, launches):
    window = f"kernel_size: 3 pad: 1 group: {channels} stride: {stride}"
    pieces = source("x", 1, channels, 24, 24), conv("d", "x", channels, window), layer("ReLU", "r", "d")
    pieces += (conv("p", "r", channels), layer("Eltwise", "y", "p x") if stride == 1 else layer("TanH", "y", "p"))
    assert_right(pieces, [(1, channels, 24, 24), (3, channels, 47, 19), (1, channels, 3, 3), (2, channels, 40, 31)])
    assert f"slide_small+{fused}" in launches


@pytest.mark.parametrize(("group", "stride"), [(2, 1), (2, 2), (4, 1), (8, 2)])
def test_small_groups_mix_within_a_vector(group, stride, launches):
    fields = f"kernel_size: 3 pad: 1 stride: {stride} group: 5"
    assert_right([source("x", 1, 5 * group, 9, 9), conv("y", "x", 5 * group, fields)], [(2, 5 * group, 9, 11)])
    assert ("slide_small" in launches) == (group < target.chosen().lanes)


@pytest.mark.parametrize(("channels", "pad"), [(1, 2), (2, 0), (3, 1), (4, 3)])
def test_planes_are_interleaved_and_padded_at_once(channels, pad, launches):
    pieces = source("x", 1, channels, 9, 16), conv("y", "x", 5, f"kernel_size: 4 stride: 2 pad: {pad}")
    assert_right(pieces, [(1, channels, 9, 16), (2, channels, 5, 37), (1, channels, 4, 4)])
    assert "interleave" in launches


@pytest.mark.parametrize(
    ("shape", "outputs", "fields"),
    [
        ((2, 16, 4, 12, 13), 32, "kernel_size: 3 pad: 1"),
        ((1, 21, 7, 11, 16), 19, "kernel_size: [2, 5, 5] pad: [3, 2, 0] stride: [2, 1, 1] dilation: [3, 1, 1]"),
        ((1, 22, 3, 9, 9), 32, "kernel_size: [3, 3, 3] pad: [0, 1, 1] group: 2"),
        ((1, 120, 2, 8, 8), 160, "kernel_size: 3 pad: 1"),
        ((1, 9, 2, 3, 12, 12), 16, "kernel_size: [2, 1, 3, 3] pad: 1"),
        ((1, 35, 23, 30), 40, "kernel_size: 3 dilation: [3, 4] pad: 2"),
        ((1, 20, 21, 22), 33, "kernel_size: 7 pad: 3"),
        ((2, 70, 11, 12), 64, "kernel_size: [1, 7] pad: [0, 3]"),
        ((2, 70, 17, 12), 64, "kernel_size: [3, 1] stride: [1, 2] pad: 1"),
        ((1, 70, 21, 21), 64, "kernel_size: 2"),
        ((1, 42, 23, 24), 80, "kernel_size: 5 stride: 2 pad: 1 group: 2"),
        ((1, 3, 57, 59), 70, "kernel_size: 7 stride: 2 pad: 3"),
        ((2, 3, 70, 73), 70, "kernel_size: 11 stride: 4"),
        ((1, 2, 5, 38, 39), 70, "kernel_size: [3, 7, 8] stride: [1, 2, 2] pad: 1"),
    ],
)
def test_winograd_takes_volumes_strides_dilations_and_other_kernels(shape, outputs, fields, launches):
    pieces = source("x", *shape), conv("c", "x", outputs, fields), layer("ReLU", "y", "c")
    assert_right(pieces, [shape, (1, shape[1], *np.add(shape[2:], 1)), (3, *shape[1:-1], shape[-1] + 3)])
    assert any("winograd_output" in names for names in launches)


def rounded(x):
    """To bfloat16, with ties to even."""
    mantissa, exponent = np.frexp(x)
    return np.ldexp(np.rint(mantissa * 256), exponent - 8)


@pytest.mark.parametrize(
    ("shape", "pieces"),
    [
        ((2, 65, 9, 7), [conv("y", "x", 70)]),
        ((1, 20, 9, 9), [conv("y", "x", 32, "kernel_size: 3 stride: 2 pad: 1 group: 2")]),
        ((1, 9, 4, 5, 6), [conv("y", "x", 17, "kernel_size: 2")]),
        ((2, 3, 22, 21), [conv("y", "x", 20, "kernel_size: 7 stride: 2 pad: 3")]),
        ((1, 3, 19, 19), [conv("y", "x", 20, "kernel_size: 11 stride: 4")]),
        ((1, 99), [layer("InnerProduct", "y", "x", "inner_product_param { num_output: 131 }")]),
        ((5, 99), [layer("InnerProduct", "y", "x", "inner_product_param { num_output: 64 }")]),
        ((1, 51, 16, 16), [conv("d", "x", 51, "kernel_size: 1 group: 51"), conv("y", "d", 48)]),
    ],
)
def test_bf16_rounds_the_factors_and_nothing_else(shape, pieces):
    if not target.chosen().has_bf16:
        pytest.skip("this processor lacks AVX512-BF16")
    net, exact = (randomise(build(source("x", *shape), *pieces, precision=x, threads=2)) for x in ("bf16", "fp64"))
    for own in (net, exact) if "d" in net.params else ():
        own.params["d"][0].data[...], own.params["d"][1].data[...] = 2, 0
    x, unrounded = net.blobs["x"].data.copy(), exact.forward()["y"].copy()
    exact.params["y"][0].data[...] = rounded(exact.params["y"][0].data)
    one_row = shape == (1, 99)  # Then only the weights are worth rounding.
    assert_close(y := net.forward()["y"], exact.forward(x=x if one_row else rounded(x))["y"])
    assert np.abs(y - unrounded).max() > 1e-4


@pytest.mark.parametrize(
    ("shape", "outputs"), [((1, 65, 14, 13), 70), ((1, 256, 10, 10), 256), ((1, 33, 3, 10, 10), 64)]
)
def test_bf16_goes_through_the_smallest_transform(shape, outputs, launches):
    """It is exact on small whole numbers, since the transform only adds and halves."""
    if not target.chosen().has_bf16:
        pytest.skip("this instruction set lacks AVX512-BF16")
    pieces, random = (source("x", *shape), conv("y", "x", outputs, "kernel_size: 3 pad: 1")), np.random.default_rng(0)
    net, exact = (build(*pieces, precision=x, threads=2) for x in ("bf16", "fp64"))
    exact.share_with(net)
    net.params["y"][0].data[...] = random.integers(-3, 4, net.params["y"][0].shape)
    x = random.integers(-7, 8, shape)
    assert np.array_equal(net.forward(x=x)["y"], exact.forward(x=x)["y"])
    assert {"winograd_input", "pair"} <= {name for names in launches for name in names.split("+")}


def test_bf16_is_refused_where_the_processor_lacks_it(monkeypatch):
    monkeypatch.setenv("CAFFEPY_ISA", list(target.available())[-1])
    with pytest.raises(caffepy.InputError, match="needs a processor with AVX512-BF16"):
        build(source("x", 1, 4), RECTIFIED, precision="bf16").forward()
