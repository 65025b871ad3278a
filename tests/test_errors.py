"""Bad input gets an error that names the cause, and nothing is lost."""

import pickle
import random
import shutil

import numpy as np
import pytest
from support import CASES, assert_close, build, layer, randomise, source

import caffepy
from caffepy.formats.netfile import parse_net
from caffepy.layers.context import Permissions

NET = """\
name: "tiny"
input: "data"
input_shape { dim: 1 dim: 4 }
layer {
  name: "fc"
  type: "InnerProduct"
  bottom: "data"
  top: "fc"
  inner_product_param {
    num_output: 2
  }
}
"""

MESSAGES = {
    ("num_output", "num_ouptut"): """\
layer "fc": InnerProductParameter has no field "num_ouptut"
  --> net.prototxt:10:5
   |
10 |     num_ouptut: 2
   |     ^^^^^^^^^^
help: did you mean "num_output"?""",
    ('"InnerProduct"', '"Innerproduct"'): """\
layer "fc": type "Innerproduct" is not a known layer type
 --> net.prototxt:6:3
  |
6 |   type: "Innerproduct"
  |   ^^^^^^^^^^^^^^^^^^^^
help: did you mean "InnerProduct"?""",
    ('bottom: "data"', 'bottom: "dta"'): """\
layer "fc": bottom "dta" is not the top of any earlier layer
 --> net.prototxt:7:3
  |
7 |   bottom: "dta"
  |   ^^^^^^^^^^^^^
help: did you mean "data"?""",
    (": 2", ": ${CLASSES}"): """\
layer "fc": expected a whole number for num_output, but found `$`
  --> net.prototxt:10:17
   |
10 |     num_output: ${CLASSES}
   |                 ^
help: this file is a template: fill in its ${...} placeholders first""",
    (": 2", ": 3"): """\
layer "fc" needs weights of shape (3, 4), but net.caffemodel has (2, 4)
  --> net.prototxt:10:5
   |
10 |     num_output: 3
   |     ^^^^^^^^^^^^^
help: to start this layer afresh, rename it; to use the stored weights, use the prototxt that they came with""",
}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net, weights = tmp_path / "net.prototxt", tmp_path / "net.caffemodel"
    net.write_text(NET)
    randomise(caffepy.Net(net)).save(weights)
    return net, weights


@pytest.mark.parametrize("edit", MESSAGES, ids=lambda edit: edit[1])
def test_message(files, edit):
    files[0].write_text(NET.replace(*edit))
    with pytest.raises(caffepy.Error) as caught:
        caffepy.Net("net.prototxt", "net.caffemodel", caffepy.TEST)
    assert str(caught.value) == MESSAGES[edit]
    assert str(pickle.loads(pickle.dumps(caught.value))) == MESSAGES[edit], "errors cross process pools"


DAMAGE = {
    "No such file": lambda path: path.unlink(),
    "Is a directory": lambda path: path.unlink() or path.mkdir(),
    "is empty": lambda path: path.write_bytes(b""),
    "Git LFS pointer": lambda path: path.write_text(
        "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
    ),
    "web page": lambda path: path.write_text("\n\n<!DOCTYPE html>\n<html></html>"),
    "truncated|cut short": lambda path: path.write_bytes(path.read_bytes()[:-9]),
}


@pytest.mark.parametrize("which", [0, 1], ids=["net", "weights"])
@pytest.mark.parametrize("cause", DAMAGE)
def test_damaged_file(files, which, cause):
    DAMAGE[cause](files[which])
    with pytest.raises(caffepy.Error, match=cause) as caught:
        caffepy.Net(files[0], weights=files[1])
    assert files[which].name in str(caught.value)


def test_files_of_the_wrong_kind(files):
    net, weights = files
    with pytest.raises(caffepy.FormatError, match="binary file, not a prototxt"):
        caffepy.Net(weights, weights=net)
    with pytest.raises(caffepy.FormatError, match="text file, not a weights file"):
        caffepy.Net(net, weights=net)
    net.write_text(NET.replace('name: "fc"', 'name: "other"'))
    with pytest.raises(caffepy.WeightsError, match="none of the net's layers"):
        caffepy.Net(net, weights=weights)
    net.write_text('net: "train.prototxt" base_lr: 0.1')
    with pytest.raises(caffepy.FormatError, match="is a solver"):
        caffepy.Net(net)


def test_a_failed_load_changes_nothing(tmp_path):
    def two_layers(outputs):
        first = layer("InnerProduct", "a", "x", "inner_product_param { num_output: 2 }")
        return build(
            source("x", 1, 2),
            first,
            layer("InnerProduct", "b", "a", f"inner_product_param {{ num_output: {outputs} }}"),
        )

    randomise(two_layers(3)).save(tmp_path / "other")
    net = two_layers(4)
    with pytest.raises(caffepy.WeightsError):
        net.copy_from(tmp_path / "other")
    assert not net.params["a"][0].data.any()


def test_a_net_works_on_after_an_input_that_does_not_fit(files):
    net = caffepy.Net(files[0], weights=files[1])
    before = net.forward(data=np.ones((1, 4)))["fc"].copy()
    with pytest.raises(caffepy.InputError, match=r"\(1, 4\).*\(2, 4\)"):
        net.forward(data=np.ones((2, 4)))
    with pytest.raises(caffepy.ShapeError, match=r'layer "fc".*\(2, 5\).*\(2, 4\)'):
        net.infer({"data": np.ones((1, 5))})
    with pytest.raises(ValueError, match="no layer"):
        net.forward(end="nowhere")
    assert_close(net.infer({"data": np.ones((1, 4))})["fc"], before)


@pytest.mark.parametrize("label", [-1, 4, np.nan])
def test_a_label_outside_the_classes(label):
    net = build(source("x", 2, 4), source("label", 2), layer("SoftmaxWithLoss", "loss", "x label"))
    with pytest.raises(caffepy.InputError, match=r'layer "loss": the label .*, at position 1, is outside 0 to 3'):
        net.forward(x=np.zeros((2, 4)), label=[0, label])


def test_a_fork_option_that_changes_results_is_not_ignored():
    with pytest.raises(caffepy.NetError, match="relu is an option of a fork"):
        build(NET.replace("num_output: 2", "num_output: 2 relu: true"))
    assert build(NET.replace("num_output: 2", "num_output: 2 relu: false engine: MKLDNN")).outputs == ["fc"]


def mutated(content, random_source):
    tokens = content.split(b" ")
    at = random_source.randrange(len(tokens))
    numbers = [at for at, token in enumerate(tokens) if token[:1].isdigit()]
    if numbers and random_source.random() < 0.6:
        tokens[random_source.choice(numbers)] = random_source.choice([b"0", b"1", b"-1", b"7", b"nan", b"4294967295"])
    else:
        tokens[at] = random_source.choice(
            [b"", random_source.choice(tokens), tokens[at][:-1], random_source.randbytes(2)]
        )
    return b" ".join(tokens)


@pytest.mark.parametrize("seed", range(4))
def test_mutated_files_end_in_a_result_or_an_error(seed, tmp_path):
    chooser, refused = random.Random(seed), 0
    for case in chooser.sample(sorted(CASES.glob("[lnf]*/*/net.prototxt")), 250):
        try:
            text = mutated(b" ".join(case.read_bytes().split(b"\n ")), chooser).decode(errors="replace")
            net = caffepy.Net(parse_net(text, "net.prototxt"), precision="fp64", permissions=Permissions(False, False))
            if (case.parent / "weights.caffemodel").exists():
                weights = shutil.copyfile(case.parent / "weights.caffemodel", tmp_path / "weights")
                content = bytearray(weights.read_bytes())
                content[chooser.randrange(len(content))] = chooser.randrange(256)
                weights.write_bytes(content)
                net.copy_from(weights)
            net.forward()
            net.backward()
        except caffepy.Error:
            refused += 1
    assert 25 < refused < 225
