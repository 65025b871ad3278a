"""What caffepy inspect counts."""

import json
from pathlib import Path

import pytest
from support import ROOT, build, call, layer, randomise, source


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def facts(*pieces, options=""):
    Path("net.prototxt").write_text("".join(pieces))
    return json.loads(call(f"inspect net.prototxt --json {options}").stdout)


@pytest.mark.parametrize(
    ("kind", "fields", "expected"),
    [
        ("Convolution", "convolution_param { num_output: 6 kernel_size: 3 group: 2 }", 6 * 3 * 5 * (2 * 3 * 3)),
        ("Deconvolution", "convolution_param { num_output: 6 kernel_size: 3 stride: 2 }", 4 * 5 * 7 * (6 * 3 * 3)),
        ("InnerProduct", "inner_product_param { num_output: 9 axis: 2 }", 4 * 9 * 35),
        ("Scale", "", 0),
    ],
)
def test_multiply_adds_are_for_one_sample(kind, fields, expected):
    found = facts(source("x", 10, 4, 5, 7), layer(kind, "y", "x", fields))
    assert (found["multiply_adds"], found["layers"][1]["multiply_adds"], found["zeros"]) == (expected, expected, None)


def test_an_lstm_counts_both_products():
    lstm = layer("LSTM", "y", "x cont", "recurrent_param { num_output: 5 }")
    assert facts(source("x", 3, 1, 7), source("cont", 3, 1), lstm)["multiply_adds"] == 4 * 5 * (7 + 5)


def test_alexnet_has_its_known_costs():
    text = call(f"inspect '{ROOT}/models/benchmarks/alexnet.prototxt'").stdout
    assert text.endswith("multiply-adds for one sample: 724,406,816\nparameters: 60,965,224\n")


def test_shared_weights_and_their_zeros_count_once():
    product = 'param { name: "w" } inner_product_param { num_output: 4 bias_term: false }'
    pieces = source("x", 1, 4), layer("InnerProduct", "a", "x", product), layer("InnerProduct", "b", "a", product)
    net = randomise(build(*pieces))
    net.params["a"][0].data[0] = 0
    net.save("net.caffemodel")
    found = facts(*pieces, options="-w net.caffemodel")
    assert [(x["parameters"], x["zeros"]) for x in (found, *found["layers"][1:])] == [(16, 4)] * 3
    assert found["multiply_adds"] == 32
    assert call("inspect net.prototxt -w net.caffemodel").stdout.count("25.0%") == 3


def test_a_layer_shows_its_own_top_even_if_the_next_reshapes_it_in_place():
    pool = layer("Pooling", "pool", "y", "pooling_param { global_pooling: true }", "y")
    found = facts(source("x", 1, 2, 3, 3), layer("ReLU", "y", "x"), pool)
    assert [x["tops"]["y"] for x in found["layers"][1:]] == [[1, 2, 3, 3], [1, 2, 1, 1]]
