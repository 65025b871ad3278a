"""`caffepy prune`, where it zeroes weights, and its report."""

import shlex
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from prune_support import conv, dense, in_place, normalised, prune, save_model, stored, zeros
from support import ROOT, call, layer, source

import caffepy
from caffepy.formats import weightsfile
from caffepy.formats.reals import count_zeros
from caffepy.tools.pruning import job

NET = (
    source("x", 2, 3, 6, 6),
    conv("c1", "x", 32),
    normalised("c1"),
    in_place("PReLU", "c1"),
    conv("c/2", "c1", 40, "kernel_size: 3 group: 2"),
    conv("up", "c/2", 4, "kernel_size: 2 stride: 2", "Deconvolution"),
    dense("fc", "up", 10, "transpose: true"),
    layer("Softmax", "prob", "fc"),
)
SIZES = {"c1": 864, "c/2": 5760, "up": 640, "fc": 2560}


@pytest.fixture(autouse=True)
def net(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save_model(*NET)


def pruned_zeros(path="out.caffemodel"):
    return {name: count for name, count in zeros(path).items() if count}


def test_a_threshold_changes_nothing_but_the_small_weights():
    report = prune("--threshold 0.05")
    expected = Path("in.caffemodel").read_bytes()
    for name in SIZES:
        old = stored("in.caffemodel")[name][0]
        expected = expected.replace(old.tobytes(), np.where(np.abs(old) <= 0.05, 0, old).tobytes())
    assert Path("out.caffemodel").read_bytes() == expected
    assert {x["name"]: x["zeros"]["after"] for x in report["layers"]} == pruned_zeros()
    assert report["bytes"] == {"before": len(expected), "after": len(expected)}


def test_one_global_threshold_hits_the_fraction():
    assert prune("--sparsity 0.75")["total"]["sparsity"] == 0.75
    old, new = (np.concatenate([stored(f"{x}.caffemodel")[name][0].ravel() for name in SIZES]) for x in ("in", "out"))
    assert np.sum(new == 0) == 0.75 * len(new)
    assert np.abs(old[new == 0]).max() < np.abs(new[new != 0]).min()


@pytest.mark.parametrize("scope", ["layer", "channel"])
def test_each_layer_hits_the_fraction(scope):
    prune(f"--sparsity 70% --scope {scope}")
    assert pruned_zeros() == {name: round(0.7 * size) for name, size in SIZES.items()}


def test_each_output_channel_loses_its_share():
    prune("--sparsity 0.7 --scope channel")
    for name, axis in {"c1": 0, "c/2": 0, "up": 1, "fc": 1}.items():
        rows = np.moveaxis(stored("out.caffemodel")[name][0], axis, 0)
        assert all(abs(np.sum(row == 0) - 0.7 * row.size) < 1 for row in rows)


def test_jacintos_limits():
    report = prune("--sparsity 0.2 --scope jacinto")
    assert [x["name"] for x in report["layers"] if x["left"]] == ["up", "fc"]
    for name, most in {"c1": 2, "c/2": 28}.items():
        assert np.sum(stored("out.caffemodel")[name][0] == 0, (1, 2, 3)).max() == most
    assert prune("--sparsity 0.9 --scope jacinto")["layers"][1]["sparsity"] < 0.5


def test_the_pattern_runs_along_the_input_channels():
    assert "fewer than 4" in prune("--pattern 2:4")["layers"][0]["left"]
    assert "c1" not in pruned_zeros()
    for name, axis in {"c/2": 1, "up": 0, "fc": 0}.items():
        old, new = (np.moveaxis(stored(f"{x}.caffemodel")[name][0], axis, -1).reshape(-1, 4) for x in ("in", "out"))
        np.testing.assert_array_equal(new, np.where(np.abs(old) > np.median(np.abs(old), 1, keepdims=True), old, 0))


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ("--include fc --include up", ["up", "fc"]),
        ("--include 'c*'", ["c1", "c/2"]),
        ("--exclude c1,fc", ["c/2", "up"]),
        ("--include '*' --exclude c/2", ["c1", "up", "fc"]),
    ],
)
def test_layers_are_chosen_by_name(selection, expected):
    prune(f"--sparsity 0.5 {selection}")
    assert list(pruned_zeros()) == expected
    assert sum(pruned_zeros().values()) == sum(map(SIZES.get, expected)) // 2


def test_other_matrices_and_fixed_interpolation_go_only_on_request():
    upsampling = 'kernel_size: 4 bias_term: false weight_filler { type: "bilinear" }'
    table = layer("Embed", "table", "ids", "embed_param { input_dim: 5 num_output: 4 }")
    save_model(
        *NET[:2], conv("up", "c1", 2, upsampling, "Deconvolution", "param { lr_mult: 0 }"), source("ids", 1), table
    )
    prune("--sparsity 0.5")
    assert pruned_zeros() == {"c1": 432}
    assert prune("--sparsity 0.5 --scope layer --include up,table")["total"]["zeros"]["after"] == 522
    assert pruned_zeros() == {"up": 512, "table": 10}


def test_shared_weights_count_once_and_stay_equal():
    save_model(*NET[:2], *(conv(name, "c1", 3, more='param { name: "w" }') for name in "ab"))
    assert prune("--sparsity 0.5")["total"]["zeros"]["after"] == 864
    np.testing.assert_array_equal(*(stored("out.caffemodel")[name][0] for name in "ab"))
    prune("--sparsity 0.5 --exclude b")
    assert pruned_zeros() == {"c1": 432}


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.caffemodel", "--dtype float16"), ("a.caffemodel", "--schema v1"), ("a.npz", "--dtype float64"), ("a.h5", "")],
)
def test_any_format_is_pruned_in_place_and_stays_what_it_is(name, options):
    call(f"convert weights in.caffemodel {name} {options}")
    before = stored(name)
    prune("--sparsity 0.75", name, name)
    assert sum(pruned_zeros(name).values()) == 0.75 * sum(SIZES.values())
    for old, new in zip(before.values(), stored(name).values(), strict=True):
        assert [(x.dtype, x.shape) for x in old] == [(x.dtype, x.shape) for x in new]


def test_types_follow_from_shapes_where_the_file_has_none():
    np.savez(
        "bare.npz", **{f"{name}/{at}": x for name, own in stored("in.caffemodel").items() for at, x in enumerate(own)}
    )
    assert "follow from the shapes" in call("prune bare.npz -o out.npz --sparsity 0.5 --scope layer").stderr
    assert pruned_zeros("out.npz") == {name: size // 2 for name, size in SIZES.items()}


def test_the_compact_file_directly_or_by_the_printed_command():
    report = prune("--sparsity 0.9")
    assert report["fine_tune"] == "caffepy train SOLVER -w out.caffemodel --keep-zeros"
    call(shlex.join(shlex.split(report["to_compact"])[1:]))
    sizes = prune("--sparsity 0.9 --compact", output="direct.safetensors")["bytes"]
    assert sizes["after"] == Path("out.safetensors").stat().st_size < sizes["before"] / 3
    assert weightsfile.read("direct.safetensors").compact


@pytest.mark.parametrize("options", ["", "--net net.prototxt"])
def test_multiply_adds_are_those_of_one_sample(options):
    layers = prune(f"--sparsity 0.5 --scope layer {options}")["layers"]
    for found, positions in zip(layers, (36, 16, 16, 1), strict=True):
        work = SIZES[found["name"]] * positions
        assert found["multiply_adds"] == {"before": work, "after": work // 2}


def test_zeros_are_counted_exactly_past_the_reach_of_a_float():
    values = np.zeros(2**24 + 4, np.float16)
    values[:2] = 1, -0.0
    assert count_zeros(values) == 2**24 + 3


def test_drift_is_measured_on_the_inputs(net):
    x = np.random.default_rng(0).normal(size=(6, 3, 6, 6))
    np.save("x.npy", x)
    report = prune("x.npy --sparsity 0.6 --net net.prototxt")
    old, new = (one.infer({"x": x})["prob"] for one in (net, caffepy.Net("net.prototxt", weights="out.caffemodel")))
    assert report["drift"]["prob"] == pytest.approx(np.linalg.norm(new - old) / np.linalg.norm(old), rel=1e-4)
    assert report["agreement"]["prob"] == np.mean(old.argmax(1) == new.argmax(1))
    assert (report["data"], report["samples"]) == ("inputs", 6)
    assert min(report["time_ms"].values()) > 0


def test_the_table():
    result = call("prune in.caffemodel -o out.caffemodel --pattern 2:4 --net net.prototxt")
    assert result.stdout.splitlines()[:8] == [
        "layer  shape      weights  zeros       sparsity  multiply-adds",
        "c1     32x3x3x3   864      0           0.00%     31,104",
        "c/2    40x16x3x3  5,760    0 -> 2,880  50.00%    92,160 -> 46,080",
        "up     40x4x2x2   640      0 -> 320    50.00%    10,240 -> 5,120",
        "fc     256x10     2,560    0 -> 1,280  50.00%    2,560 -> 1,280",
        "total             9,824    0 -> 4,480  45.60%    136,064 -> 83,584",
        "",
        "left c1: each output reads fewer than 4 channels",
    ]
    assert "2 samples of random data" in result.stdout


def test_a_layer_that_loses_everything_is_named():
    assert 'all weights of "c/2" are now zero' in call("prune in.caffemodel -o out.npz --threshold 0.4").stderr


def test_the_plot(monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT / "models" / "fashion_lenet")
    report = prune(
        f"--sparsity 0.9 --net train.prototxt --iterations 2 --plot {tmp_path}/p.svg",
        "lenet.caffemodel",
        tmp_path / "o.npz",
    )
    curve = {round(x["removed"], 2): x["scores"]["accuracy"]["after"] for x in report["curves"]["plain"]}
    assert curve[0] == report["scores"]["accuracy"]["before"] > curve[0.98]
    assert curve[0.9] == report["scores"]["accuracy"]["after"]
    assert "accuracy" in (tmp_path / "p.svg").read_text()


def test_python_layers_run_only_when_allowed():
    Path("net.prototxt").write_text(
        "".join(NET) + layer("Python", "p", "prob", 'python_param { module: "m" layer: "L" }')
    )
    assert "--allow-python" in call("prune in.caffemodel -o out.npz --sparsity 0.5 --net net.prototxt", 1).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "give one of"),
        ("--sparsity 0.5 --threshold 1", 2, "give one of"),
        ("--sparsity 90", 2, "such as 0.5 or 50%"),
        ("--sparsity nan", 2, "must be a fraction"),
        ("--threshold -1", 2, "0 or more"),
        ("--pattern 4:2", 2, "such as 2:4"),
        ("--channels 1 --net net.prototxt", 2, "must be a fraction"),
        ("--channels 0.5", 2, "needs --net"),
        ("--threshold 1 --scope layer", 2, "applies to --sparsity"),
        ("--threshold 1 --calibrate", 2, "needs --net"),
        ("--threshold 1 --calibrate --net net.prototxt", 1, "needs real data"),
        ("--threshold 1 --net net.prototxt --mean 1", 1, "apply to pictures"),
        ("--threshold 1 --exclude c2", 1, 'did you mean "c/2"'),
        ("--threshold 1 --include c1_Scale", 1, "no weights to prune in those layers"),
        ("--channels 0.5 --net net.prototxt -o .", 1, "is a folder"),
        ("--threshold 1 --compact", 1, "can be compact"),
        ("--threshold 1 --net in.caffemodel", 1, "not a prototxt"),
        ("--threshold 1 --net net.prototxt --plot gone/p.png", 1, "cannot write gone/p.png"),
        ("--threshold 1 --net net.prototxt -o net.prototxt", 1, "would be overwritten"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(arguments, status, message):
    assert message in call(f"prune in.caffemodel -o out.caffemodel {arguments}", status).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["in.caffemodel", "net.prototxt"]


@pytest.mark.parametrize("shared", ['param { name: "w" }', 'param {} param { name: "b" }'])
def test_a_caffemodel_gets_the_copies_that_hdf5_leaves_out(shared):
    net = save_model(source("x", 1, 4), dense("a", "x", 4, more=shared), dense("b", "a", 4, more=shared))
    net.save_hdf5("in.h5")
    for weights, output in (("in.h5", "out.caffemodel"), ("in.caffemodel", "same.caffemodel")):
        prune("--sparsity 0.5 --net net.prototxt --no-measure", weights, output)
    np.testing.assert_equal(stored("out.caffemodel"), stored("same.caffemodel"))


def test_suffixes_and_slashes_are_treated_as_in_converting():
    save_model(source("x", 1, 4), dense("a/b", "x", 4)).save("in.bin")
    assert "slash in their name" in call("prune in.bin -o out.h5 --sparsity 0.5").stderr
    assert ".onnx is not one of" in call("prune in.bin -o out.onnx --sparsity 0.5", status=1).stderr
    assert not Path("out.onnx").exists()
    for output in ("bare", "in.bin"):
        prune("--sparsity 0.5", "in.bin", output)
        assert zeros(output) == {"a/b": 8}


def test_the_advice_says_which_net_replaces_which():
    save_model(source("x", 1, 4), dense("a", "x", 4), dense("b", "a", 4))
    Path("train.prototxt").write_text(Path("net.prototxt").read_text())
    text = call("prune in.caffemodel -o s.caffemodel --channels 0.5 --net net.prototxt --net train.prototxt").stdout
    assert "s.prototxt for net.prototxt, s_train.prototxt for train.prototxt" in text


def test_large_nets_are_measured_one_at_a_time_to_the_same_result(monkeypatch):
    save_model(source("x", 1, 1024), dense("a", "x", 2048))
    together, alive, fill = prune("--threshold 0.03 --net net.prototxt"), [], job.fill

    def counting_fill(*arguments):
        alive.append(tracemalloc.get_traced_memory()[0])
        fill(*arguments)

    monkeypatch.setattr(job, "_MANY_WEIGHTS", 2**20)
    monkeypatch.setattr(job, "fill", counting_fill)
    tracemalloc.start()
    try:
        apart = prune("--threshold 0.03 --net net.prototxt")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    size = Path("in.caffemodel").stat().st_size
    assert peak < 3.5 * size
    assert alive[0] < 1.5 * size, "only the pruned file, once its net is about to run"
    assert apart["drift"] == together["drift"]
