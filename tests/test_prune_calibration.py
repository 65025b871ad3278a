"""`caffepy prune --calibrate`."""

from pathlib import Path

import numpy as np
import pytest
from prune_support import conv, dense, in_place, normalised, prune, save_model, stored, zeros
from support import ROOT, assert_close, build, call, layer, randomise, source

from caffepy.prune.model import filters
from caffepy.prune.patches import patches
from caffepy.prune.products import threaded
from caffepy.prune.refit import Equations, Metric
from caffepy.prune.sensitivity import metrics

LENET = ROOT / "models" / "fashion_lenet"
BLOCK = (
    source("x", 16, 8, 5, 5),
    conv("a", "x", 16),
    normalised("a"),
    in_place("ReLU", "a"),
    conv("b", "a", 16, "kernel_size: 3 pad: 1 group: 2", more='param { name: "w" }'),
    conv("c", "b", 16, "kernel_size: 3 pad: 1 group: 2", more='param { name: "w" }'),
    layer("Eltwise", "s", "a c"),
    conv("up", "s", 8, "kernel_size: 3 stride: 2", "Deconvolution"),
    layer("Pooling", "p", "up", "pooling_param { pool: AVE kernel_size: 5 stride: 6 }"),
    dense("z", "p", 6, "transpose: true"),
)


@pytest.fixture(autouse=True)
def multiply():
    with threaded(3) as function:
        yield function


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    # Eight channels that are mixtures of two, so that some weights can stand in for others.
    np.save("x.npy", np.einsum("cs,nshw->nchw", random.normal(size=(8, 2)), random.normal(size=(256, 2, 5, 5))))


@pytest.mark.parametrize(
    ("shape", "piece"),
    [
        ((2, 4, 7, 6), conv("y", "x", 6, "kernel_size: [3, 2] stride: [2, 1] pad: [2, 0] dilation: [1, 2] group: 2")),
        (
            (2, 4, 3, 4),
            conv(
                "y", "x", 6, "kernel_size: [4, 2] stride: [2, 3] pad: [1, 0] dilation: [1, 2] group: 2", "Deconvolution"
            ),
        ),
        ((2, 2, 3, 4, 4, 4), conv("y", "x", 2, "kernel_size: 2 pad: 1 axis: 2")),
        ((3, 4), conv("y", "x", 2, "kernel_size: 1 group: 2")),
        ((2, 3, 4, 2), dense("y", "x", 5)),
        ((2, 3, 4, 2), dense("y", "x", 5, "axis: -2 transpose: true")),
    ],
)
def test_patches_times_filters_give_the_layers_output(shape, piece):
    net = randomise(build(source("x", *shape), piece, precision="fp64"))
    (weights, bias), spec = (blob.data for blob in net.params["y"]), net.layer_dict["y"].spec
    y, view = net.forward()["y"], filters(weights, spec)
    inputs, outputs = patches(spec, net.blobs["x"].data, y, np.arange(y.size // bias.size))
    assert_close(inputs @ view.reshape(*view.shape[:2], -1).mT + bias.reshape(len(view), 1, -1), outputs)


@pytest.mark.parametrize("masked", [False, True])
def test_the_refit_is_the_least_squares_solution(masked):
    random = np.random.default_rng(0)
    inputs = (random.normal(size=(2, 4000, 6)) @ (np.eye(6) + 0.3) * [1, 3, 1, 0.5, 1, 2]).astype(np.float32)
    start, truth = random.normal(size=(2, 2, 3, 6)).astype(np.float32)
    mask = (random.random(start.shape) < 0.6) | (not masked)
    outputs, equations = inputs @ truth.mT, Equations(start, 4000)
    for rows in np.split(np.arange(4000), 4):
        equations.add(inputs[:, rows], outputs[:, rows])
    want = np.zeros_like(start)
    for group, row in np.ndindex(2, 3):
        want[group, row, mask[group, row]] = np.linalg.lstsq(
            inputs[group][:, mask[group, row]], outputs[group, :, row]
        )[0]
    assert_close(equations.solve((lambda *_: mask) if masked else None), want, 0.02)


def test_errors_are_weighed_by_the_metric():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(1, 4000, 5)).astype(np.float32)
    start, mask = random.normal(size=(1, 3, 5)).astype(np.float32), random.random((1, 3, 5)) < 0.6
    gains, coupling = np.float32([[[0.5], [1], [2]]]), np.float32([0.6 + 0.4 * np.eye(3)])
    equations = Equations(start, 4000)
    equations.add(inputs, inputs @ start.mT)
    design = np.kron(np.linalg.cholesky(coupling[0]).T * gains[0].T, inputs[0])
    want = np.zeros_like(start)
    want[mask] = np.linalg.lstsq(design[:, mask.ravel()], design @ start.ravel())[0]
    assert_close(equations.solve(lambda *_: mask, Metric(gains, coupling)), want, 0.01)


def test_the_metric_follows_from_the_weights_that_read_a_layer():
    loss = layer("SoftmaxWithLoss", "loss", "z label")
    net = build(
        source("x", 500, 2), source("label", 500), dense("a", "x", 3), dense("z", "a", 2), loss, precision="fp64"
    )
    randomise(net).params["z"][0].data[...] = [[1, -2, 0], [0, 0, 3]]
    gains, coupling = metrics(net, [{"x": net.blobs["x"].data.copy(), "label": np.zeros(500)}] * 8, 0)["a"]
    assert_close(gains.ravel(), [0.5, 1, 1.5], 0.03)
    assert_close(coupling[0], [[1, -0.8, 0], [-0.8, 1, 0], [0, 0, 1]], 0.05)


def test_a_few_like_rows_are_met():
    random = np.random.default_rng(0)
    inputs, start = (random.random(shape, np.float32) for shape in ((1, 4, 500), (1, 3, 500)))
    equations = Equations(start, 4)
    equations.add(inputs, inputs @ start.mT)
    assert_close(inputs @ equations.solve(lambda *_: start > 0.7).mT, inputs @ start.mT, 0.15)


def test_few_rows_give_the_same_without_a_gram_matrix():
    random = np.random.default_rng(0)
    start, inputs, outputs = (
        random.normal(size=shape).astype(np.float32) for shape in ((1, 3, 40), (1, 9, 40), (1, 9, 3))
    )
    both = Equations(start, 9), Equations(start, 1000)
    for equations in both:
        equations.add(inputs, outputs)
    assert_close(*(equations.solve(lambda *_: start > 0) for equations in both), 1e-4)


@pytest.mark.parametrize(
    "method",
    ["--sparsity 0.6", "--sparsity 0.6 --scope channel", "--threshold 0.08", "--pattern 2:4", "--channels 0.25"],
)
def test_calibration_keeps_the_zeros_and_lowers_the_drift(method):
    save_model(*BLOCK)
    plain = prune(f"x.npy --net net.prototxt --precision fp64 {method}", output="plain.caffemodel")
    refitted = prune(f"x.npy --net net.prototxt --precision fp64 {method} --calibrate")
    assert refitted["drift"]["z"] < 0.6 * plain["drift"]["z"]
    assert (plain["samples"], refitted["samples"]) == (256, 32)
    assert zeros("out.caffemodel") == zeros("plain.caffemodel")
    old, new = stored("plain.caffemodel"), stored("out.caffemodel")
    np.testing.assert_array_equal(new["b"][0], new["c"][0])
    for name in old:
        untouched = slice(0 if "_" in name else 1, None)
        np.testing.assert_equal(new[name][untouched], old[name][untouched])
        if "threshold" in method or "scope" in method:
            np.testing.assert_array_equal(new[name][0] == 0, old[name][0] == 0)
    if "pattern" in method:
        assert (np.sum(new["a"][0].reshape(16, 2, 4, 9) == 0, 2) == 2).all()


def test_no_zero_revives_and_spared_layers_stay():
    save_model(*BLOCK)
    prune("--sparsity 0.5 --scope layer", output="half.caffemodel")
    prune("x.npy --net net.prototxt --precision fp64 --sparsity 0.6 --calibrate --exclude up", "half.caffemodel")
    old, new = stored("half.caffemodel"), stored("out.caffemodel")
    assert not any(new[name][0][old[name][0] == 0].any() for name in old)
    np.testing.assert_equal(new["up"], old["up"])


def test_data_that_is_not_finite_is_an_error():
    save_model(*BLOCK)
    np.save("x.npy", np.load("x.npy") * np.nan)
    result = call(
        "prune in.caffemodel x.npy -o out.caffemodel --net net.prototxt --precision fp64 --sparsity 0.5 --calibrate", 1
    )
    assert 'layer "a" meets NaN' in result.stderr
    assert not Path("out.caffemodel").exists()


def test_lenet_keeps_its_accuracy(monkeypatch, tmp_path):
    monkeypatch.chdir(LENET)
    plain, refitted = (
        prune(f"--sparsity 0.95 --net train.prototxt --iterations 4 {more}", "lenet.caffemodel", tmp_path / "o.npz")
        for more in ("", "--calibrate --samples 1280")
    )
    assert refitted["total"]["sparsity"] == 0.95
    before, after = refitted["scores"]["accuracy"].values()
    assert plain["scores"]["accuracy"]["after"] + 0.05 < after > before - 0.03


def test_the_test_data_serves_where_the_training_data_is_missing():
    Path("net.prototxt").write_text((LENET / "train.prototxt").read_text().replace("test_lmdb", f"{LENET}/test_lmdb"))
    arguments = "--net net.prototxt --channels 0.5 --calibrate --samples 100 --iterations 1"
    notes = call(f"prune {LENET}/lenet.caffemodel -o out.caffemodel {arguments}").stderr
    assert "train_lmdb" in notes
    assert "also measured on" in notes


def test_pictures_are_prepared_as_the_net_says_and_a_bad_one_is_left_out():
    Path("bad.png").write_text("not a picture")
    arguments = f"{LENET}/samples bad.png --net {LENET}/lenet.prototxt --channels 0.5 --calibrate"
    result = call(f"prune {LENET}/lenet.caffemodel -o out.caffemodel {arguments}")
    assert "lenet.caffepy.toml" in result.stderr
    assert result.stderr.count("bad.png") == 1
    assert "calibrating on 5 samples" in result.stderr


def test_a_net_that_works_at_one_batch_size_only():
    save_model(*BLOCK[:2], layer("Reshape", "r", "a", "reshape_param { shape { dim: [16, 400] } }"), dense("z", "r", 2))
    np.save("x.npy", np.load("x.npy")[:20])
    assert prune("x.npy --net net.prototxt --precision fp64 --sparsity 0.5 --calibrate")["drift"]["z"] < 0.2


def test_inputs_of_several_sizes():
    save_model(*BLOCK[:-2])
    np.save("wide.npy", np.tile(np.load("x.npy")[:16], 2))
    report = prune("x.npy wide.npy --net net.prototxt --precision fp64 --sparsity 0.5 --scope layer --calibrate")
    assert report["layers"][0]["multiply_adds"] == {"before": 25 * 1152, "after": 25 * 576}
    assert report["drift"]["up"] < 0.1


def test_a_wide_layer_is_solved_as_exactly(multiply):
    random = np.random.default_rng(0)
    inputs = (random.normal(size=(1, 6000, 300)) + 1).astype(np.float32)
    truth = random.normal(size=(1, 2, 300)).astype(np.float32)
    equations = Equations(np.zeros_like(truth), 6000, multiply)
    equations.add(inputs, inputs @ truth.mT)
    assert_close(equations.solve(None), truth, 0.03)
