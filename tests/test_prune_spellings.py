"""The forks' convolutions are pruned as the plain Convolution that computes the same."""

from pathlib import Path

import numpy as np
import pytest
from prune_support import conv, prune, save_model, stored
from support import assert_close, layer, source
from training_support import write_solver
from weights_support import in_a_folder  # noqa: F401 (a fixture)

import caffepy

PLANE, CLIP = source("x", 4, 6, 5, 5), source("x", 4, 6, 4, 5, 5)
IN_TIME = "kernel_size: 3 kernel_depth: 2 temporal_stride: 2 temporal_pad: 1 group: 2"
AS_ND = conv("b", "a", 4, "kernel_size: [2, 3, 3] stride: [2, 1, 1] pad: [1, 0, 0] group: 2")
SPELLINGS = {
    "depthwise": (
        PLANE,
        conv("b", "a", 1, "kernel_size: 3", "ConvolutionDepthwise"),
        conv("b", "a", 8, "kernel_size: 3 group: 8"),
    ),
    "c3d-1.1": (CLIP, layer("Convolution3D", "b", "a", f"convolution3d_param {{ num_output: 4 {IN_TIME} }}"), AS_ND),
    "c3d-1.0": (CLIP, conv("b", "a", 4, IN_TIME, "Convolution3D"), AS_ND),
    "unshared-bias": (
        PLANE,
        conv("b", "a", 4, "kernel_size: 3 shared_bias: false"),
        conv("b", "a", 4, "kernel_size: 3 bias_term: false")
        + layer("Bias", "bias", "b", "bias_param { num_axes: -1 }", "b"),
    ),
}


def save_spelling(start, middle):
    return save_model(start, conv("a", "x", 8, "kernel_size: 1"), middle, conv("z", "b", 3, "kernel_size: 1"))


@pytest.mark.parametrize("method", ["--sparsity 0.5 --scope channel", "--channels 0.5"])
@pytest.mark.parametrize("name", SPELLINGS)
def test_the_counts_and_the_calibrated_weights_are_the_same(name, method):
    start, *middles = SPELLINGS[name]
    results, spared = [], "--exclude b" * (name == "unshared-bias" and "channels" in method)  # As Bias cannot narrow.
    for middle in middles:
        net = save_spelling(start, middle)
        for index, blob in enumerate(blob for blobs in net.params.values() for blob in blobs):
            blob.data.flat = np.random.default_rng(index).standard_normal(blob.count)
        net.save("in.caffemodel")
        np.save("x.npy", np.random.default_rng(0).standard_normal((64, *net.blobs["x"].shape[1:])))
        report = prune(f"x.npy {method} {spared} --net net.prototxt --calibrate --iterations 1")
        results.append((report["total"], stored("out.caffemodel")))
    (total, arrays), (plain_total, plain_arrays) = results
    assert total == plain_total
    for key in "abz":
        assert_close(arrays[key][0], plain_arrays[key][0], 1e-3, key)


@pytest.mark.parametrize("name", SPELLINGS)
def test_the_file_alone_is_enough_and_fine_tuning_holds_the_zeros(name):
    save_spelling(*SPELLINGS[name][:2])
    prune("--sparsity 0.5 --scope layer")
    net = Path("net.prototxt").read_text() + layer("Reduction", "loss", "z", "loss_weight: 1")
    solver = caffepy.get_solver(write_solver("base_lr: 0.001", net), weights=["out.caffemodel"], keep_zeros=True)
    solver.step(1)
    weights, bias = solver.net.params["b"]
    assert (weights.count_zero(), bias.count_zero()) == (weights.count / 2, 0)


def test_calibration_needs_no_change_where_a_dead_channel_with_unshared_biases_goes():
    net = save_spelling(*SPELLINGS["unshared-bias"][:2])
    net.params["b"][0].data[:, ::2] = net.params["z"][0].data[:, ::2] = 0
    net.save("in.caffemodel")
    np.save("x.npy", np.random.default_rng(0).standard_normal((64, 6, 5, 5)))
    report = prune("x.npy --channels 0.5 --net net.prototxt --calibrate")
    assert stored("out.caffemodel")["b"][1].shape == (2, 3, 3)
    assert report["drift"]["z"] < 1e-4
