"""caffepy compare, on dumps as other runtimes make them."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import CASES, PUBLIC, build, call, layer, needs_public, randomise, source

LAYERS = [
    ("Convolution", "conv1", "data", "convolution_param { num_output: 4 kernel_size: 3 }", "conv1"),
    ("Scale", "scale1", "conv1", "scale_param { bias_term: true }", "conv1"),
    ("ReLU", "relu1", "conv1", "", "conv1"),
    ("Convolution", "conv2/1x1", "conv1", "convolution_param { num_output: 5 kernel_size: 1 }", "conv2/1x1"),
    ("ReLU", "relu2", "conv2/1x1", "", "conv2/1x1"),
    ("Pooling", "pool", "conv2/1x1", "pooling_param { kernel_size: 2 stride: 2 }", "pool"),
    ("Flatten", "flat", "pool", "", "flat"),
    ("InnerProduct", "fc", "flat", "inner_product_param { num_output: 3 }", "fc"),
]
TEXT = source("data", 1, 3, 10, 14) + "".join(layer(*each) for each in LAYERS)


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CAFFEPY_PRECISION", "fp64")
    Path("net.prototxt").write_text(TEXT)
    randomise(build(TEXT)).save("net.caffemodel")


def dump(by="blob", fault=None, skip=None, batch=1):
    """As a runtime would make it that is slightly wrong in one layer, or leaves one out."""
    net, arrays = randomise(build(TEXT)), {}
    net.blobs["data"].reshape(batch, 3, 10, 14)
    net.blobs["data"].data[...] = arrays["data"] = np.random.default_rng(1).standard_normal((batch, 3, 10, 14))
    for _, name, _, _, top in (each for each in LAYERS if each[1] != skip):
        values = net.forward(start=name, end=name)[top]
        values *= 1.05 if name == fault else 1
        arrays[top if by == "blob" else name] = values.copy()
    return arrays


def only(arrays, *keys):
    return {key: arrays[key] for key in ("data", *keys)}


def compared(arrays, status=0, options=""):
    np.savez("dump.npz", **arrays)
    return json.loads(call(f"compare net.prototxt -w net.caffemodel dump.npz --json {options}", status).stdout)


def last(arrays):
    return {key: np.moveaxis(x, 1, -1) for key, x in arrays.items()}


DRESSES = {
    "plain": lambda arrays: arrays,
    "channels-last": last,
    "float16": lambda arrays: {key: x.astype(np.float16) for key, x in arrays.items()},
    "float16-widened": lambda arrays: {key: x.astype(np.float16).astype(float) for key, x in arrays.items()},
    "no-batch-axis": lambda arrays: {key: x[0] for key, x in arrays.items()},
    "no-batch-axis-channels-last": lambda arrays: {key: x[0] for key, x in last(arrays).items()},
    "flat": lambda arrays: {key: x.ravel() for key, x in arrays.items()},
    "four-axes": lambda arrays: {key: x.reshape(*x.shape, *[1] * (4 - x.ndim)) for key, x in arrays.items()},
    "identifiers": lambda arrays: {f"{key.replace('/', '_')}:0": x for key, x in reversed(arrays.items())},
}


@pytest.mark.parametrize("by", ["blob", "layer"])
@pytest.mark.parametrize("dress", DRESSES.values(), ids=DRESSES)
def test_a_right_dump_agrees_and_a_wrong_one_names_the_layer(dress, by):
    right = compared(dress(dump(by)))
    assert (right["departure"], len(right["blobs"])) == (None, 5 if by == "blob" else 8)
    wrong = compared(dress(dump(by, fault="conv2/1x1")), 1)["departure"]
    assert (wrong["blob"], wrong["suspects"][0]) == ("conv2/1x1", "conv2/1x1")


def test_names_that_both_a_layer_and_a_blob_have():
    assert compared(only(dump("layer"), "conv1", "conv2/1x1", "fc"))["keyed_by"] == "layers"
    assert compared(only(dump("blob"), "conv1", "conv2/1x1", "fc"))["keyed_by"] == "blobs"


def test_layers_that_were_fused_hold_the_last_value():
    arrays = dump("layer")
    assert compared(arrays | dict.fromkeys(["conv1", "scale1"], arrays["relu1"]))["agrees"]


@pytest.mark.parametrize("by", ["blob", "layer"])
def test_a_layer_that_was_left_out(by):
    found = compared(dump(by, skip="relu2"), 1)["departure"]
    assert "relu2" in found["suspects"]
    assert by == "layer" or (found["blob"], found["agrees_after"]) == ("conv2/1x1", "conv2/1x1")


def test_missing_blobs_widen_the_suspects():
    np.savez("dump.npz", **only(dump(fault="relu2", batch=3), "conv1", "fc"), notes=np.array([None]))
    result = call("compare net.prototxt dump.npz", 1)
    assert 'first departure: blob "fc", after the layer "fc" (InnerProduct)\n  9 of 9 values differ' in result.stdout
    assert result.stdout.endswith("since the last that agrees: conv2/1x1, relu2, pool, flat, fc\n")
    assert "no blob or layer has their names: notes" in result.stderr


def test_a_channels_last_runtime_flattens_in_its_own_order():
    arrays = last(dump())
    arrays["flat"] = arrays["pool"].reshape(1, -1)
    assert compared(arrays)["agrees"]
    assert compared(arrays | {"data": dump()["data"]}, 1, "--layout nchw")["departure"]["blob"] == "conv1"


def test_another_shape_a_nan_and_one_small_error():
    arrays = dump()
    assert compared(arrays | {"pool": arrays["pool"][..., 1:]}, 1)["departure"]["dump_shape"] == [1, 5, 4, 5]
    for error in (1e-3 * arrays["pool"].max(), np.nan):
        arrays["pool"][0, 1, 2, 3] += error
        found = compared(arrays, 1)["departure"]
        assert (found["blob"], found["differing"], found["worst"]["at"]) == ("pool", 1, [0, 1, 2, 3])
        compared(arrays, int(np.isnan(error)), "--tolerance 0.01")


def test_the_input_may_lie_in_a_file_of_its_own():
    arrays = dump()
    np.save("x.npy", arrays.pop("data"))
    assert compared(arrays, 0, "--input x.npy")["agrees"]
    assert 'lacks the input "data"' in call("compare net.prototxt dump.npz", 1).stderr


def test_a_dump_with_nothing_to_compare_is_an_error():
    np.savez("dump.npz", dump()["fc"], data=dump()["data"])
    assert "it has data, arr_0; the net has conv1" in call("compare net.prototxt dump.npz", 1).stderr
    assert "net.caffemodel" in call("compare net.prototxt net.caffemodel", 1).stderr


def test_detections_padded_and_sorted_as_in_opencv():
    folder = CASES / "forks" / "detection_output_center_size"
    with np.load(folder / "expected.npz") as file:
        arrays = dict(file)
    (key,) = (key for key in arrays if key.startswith("out/"))
    rows = arrays[key][0, 0]
    for kept, status in ((len(rows), 0), (len(rows) - 1, 1)):
        np.savez("dump.npz", **arrays | {key: np.pad(rows[np.argsort(-rows[:, 2])][:kept], [(0, 9), (0, 0)])})
        call(f"compare '{folder}/net.prototxt' dump.npz", status)


@needs_public
def test_what_real_caffe_recorded_agrees():
    folder = PUBLIC / "models" / "mtcnn_pnet"
    assert "agree within 0.0001" in call(f"compare '{folder}/net.prototxt' '{folder}/expected.npz'").stdout
