"""The `caffe` binary's command lines and its tools. The shapes of the lines and the records are Caffe 1.0's."""

import importlib
import os
import re
import shlex
import signal
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from caffepy.cli.binary.flags import GFLAGS, Flag, parse
from click import UsageError
from PIL import Image
from support import ROOT, assert_close, call, layer, run_python, source
from training_support import NET, write_solver

import caffepy
from caffepy import settings
from caffepy.backends import devices
from caffepy.backends.cuda import device
from caffepy.data.databases import Database
from caffepy.errors import DeviceError
from caffepy.formats import blobproto
from caffepy.formats.netfile import read_net
from caffepy.schema import messages as pb

SCRIPTS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
PREFIX = re.compile(r"[IWE]\d{4} \d\d:\d\d:\d\d\.\d{6} +\d+ \S+:\d+\] ")
SHORT = "max_iter: 4 display: 2 test_iter: 2 test_interval: 4"


@pytest.fixture
def shell(training_folder, monkeypatch, capsys):
    """Runs an entry point, and gives what it wrote to stderr."""
    monkeypatch.setattr(devices, "obstacle", lambda: DeviceError("there is no NVIDIA driver"))

    def run(command, status=0):
        words = shlex.split(command)
        module, _, name = SCRIPTS[words[0]].partition(":")
        monkeypatch.setattr(sys, "argv", words)
        capsys.readouterr()
        found = getattr(importlib.import_module(module), name)()
        written = capsys.readouterr()
        assert found == status, written.err
        return written.err or written.out

    return run


@pytest.fixture
def trained(shell):
    caffepy.get_solver(write_solver(SHORT)).solve()
    return "out/s_iter_4.caffemodel"


def messages(log):
    assert all(map(PREFIX.match, log.splitlines())), log
    return [PREFIX.sub("", line) for line in log.splitlines()]


def shapes(log):
    return [re.sub(r"-?\b\d[\d.]*(e[-+]\d+)?", "#", message) for message in messages(log)]


FLAGS = {"solver": Flag(str), "level": Flag(int, 0), "dry_run": Flag(bool, False), **GFLAGS}


@pytest.mark.parametrize(
    ("words", "expected", "arguments"),
    [
        ("a -solver x", {"solver": "x"}, ["a"]),
        ("--solver x a", {"solver": "x"}, ["a"]),
        ("-solver=x=y --solver=z=1", {"solver": "z=1"}, []),
        ("-level -3", {"level": -3}, []),
        ("-level 0x10 -solver=", {"level": 16, "solver": None}, []),
        ("-level 010", {"level": 10}, []),
        ("-dry_run false", {"dry_run": True}, ["false"]),
        ("--dry-run -nodry_run", {"dry_run": False}, []),
        ("-dry_run -dry_run=No", {"dry_run": False}, []),
        ("a -- -solver", {"solver": None}, ["a", "-solver"]),
        ("-other=1 -undefok other", {}, []),
        ("-level 1 -flagfile flags -solver last", {"level": 7, "solver": "last"}, []),
        ("-fromenv level -tryfromenv solver", {"level": 5, "solver": None}, []),
    ],
)
def test_gflags_spellings(words, expected, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FLAGS_level", "5")
    Path("flags").write_bytes(b"# comment\r\n--level=7\r\n\r\n-solver=a b\r\n")
    flags, rest = parse(words.split(), FLAGS)
    assert {name: getattr(flags, name) for name in expected} == expected
    assert rest == arguments


@pytest.mark.parametrize("words", ["-solver", "-level x", "-level 4294967296", "-dry_run=2", "-nolevel", "-slover x"])
def test_wrong_flags(words):
    with pytest.raises(UsageError):
        parse(words.split(), FLAGS)


@pytest.mark.parametrize(
    ("command", "status", "text"),
    [
        ("caffe", 0, "device_query"),
        ("caffe -version", 0, "caffe version 1.0.0"),
        ("caffe trian", 2, 'did you mean "train"'),
        ("caffe train", 2, "needs one -solver"),
        ("caffe train -solver a -weights b -snapshot c", 2, "not both"),
        ("caffe train -solver a -sigint_effect=pause", 2, "stop, snapshot, none"),
        ("caffe train -solver absent", 1, "cannot read absent"),
        ("caffe train -solver a -gpu 0,0", 2, "names a GPU twice"),
        ("caffe train -solver a -gpu first", 2, "by its number"),
        ("caffe test -model a", 2, "needs -weights"),
        ("caffe time -model a -iterations 0", 2, "from 1"),
        ("caffe train -flagfile absent", 1, "absent: No such file"),
        ("convert_imageset a b", 2, "too few"),
        ("convert_imageset -resize_height 5 a b c", 2, "together"),
        ("convert_imageset -encode_type gif a b c", 2, "jpg"),
        ("extract_features w n a,b c 1 lmdb", 2, "one length"),
    ],
)
def test_calls_that_do_no_work(shell, command, status, text):
    assert text in shell(command, status)


def test_training_log(shell):
    write_solver(SHORT)
    tests = ["Iteration #, Testing net (##)", "    Test net output ##: loss = # (* # = # loss)"]
    display = [
        "Iteration # (# iter/s, #s/# iters), loss = #",
        "    Train net output ##: loss = # (* # = # loss)",
        "Iteration #, lr = #",
    ]
    assert shapes(shell("caffe --solver=solver.prototxt train")) == [
        "Solving ",
        "Learning Rate Policy: fixed",
        *tests,
        *display * 2,
        "Snapshotting to binary proto file out/s_iter_4.caffemodel",
        "Snapshotting solver state to binary proto file out/s_iter_4.solverstate",
        "Iteration #, loss = #",
        *tests,
        "Optimization Done.",
    ]


@pytest.mark.parametrize(
    "command", ["train -solver solver.prototxt", "--solver solver.prototxt train", "train solver.prototxt -gpu 0"]
)
def test_caffepy_takes_caffes_spelling(trained, command):
    expected = Path(trained).read_bytes()
    Path(trained).unlink()
    call(command)
    assert Path(trained).read_bytes() == expected


def test_fine_tuning_and_resuming(shell, trained):
    assert "Resuming from" in shell("caffe train -solver solver.prototxt -snapshot out/s_iter_4.solverstate")
    write_solver("max_iter: 1", NET.replace('name: "fc"', 'name: "fresh"'))
    log = messages(shell(f"caffe train -solver solver.prototxt -weights {trained},{trained} -gpu all"))
    assert "running on the CPU" in log[0]
    assert log[1:5] == [f"Finetuning from {trained}", "Ignoring source layer fc"] * 2


def test_debug_info(shell):
    write_solver("max_iter: 1 display: 1 debug_info: true")
    found = dict(
        line.strip().rsplit(": ", 1)
        for line in messages(shell("caffe train -solver solver.prototxt"))
        if "ward]" in line
    )
    net = caffepy.get_solver("solver.prototxt").net
    net.forward()
    net.backward()
    for line, values in {
        "[Forward] Layer relu, top blob conv data": net.blobs["conv"].data,
        "[Forward] Layer fc, param blob 0 data": net.params["fc"][0].data,
        "[Backward] Layer loss, bottom blob fc diff": net.blobs["fc"].diff,
        "[Backward] Layer conv, param blob 0 diff": net.params["conv"][0].diff,
    }.items():
        assert float(found[line]) == pytest.approx(np.abs(values).mean(), 1e-4)


@pytest.mark.parametrize(
    ("name", "flags", "snapshots"),
    [
        ("SIGINT", "", [2]),
        ("SIGINT", "-sigint_effect snapshot", [2, 4]),
        ("SIGINT", "-sigint_effect none", [4]),
        ("SIGHUP", "", [2, 4]),
        ("SIGHUP", "-sighup_effect stop", [2]),
    ],
)
def test_signal_effects(shell, monkeypatch, name, flags, snapshots):
    update = caffepy.Solver.apply_update

    def interrupted(solver):
        if solver.iter == 1:
            signal.raise_signal(getattr(signal, name))
        update(solver)

    monkeypatch.setattr(caffepy.Solver, "apply_update", interrupted)
    shell(f"caffe train -solver {write_solver('max_iter: 4')} {flags}")
    assert sorted(os.listdir("out"))[::2] == [f"s_iter_{number}.caffemodel" for number in snapshots]


def test_scoring(shell, trained):
    log = messages(shell(f"caffe test -model net.prototxt -weights {trained} -iterations 2"))
    caffepy.set_random_seed(0)
    net = caffepy.Net("net.prototxt", caffepy.TEST, weights=trained)
    losses = [float(net.forward()["loss"]) for _ in range(2)]
    mean = f"{sum(losses) / 2:g}"
    batches = [f"Batch {at}, loss = {loss:g}" for at, loss in enumerate(losses)]
    assert log[1:] == ["Running for 2 iterations.", *batches, f"Loss: {mean}", f"loss = {mean} (* 1 = {mean} loss)"]


def test_timing(shell):
    write_solver()
    log = shell("caffe time -model net.prototxt -iterations 2")
    assert shapes(log).count("Iteration: # forward-backward time: # ms.") == 2
    times = {name: float(value) for name, value in re.findall(r"\] (.*): (\S+) ms\.", log)}
    assert times["      conv\tforward"] > 0 and times["      conv\tbackward"] > 0 == times["      data\tbackward"]
    both = times["Average Forward pass"] + times["Average Backward pass"]
    assert (
        both == pytest.approx(times["Average Forward-Backward"], 1e-4) == pytest.approx(times["Total Time"] / 2, 1e-4)
    )


def test_on_a_gpu(shell, simulation, monkeypatch):
    monkeypatch.setattr(devices, "obstacle", lambda: None)
    monkeypatch.setattr(settings, "default_device", "cpu")
    Path("tiny").write_text(source("x", 1, 4) + layer("ReLU", "y", "x"))
    log = messages(shell("caffe time -model tiny -iterations 1 -gpu 0"))
    assert log[0] == "Use GPU with device ID 0" and log[-1] == "*** Benchmark ends ***"


def test_only_caffe_itself_trusts_a_net(shell, trained, monkeypatch):
    monkeypatch.syspath_prepend(".")
    Path("own_layer.py").write_text("import caffepy\nclass Idle(caffepy.Layer): pass")
    python = layer("Python", "idle", "fc", 'python_param { module: "own_layer" layer: "Idle" }', tops="")
    output = layer("HDF5Output", "dump", "fc label", 'hdf5_output_param { file_name: "dump.h5" }', tops="")
    Path("net.prototxt").write_text(NET + python + output)
    scoring = f"test -model net.prototxt -weights {trained} -iterations 1"
    assert "--allow-python" in call(scoring, 1).stderr
    assert "--allow-python" in call("time -model net.prototxt", 1).stderr
    assert "--allow-python" in shell(f"extract_features {trained} net.prototxt fc features 1 lmdb", 1)
    call(f"{scoring} --allow-python")
    assert not Path("dump.h5").exists()
    shell(f"caffe {scoring}")
    assert Path("dump.h5").exists()


def test_glog(shell, monkeypatch):
    write_solver(SHORT)
    shown = shell("caffe train -solver solver.prototxt -log_dir logs -gpu 0 -v 3 -logbufsecs=0")
    assert Path("logs/caffe.INFO").read_text().splitlines()[3:] == shown.splitlines()
    assert Path("logs/caffe.WARNING").read_text().splitlines()[3:] == shown.splitlines()[:1]
    assert re.fullmatch(r"caffe\..+\.log\.INFO\.\d{8}-\d{6}\.\d+", os.readlink("logs/caffe.INFO"))
    assert not shell("caffe train -solver solver.prototxt -log_dir quiet -noalsologtostderr")
    assert "Optimization Done" in Path("quiet/caffe.INFO").read_text()
    monkeypatch.setenv("GLOG_minloglevel", "1")
    monkeypatch.setenv("GLOG_log_dir", "more")
    assert len(shell("caffe train -solver solver.prototxt -gpu 0 -logtostderr").splitlines()) == 1
    assert not Path("more").exists()
    shell("caffe train -solver absent", 1)
    assert "cannot read absent" in Path("more/caffe.ERROR").read_text()


def test_device_query(shell, monkeypatch):
    facts = {"name": b"Card", "maxGridSize": (4, 5, 6)}
    properties = type("Properties", (dict,), {"__missing__": lambda self, key: 1})(facts)
    runtime = SimpleNamespace(getDeviceProperties=lambda number: properties)
    monkeypatch.setattr(device, "count", lambda: 2)
    monkeypatch.setattr(device, "import_cupy", lambda: SimpleNamespace(cuda=SimpleNamespace(runtime=runtime)))
    log = [" ".join(line.split()) for line in messages(shell("caffe device_query -gpu 1"))]
    assert {"Device id: 1", "Name: Card", "Maximum dimension of grid: 4, 5, 6"} < set(log)
    assert "no GPU 2" in shell("caffe device_query -gpu 2", 1)


@pytest.fixture
def pictures(shell):
    Path("pictures").mkdir()
    pixels = np.random.default_rng(0).integers(0, 256, (3, 4, 5, 3), np.uint8)
    for at, values in enumerate(pixels):
        Image.fromarray(values).save(f"pictures/p {at}.png")
    Path("list.txt").write_text("".join(f"p {at}.png {at + 5}\r\n" for at in range(3)))
    return pixels[..., ::-1].transpose(0, 3, 1, 2)


def datums(path):
    return {key.decode(): pb.Datum.FromString(content) for key, content in Database.open(path)}


def test_imageset_and_its_mean(shell, pictures):
    assert messages(shell("convert_imageset pictures list.txt new")) == ["A total of 3 images.", "Processed 3 files."]
    assert datums("new") == {
        f"{at:08}_p {at}.png": pb.Datum(channels=3, height=4, width=5, data=x.tobytes(), label=at + 5, encoded=False)
        for at, x in enumerate(pictures)
    }
    assert "already exists" in shell("convert_imageset pictures/ list.txt new", 1)
    log = messages(shell("compute_image_mean -backend=leveldb new mean.binaryproto"))
    assert_close(blobproto.read_blob("mean.binaryproto"), pictures.mean(0, keepdims=True))
    assert log[-3:] == [f"mean_value channel [{at}]: {pictures[:, at].mean():g}" for at in range(3)]


def test_imageset_options(shell, pictures):
    shell("convert_imageset -encoded pictures/ list.txt own")
    assert datums("own")["00000000_p 0.png"].data == Path("pictures/p 0.png").read_bytes()
    shell("convert_imageset -encoded -gray pictures/ list.txt grey")
    assert "channels: 1" in shell("compute_image_mean grey")
    shell("convert_imageset pictures/ list.txt jpeg --encode_type=JPG --shuffle --seed 1")
    assert all(x.data.startswith(b"\xff\xd8") for x in datums("jpeg").values())
    assert [5, 6, 7] == sorted(labels := [x.label for x in datums("jpeg").values()]) != labels
    Path("bare.txt").write_text("p 0.png\np 1.png\n")
    shell("convert_imageset --resize_height=2 --resize_width=7 pictures/ bare.txt small")
    assert [(x.height, x.width, x.label) for x in datums("small").values()] == [(2, 7, 0)] * 2


def test_imageset_owns_up_to_faults(shell, pictures):
    Path("pictures/p 1.png").write_text("no picture")
    assert "p 1.png" in shell("convert_imageset pictures/ list.txt most", 1)
    assert list(datums("most")) == ["00000000_p 0.png", "00000002_p 2.png"]
    Image.new("RGB", (4, 5)).save("pictures/p 1.png")
    assert "has shape (3, 5, 4)" in shell("convert_imageset -check_size pictures/ list.txt none", 1)
    shell("convert_imageset elsewhere/ list.txt none", 1)
    assert not Path("none").exists()


def test_features(shell, trained):
    shell(f"extract_features {trained} net.prototxt fc,conv a,b 2 lmdb GPU 0")
    caffepy.set_random_seed(0)
    net = caffepy.Net("net.prototxt", caffepy.TEST, weights=trained)
    passes = [net.infer({}, ["fc", "conv"]) for _ in range(2)]
    for path, blob, shape in (("a", "fc", (3, 1, 1)), ("b", "conv", (8, 4, 4))):
        records = datums(path)
        assert list(records) == [f"{at:010}" for at in range(8)]
        assert {(x.channels, x.height, x.width) for x in records.values()} == {shape}
        assert_close([x.float_data for x in records.values()], np.reshape([x[blob] for x in passes], (8, -1)))
    assert "already exists" in shell(f"extract_features {trained} net.prototxt fc,conv c,b 2 lmdb", 1)
    assert 'did you mean "conv"' in shell(f"extract_features {trained} net.prototxt conv1 c 2 lmdb", 1)
    assert not Path("c").exists()


OLD = 'layers { name: "fc" type: INNER_PRODUCT bottom: "x" top: "y" blobs_lr: 2 inner_product_param { num_output: 1 } }'
NEW = [
    pb.LayerParameter(name="input", type="Input", top=["x"], input_param={"shape": [{"dim": [1, 2, 1, 1]}]}),
    pb.LayerParameter(
        name="fc",
        type="InnerProduct",
        bottom=["x"],
        top=["y"],
        param=[{"lr_mult": 2}],
        inner_product_param={"num_output": 1},
    ),
]


def test_upgrading_text(shell):
    Path("net").write_text(f'# mine\ninput: "x"\nname: "é"\ninput_dim: [1, 2, 1, 1]\n{OLD}', "utf-8")
    shell("upgrade_net_proto_text net net")
    text = Path("net").read_text("utf-8")
    assert text.startswith("# mine\n") and "layers" not in text and "input_dim" not in text
    assert read_net("net").net == pb.NetParameter(name="é", layer=NEW)
    assert "already in latest" in shell("upgrade_net_proto_text net net")
    Path("solver").write_text("# mine\nsolver_type: ADADELTA\nmax_iter: 3\n")
    shell("upgrade_solver_proto_text solver solver")
    assert Path("solver").read_text() == '# mine\ntype: "AdaDelta"\nmax_iter: 3\n'


def test_upgrading_binary(shell):
    blob = pb.BlobProto(num=1, channels=1, height=1, width=2, data=[3, 4])
    old = pb.NetParameter(input=["x"], input_dim=[1, 2, 1, 1])
    options = {"blobs": [blob], "blobs_lr": [2], "inner_product_param": {"num_output": 1}}
    old.layers.add(name="fc", type="INNER_PRODUCT", bottom=["x"], top=["y"], **options)
    Path("weights").write_bytes(old.SerializeToString())
    shell("upgrade_net_proto_binary weights weights")
    expected = pb.NetParameter(layer=NEW)
    expected.layer[1].blobs.append(blob)
    assert pb.NetParameter.FromString(Path("weights").read_bytes()) == expected


def test_help_imports_no_library():
    code = (
        "import caffepy.cli.main, caffepy.cli.binary.commands, caffepy.cli.binary.tools; print('numpy' in sys.modules)"
    )
    assert run_python(code) == "False\n"


def test_documented_lines(shell, pictures):
    """The first block of the page, as it stands."""
    lines = re.search(r"```sh\n(.*?)```", (ROOT / "docs/caffe-binary.md").read_text(), re.DOTALL)[1].splitlines()
    write_solver(
        'max_iter: 1000 snapshot_prefix: "net"', NET.replace('"db"', '"train_lmdb"').replace("output: 3", "output: 8")
    )
    for line in lines:
        shell(line)
    assert Path("mean.binaryproto").exists() and len(lines) > 3
