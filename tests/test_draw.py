"""Drawing. Graphviz reads what was written, and the tests look at what it made of that."""

import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from google.protobuf import text_format
from PIL import Image
from support import ROOT, call, layer, source

import caffe
from caffe.proto import caffe_pb2

SVG = "{http://www.w3.org/2000/svg}"
TRAINING = (
    layer("Data", "learn", "", "include { phase: TRAIN } data_param { batch_size: 64 }", "data label")
    + layer("Data", "check", "", "exclude { phase: TRAIN }", "data label")
    + layer("Convolution", "conv", "data", "convolution_param { num_output: 4 kernel_h: 3 kernel_w: 1 stride: 2 }")
    + layer("ReLU", "relu", "conv", tops="conv")
    + layer("SoftmaxWithLoss", "cost", "conv label", tops="loss")
    + layer("Accuracy", "hits", "conv label", 'include { phase: TEST stage: "val" }', "accuracy")
)


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_svg(content):
    """The lines of each node under its first, and those of each edge under the nodes that it joins."""
    groups = {"node": {}, "edge": {}, "graph": {}}
    for group in ElementTree.fromstring(content).iter(f"{SVG}g"):
        lines = [text.text.strip() for text in group.findall(f"{SVG}text")]
        groups[group.get("class")][group.findtext(f"{SVG}title")] = lines
    nodes = groups["node"]
    edges = {tuple(nodes[end][0] for end in ends.split("->")): lines for ends, lines in groups["edge"].items()}
    return {lines[0]: lines[1:] for lines in nodes.values()}, edges


def drawn(text, options=""):
    Path("net.prototxt").write_text(text, encoding="utf-8")
    call(f"draw net.prototxt net.svg {options}")
    return read_svg(Path("net.svg").read_bytes())


def test_a_training_net_and_its_phases():
    nodes, edges = drawn(TRAINING)
    assert nodes["conv"] == ["Convolution", "4 outputs", "kernel 3x1, stride 2", "relu", "ReLU"]
    assert nodes["learn"] == ["Data", "batch 64", "only TRAIN"]
    assert nodes["hits"] == ["Accuracy", "only TEST, val"]
    training = {("learn", "conv"): ["data"], ("learn", "cost"): ["label"], ("conv", "cost"): [], ("cost", "loss"): []}
    testing = {("check", "conv"), ("check", "cost"), ("check", "hits"), ("conv", "hits"), ("hits", "accuracy")}
    assert edges.keys() == training.keys() | testing
    assert drawn(TRAINING, "--phase train --rankdir LR")[1] == training


def test_a_blob_that_one_phase_reads_is_no_output():
    net = source("x", 1) + layer("TanH", "last", "x", "include { phase: TEST }", "y")
    assert drawn(net)[1].keys() == {("x", "last"), ("last", "y")}


def test_a_layer_in_place_stays_apart_if_the_blob_was_read_before():
    net = source("x", 1, 3) + layer("TanH", "early", "x", tops="a") + layer("ReLU", "relu", "x", tops="x")
    edges = drawn(net + layer("TanH", "late", "x", tops="b"))[1]
    assert set(edges) == {("x", "early"), ("x", "relu"), ("relu", "late"), ("early", "a"), ("late", "b")}
    assert edges["relu", "late"] == ["x", "1x3"]


@pytest.mark.parametrize("name", ['a" ]; b [label="c', "<IMG SRC='x'/>&lt;", "\\N\\G\\n\\", "{a|b}:<p>", "é->]]>"])
def test_names_stay_text(name):
    spelt = text_format.text_encoding.CEscape(name, as_utf8=True)
    net = f'name: "{spelt}"\n' + source("x", 1) + f'layer {{ name: "{spelt}" type: "{spelt}" bottom: "x" top: "y" }}'
    nodes, edges = drawn(net + f'layer {{ name: "z" type: "TanH" bottom: "y" top: "{spelt}." }}')
    assert nodes == {"x": ["Input"], name: [name], "z": ["TanH"], f"{name}.": []}
    assert len(edges) == 3


def test_a_broken_net_is_drawn_and_no_python_layer_runs():
    Path("boom.py").write_text("raise SystemExit(3)")
    net = source("x", 1) + layer("Python", "own", "x", 'python_param { module: "boom" layer: "B" }')
    assert drawn(net + layer("TanH", "lost", "nowhere"))[1].keys() >= {("nowhere", "lost"), ("x", "own")}
    Path("net.prototxt").write_text(net)
    assert "drawn without shapes" in call("draw net.prototxt net.dot").stderr


def test_a_caffemodel_as_png():
    call(f"draw {ROOT}/models/fashion_lenet/lenet.caffemodel net.PNG")
    with Image.open("net.PNG") as picture:
        assert picture.format == "PNG"
        assert picture.height > 2 * picture.width > 200


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pydot")
def test_from_python_with_an_old_net():
    old = 'input: "x" input_dim: [1,1,4,4] layers { name: "fc" type: INNER_PRODUCT bottom: "x" top: "y" blobs_lr: 2 }'
    net = text_format.Parse(old, caffe_pb2.NetParameter())
    nodes, edges = read_svg(caffe.draw.draw_net(net, "BT", "svg", caffe.TEST, display_lrm=True))
    assert (nodes["fc"], list(edges)) == (["InnerProduct", "lr_mult 2"], [("input", "fc"), ("fc", "y")])
    assert len(caffe.draw.get_pydot_graph(net, "LR").get_edges()) == 2
    caffe.draw.draw_net_to_file(net, Path("net.raw"))
    assert Path("net.raw").read_bytes() == caffe.draw.draw_net(net, "LR", "dot")


def test_a_failure_leaves_the_old_file(monkeypatch):
    Path("net.prototxt").write_text(TRAINING)
    assert "one of dot" in call("draw net.prototxt net.prototxt", 1).stderr
    Path("net.svg").write_text("old")
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert "pip install" in call("draw net.prototxt net.svg", 1).stderr
    assert (Path("net.svg").read_text(), Path("net.prototxt").read_text()) == ("old", TRAINING)
    call("draw net.prototxt net.dot")
