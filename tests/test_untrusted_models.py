"""A downloaded model runs no code and overwrites no file, and its names stay text wherever they go."""

import csv
import io
import json
import os
import re
import shlex
import shutil
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from caffepy.cli.main import main
from click.testing import CliRunner
from google.protobuf import text_encoding
from PIL import EpsImagePlugin, Image
from support import CASES, build, call, layer, randomise, source

import caffepy
from caffepy.backends.cpu.program import Program
from caffepy.formats import weightsfile
from caffepy.layers.context import Permissions

INPUT = source("x", 1, 3, 6, 6)
DATA = layer("DummyData", "x", "", "dummy_data_param { shape { dim: [1, 3, 6, 6] } }")
MODEL = "net.prototxt -w net.caffemodel"
PRUNE = "prune net.caffemodel -o out/p.caffemodel --net net.prototxt --iterations 1"
COMMANDS = [
    f"run {MODEL}",
    f"run {MODEL} x.npy -o out/y.npz",
    "test fed.prototxt -w net.caffemodel --iterations 1",
    f"time {MODEL} --iterations 1",
    f"inspect {MODEL}",
    "inspect net.caffemodel",
    f"{PRUNE} --sparsity 0.5",
    f"{PRUNE} x.npy --sparsity 0.5 --calibrate",
    f"{PRUNE} x.npy --channels 0.5 --calibrate",
    "convert weights net.caffemodel out/w.npz --net net.prototxt",
    "convert net net.prototxt out/n.prototxt",
    "convert net net.prototxt out/n.prototxt --deploy",
    "convert net net.prototxt out/n.prototxt --fold -w net.caffemodel --weights-out out/w.caffemodel",
    f"convert onnx {MODEL} -o out/n.onnx",
    f"compare {MODEL} dump.npz",
    "draw net.prototxt out/n.dot",
    "draw net.caffemodel out/n.dot",
    "test -model fed.prototxt -weights net.caffemodel -iterations 1",
    "time -model net.prototxt -iterations 1",
]
TRUSTING = {"train"}
WITHOUT_A_NET = {"convert images", "convert mean"}
PLANTED = "open('planted code ran', 'w').close()\nimport caffepy\nclass SpatialDropoutLayer(caffepy.Layer):\n"
PLANTED += "    def reshape(self, bottom, top): top[0].reshape(*bottom[0].shape)\n"
STAND_IN = """python_param { module: "spatial_dropout" layer: "SpatialDropoutLayer" param_str: "%s" }"""
TRAPS = {
    "python": layer("Python", "b", "a", 'python_param { module: "planted" layer: "SpatialDropoutLayer" }'),
    "stand-in": layer("Python", "b", "a", STAND_IN % "{p: 0.1, phase: TEST}"),
    "yaml": layer("Python", "b", "a", STAND_IN % "{p: 0.1, phase: !!python/module:planted ''}"),
    "writer": layer("ReLU", "b", "a")
    + layer("HDF5Output", "w", "a b", 'hdf5_output_param { file_name: "precious" }', ""),
}


def convolution(name, bottom):
    return layer("Convolution", name, bottom, "convolution_param { num_output: 4 kernel_size: 1 }")


def files():
    paths = (path for path in Path("..").rglob("*") if path.is_file() and not {"out", "__pycache__"} & {*path.parts})
    return {path: path.read_bytes() for path in paths}


def attempt(command):
    return CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)


@pytest.fixture(autouse=True)
def download(tmp_path, monkeypatch):
    """The working directory, whose modules can be imported."""
    (tmp_path / "download" / "out").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "download")
    for module in ("planted", "spatial_dropout"):
        Path(f"{module}.py").write_text(PLANTED)
    monkeypatch.syspath_prepend(tmp_path / "download")
    Path("precious").write_text("the user's")
    np.save("x.npy", x := np.random.default_rng(0).standard_normal((4, 3, 6, 6)))
    np.savez("dump.npz", x=x[:1], a=np.zeros((1, 4, 6, 6)))
    yield
    for module in ("planted", "spatial_dropout"):
        sys.modules.pop(module, None)


def write_files(text, permissions):
    Path("net.prototxt").write_text(text)
    Path("fed.prototxt").write_text(text.replace(INPUT, DATA))
    (net := randomise(build(text, permissions=permissions))).save("net.caffemodel")
    return net


def write_model(trap):
    text = INPUT + convolution("a", "x") + TRAPS[trap] + convolution("y", "b")
    write_files(text, Permissions(trap == "python", False))
    Path("planted code ran").unlink(missing_ok=True)
    sys.modules.pop("planted", None)


def test_every_command_is_listed():
    names = [f"{x} {y}".strip() for x, group in main.commands.items() for y in getattr(group, "commands", [""])]
    assert {name for name in names if not any(x.startswith(name) for x in COMMANDS)} == TRUSTING | WITHOUT_A_NET


@pytest.mark.parametrize("trap", TRAPS)
@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_runs_no_code_and_writes_only_where_it_is_told(command, trap):
    if "onnx" in command:
        pytest.importorskip("onnx")
    write_model(trap)
    before, result = files(), attempt(command)
    assert files() == before
    builds_no_net = command.startswith(("draw", "inspect net.caffemodel")) or re.search(
        r"n.prototxt( --deploy)?$", command
    )
    if trap == "python" and not builds_no_net:
        assert result.exit_code == 1
        assert "--allow-python" in result.stderr
    else:
        assert result.exit_code == command.startswith("compare"), result.stderr  # The dump differs.


@pytest.mark.parametrize("trap", ["python", "stand-in"])
def test_the_planted_code_does_run_with_consent(trap):
    write_model(trap)
    call(f"run {MODEL} --allow-python")
    assert Path("planted code ran").exists()


def test_the_planted_writer_does_write_through_the_python_api():
    write_model("writer")
    caffepy.Net("net.prototxt").forward()
    assert h5py.is_hdf5("precious")


@pytest.mark.parametrize("trap", TRAPS)
def test_dnn_runs_no_code_and_writes_nothing(trap):
    from caffepy import dnn

    write_model(trap)
    before = files()
    try:
        net = dnn.readNetFromCaffe("net.prototxt", "net.caffemodel")
        net.setInput(np.float32(np.load("x.npy")))
        assert net.forward().shape == (4, 4, 6, 6)
    except caffepy.Error:
        assert trap == "python"
    assert files() == before


def test_a_detector_saves_nothing():
    saving = 'save_output_param { output_directory: "." output_name_prefix: "precious" output_format: "VOC" }'
    options = f"detection_output_param {{ num_classes: 2 {saving} }}"
    sources = source("loc", 1, 8) + source("conf", 1, 4) + source("priors", 1, 2, 8)
    Path("net.prototxt").write_text(sources + layer("DetectionOutput", "y", "loc conf priors", options))
    before = files()
    call("run net.prototxt")
    assert files() == before


def test_a_leveldb_cannot_be_made_to_write_through_its_links():
    """The library writes new files into the folder whenever it opens one."""
    pytest.importorskip("plyvel")
    shutil.copytree(CASES / "data" / "leveldb_raw", ".", dirs_exist_ok=True)
    (database,) = (path.parent for path in Path().glob("*/CURRENT"))
    for name in (f"{number:06}.{suffix}" for number in range(4, 9) for suffix in ("dbtmp", "ldb")):
        (database / name).symlink_to("../precious")
    result = attempt("run net.prototxt")
    assert Path("precious").read_bytes() == b"the user's"
    assert "is a link" in result.stderr


def test_no_picture_starts_another_program(monkeypatch):
    """Pillow would hand PostScript to Ghostscript, whatever the file is called."""
    monkeypatch.setattr(EpsImagePlugin, "Ghostscript", lambda *given, **more: pytest.fail("it started Ghostscript"))
    write_model("stand-in")
    Image.new("RGB", (6, 6)).save("picture.png", "EPS")
    call(f"run {MODEL} picture.png", 1)


class Pickled:
    def __reduce__(self):
        return open, ("planted code ran", "w")


@pytest.mark.parametrize(
    "command",
    [
        "run net.prototxt -w bad.npz",
        f"run {MODEL} bad.npy",
        f"run {MODEL} bad.npz",
        f"run {MODEL} picture.png --mean bad.npy",
        f"compare {MODEL} bad.npz",
        "inspect bad.npz",
        "convert weights bad.npz out/w.caffemodel",
        "convert weights bad.npy out/mean.binaryproto",
        "prune bad.npz -o out/w.npz --sparsity 0.5",
    ],
)
def test_no_pickle_is_loaded(command):
    write_model("stand-in")
    np.save("bad.npy", trap := np.array([Pickled()]))
    np.savez("bad.npz", **{"x": trap, "a": trap, "a/0": trap})
    Image.new("RGB", (6, 6)).save("picture.png")
    before = files()
    call(command, 1)
    assert files() == before


@pytest.mark.parametrize("kind", ["link", "storage"])
def test_hdf5_weights_cannot_reach_into_other_files(kind):
    with h5py.File("other.h5", "w") as other, h5py.File("bad.h5", "w") as file:
        other["values"] = np.ones(2, np.float32)
        if kind == "link":
            file["data/a/0"] = h5py.ExternalLink("other.h5", "values")
        else:
            file.create_dataset("data/a/0", (2,), np.float32, external=[("precious", 0, 8)])
    before = files()
    assert "another file" in call("convert weights bad.h5 out/w.h5", 1).stderr
    assert files() == before


NAMES = [
    "../../escaped",
    "/absolute",
    "..\\back",
    "=HYPERLINK(1)",
    "@SUM(1)\n+1",
    '"]; evil [URL="x"]; //',
    '</TD><TD HREF="x"><script>&amp;\\N',
    "$(touch hacked); `id` '",
    "\x1b[2J\x1b]0;title\x07\r\0",
    "*/ } #include <x> ${a}^\\frac{",
]
PLAIN = [f"plain{at}" for at in range(len(NAMES))]


def named_net(names, head=INPUT):
    """A chain of convolutions, each of which also feeds a loss."""
    text = head
    for at in range(len(names)):
        text += convolution(f"NAME{at}_", f"NAME{at - 1}_" if at else "x")
        text += layer("Reduction", f"NAME{at}_sum", f"NAME{at}_", "loss_weight: 1")
    return re.sub(r"NAME(\d+)_", lambda found: text_encoding.CEscape(names[int(found[1])].encode(), False), text)


@pytest.fixture
def named():
    net = write_files(named_net(NAMES), Permissions())
    np.savez("dump.npz", x=np.zeros((1, 3, 6, 6)), **{NAMES[7]: np.ones((1, 4, 6, 6))})
    return net


def assert_stays_inside(paths):
    assert len(set(paths)) == len(paths)
    for path in paths:
        assert not {"", ".", ".."} & {*path.split("/")}
        assert not {"\\", "\0"} & {*path}


@pytest.mark.parametrize("command", COMMANDS)
def test_names_neither_steer_the_terminal_nor_become_files(command, named):
    if "onnx" in command:
        pytest.importorskip("onnx")
    before, result = files(), attempt(command)
    assert result.exit_code == command.startswith("compare"), result.stderr
    assert not re.search("[\0-\t\x0b-\x1f]", result.output.replace("\t", ""))
    assert files() == before
    assert all(re.fullmatch(r"\w+(\.\w+)+", path.name) for path in Path("out").iterdir())


def test_names_stay_text_in_json(named):
    assert {*json.loads(call(f"inspect {MODEL} --json").stdout)["outputs"]} == {*named.outputs}


def test_names_stay_text_in_a_prototxt(named):
    call("convert net net.prototxt out/n.prototxt --fold -w net.caffemodel --weights-out out/w.caffemodel")
    assert list(caffepy.Net("out/n.prototxt", weights="out/w.caffemodel").params) == NAMES


def test_names_stay_text_in_dot_and_svg(named):
    pygraphviz = pytest.importorskip("pygraphviz")
    Path("plain.prototxt").write_text(named_net(PLAIN))
    for stem in ("net", "plain"):
        call(f"draw {stem}.prototxt out/{stem}.dot")
    ours, plain = (pygraphviz.AGraph(f"out/{stem}.dot") for stem in ("net", "plain"))
    assert (ours.nodes(), ours.edges()) == (plain.nodes(), plain.edges())
    call("draw net.prototxt out/n.svg")
    elements = list(ElementTree.parse("out/n.svg").iter())
    assert {x.tag.rpartition("}")[2] for x in elements} <= {"svg", "g", "title", "polygon", "text", "path", "ellipse"}
    assert {name for name in NAMES if name.isprintable()} <= {x.text for x in elements}


def test_names_stay_text_in_metrics_and_their_plot():
    pytest.importorskip("matplotlib")
    Path("net.prototxt").write_text(named_net(NAMES, DATA))
    Path("solver.prototxt").write_text('net: "net.prototxt" lr_policy: "fixed" base_lr: 0 max_iter: 1 display: 1')
    result = call("train solver.prototxt --metrics out/m.csv --plot out/m.svg")
    assert "\x1b" not in result.output
    rows = list(csv.reader(io.StringIO(Path("out/m.csv").read_bytes().decode(), newline="")))
    assert {len(row) for row in rows} == {5}
    assert {row[3].removeprefix("'") for row in rows if row[2] == "train"} == {f"{name}sum" for name in NAMES}
    assert not any(row[3].startswith(("=", "+", "-", "@")) for row in rows)
    assert not any(x.tag.endswith("script") for x in ElementTree.parse("out/m.svg").iter())


def test_names_stay_inside_the_archive_of_results(named):
    call(f"run {MODEL} -o out/y.npz")
    assert_stays_inside(zipfile.ZipFile("out/y.npz").namelist())
    assert len(np.load("out/y.npz")) == len(NAMES)
    assert "=HYPERLINK(1)sum" in np.load("out/y.npz")


@pytest.mark.parametrize("suffix", ["npz", "h5", "safetensors"])
def test_names_stay_inside_a_weights_file_and_come_back(suffix, named):
    call(f"convert weights net.caffemodel out/w.{suffix}")
    if suffix == "npz":
        assert_stays_inside(zipfile.ZipFile("out/w.npz").namelist())
    elif suffix == "h5":
        with h5py.File("out/w.h5") as file:
            assert list(file) == ["data"]
    assert [layer.name for layer in weightsfile.read(f"out/w.{suffix}").layers if layer.blobs] == NAMES


def test_caffes_hdf5_layout_refuses_a_name_that_is_no_path(named):
    with pytest.raises(caffepy.FileError, match="escaped"):
        named.save_hdf5("out/w.h5")
    assert not os.listdir("out")


def test_a_name_is_one_word_of_a_suggested_command():
    name = NAMES[7]
    data = f'image_data_param {{ source: "none" }} transform_param {{ crop_size: 6 mean_file: "{name}" }}'
    Path("net.prototxt").write_text(named_net([name], layer("ImageData", "x", "", data, "x label")))
    advice = call("convert net net.prototxt out/n.prototxt --deploy").stderr
    assert shlex.split(re.search("`(caffepy run .*)`", advice)[1]) == ["caffepy", "run", "--mean", name]

    net = build(named_net([name]))
    net.params[name][0].data[...] = 1e9
    net.save("net.caffemodel")
    advice = call("convert weights net.caffemodel out/w.npz --dtype float16", 1).stderr
    assert shlex.split(re.search("(--exclude .*) leaves", advice)[1]) == ["--exclude", name]


def step(names):
    """Its Embed puts a name into the graph, for the error about a bad id."""
    embed = layer("Embed", "NAME0_ids", "ids", "embed_param { input_dim: 2 num_output: 2 }")
    net = build(named_net(names, INPUT + source("ids", 2) + embed))
    net.forward()
    net.backward()


def test_no_name_reaches_a_cpu_kernel(monkeypatch):
    """A kernel's code is a function of these arguments."""
    seen, launch = [], Program.launch

    def noting(program, parts, *rest):
        seen[-1] += [(part.call.kernel, part.call.static) for part in parts]
        launch(program, parts, *rest)

    monkeypatch.setattr(Program, "launch", noting)
    for names in (NAMES, PLAIN):
        seen.append([])
        step(names)
    assert seen[0]
    assert set(seen[0]) == set(seen[1])


def test_no_name_reaches_a_cuda_kernel(simulation, monkeypatch):
    from caffepy.backends.cuda import compiler

    seen, load = [], compiler.load
    monkeypatch.setattr(compiler, "load", lambda device, sources: seen[-1].update(sources) or load(device, seen[-1]))
    for names in (NAMES[5:8], PLAIN[:3]):
        seen.append(set())
        step(names)
    assert seen[0]
    assert seen[0] == seen[1]
