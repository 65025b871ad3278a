"""caffepy convert weights"""

import os
import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import PUBLIC, build, call, layer, needs_public, randomise, source
from weights_support import (
    blob_of,
    in_a_folder,  # noqa: F401
    layers_of,
    parsed,
    random_file,
    save,
    save_layers,
    values_of,
)

from caffepy.schema import messages as pb

MATRIX = np.arange(6, dtype="f4").reshape(2, 3)


def convert(arguments, status=0):
    return call(f"convert weights {arguments}", status)


def there_and_back(there, back, suffix="caffemodel"):
    convert(f"in.caffemodel between.{suffix} {there}")
    convert(f"between.{suffix} out.caffemodel {back}")
    return Path("out.caffemodel").read_bytes()


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    ("dtypes", "there", "back"),
    [
        (["f4"], "--dtype float64", "--dtype float32"),
        (["f2"], "--dtype float64", "--dtype float16"),
        (["f2"], "--encoding packed", "--dtype float16"),
        (["f4", "f8"], "--encoding raw", "--encoding packed"),
        (["f2", "f4", "f8"], "--legacy-shapes", "--nd-shapes"),
        (["f2", "f4", "f8"], "--schema v1", "--schema current"),
        (["f2", "f4", "f8"], "--schema v0", "--schema current"),
    ],
)
def test_round_trips_give_the_same_bytes(dtypes, there, back, seed):
    random_file(seed, dtypes, schemas=[2], plain=True)
    net = parsed("in.caffemodel")
    net.layer.add(name="last", blobs=[blob_of(MATRIX.astype(dtypes[0]))])
    original = save(net)
    assert there_and_back(there, back) == original
    assert Path("between.caffemodel").read_bytes() != original


@pytest.mark.parametrize("suffix", ["h5", "npz", "safetensors"])
def test_every_float16_survives_widening(suffix):
    original = save_layers(all=[np.arange(2**16, dtype="u2").view("f2")])
    assert there_and_back("--dtype float32", "--dtype float16", suffix) == original


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("schema", ["current", "v1", "v0"])
def test_every_schema_keeps_names_and_values(schema, seed):
    def summary(path):
        return [(x.name, [values_of(blob).tobytes() for blob in x.blobs]) for x in layers_of(parsed(path))]

    random_file(seed)
    convert(f"in.caffemodel out.caffemodel --schema {schema}")
    assert summary("out.caffemodel") == summary("in.caffemodel")
    assert bool(parsed().layer) == (schema == "current")
    assert all(x.HasField("layer") == (schema == "v0") for x in parsed().layers)


def test_v1_has_its_own_spelling_and_legacy_shapes():
    spec = {"name": "fc", "bottom": ["x"], "top": ["y"], "inner_product_param": {"num_output": 2}}
    save(pb.NetParameter(layer=[spec | {"type": "InnerProduct", "blobs": [blob_of(MATRIX)]}, {"type": "Swish"}]))
    convert("in.caffemodel out.caffemodel --schema v1")
    net = parsed()
    net.DiscardUnknownFields()
    assert net == pb.NetParameter(
        layers=[spec | {"type": "INNER_PRODUCT", "blobs": [blob_of(MATRIX, legacy=True)]}, {}]
    )


def test_v0_is_upgraded_with_its_definitions_and_real_shapes():
    arrays = np.ones((1, 1, 3, 3), "f4"), np.ones(1, "f4")
    conv = {"name": "c", "type": "conv", "kernelsize": 3, "blobs": [blob_of(x, legacy=True) for x in arrays]}
    padding = {"bottom": ["x"], "top": ["p"], "layer": {"type": "padding", "pad": 1}}
    save(pb.NetParameter(layers=[padding, {"bottom": ["p"], "layer": conv}]))
    assert not convert("in.caffemodel out.caffemodel --schema current").stderr
    expected = {"name": "c", "type": "Convolution", "bottom": ["x"], "blobs": list(map(blob_of, arrays))}
    assert parsed() == pb.NetParameter(layer=[expected | {"convolution_param": {"pad": [1], "kernel_size": [3]}}])


def test_float16_rounds_to_nearest_even():
    values = [1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-11 + 2**-40, 65519.9, 2**-25, 3 * 2**-25, -1e-30, -np.inf]
    save_layers(fc=[np.array(values)])
    convert("in.caffemodel out.caffemodel --dtype float16")
    (blob,) = parsed().layer[0].blobs
    assert (blob.raw_data_type, blob.raw_data) == (pb.FLOAT16, struct.pack("<8e", *values))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_float16_of_small_values_is_numpys(dtype):
    random = np.random.default_rng(0)
    values = np.append(random.normal(size=10**5) * 2.0 ** random.integers(-40, -8, 10**5), np.arange(5000) * 2.0**-25)
    save_layers(fc=[values.astype(dtype)])
    convert("in.caffemodel out.caffemodel --dtype float16")
    assert parsed().layer[0].blobs[0].raw_data == values.astype(dtype).astype("f2").tobytes()


@pytest.mark.parametrize(("dtype", "value"), [("float16", -65520.0), ("float32", 1e39)])
def test_overflow_names_the_blob_and_writes_nothing(dtype, value):
    original = save_layers(kind="BatchNorm", fine=[MATRIX], bn=[MATRIX, np.array([np.nan, np.inf, value])])
    error = convert(f"in.caffemodel in.caffemodel --dtype {dtype}", 1).stderr
    assert f'blob 1 of layer "bn" holds {value:g}' in error and "--exclude BatchNorm" in error
    assert (os.listdir(), Path("in.caffemodel").read_bytes()) == (["in.caffemodel"], original)
    for pattern, first in (("b*", dtype), ("BatchNorm", "float32")):
        convert(f"in.caffemodel out.caffemodel --dtype {dtype} --exclude {pattern}")
        assert [values_of(x.blobs[-1]).dtype for x in parsed().layer] == [first, "float64"]


@pytest.mark.parametrize("suffix", ["caffemodel", "h5", "npz", "safetensors"])
def test_out_may_be_in(suffix, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    original, path = save_layers(fc=[MATRIX]), Path(f"a.{suffix}")
    convert(f"in.caffemodel {path}")
    assert "float64" in convert(f"{path} {path} --dtype float64").stdout
    before = path.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        assert "No space left" in convert(f"{path} {path} --dtype float16", 1).stderr
    assert path.read_bytes() == before
    convert(f"{path} out.caffemodel --dtype float32")
    assert Path("out.caffemodel").read_bytes() == original


def test_a_compact_file_stays_so_until_told():
    save_layers(fc=[MATRIX])
    convert("in.caffemodel a.npz --compact")
    convert("a.npz a.npz --dtype float16")
    assert np.load("a.npz")["float16"].tolist() == [1, 2, 3, 4, 5]
    convert("a.npz a.npz --dense")
    assert np.array_equal(np.load("a.npz")["fc/0"], MATRIX)


def test_the_net_supplies_types_and_shared_blobs():
    fields = 'param { name: "w" } inner_product_param { num_output: 3 }'
    text = source("x", 1, 3) + layer("InnerProduct", "a", "x", fields) + layer("InnerProduct", "b", "a", fields)
    Path("net.prototxt").write_text(text)
    net = randomise(build(text))
    net.save_hdf5("in.h5")
    assert 'blob 0 of layer "b" is shared' in convert("in.h5 out.caffemodel", 1).stderr
    convert("in.h5 out.caffemodel --net net.prototxt")
    expected = [("InnerProduct", [blob_of(blob.data) for blob in net.params[name]]) for name in "ab"]
    assert [(x.type, list(x.blobs)) for x in parsed().layer] == expected


def test_the_net_supplies_the_axes_that_a_legacy_shape_hides():
    Path("net.prototxt").write_text(source("x", 1, 3) + layer("PReLU", "a", "x"))
    save(pb.NetParameter(layer=[{"name": "a", "blobs": [blob_of(MATRIX[0], legacy=True)]}]))
    assert "only --net can tell" in convert("in.caffemodel out.h5").stderr
    assert np.array_equal(build(Path("net.prototxt").read_text(), weights="out.h5").params["a"][0].data, MATRIX[0])
    assert not convert("in.caffemodel out.h5 --net net.prototxt").stderr
    with h5py.File("out.h5") as file:
        assert file["data/a/0"].shape == (3,)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("shape", [(3, 2, 2), (1, 2, 2), (1, 3, 2, 2), (2, 2), (3,), (), (1, 1, 2, 2, 2)])
def test_a_mean_goes_there_and_back(shape, dtype):
    mean = np.random.default_rng(0).random(shape).astype(dtype)
    np.save("in.npy", mean.copy("F"))
    convert("in.npy mean.binaryproto")
    stored = values_of(pb.BlobProto.FromString(Path("mean.binaryproto").read_bytes()))
    np.testing.assert_array_equal(stored, mean.reshape((1,) * (4 - len(shape)) + shape), strict=True)
    convert("mean.binaryproto out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), mean, strict=True)


def test_caffes_mean_has_three_axes_in_numpy():
    mean = np.arange(12, dtype="f4").reshape(3, 2, 2)
    original = save(blob_of(mean, legacy=True), "mean.binaryproto")
    call("convert mean mean.binaryproto mean.npy")
    np.testing.assert_array_equal(np.load("mean.npy"), mean, strict=True)
    assert "3x2x2" in call("inspect mean.npy").stdout
    call("convert mean mean.npy again.binaryproto")
    assert Path("again.binaryproto").read_bytes() == original


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("in.caffemodel out.onnx", 2, ".onnx is not one of"),
        ("in.caffemodel out.caffemodel --dtype float16 --encoding packed", 2, "no packed encoding"),
        ("in.caffemodel out.caffemodel --compact", 2, "--compact is for npz, safetensors files"),
        ("in.caffemodel out.h5 --schema v1", 2, "--schema is for caffemodel files"),
        ("in.caffemodel out.h5 --exclude c3d", 2, "goes with --dtype"),
        ("in.caffemodel out.h5 --dtype float16 --exclude c3dd", 1, 'did you mean "c3d"'),
        ("in.caffemodel out.caffemodel --legacy-shapes", 1, 'blob 0 of layer "c3d" has 5 axes'),
        ("in.caffemodel out.npy", 1, "not a binaryproto"),
        ("mean.npy out.caffemodel", 1, "is one blob"),
        ("missing.caffemodel out.h5", 1, "cannot read missing.caffemodel"),
        ("in.caffemodel missing/out.h5", 1, "cannot write missing/out.h5"),
    ],
)
def test_mistakes(arguments, status, cause):
    save_layers(c3d=[np.ones((1, 1, 1, 1, 2), "f4")])
    np.save("mean.npy", MATRIX)
    assert cause in convert(arguments, status).stderr
    assert sorted(os.listdir()) == ["in.caffemodel", "mean.npy"]


@needs_public
def test_opencvs_float16_file_is_what_we_would_write():
    path = PUBLIC / "models" / "hyperlpr_finemapping" / "weights.caffemodel"
    convert(f"{path} wide.caffemodel --dtype float32")
    assert all(blob.data for x in parsed("wide.caffemodel").layer for blob in x.blobs)
    convert("wide.caffemodel out.caffemodel --dtype float16")
    assert Path("out.caffemodel").read_bytes() == path.read_bytes()
