"""What is particular to training on a GPU. The promises that all devices share are tested with the CPU's."""

from pathlib import Path

import numpy as np
import pytest
from support import ROOT, assert_close, call, layer, source
from training_support import NET, weights, write_solver

import caffepy

pytestmark = pytest.mark.usefixtures("training_folder")
LINEAR = source("x", 1, 8) + layer("InnerProduct", "y", "x", "inner_product_param { num_output: 8 bias_term: false }")


def flat(solver):
    return np.frombuffer(weights(solver.net), "f")


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("tf32", 4e-3), ("fp16", 4e-3), ("bf16", 3e-2)])
@pytest.mark.parametrize("fields", ["", 'type: "Nesterov" iter_size: 2 clip_gradients: 0.5 weight_decay: 0.1'])
def test_steps_follow_the_reference(gpu, fields, precision, tolerance):
    path = write_solver(f"base_lr: 0.01 {fields}", NET.replace('"ReLU"', '"TanH"'))
    solvers = caffepy.get_solver(path, precision=precision), caffepy.get_solver(path, precision="fp64", device="cpu")
    for solver in solvers:
        solver.step(5)
    assert_close(*map(flat, solvers), tolerance)
    for name in ("conv", "fc"):
        assert_close(*(solver.net.params[name][0].diff for solver in solvers), 4 * tolerance, name)
        assert_close(*(solver.net.blobs[name].diff for solver in solvers), 4 * tolerance, name)


def linear_solver(slope, fields=""):
    """The gradient of each weight is `slope` times its input."""
    net = LINEAR + layer("Reduction", "loss", "y", f"loss_weight: {slope}")
    solver = caffepy.get_solver(write_solver(f"momentum: 0 {fields}", net), precision="fp16")
    solver.net.blobs["x"].data[...] = 1
    return solver


@pytest.mark.parametrize("callback", [False, True])
def test_fp16_keeps_gradients_below_its_range_and_steps_below_its_precision(gpu, callback):
    solver = linear_solver(2**-26, "base_lr: 1024")
    solver.net.params["y"][0].data[...] = 1
    if callback:
        solver.add_callback(bool, lambda: assert_close(solver.net.params["y"][0].diff * 2**26, np.ones((8, 8))))
    solver.step(3)
    assert (solver.net.params["y"][0].data == 1 - 3 * 2**-16).all()


def test_fp16_skips_steps_until_its_scale_fits_and_resumes_with_that_scale(gpu):
    """The first scale is 2^12 and the range of fp16 ends below 2^16, so 2^6 overflows three times."""
    solver = linear_solver(2**6, "base_lr: 0.015625 snapshot: 2")
    solver.step(3)
    assert not flat(solver).any()
    solver.step(2)
    assert (flat(solver) == -2).all()
    resumed = linear_solver(2**6, "base_lr: 0.015625")
    resumed.restore("out/s_iter_2.solverstate")
    resumed.step(3)
    assert weights(resumed.net) == weights(solver.net)


def test_the_scale_grows_again(gpu, monkeypatch):
    monkeypatch.setattr("caffepy.solvers.scaling._PATIENCE", 2)
    solver = linear_solver(2**2, "base_lr: 0.25")
    solver.step(5)  # At scales 2^12, 2^12, 2^13, 2^13 and 2^14, of which the last overflows.
    assert (flat(solver) == -4).all()


def test_gradients_that_no_scale_fits_are_an_error(gpu):
    with pytest.raises(caffepy.TrainingError, match="not finite in fp16 at any loss scale"):
        linear_solver(1e12).step(40)


def test_an_overflow_in_a_loop_by_hand_is_an_error_at_once(gpu):
    """It uses no scale, so skipping the update would not help the next."""
    solver = linear_solver(1e6)
    solver.net.forward()
    solver.net.backward()
    with pytest.raises(caffepy.TrainingError, match=r"iteration 0 the diffs are not finite(?s:.*)only step\(\) scales"):
        solver.apply_update()
    assert not flat(solver).any()


@pytest.mark.parametrize("precision", ["tf32", "fp16"])
def test_nan_in_the_data_is_not_rectified_away(gpu, precision):
    net = LINEAR + layer("ReLU", "relu", "y") + layer("Reduction", "loss", "relu", "loss_weight: 1")
    solver = caffepy.get_solver(write_solver(net=net.replace("bias_term: false", "")), precision=precision)
    solver.net.blobs["x"].data[0, 0] = np.nan
    with pytest.raises(caffepy.TrainingError, match="the loss is nan at iteration 0"):
        solver.step(1)


@pytest.mark.parametrize("side", [4, 200])
def test_a_bad_label_changes_nothing(gpu, side):
    net = source("x", 1, 2, side, side) + source("label", 1, side, side) + layer("BatchNorm", "a", "x")
    solver = caffepy.get_solver(
        write_solver(net=net + layer("Bias", "b", "a") + layer("SoftmaxWithLoss", "c", "b label"))
    )
    solver.step(3)
    before = weights(solver.net)
    solver.net.blobs["label"].data[0, 1, 1] = 2
    with pytest.raises(caffepy.InputError, match=f"the label 2, at position {side + 1}"):
        solver.step(1)
    assert weights(solver.net) == before


def test_nvcaffes_float16_selects_fp16_on_a_gpu_only(gpu, monkeypatch):
    monkeypatch.delenv("CAFFEPY_PRECISION")
    assert caffepy.get_solver(write_solver()).net.settings.precision == "tf32"
    path = write_solver(net="default_forward_type: FLOAT16\n" + NET)
    options = ({}, {"precision": "bf16"}, {"device": "cpu"})
    assert [caffepy.get_solver(path, **own).net.settings.precision for own in options] == ["fp16", "bf16", "fp32"]


def test_solver_mode_chooses_the_device_unless_the_command_does(gpu):
    path = write_solver("solver_mode: GPU max_iter: 2")
    assert "Using GPU cuda:0" in call(f"train {path}").stderr
    assert "GPU" not in call(f"train {path} --device cpu").stderr
    assert "no GPU number 99" in call(f"train {write_solver('solver_mode: GPU device_id: 99')}", 1).stderr


@pytest.mark.parametrize("precision", ["tf32", "fp16"])
def test_lenet_learns_as_on_the_cpu(gpu, precision, monkeypatch):
    """From the bundled few thousand pictures; a simulation takes fewer steps."""
    path = Path("demo.prototxt").absolute()
    monkeypatch.chdir(ROOT / "models" / "fashion_lenet")
    path.write_text('net: "train.prototxt" base_lr: 0.01 momentum: 0.9 lr_policy: "fixed" random_seed: 1')
    losses = []
    for options in ({"precision": precision}, {"device": "cpu"}):
        solver = caffepy.get_solver(path, **options)
        solver.step(300 if gpu == "real" else 12)
        losses.append(np.mean([solver.net.forward()["loss"].item() for _ in range(20 if gpu == "real" else 2)]))
        del solver
    assert losses[0] == pytest.approx(losses[1], abs=0.03)
    assert losses[0] < 2
