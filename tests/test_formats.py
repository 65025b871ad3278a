"""Text and weights files. The recorded cases cover reading what Caffe wrote."""

import os

import numpy as np
import pytest
from google.protobuf import text_format
from support import CASES, build, layer, randomise, run_python, source

import caffepy
from caffepy.formats.prototxt import Prototxt
from caffepy.schema import messages as pb

TEXT = (
    source("x", 1, 4, 5, 5)
    + layer("Convolution", "conv/é", "x", 'param { name: "w" } convolution_param { num_output: 4 kernel_size: 3 }')
    + layer("Convolution", "conv", "conv/é", 'param { name: "w" } convolution_param { num_output: 4 kernel_size: 3 }')
    + layer("PReLU", "y", "conv", "prelu_param { channel_shared: true }")
)


def parse(text):
    message = pb.NetParameter()
    Prototxt(text, "net.prototxt", message)
    return message


def test_the_parser_agrees_with_protobufs():
    paths = [
        path for path in CASES.glob("[ln]*/*/net.prototxt") if not path.parent.name.endswith(("minus", "gbk_comment"))
    ]
    assert len(paths) > 500
    for path in paths:
        text = path.read_text("utf-8")
        assert parse(text) == text_format.Parse(text, pb.NetParameter()), path


@pytest.mark.parametrize(
    "text",
    [
        'name: "a" name: "b"',
        "state { } state { }",
        "input_dim: 1.0",
        "input_dim: +1",
        "input_dim: 1_0",
        "input_dim: 09",
        "input_dim: 2147483648",
        "input_dim: [1, 2,]",
        "input_dim 1",
        "layer { loss_weight: 01.5 }",
        "layer { tile_param { tiles: 1 } slice_param { slice_point: -1 } }",
        "force_backward: TRUE",
        'state { phase: "TEST" }',
        "state { phase: test }",
        "state { phase: 7 }",
        "layer { type: ReLU }",
        "// a comment",
    ],
)
def test_text_that_caffe_refuses(text):
    with pytest.raises(caffepy.FormatError, match=r"net\.prototxt:1:"):
        parse(text)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_as_editors_save_it(tmp_path, newline):
    path = tmp_path / "my nét.prototxt.txt"
    path.write_text("# a comment\n" + TEXT.replace(" top", "\t\xa0top"), "utf-8-sig", newline=newline)
    assert list(caffepy.Net(path).blobs) == ["x", "conv/é", "conv", "y"]


@pytest.mark.parametrize("method", ["save", "save_hdf5"])
def test_weights_survive_saving_bit_for_bit(tmp_path, method):
    net = randomise(build(TEXT))
    net.params["conv"][1].data[...] = [np.nan, -np.inf, -0.0, 1e-45]
    getattr(net, method)(tmp_path / "weights")
    loaded = build(TEXT, weights=tmp_path / "weights")
    for name, blobs in net.params.items():
        assert [blob.data.tobytes() for blob in loaded.params[name]] == [blob.data.tobytes() for blob in blobs]
    assert os.listdir(tmp_path) == ["weights"]


def test_protobuf_reads_what_we_save(tmp_path):
    net = randomise(build(TEXT))
    net.save(tmp_path / "weights")
    saved = pb.NetParameter.FromString((tmp_path / "weights").read_bytes()).layer[2]
    assert (saved.name, saved.type, saved.blobs[0].shape.dim) == ("conv", "Convolution", [4, 4, 3, 3])
    assert np.array_equal(saved.blobs[0].data, net.params["conv"][0].data.ravel())


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "weights").write_text("precious")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(caffepy.FileError, match="No space left"):
        build(TEXT).save(tmp_path / "weights")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"weights": "precious"}


def test_the_schema_leaves_room_for_a_users_own():
    run_python("""
import caffepy.schema.messages
from google.protobuf import descriptor_pb2, descriptor_pool
own = descriptor_pb2.FileDescriptorProto(name="caffe.proto", package="caffe", message_type=[{"name": "NetParameter"}])
added = descriptor_pool.Default().AddSerializedFile(own.SerializeToString())
assert not added.message_types_by_name["NetParameter"].fields
""")
