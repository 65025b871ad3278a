"""Opening, changing and writing weights files, and loading them into nets."""

import json
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import safetensors.numpy
from support import PUBLIC, build, call, layer, needs_public, randomise, source
from weights_support import (
    blob_of,
    hard_values,
    in_a_folder,  # noqa: F401
    layers_of,
    parsed,
    random_file,
    save,
    save_layers,
    values_of,
)

import caffepy
from caffepy.formats import weightsfile
from caffepy.schema import messages as pb

FORMS = [("h5", False), ("npz", False), ("npz", True), ("safetensors", False), ("safetensors", True)]
NET = (
    source("x", 1, 2, 5, 5)
    + layer("Convolution", "conv", "x", "convolution_param { num_output: 4 kernel_size: 3 }")
    + layer("ReLU", "relu", "conv")
    + layer("InnerProduct", "conv/é", "relu", "inner_product_param { num_output: 3 }")
)
WEIGHTS, BIAS = np.arange(6, dtype="f4").reshape(2, 3), np.ones(2, "f4")


def saved_net(path="in.caffemodel"):
    net = randomise(build(NET))
    net.params["conv"][0].data[:3] *= 0
    net.save(path)
    return net


def same_parameters(one, other):
    return all(
        a.data.tobytes() == b.data.tobytes()
        for name in one.params
        for a, b in zip(one.params[name], other.params[name], strict=True)
    )


@pytest.mark.parametrize("seed", range(40))
def test_a_chain_of_containers_ends_with_the_same_bytes(seed):
    original, path = random_file(seed), "in.caffemodel"
    for suffix, compact in (FORMS[at] for at in np.random.default_rng(seed).permutation(len(FORMS))):
        weightsfile.read(path).write(path := f"next.{suffix}", compact=compact)
        weightsfile.read(path).write("out.caffemodel")
        assert Path("out.caffemodel").read_bytes() == original, path


@pytest.mark.parametrize("seed", range(40))
def test_replacing_changes_nothing_else(seed):
    random_file(seed)
    random, weights, expected = np.random.default_rng(seed), weightsfile.read("in.caffemodel"), parsed("in.caffemodel")
    for index, message in enumerate(layers_of(expected)):
        for at, old in enumerate(message.blobs):
            if random.random() < 0.5:
                values = hard_values(random, values_of(old).shape, values_of(old).dtype)
                weights.replace(index, at, values)
                old.ClearField("data"), old.ClearField("double_data")
                new = blob_of(values, raw=old.HasField("raw_data"))
                new.ClearField("shape")
                old.MergeFromString(new.SerializeToString())
    weights.write("out.caffemodel")
    assert Path("out.caffemodel").read_bytes() == expected.SerializeToString()


@pytest.mark.parametrize("suffix", ["caffemodel", "h5", "npz", "safetensors"])
def test_new_shapes_and_a_new_bias_follow_the_old_encoding(suffix):
    old = blob_of(WEIGHTS.astype("f2"), WEIGHTS.astype("f2"), legacy=True)
    save(pb.NetParameter(layers=[{"name": "fc", "type": "INNER_PRODUCT", "blobs": [old]}]))
    weightsfile.read("in.caffemodel").write(f"in.{suffix}")
    weights = weightsfile.read(f"in.{suffix}")
    assert weights.layers[0].type == "InnerProduct"
    weights.replace(0, 0, np.full((2, 2), 0.5))
    weights.replace(0, 1, BIAS)
    weights.write(f"in.{suffix}")
    weightsfile.read(f"in.{suffix}").write("out.caffemodel")
    expected = [blob_of(x.astype("f2"), legacy=True) for x in (np.full((2, 2), 0.5), BIAS)]
    assert list(parsed().layers[0].blobs) == expected


@needs_public
def test_published_files_are_rewritten_byte_for_byte():
    paths = list(PUBLIC.glob("*/*/weights.caffemodel"))
    assert len(paths) > 10
    for path in paths:
        weights = weightsfile.read(path)
        for index, stored in enumerate(weights.layers):
            for at, blob in stored.blobs.items():
                weights.replace(index, at, blob.data.copy())
        weights.write("out")
        assert Path("out").read_bytes() == path.read_bytes(), path


@pytest.mark.parametrize(("suffix", "compact"), FORMS)
def test_nets_and_commands_read_every_form(suffix, compact):
    net, path = saved_net(), f"net.{suffix}"
    weightsfile.read("in.caffemodel").write(path, compact=compact)
    Path("in.caffemodel").unlink()
    Path("net.prototxt").write_text(NET)
    assert same_parameters(net, build(NET, weights=path))
    assert f"{path}, found beside the net" in call("run net.prototxt").stderr
    facts = json.loads(call(f"inspect {path} --json").stdout)
    assert (facts["parameters"], "compact" in facts["format"]) == (76 + 111, compact)
    assert facts["layers"][0] == {
        "name": "conv", "type": "float32", "layer_type": "Convolution", "weights": [[4, 2, 3, 3], [4]], "zeros": 54,
    }  # fmt: skip
    assert same_parameters(net, build(NET, weights=Path(path).rename("told by content")))


@pytest.mark.parametrize(("suffix", "compact"), FORMS)
def test_blobs_without_values(suffix, compact):
    original = save_layers(fc=[np.empty((0, 3), "f2"), BIAS])
    weightsfile.read("in.caffemodel").write(f"a.{suffix}", compact=compact)
    weightsfile.read(f"a.{suffix}").write("out.caffemodel")
    assert Path("out.caffemodel").read_bytes() == original


def test_inputs_and_outputs_are_not_taken_for_weights():
    saved_net()
    Path("net.prototxt").write_text(NET)
    np.savez("net.npz", x=BIAS)
    safetensors.numpy.save_file({"conv.weight": BIAS}, "model.safetensors")
    Path("broken.npz").write_text("broken")
    assert "in.caffemodel, found beside the net" in call("run net.prototxt").stderr


def test_each_containers_own_library_reads_ours():
    save_layers(**{"a/b": [WEIGHTS.astype("f2")[:1], BIAS.astype("f8")]})
    for suffix in ("h5", "npz", "safetensors"):
        weightsfile.read("in.caffemodel").write(f"out.{suffix}")
    with h5py.File("out.h5") as file, np.load("out.npz") as archive:
        for arrays in (file["data"], archive, safetensors.numpy.load_file("out.safetensors")):
            np.testing.assert_array_equal(arrays["a/b/0"][()], WEIGHTS.astype("f2")[:1], strict=True)
            np.testing.assert_array_equal(arrays["a/b/1"][()], BIAS.astype("f8"), strict=True)


def test_arrays_as_other_programs_write_them():
    np.savez_compressed("a.npz", **{"fc/1": np.ones(2, int), "fc/0": np.asfortranarray(WEIGHTS.astype(">f4"))})
    safetensors.numpy.save_file({"fc/0": WEIGHTS, "fc/1": BIAS}, "a.safetensors", {"author": "é"})
    header = b'{"fc/0":{"dtype":"BF16","shape":[2,3],"data_offsets":[0,12]},'
    header += b'"fc/1":{"dtype":"U8","shape":[2],"data_offsets":[12,14]}}'
    content = len(header).to_bytes(8, "little") + header + WEIGHTS.view("u2")[:, 1::2].tobytes() + b"\1\1"
    Path("b.safetensors").write_bytes(content)
    for path in ("a.npz", "a.safetensors", "b.safetensors"):
        weights = weightsfile.read(path)
        assert [blob.data.tolist() for blob in weights.layers[0].blobs.values()] == [WEIGHTS.tolist(), [1, 1]]
        weights.write(path)
    with zipfile.ZipFile("a.npz") as archive:
        assert {(x.filename, x.compress_type) for x in archive.infolist()} == {("fc/0.npy", 8), ("fc/1.npy", 8)}
    assert safetensors.safe_open("a.safetensors", "np").metadata() == {"author": "é"}


@pytest.mark.parametrize("rows", [1, 2], ids=["narrower", "same-size"])
def test_an_hdf5_file_keeps_what_else_it_holds(rows):
    with h5py.File("a.h5", "w") as file:
        file["data/fc/0"], file["labels"], file["diff/borrower/0"] = WEIGHTS, [b"cat"], WEIGHTS
        file["data/fc/1"] = file["data/other/0"] = file.create_dataset("bias", data=BIAS)
        file.create_group("data/relu").attrs["a"], file.attrs["b"], file["data/fc/0"].attrs["c"] = 1, 2, 3
    weights = weightsfile.read("a.h5")
    weights.replace(0, 0, weights.layers[0].blobs[0].data[::-1][:rows])
    weights.replace(0, 1, -BIAS)
    weights.write("a.h5")
    with h5py.File("a.h5") as file:
        assert np.array_equal(file["data/fc/0"], WEIGHTS[::-1][:rows])
        assert (file["data/fc/1"][0], file["data/other/0"][0], file["labels"][0]) == (-1, 1, b"cat")
        assert (file["data/relu"].attrs["a"], file.attrs["b"], file["data/fc/0"].attrs["c"]) == (1, 2, 3)


def test_edited_arrays_have_the_last_word():
    save_layers(gone=[WEIGHTS], changed=[WEIGHTS, BIAS], empty=[])
    weightsfile.read("in.caffemodel").write("a.npz")
    note = np.load("a.npz")["__caffepy__"]
    np.savez("a.npz", __caffepy__=note, **{"changed/0": BIAS, "empty/0": BIAS, "new/0": WEIGHTS})
    weightsfile.read("a.npz").write("out.caffemodel")
    assert [(x.name, x.type, list(x.blobs)) for x in parsed().layer] == [
        ("changed", "Convolution", [blob_of(BIAS)]),
        ("empty", "Convolution", [blob_of(BIAS)]),
        ("new", "", [blob_of(WEIGHTS)]),
    ]


@pytest.mark.parametrize("negative_zeros", [False, True])
@pytest.mark.parametrize("suffix", ["npz", "safetensors"])
def test_the_compact_form_is_six_times_smaller(suffix, negative_zeros):
    random = np.random.default_rng(0)
    values = random.standard_normal((3, 100_003), "f4") * (random.random((3, 100_003)) < 0.1)
    original = save_layers(**{f"fc{at}": [row if negative_zeros else row + 0, BIAS] for at, row in enumerate(values)})
    weightsfile.read("in.caffemodel").write(path := Path(f"out.{suffix}"), compact=True)
    assert path.stat().st_size * 6 < len(original)
    weightsfile.read(path).write("out.caffemodel")
    assert Path("out.caffemodel").read_bytes() == original


def test_version_1_of_the_compact_form():
    """Spelled out from docs/converting.md. Files like this must open for ever."""
    index = [["fc/0", "float32", [3, 3]], ["fc/1", "float16", [2]]]
    note = {"version": 1, "prefixes": [], "net": "eJwDAAAAAAE=", "compact": index}
    arrays = {"float32": np.float32([1, 2]), "float16": np.float16([3])}
    arrays |= {"mask": np.uint8([0x40, 0x80, 0x40]), "signs": np.uint8([0x80, 0, 0])}
    safetensors.numpy.save_file(arrays, "a.safetensors", {"__caffepy__": json.dumps(note)})
    blobs = weightsfile.read("a.safetensors").layers[0].blobs
    assert blobs[0].data.tobytes() == np.float32([-0.0, 1, 0, 0, 0, 0, 0, 0, 2]).tobytes()
    assert blobs[1].data.tobytes() == np.float16([0, 3]).tobytes()
    for changes, version, cause in (
        ({}, 2, "upgrade caffepy"),
        ({"float32": np.float32([1])}, 1, "fewer values"),
        ({"float32": np.float32([1, 2, 3])}, 1, "more values"),
        ({"mask": np.uint8([0])}, 1, "do not fit"),
    ):
        metadata = {"__caffepy__": json.dumps(note | {"version": version})}
        safetensors.numpy.save_file(arrays | changes, "a.safetensors", metadata)
        with pytest.raises(caffepy.FormatError, match=cause):
            weightsfile.read("a.safetensors")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"fc.weight": BIAS}, '"fc.weight" does not name a blob'),
        ({"fc/0": np.array([{}])}, "Object arrays"),
        ({"fc/0": np.array([1j])}, "complex128"),
        ({"fc/0.diff": BIAS}, "diff of no array"),
    ],
)
def test_arrays_that_are_no_weights(arrays, cause):
    np.savez("a.npz", **arrays)
    with pytest.raises(caffepy.FormatError, match=f"a.npz .*{cause}"):
        weightsfile.read("a.npz")


@pytest.mark.parametrize(("suffix", "compact"), FORMS)
def test_a_truncated_file_is_an_error(suffix, compact):
    saved_net()
    weightsfile.read("in.caffemodel").write(path := Path(f"a.{suffix}"), compact=compact)
    content = path.read_bytes()
    for size in np.linspace(10, len(content) - 1, 20, dtype=int):
        path.write_bytes(content[:size])
        with pytest.raises(caffepy.FormatError, match="is not a whole"):
            weightsfile.read(path)
