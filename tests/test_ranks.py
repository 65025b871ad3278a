"""Training, testing and running as several real processes under mpiexec."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import ROOT, assert_close, call, layer, source
from training_support import FILLED, NET, make_database, write_solver

import caffepy
from caffepy.formats.caffemodel import read_weights

pytestmark = pytest.mark.usefixtures("training_folder")
MPIEXEC = Path(sys.executable).with_name("mpiexec")
PYTHON_LAYER = """
import caffe
class Same(caffe.Layer):
    def reshape(self, bottom, top): top[0].reshape(*bottom[0].shape)
    def forward(self, bottom, top): top[0].data[...] = bottom[0].data
    def backward(self, top, propagate_down, bottom): bottom[0].diff[...] = top[0].diff
"""


def start(ranks, command, prelude="", **variables):
    """A prelude runs in every rank, before the command. With no ranks, it starts as a plain process."""
    code = f"import os, sys\nRANK = int(os.environ.get('PMI_RANK', 0))\n{prelude}\n"
    code += "from caffepy.cli.main import main\nmain()"
    launcher = [MPIEXEC, "-n", str(ranks)] if ranks else []
    paths = os.pathsep.join([".", str(ROOT / "tests")])
    environment = os.environ | {"PYTHONPATH": paths, "CAFFEPY_THREADS": "1"} | variables
    words = [*launcher, sys.executable, "-c", code, *shlex.split(command)]
    return subprocess.Popen(words, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def launch(ranks, command, prelude="", fails=False, **variables):
    job = start(ranks, command, prelude, **variables)
    try:
        output, log = job.communicate(timeout=200)
    finally:
        job.terminate()
    assert bool(job.returncode) == fails, log
    assert "Traceback" not in log
    return output, log


def plain_net(batch, middle="TanH", fields=""):
    """With no batch statistics and nothing random."""
    data = f'data_param {{ source: "db" backend: LMDB batch_size: {batch} }} transform_param {{ scale: 0.01 }}'
    return (
        layer("Data", "data", "", data, tops="data label")
        + layer("Convolution", "conv", "data", f"convolution_param {{ num_output: 32 kernel_size: 3 {FILLED} }}")
        + layer(middle, "middle", "conv", fields)
        + layer("InnerProduct", "fc", "middle", f"inner_product_param {{ num_output: 3 {FILLED} }}")
        + layer("SoftmaxWithLoss", "loss", "fc label")
    )


def saved(iteration):
    layers = read_weights(f"out/s_iter_{iteration}.caffemodel")
    return [blob.data.copy() for stored in layers for blob in stored.blobs.values()]


def assert_like_one_rank(fields, net, iteration):
    ours = saved(iteration)
    caffepy.get_solver(write_solver(fields, net)).solve()
    for got, want in zip(ours, saved(iteration), strict=True):
        assert_close(got, want, 1e-5)


SMALL_BUCKETS = "from caffepy.net import exchange; exchange.BUCKET = 100"
FIFTY = "max_iter: 50 base_lr: 0.002 weight_decay: 0.01 "


@pytest.mark.parametrize(
    ("ranks", "fields", "middle", "prelude"),
    [
        pytest.param(2, "", (), "", id="one-bucket"),
        pytest.param(3, "iter_size: 2 clip_gradients: 1", (), SMALL_BUCKETS, id="overlapped"),
        pytest.param(2, "", ("Python", 'python_param { module: "own" layer: "Same" }'), "", id="python-layer"),
    ],
)
def test_ranks_match_one_with_the_whole_batch(ranks, fields, middle, prelude, monkeypatch):
    Path("own.py").write_text(PYTHON_LAYER)
    monkeypatch.syspath_prepend(".")
    fields += f" {FIFTY} display: 25 test_interval: 25 test_iter: {2 * ranks}"
    _, log = launch(ranks, f"train {write_solver(fields, plain_net(2, *middle))}", prelude)
    assert log.count("Optimization Done") == 1
    losses = re.findall(r"Iteration \d+ .*loss = (\S+)", log)
    assert_like_one_rank(fields, plain_net(2 * ranks, *middle), 50)
    expected = re.findall(r"Iteration \d+ .*loss = (\S+)", call("train solver.prototxt").stderr)
    assert len(losses) == 2
    assert [*map(float, losses)] == pytest.approx([*map(float, expected)], rel=1e-4)
    sys.modules.pop("own", None)


def test_ranks_clip_alike_by_the_gradient_of_a_frozen_lstm(monkeypatch):
    """The Python layer keeps the exchange out of the step's own graph."""

    def net(batch):
        frozen = "param { lr_mult: 0 } " * 3 + f"recurrent_param {{ num_output: 4 {FILLED} }}"
        text = layer("Python", "same", "conv", 'python_param { module: "own" layer: "Same" }')
        text += layer("DummyData", "cont", "", f"dummy_data_param {{ shape {{ dim: [{batch}, 32] }} }}")
        own = layer("LSTM", "middle", "same cont", frozen)
        return plain_net(batch).replace(layer("TanH", "middle", "conv"), text + own)

    Path("own.py").write_text(PYTHON_LAYER)
    monkeypatch.syspath_prepend(".")
    fields = "max_iter: 5 base_lr: 1 clip_gradients: 0.05"
    launch(2, f"train {write_solver(fields, net(2))}")
    assert_like_one_rank(fields, net(4), 5)
    sys.modules.pop("own", None)


def test_gpus_start_a_rank_each_and_reduce_over_nccl(gpu, monkeypatch):
    from caffepy.backends.cuda.device import count

    if count() < 2:
        pytest.skip("it needs two GPUs")
    simulation = "import pytest, simulated_gpu; simulated_gpu.install(pytest.MonkeyPatch())" * (gpu == "simulated")
    _, log = launch(0, f"train {write_solver(FIFTY, plain_net(2))} --gpu all", f"{SMALL_BUCKETS}\n{simulation}")
    assert "Using GPU cuda:0" in log
    monkeypatch.setattr(caffepy.settings, "default_device", "cpu")
    assert_like_one_rank(FIFTY, plain_net(2 * count()), 50)


def test_gradients_leave_before_the_backward_pass_ends():
    prelude = f"""{SMALL_BUCKETS}
from caffepy.backends.cpu.lowering import rules
lower = rules.lower
rules.lower = lambda lowering, value: (RANK or print(type(value.op).__name__), lower(lowering, value))[1]"""
    order = launch(2, f"train {write_solver('max_iter: 1', plain_net(2))}", prelude)[0].split()
    steps = [name for name in order if name in ("ConvolutionWeightGradient", "_Send", "_Receive")]
    assert steps[:2] == ["ConvolutionWeightGradient", "_Send"]
    assert steps.count("ConvolutionWeightGradient") == 2
    assert "_Send" not in steps[steps.index("_Receive") :]


def test_ranks_end_with_the_same_weights_masks_and_statistics():
    """Unseeded, and although one rank's arithmetic is off."""
    prelude = """
import pickle
from caffepy.solvers import Solver
os.environ["CAFFEPY_ISA"] = "sse2" if RANK and os.uname().machine == "x86_64" else ""
solve = Solver.solve
def solve_and_tell(solver, state):
    solve(solver, state)
    blobs = solver.net.params["conv"][0], *solver.net.params["norm"]
    pickle.dump([(x.data.copy(), x.connectivity) for x in blobs], open(f"rank{RANK}", "wb"))
Solver.solve = solve_and_tell"""
    schedule = "sparse_mode: SPARSE_UPDATE sparsity_target: 0.9 sparsity_step_iter: 3 sparsity_step_factor: 0.2"
    solver = write_solver(f"{schedule} max_iter: 13 random_seed: -1", NET.replace("num_output: 8", "num_output: 32"))
    launch(2, f"train {solver}", prelude)
    first, second = (np.load(f"rank{rank}", allow_pickle=True) for rank in range(2))
    assert 0.1 < (~first[0][1]).mean() < 0.9
    for ours, theirs in zip(first, second, strict=True):
        assert all(map(np.array_equal, ours, theirs))


def wait_for(pattern, job):
    deadline = time.monotonic() + 100
    while not list(Path().glob(pattern)):
        assert job.poll() is None, job.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.02)


def last_snapshot():
    return max(int(path.stem.rpartition("_")[2]) for path in Path("out").glob("*.solverstate"))


TELL_PID = "open(f'pid{RANK}', 'w').write(str(os.getpid()))"
ENDLESS = "max_iter: 1000000 base_lr: 0.002"


@pytest.mark.parametrize("victim", [0, 1])
def test_killed_rank_ends_the_job_which_resumes_on_other_ranks(victim):
    job = start(2, f"train {write_solver(f'{ENDLESS} snapshot: 20', plain_net(2))}", TELL_PID)
    try:
        wait_for("out/*.solverstate", job)
        os.kill(int(Path(f"pid{victim}").read_text()), signal.SIGKILL)
        job.communicate(timeout=10)
    finally:
        job.terminate()
    assert job.returncode
    last = last_snapshot()
    fields = f"max_iter: {last + 6} base_lr: 0.002"
    launch(3, f"train {write_solver(fields, plain_net(2))} --snapshot out/s_iter_{last}.solverstate")
    # One rank with `iter_size` reads the same batches, and takes the same mean.
    resumed, solver = saved(last + 6), caffepy.get_solver(write_solver(f"{fields} iter_size: 2", plain_net(2)))
    solver.step(last)
    solver.param.iter_size = 3
    solver.solve()
    for got, want in zip(resumed, saved(last + 6), strict=True):
        assert_close(got, want, 1e-4)


def test_signal_to_one_rank_stops_all_with_a_snapshot():
    job = start(2, f"train {write_solver(ENDLESS, plain_net(2))} --metrics m.csv", TELL_PID)
    try:
        wait_for("m.csv", job)
        while len(Path("m.csv").read_text().splitlines()) < 3:
            time.sleep(0.02)
        os.kill(int(Path("pid1").read_text()), signal.SIGTERM)
        log = job.communicate(timeout=20)[1]
    finally:
        job.terminate()
    assert (job.returncode, log.count("Optimization stopped early")) == (0, 1)
    assert last_snapshot() > 0


def test_a_closed_terminal_does_not_end_a_job_that_caffepy_launched():
    prelude = "from caffepy.cli import process\nif 'PMI_RANK' not in os.environ: process._restart_as_ranks(2)"
    job = start(0, f"train {write_solver(ENDLESS, plain_net(2))} --metrics m.csv", prelude)
    try:
        wait_for("m.csv", job)
        job.send_signal(signal.SIGHUP)
        rows = len(Path("m.csv").read_text().splitlines())
        while len(Path("m.csv").read_text().splitlines()) < rows + 20 and job.poll() is None:
            time.sleep(0.02)
    finally:
        job.terminate()
    assert "Optimization stopped early" in job.communicate(timeout=20)[1]


def test_error_on_one_rank_ends_the_job_and_one_on_all_is_said_once():
    make_database([0, 1, 2, 7])
    _, log = launch(2, f"train {write_solver('', plain_net(2))}", fails=True)
    assert re.search(r'error: rank 1: layer "loss": the label 7.*"key03"', log)
    _, log = launch(2, "train missing.prototxt", fails=True)
    assert (log.count("error:"), "Abort" in log) == (1, False)


def test_without_mpi4py_it_says_so_rather_than_train_twice():
    _, log = launch(2, f"train {write_solver()}", "sys.modules['mpi4py'] = None", fails=True)
    assert "several ranks need mpi4py" in log
    assert not list(Path("out").iterdir())


@pytest.mark.parametrize("iterations", [2, 7])
def test_testing_is_shared(iterations):
    call(f"train {write_solver('', plain_net(2))}")
    command = f"test net.prototxt -w out/s_iter_12.caffemodel --iterations {iterations} --json"
    assert json.loads(launch(3, command)[0]) == pytest.approx(json.loads(call(command).stdout), rel=1e-6)


def test_running_is_shared_and_gives_one_ranks_results():
    random = np.random.default_rng(0)
    Path("in").mkdir()
    for number in range(11):
        Image.fromarray(random.integers(0, 255, (9, 9, 3), np.uint8)).save(
            f"in/{number % 6}.{('png', 'bmp')[number // 6]}"
        )
    Path("in/2.bmp").write_text("no picture")
    Path("deploy.prototxt").write_text(source("data", 2, 3, 4, 4) + layer("Softmax", "prob", "data"))
    alone = call("run deploy.prototxt in --json -o alone.npz --annotate alone", 1)
    output, log = launch(3, "run deploy.prototxt in --json -o shared.npz --annotate shared", fails=True)
    assert json.loads(output) == json.loads(alone.stdout)
    assert sorted(log.splitlines()) == sorted(alone.stderr.splitlines())
    assert np.array_equal(np.load("shared.npz")["prob"], np.load("alone.npz")["prob"])
    pictures = [{x.name: x.read_bytes() for x in Path(name).iterdir()} for name in ("shared", "alone")]
    assert len(pictures[0]) == 10
    assert pictures[0] == pictures[1]
