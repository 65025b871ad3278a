"""What caffepy's solvers promise beyond the recorded trajectories."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support import assert_close, build, call, layer, randomise, source
from training_support import BODY, NET, make_database, weights, write_solver

import caffepy
from caffepy.formats import solverstate

pytestmark = pytest.mark.usefixtures("training_folder")
on_each_device = pytest.mark.usefixtures("each_device")


@on_each_device
def test_the_seed_decides_the_weights_however_the_steps_are_taken():
    def train(seed, steps, look):
        solver = caffepy.get_solver(write_solver(), seed=seed)
        for count in steps:
            solver.step(count)
            assert not look or solver.net.blobs["drop"].diff.any()
        return weights(solver.net)

    assert train(1, [6], False) == train(1, [1, 2, 3], False) != train(2, [6], False)
    assert_close(np.frombuffer(train(1, [1] * 6, True), "f"), np.frombuffer(train(1, [6], False), "f"))


@pytest.mark.parametrize("precision", ["fp32", "fp64"])
@on_each_device
def test_after_a_step_all_is_as_after_forward_and_backward(precision):
    stepped, by_hand = (caffepy.get_solver(write_solver(), precision=precision) for _ in "ab")
    stepped.step(1)
    stepped.net.params["conv"][0].data[...] = 0
    stepped.net.blobs["label"].data[...] = 0
    by_hand.net.forward()
    by_hand.net.backward()
    for name in ("conv", "drop", "fc", "loss"):
        assert_close(stepped.net.blobs[name].data, by_hand.net.blobs[name].data, what=name)
        assert_close(stepped.net.blobs[name].diff, by_hand.net.blobs[name].diff, what=name)
    assert_close(stepped.net.params["fc"][0].diff, 0.05 * by_hand.net.params["fc"][0].diff)
    assert stepped.net.params["norm"][2].data == 1


@on_each_device
def test_edits_between_steps_take_effect():
    net = source("x", 1, 2) + layer(
        "InnerProduct", "y", "x", "loss_weight: 1 inner_product_param { num_output: 1 bias_term: false }"
    )
    solver = caffepy.get_solver(write_solver("momentum: 0 base_lr: 1", net))
    held = solver.net.params["y"][0].data
    solver.net.blobs["x"].data[...] = [1, 2]
    solver.step(1)
    held += 10
    solver.param.base_lr = 2
    solver.add_callback(lambda: None, lambda: solver.net.params["y"][0].diff.__imul__(3))
    solver.step(1)
    assert held.tolist() == [[3, -4]]
    assert solver.net.forward()["y"] == -5


@on_each_device
def test_a_python_layer_trains_between_compiled_parts(monkeypatch):
    Path("shift_layer.py").write_text("""
import caffe
class Shift(caffe.Layer):
    def setup(self, bottom, top):
        self.blobs.add_blob(3)
    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)
    def forward(self, bottom, top):
        top[0].data[...] = bottom[0].data + self.blobs[0].data
    def backward(self, top, propagate_down, bottom):
        self.blobs[0].diff[...] += top[0].diff.sum(0)
        bottom[0].diff[...] = top[0].diff
""")
    monkeypatch.syspath_prepend(".")
    trained = []
    for kind, fields in (("Bias", ""), ("Python", 'python_param { module: "shift_layer" layer: "Shift" }')):
        net = NET.replace(layer("SoftmaxWithLoss", "loss", "fc label"), layer(kind, "shift", "fc", fields))
        solver = caffepy.get_solver(
            write_solver("iter_size: 2 max_iter: 4", net + layer("SoftmaxWithLoss", "loss", "shift label"))
        )
        solver.solve()
        trained.append(np.frombuffer(weights(solver.net), "f"))
    assert_close(*trained)
    assert "--allow-python" in call("test net.prototxt -w out/s_iter_4.caffemodel", status=1).stderr
    call("test net.prototxt -w out/s_iter_4.caffemodel --allow-python --iterations 1")


@on_each_device
def test_divergence_names_the_iteration_and_the_layer_and_spares_the_snapshots():
    solver = caffepy.get_solver(write_solver("snapshot: 2"))
    solver.step(2)
    good = {path: path.read_bytes() for path in Path("out").iterdir()}
    solver.net.params["scale"][1].data[3] = np.inf
    before = solver.net.params["fc"][0].data.copy()
    with pytest.raises(
        caffepy.TrainingError, match=r'iteration 2; the first layer whose output is not finite is "scale"'
    ):
        solver.step(2)
    with pytest.raises(caffepy.TrainingError, match="no snapshot was written"):
        solver.snapshot()
    assert np.array_equal(solver.net.params["fc"][0].data, before)
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == good


def test_a_bad_label_names_its_record():
    make_database([0, 1, 2, 0, 1, 2, 7, 0])
    assert re.search(r'layer "loss": the label 7.*"key06" of db', call(f"train {write_solver()}", status=1).stderr)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ('snapshot_prefix: "absent/s"', "cannot write absent/s"),
        ('lr_policy: "step"', "stepsize must be at least 1"),
        ("test_iter: 3", "test_interval must be at least 1"),
        ('train_net: "net.prototxt"', "got 2"),
        ("warmup_iter: 5", "does not run yet"),
        ("sparse_mode: SPARSE_UPDATE sparsity_target: 80", "fraction from 0 to 1"),
    ],
)
def test_a_bad_solver_fails_before_the_first_step(fields, cause):
    log = call(f"train {write_solver(f'display: 1 {fields}')}", status=1).stderr
    assert cause in log
    assert "Iteration" not in log


def test_a_state_that_does_not_fit_changes_nothing():
    caffepy.get_solver(write_solver('type: "Adam"')).solve()
    solver = caffepy.get_solver(write_solver())
    before = weights(solver.net)
    Path("cut").write_bytes(Path("out/s_iter_12.solverstate").read_bytes()[:-5])
    for path, cause in (
        ("out/s_iter_12.solverstate", "do not fit"),
        ("cut", "not a whole"),
        ("out/s_iter_12.caffemodel", "-w"),
    ):
        with pytest.raises(caffepy.Error, match=cause):
            solver.restore(path)
    assert (weights(solver.net), solver.iter) == (before, 0)


def test_the_log_the_metrics_and_the_plot():
    solver = write_solver(
        "display: 4 test_iter: 2 test_interval: 6 snapshot: 8", NET.replace('top: "loss"', 'top: "=loss"')
    )
    log = call(f"train {solver} --metrics m.csv --plot p.png").stderr.splitlines()
    assert all(re.match(r"I\d{4} \d\d:\d\d:\d\d\.\d{6} +\d+ \S+\] \S*", line) for line in log)
    tests = [line.split()[10] for line in log if "Test net output #0" in line]
    assert [line.split()[8] for line in log if "lr = " in line] == ["0.05"] * 3
    assert log[-1].endswith("Optimization Done.")

    def table():
        return [row[:1] + row[2:] for row in (line.split(",") for line in Path("m.csv").read_text().splitlines()[1:])]

    rows = table()
    assert [(row[0], row[2], f"{float(row[3]):g}") for row in rows if row[1] == "test"] == [
        (iteration, "'=loss", value) for iteration, value in zip(("0", "6", "12"), tests, strict=True)
    ]
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
    call(f"train {solver} --snapshot out/s_iter_8.solverstate --metrics m.csv")
    assert table() == rows


def test_fine_tuning_and_the_test_command():
    net = NET.replace("rand_skip: 9", "").replace("mirror: true", "")
    trained = caffepy.get_solver(write_solver(net=net))
    trained.solve()
    call(f"train {write_solver('base_lr: 0 max_iter: 1 random_seed: 5', net)} -w out/s_iter_12.caffemodel")
    tuned = caffepy.Net("net.prototxt", caffepy.TEST, weights="out/s_iter_1.caffemodel")
    assert np.array_equal(tuned.params["fc"][0].data, trained.net.params["fc"][0].data)
    expected = np.mean([tuned.forward()["loss"].item() for _ in range(3)])
    facts = json.loads(call("test net.prototxt -w out/s_iter_1.caffemodel --iterations 3 --json").stdout)
    assert facts == {"loss": pytest.approx(expected)}
    assert "first batch" in call("run net.prototxt -w out/s_iter_1.caffemodel").stdout


def start_training(fields):
    command = [sys.executable, "-m", "caffepy", "train", write_solver(f"max_iter: 100000000 base_lr: 0.001 {fields}")]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def wait_for(process, words):
    return next(line for line in process.stderr if words in line)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_signals(name):
    with start_training("display: 500 snapshot_after_train: false") as process:
        try:
            wait_for(process, "Iteration 0")
            process.send_signal(signal.SIGHUP)
            wait_for(process, "solver state")
            wait_for(process, "lr = ")
            process.send_signal(getattr(signal, name))
            state = wait_for(process, "solver state").split()[-1]
            assert process.wait(60) == 0
        finally:
            process.kill()
    assert len(list(Path("out").glob("*.solverstate"))) == 2
    resumed, straight = (caffepy.get_solver("solver.prototxt") for _ in "ab")
    resumed.restore(state)
    straight.step(resumed.iter)
    assert weights(resumed.net) == weights(straight.net)


@pytest.mark.parametrize("delay", [0, 0.013, 0.029])
def test_a_kill_leaves_every_snapshot_whole(delay):
    with start_training("snapshot: 1") as process:
        wait_for(process, "solver state")
        time.sleep(delay)
        process.kill()
    solver, states = caffepy.get_solver("solver.prototxt"), list(Path("out").glob("*.solverstate"))
    assert states
    for path in states:
        solver.restore(path)
        assert solverstate.read(path).iteration == solver.iter > 0


@pytest.mark.parametrize("fused", [True, False])
@on_each_device
def test_twin_batch_norms_both_add_to_the_statistics_that_they_share(fused):
    shared = "".join(f'param {{ name: "{name}" lr_mult: 0 }} ' for name in "mvn")
    shared += "batch_norm_param { moving_average_fraction: 0.5 }"
    twins = "".join(source(x, 2, 1) + layer("BatchNorm", f"{x}n", x, shared) for x in "ab")
    solver = caffepy.get_solver(write_solver(net=twins + layer("EuclideanLoss", "loss", "an bn")))
    solver.net.blobs["a"].data[...], solver.net.blobs["b"].data[...] = [[1], [3]], [[10], [14]]
    solver.step(1) if fused else solver.net.forward()
    assert [blob.data.item() for blob in solver.net.params["an"]] == [2 * 0.5 + 12, 2 * 0.5 + 8, 1.5]


@pytest.mark.parametrize(
    ("kind", "fields"),
    [("BatchNorm", ""), ("BatchNorm", "batch_norm_param { scale_bias: true }"), ("BN", "bn_param { momentum: 0.5 }")],
)
@on_each_device
def test_an_empty_batch_leaves_the_statistics_alone(kind, fields):
    text = source("x", 4, 3, 2, 2) + source("wanted", 4) + layer("Filter", "a", "x wanted")
    net = build(text, layer(kind, "y", "a", fields), phase=caffepy.TRAIN)
    net.forward(x=np.random.default_rng(0).random((4, 3, 2, 2)), wanted=np.ones(4))
    before = weights(net)
    assert net.forward(x=np.ones((4, 3, 2, 2)), wanted=np.zeros(4))["y"].size == 0
    assert weights(net) == before


@on_each_device
def test_after_solve_the_blobs_are_those_of_the_last_step():
    solved, stepped = (caffepy.get_solver(write_solver("test_iter: 1 test_interval: 5")) for _ in "ab")
    solved.solve()
    for _ in range(12):
        stepped.step(1)
    for got, want in ((solved.net, stepped.net), (solved.test_nets[0], stepped.test_nets[0])):
        assert want.blobs["drop"].data.any()
        assert_close(got.blobs["drop"].data, want.blobs["drop"].data)


@on_each_device
def test_a_loss_that_overflows_in_the_last_update_is_an_error():
    net = source("x", 1, 1) + source("y", 1, 1) + layer("Bias", "b", "x") + layer("EuclideanLoss", "loss", "b y")
    solver = caffepy.get_solver(write_solver("base_lr: 1e30 max_iter: 1 display: 1", net))
    solver.net.blobs["y"].data[...] = 1
    with pytest.raises(caffepy.TrainingError, match="inf at iteration 1"):
        solver.solve()


def test_a_python_layer_is_reshaped_once_when_built_and_once_a_step(monkeypatch):
    Path("counting_layer.py").write_text(
        "import caffe\nclass Count(caffe.Layer):\n    calls = 0\n    def reshape(self, bottom, top):\n"
        "        self.calls += 1\n        top[0].reshape(4, 2, 6, 6)\n        top[1].reshape(4)\n"
    )
    monkeypatch.syspath_prepend(".")
    feed = layer("Python", "data", "", 'python_param { module: "counting_layer" layer: "Count" }', tops="data label")
    solver = caffepy.get_solver(write_solver(net=feed + BODY))
    solver.step(2)
    assert solver.net.layers[0].calls == 3


@on_each_device
@pytest.mark.parametrize("frozen", [1, 3])
def test_a_frozen_lstms_gradient_counts_towards_clipping_as_in_caffe(frozen):
    """So the layers around it take the very steps that they take around one that learns."""
    nets = []
    for blobs in (0, frozen):
        fields = "param { lr_mult: 0 } " * blobs + "recurrent_param { num_output: 3 }"
        text = "force_backward: true\n" * (frozen == 3) + source("x", 3, 2, 5) + source("cont", 3, 2)
        text += layer("LSTM", "a", "x cont", fields)
        text += layer("InnerProduct", "b", "a", "inner_product_param { num_output: 4 axis: 2 }")
        text += layer("LSTM", "c", "b cont", fields) + layer("Reduction", "loss", "c", "loss_weight: 1")
        solver = caffepy.get_solver(write_solver("clip_gradients: 0.01", text))
        nets.append(randomise(solver.net))
        before = solver.net.params["a"][0].data.copy()
        solver.step(1)
    assert_close(*(100 * net.params["b"][0].diff for net in nets))
    assert np.array_equal(nets[1].params["a"][0].data, before)
    assert not nets[1].params["a"][0].diff.any()
