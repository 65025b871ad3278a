"""The rest of Net's interface, and the layers that no recorded case can cover."""

import numpy as np
import pytest
from support import assert_close, build, layer, randomise, source

import caffepy
from caffepy.graph import ops


def filled(filler, outputs=400, inputs=100, kernel=2):
    options = f"convolution_param {{ num_output: {outputs} kernel_size: {kernel} weight_filler {{ {filler} }} }}"
    return build(source("x", 1, inputs, 9, 9), layer("Convolution", "y", "x", options)).params["y"][0].data


@pytest.mark.parametrize(
    ("filler", "mean", "variance"),
    [
        ('type: "gaussian" mean: 1 std: 2', 1, 4),
        ('type: "gaussian" sparse: 100', 0, 0.25),
        ('type: "uniform" min: 1 max: 4', 2.5, 0.75),
        ('type: "xavier"', 0, 1 / 400),
        ('type: "xavier" variance_norm: FAN_OUT', 0, 1 / 1600),
        ('type: "msra" variance_norm: AVERAGE', 0, 2 / 1000),
        ('type: "positive_unitball"', 1 / 400, 1 / 3 / 400**2),
    ],
)
def test_filler_moments(filler, mean, variance):
    caffepy.set_random_seed(0)
    values = filled(filler)
    assert values.mean() == pytest.approx(mean, abs=0.02 * variance**0.5)
    assert values.var() == pytest.approx(variance, rel=0.03)


def test_a_seed_repeats_fillers_and_dropout():
    def draw(seed):
        caffepy.set_random_seed(seed)
        net = build(source("x", 99), layer("Dropout", "y", "x"), phase=caffepy.TRAIN)
        return filled('type: "gaussian"', 2, 2).tolist(), net.forward(x=np.ones(99))["y"].tolist()

    assert draw(1) == draw(1)
    assert all(a != b for a, b in zip(draw(1), draw(2), strict=True))


@pytest.mark.parametrize("phase", [caffepy.TRAIN, caffepy.TEST])
def test_stochastic_pooling_weighs_by_value(phase):
    caffepy.set_random_seed(0)
    pooling = layer("Pooling", "y", "x", "pooling_param { pool: STOCHASTIC kernel_size: 2 stride: 2 }")
    y = build(source("x", 1, 1, 200, 200), pooling, phase=phase).forward(x=np.tile([[1, 2], [0, 5]], (1, 1, 100, 100)))[
        "y"
    ]
    assert y.mean() == pytest.approx(30 / 8, rel=0.02)
    assert set(np.unique(y)) == ({1, 2, 5} if phase == caffepy.TRAIN else {30 / 8})


def test_forward_all_takes_any_number_of_rows():
    net = build("force_backward: true\n", source("x", 3, 2), layer("TanH", "t", "x"), layer("AbsVal", "y", "t"))
    x = np.linspace(-1, 1, 14).reshape(7, 2)
    assert_close(net.forward_all(["t"], x=x)["t"], np.tanh(x))
    outputs, diffs = net.forward_backward_all(x=x, y=np.ones((7, 2)))
    assert_close(outputs["y"], abs(np.tanh(x)))
    assert_close(diffs["x"], np.sign(x) / np.cosh(x) ** 2)


def test_an_input_without_a_shape_takes_that_of_its_first_array(tmp_path):
    product = layer("InnerProduct", "y", "x", "inner_product_param { num_output: 2 }")
    shaped = randomise(build(source("x", 3, 5), product))
    shaped.save(tmp_path / "weights")
    net = build('input: "x"\n', product, weights=tmp_path / "weights")
    with pytest.raises(caffepy.InputError, match='gives the input "x" no shape'):
        net.forward()
    assert_close(net.forward(x=shaped.blobs["x"].data)["y"], shaped.forward()["y"])


def test_in_place_after_a_reader_leaves_that_reader_its_value():
    net = build(
        source("x", 4),
        layer("Exp", "a", "x"),
        layer("Flatten", "flat", "a", "flatten_param { axis: 0 }"),
        layer("Power", "double", "a", "power_param { scale: 2 }", tops="a"),
    )
    x = np.arange(4)
    outputs = net.forward(x=x)
    assert_close(outputs["flat"], np.exp(x))
    assert_close(outputs["a"], 2 * np.exp(x))


def test_a_registered_layer_runs_in_both_directions():
    @caffepy.register_layer("Softsign")
    def softsign(layer, x):
        return ops.apply(lambda x: x / (1 + abs(x)), x)

    net = build("force_backward: true\n", source("x", 3), layer("Softsign", "y", "x"))
    assert_close(net.forward(x=[-1, 0, 3])["y"], [-0.5, 0, 0.75])
    assert_close(net.backward(y=[1, 1, 1])["x"], [0.25, 1, 1 / 16])


def detector(images, priors, options):
    sources = source("loc", images, 4 * priors), source("conf", images, 3 * priors), source("priors", 1, 2, 4 * priors)
    return *sources, layer(
        "DetectionOutput", "y", "loc conf priors", f"detection_output_param {{ num_classes: 3 {options} }}"
    )


def test_no_detections_give_a_row_for_each_image():
    y = build(*detector(2, 5, "confidence_threshold: 0.5")).forward()["y"]
    assert y.tolist() == [[[[0, *[-1] * 6], [1, *[-1] * 6]]]]


@pytest.mark.parametrize(
    ("options", "corners"),
    [("code_type: CORNER_SIZE", [0.25, 0.5, 0.85, 0.5]), ("variance_encoded_in_target: true", [1.2, 2.1, 3.7, -0.3])],
)
def test_box_decoding(options, corners):
    net = build(*detector(1, 1, f"confidence_threshold: 0.5 {options}"))
    y = net.forward(loc=[[1, 2, 3, -0.8]], conf=[[0, 0, 1]], priors=[[[0.2, 0.1, 0.7, 0.5], [0.1, 0.5, 0.1, 0]]])["y"]
    assert_close(y[0, 0], [[0, 2, 1, *corners]])


@pytest.mark.parametrize("nms", ["", "top_k: 40", "nms_threshold: 0.8 eta: 0.97"])
def test_compiled_suppression_matches_the_reference(nms):
    random = np.random.default_rng(0)
    low = random.random((300, 2))
    priors = np.stack([np.hstack([low, low + random.uniform(-0.02, 0.4, (300, 2))]), np.ones((300, 4))]).reshape(
        1, 2, -1
    )
    inputs = {"loc": np.zeros((2, 1200)), "conf": random.integers(-20, 50, (2, 900)) / 50, "priors": priors}
    text = detector(2, 300, f"nms_param {{ {nms} }}")
    ours, reference = (build(*text, precision=precision).forward(**inputs)["y"] for precision in ("fp32", "fp64"))
    assert 40 < reference.shape[2] < 1200
    assert_close(ours, reference)
