"""What is too large is refused by name and before it is allocated, and what fits is not."""

import gc
import math
import random
import sys
import tracemalloc
from itertools import combinations
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image
from support import ROOT, assert_close, build, call, layer, randomise, run_python, source

import caffepy
from caffepy import limits
from caffepy.backends.cpu.memory import lay_out
from caffepy.backends.tensors import ARENA, Buffer
from caffepy.graph import ops
from caffepy.graph.core import evaluate, topological
from caffepy.graph.gradients import backpropagate

MB, GB = 2**20, 2**30
SMALL = source("x", 1, 3, 8, 8)
SOLVER = 'net: "net" base_lr: 0.1 lr_policy: "fixed" max_iter: 1 '


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (8, 8)).save("a.png")
    Path("list").write_text("a.png 0\n")
    Path("solver").write_text(SOLVER)


@pytest.fixture
def _little_memory(monkeypatch):
    monkeypatch.setattr(limits, "memory", lambda: (100 * MB, "this test allows"))


little_memory = pytest.mark.usefixtures("_little_memory")


def refusal(command, net=SMALL):
    Path("net").write_text(net)
    return call(command, status=1).stderr


def hollow(name, size, start):
    with open(name, "wb") as file:
        file.write(start)
        file.truncate(size)


def convolution(name, bottom, outputs):
    filler = 'weight_filler { type: "xavier" }'
    return layer("Convolution", name, bottom, f"convolution_param {{ num_output: {outputs} kernel_size: 1 {filler} }}")


def pooling(name, bottom):
    return layer("Pooling", name, bottom, "pooling_param { global_pooling: true }")


def product(inputs, outputs):
    return source("x", 1, inputs) + layer("InnerProduct", "y", "x", f"inner_product_param {{ num_output: {outputs} }}")


def loss(bottom):
    return layer("Reduction", "loss", bottom, "loss_weight: 1")


V1, V2 = "sys/fs/cgroup/memory", "sys/fs/cgroup"


@pytest.mark.parametrize(
    ("files", "gigabytes", "who"),
    [
        pytest.param({}, 18, "machine", id="swap-counts"),
        pytest.param({f"{V2}/a/b/memory.max": "max"}, 18, "machine", id="no-limit"),
        pytest.param({f"{V2}/memory.max": 4 * GB, f"{V2}/memory.swap.max": 0}, 4, "container", id="container"),
        pytest.param({f"{V2}/a/memory.max": 4 * GB, f"{V2}/a/b/memory.max": 8 * GB}, 6, "cgroup", id="parent"),
        pytest.param({f"{V1}/c/memory.limit_in_bytes": 2**63 - 4096}, 18, "machine", id="v1-no-limit"),
        pytest.param({f"{V1}/memory.limit_in_bytes": 4 * GB}, 6, "container", id="v1-container"),
        pytest.param({f"{V1}/c/memory.memsw.limit_in_bytes": 5 * GB}, 5, "cgroup", id="v1-with-swap"),
        pytest.param({"proc/self/limits": f"Max address space  {3 * GB}  unlimited  bytes"}, 3, "ulimit", id="ulimit"),
    ],
)
def test_how_much_memory_there_is(files, gigabytes, who, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "_ROOT", tmp_path)
    assert limits.memory()[0] == math.inf, "a system that does not tell sets no limit"
    machine = {
        "proc/meminfo": f"MemTotal: {16 * MB} kB\nMemFree: 1 kB\nSwapTotal: {2 * MB} kB",
        "proc/self/cgroup": "4:memory:/c\n3:cpu:/d\n0::/a/b",
    }
    for name, content in (machine | files).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{content}\n")
    most, reason = limits.memory()
    assert most == gigabytes * GB and who in reason


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells its memory")
def test_a_real_limit_is_seen():
    code = "import resource; from caffepy import limits; resource.setrlimit(resource.RLIMIT_AS, (2**28,) * 2)"
    assert run_python(f"{code}; print(limits.memory())").strip() == f"({2**28}, 'ulimit -v allows')"


WIDE = source("x", 1, 3, 500, 500) + convolution("c", "x", 2000)
IMAGES = 'image_data_param {{ source: "list" {} }}'.format


@little_memory
@pytest.mark.parametrize(
    ("command", "net", "cause"),
    [
        pytest.param("run net", product(20000, 20000), "the weights of net would need at least 1.49 GB", id="weights"),
        pytest.param("time net", product(20000, 20000), "the weights of net", id="invented-weights"),
        pytest.param("run net", source("x", 1, 2**28), "the input", id="input"),
        pytest.param("run net", WIDE, "1.87 GB of inputs and results", id="output"),
        pytest.param("run net", WIDE + pooling("y", "c"), "GB of inner blobs", id="inner"),
        pytest.param("train solver", product(3000, 3000) + loss("y"), "training the weights of net", id="history"),
        pytest.param("train solver", WIDE + pooling("y", "c") + loss("y"), "inner blobs", id="step"),
        pytest.param(f"run net {'a.png ' * 99} --size 999x999 --batch-size 200", SMALL, "(99, 3,", id="pictures"),
        pytest.param("run net a.png --size 9000x9000", SMALL, "(1, 3, 9000, 9000)", id="resizing"),
        pytest.param(
            "run net", layer("ImageData", "x", "", IMAGES("batch_size: 900000"), "x y"), "a batch", id="batch"
        ),
        pytest.param(
            "run net",
            layer("DummyData", "x", "", "dummy_data_param { shape { dim: 300000000 } data_filler { value: 1 } }"),
            'layer "x": its tops',
            id="dummy",
        ),
    ],
)
def test_what_cannot_fit_is_refused_before_it_is_allocated(command, net, cause):
    tracemalloc.start()
    try:
        error = refusal(command, net)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert cause in error and "but this test allows 100 MB" in error
    assert peak < 50 * MB


@little_memory
def test_a_net_works_on_after_a_size_that_does_not_fit():
    net = build(source("x", 1, 3, 4, 4), convolution("c", "x", 512), pooling("y", "c"))
    expected = net.infer({"x": np.ones((1, 3, 4, 4))})["y"]
    for side in (400, 5, 6, 400, 7):  # The second refusal comes from a tape.
        if side == 400:
            with pytest.raises(caffepy.LimitError, match="inner blobs"):
                net.infer({"x": np.ones((1, 3, side, side))})
        else:
            assert_close(net.infer({"x": np.ones((1, 3, side, side))})["y"], expected)


@little_memory
def test_blobs_that_never_exist_do_not_count():
    """40 blobs of 8 MB, of which two are alive at a time; and a branch of 4 GB that nobody asks for."""
    chain = [convolution(f"c{at + 1}", f"c{at}", 8) for at in range(40)]
    Path("net").write_text("".join([source("c0", 1, 8, 512, 512), *chain, convolution("huge", "c0", 4000)]))
    assert "1x8x512x512" in call("run net --blob c40").stdout
    assert "1x4000x512x512" in call("inspect net").stdout
    Path("net").write_text(product(40000, 40000))
    assert "1,600,040,000" in call("inspect net").stdout


@little_memory
def test_a_lattices_spare_room_does_not_count():
    crf = "multi_stage_meanfield_param { num_iterations: 1 theta_alpha: 160 theta_beta: 3 theta_gamma: 3 }"
    scores, picture = source("u", 1, 2, 600, 600), source("image", 1, 3, 600, 600)
    net = build(scores, picture, layer("MultiStageMeanfield", "y", "u u image", crf))
    assert np.isfinite(net.forward()["y"]).all()
    assert net.engine.backend.machine.arena.nbytes > 100 * MB


@little_memory
def test_small_files_that_unpack_beyond_memory():
    np.savez_compressed("a.npz", x=np.zeros(110 * MB, np.uint8))
    with h5py.File("w.h5", "w") as file:
        file.create_dataset("data/y/0", (2**37,), "f4", chunks=(2**20,))
    for command in ("run net a.npz", "inspect a.npz", "inspect w.h5"):
        assert "this test allows" in refusal(command)


@pytest.mark.parametrize(
    ("command", "size", "start", "words"),
    [
        ("run big", 64 * MB + 1, b"name:", "larger than the 64 MB"),
        ("train big", 64 * MB + 1, b"net:", "larger than the 64 MB"),
        ("run net a.png --labels big", 64 * MB + 1, b"cat", "larger than the 64 MB"),
        ("convert images . big db", 2 * GB + 1, b"a.png 0", "larger than the 2.00 GB"),
        ("run net -w big", 2 * GB, b"\n\x01a", "HDF5 (.h5), .npz and .safetensors"),
        ("convert weights big out.npz", 2 * GB, b"\n\x01a", "HDF5 (.h5), .npz and .safetensors"),
        ("run net a.png --mean big", 2 * GB, b"\x08\x01", ".npy"),
        ("train solver --snapshot big", 2 * GB, b"\x08\x01", "snapshot_format: HDF5"),
    ],
)
def test_a_file_that_is_too_large(command, size, start, words):
    hollow("big", size, start)
    assert words in refusal(command, SMALL + convolution("y", "x", 1) + loss("y"))


def test_only_protobuf_has_its_limit(monkeypatch):
    net = randomise(build(product(40, 40)))
    monkeypatch.setattr(limits, "LARGEST_PROTOBUF", 4000)
    with pytest.raises(caffepy.FileError, match=r"HDF5 \(.h5\), .npz and .safetensors"):
        net.save("w.caffemodel")
    net.save_hdf5("w.h5")
    assert ".safetensors" in refusal("convert weights w.h5 w.caffemodel")
    assert not Path("w.caffemodel").exists()
    for name in ("w.npz", "w.safetensors", "again.h5"):
        call(f"convert weights w.h5 {name}")
        assert np.array_equal(build(product(40, 40), weights=name).params["y"][0].data, net.params["y"][0].data)


@pytest.mark.parametrize(
    ("side", "fields", "kind"),
    [
        (40, "", "caffemodel"),
        (40, "snapshot: 1000", "caffemodel"),
        (25, "snapshot_diff: true", "caffemodel"),
        (25, 'type: "Adam" momentum: 0.9', "solverstate"),
    ],
)
def test_training_knows_at_once_that_its_snapshots_will_be_too_large(side, fields, kind, monkeypatch):
    monkeypatch.setattr(limits, "LARGEST_PROTOBUF", 4000)
    Path("solver").write_text(f"{SOLVER} display: 1 {fields}")
    error = refusal("train solver", product(side, side) + loss("y"))
    assert f"solver_iter_N.{kind}" in error and "snapshot_format: HDF5" in error and "Iteration" not in error
    Path("solver").write_text(f"{SOLVER} {fields} snapshot_format: HDF5")
    call("train solver")
    call("train solver --snapshot solver_iter_1.solverstate.h5")


def test_too_many_layers(monkeypatch):
    relu = layer("ReLU", "x", "x")
    assert "more than the 100,000 layers" in refusal("run net", SMALL + relu * 100_000)
    monkeypatch.setattr(limits, "MOST_LAYERS", 3)
    assert len(build(SMALL, relu * 2, f"# {relu}" * 9).layers) == 3
    old = 'layers { layer { name: "r" type: "relu" } bottom: "x" top: "x" }'
    assert len(build('input: "x" input_dim: [1, 1, 1, 1]', old * 3).layers) == 4
    with pytest.raises(caffepy.LimitError):
        build('layer: [{ type: "Input" }, {}, {}, {}]')


def test_too_many_time_steps(monkeypatch):
    monkeypatch.setattr(limits, "MOST_UNROLLED", 5)
    net = build(source("x", 5, 1, 1), source("c", 5, 1), layer("RNN", "y", "x c", "recurrent_param { num_output: 1 }"))
    with pytest.raises(caffepy.LimitError, match="has 6 time steps, but a layer may have at most 5"):
        net.infer({"x": np.ones((6, 1, 1)), "c": np.ones((6, 1))})


def test_a_long_prototxt_is_read_whole():
    net = build(SMALL, layer("ReLU", "x", "x") * 400, "#" * 2**20, "\n", layer("TanH", "y", "x"))
    assert len(net.layers) == 402
    with pytest.raises(caffepy.FormatError, match="typo"):
        build("layer { typo: 1 }", " " * 2**20)


def test_a_picture_with_too_many_pixels(monkeypatch):
    Image.new("RGB", (10, 10)).save("b.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 40)
    Path("net").write_text(SMALL)
    result = call("run net b.png a.png", status=1)
    assert "b.png: it has more than the 80 pixels" in result.stderr and "a.png" in result.stdout
    assert "bomb" not in result.stderr


def test_a_batch_beyond_a_blob():
    call("convert images . list db")
    with h5py.File("a.h5", "w") as file:
        file["x"] = file["y"] = np.zeros((2, 9))
    Path("h5").write_text("a.h5")
    Path("windows").write_text("# 0 a.png 3 8 8 1 0 0 0 0 3 3")
    for kind, name, more in [
        ("Data", "data", 'source: "db" backend: LMDB'),
        ("ImageData", "image_data", 'source: "list"'),
        ("HDF5Data", "hdf5_data", 'source: "h5"'),
        ("WindowData", "window_data", 'source: "windows" } transform_param { crop_size: 4'),
    ]:
        net = layer(kind, "d", "", f"{name}_param {{ batch_size: 2000000000 {more} }}", "x y")
        assert "more than 2147483647 elements" in refusal("run net", net)


def test_the_page_states_the_limits():
    page = (ROOT / "docs/limits.md").read_text("utf-8")
    for figure in (limits.MOST_LAYERS, limits.MOST_UNROLLED, 2 * Image.MAX_IMAGE_PIXELS):
        assert f"{figure:,}" in page


@pytest.mark.parametrize("seed", range(20))
def test_buffers_that_are_alive_together_never_overlap(seed):
    chance, buffers = random.Random(seed), [Buffer(ARENA) for _ in range(60)]
    for step, buffer in enumerate(buffers):
        buffer.first_step, buffer.last_step = step, step + chance.choice([0, 1, 1, 3, 20])
        buffer.size, buffer.replaces = (
            chance.choice([32, 320, 352, 3200]),
            chance.choice([None, *buffers[step - 1 : step]]),
        )
    starts, total = lay_out(buffers, [buffer.size for buffer in buffers])
    assert max(starts[x] + x.size for x in buffers) <= total < sum(x.size for x in buffers)
    for x, y in combinations(buffers, 2):
        if y.first_step <= x.last_step and not (y.replaces is x and y.first_step == x.last_step):
            assert starts[x] + x.size <= starts[y] or starts[y] + y.size <= starts[x]


@pytest.mark.parametrize(
    "spans", [[(2, 6), (0, 2)], [(0, 2), (3, 6)], [(0, 4), (2, 6)], [(0, 6), (0, 6)], [(0, 3), (3, 5)]]
)
def test_the_gradient_of_slices_is_the_sum_of_their_shares(spans):
    x = ops.Input("x", (2, 6))()
    parts = [ops.take(x, [(*span, 1)], 1) for span in spans]
    values, expected = np.arange(12.0).reshape(2, 6), np.zeros((2, 6))
    for start, stop in spans:
        expected[:, start:stop] += values[:, start:stop]
    gradient = backpropagate(zip(parts, parts, strict=True), [x])
    assert np.array_equal(evaluate(gradient, {x: values}, np, np.float64)[0], expected)


def test_the_gradient_of_a_split_takes_linear_room():
    x = ops.Input("x", (100,))()
    parts = ops.split(x, 0, [1] * 100)
    assert sum(value.size for value in topological(backpropagate(zip(parts, parts, strict=True), [x]))) == 300


@pytest.mark.parametrize("switch", [gc.disable, gc.enable])
def test_the_collector_is_left_as_it_was(switch):
    switch()
    try:
        build(SMALL, convolution("y", "x", 1)).forward()
        with pytest.raises(caffepy.Error):
            build(SMALL, convolution("y", "x", 0))
        assert gc.isenabled() == (switch is gc.enable)
    finally:
        gc.enable()


def test_concats_inside_each_other():
    net = build(source("x0", 1, 1), *(layer("Concat", f"x{at + 1}", f"x{at} x0") for at in range(1200)))
    assert net.forward(x0=np.full((1, 1), 7))["x1200"].tolist() == [[7] * 1201]


def test_a_net_with_many_host_layers_keeps_its_plans(monkeypatch):
    dummy = "dummy_data_param { shape { dim: 2 } }"
    pairs = [
        layer("DummyData", f"d{at}", "", dummy) + layer("Eltwise", f"x{at + 1}", f"x{at} d{at}") for at in range(60)
    ]
    net = build(source("x0", 2), *pairs)
    for _ in range(2):
        net.forward()
    monkeypatch.setattr(net.engine, "compile", lambda writes: pytest.fail("it planned again"))
    net.forward()
