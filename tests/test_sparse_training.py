"""Masks on blobs, and the solver's use of them."""

import re
import shutil

import numpy as np
import pytest
from support import assert_close, build, call, layer, source
from training_support import DATA, FILLED, NET, weights, write_solver

import caffepy
from caffepy.solvers.rules import RULES

pytestmark = pytest.mark.usefixtures("training_folder")


def convolution(name, bottom, fields):
    return layer("Convolution", name, bottom, f"convolution_param {{ {fields} {FILLED} }}")


WIDE = (
    layer("Data", "data", "", DATA, tops="data label")
    + convolution("narrow", "data", "num_output: 32 kernel_size: 3")
    + convolution("wide", "narrow", "num_output: 32 kernel_size: 3")
    + convolution("pointwise", "wide", "num_output: 4 kernel_size: 1")
    + convolution("classes", "pointwise", "num_output: 3 kernel_size: 2")
    + layer("SoftmaxWithLoss", "loss", "classes label")
)
SCHEDULE = (
    "base_lr: 0.002 sparse_mode: SPARSE_UPDATE sparsity_target: 0.6 sparsity_start_iter: 3 sparsity_step_iter: 2 "
    "sparsity_start_factor: 0.25 sparsity_step_factor: 0.25 sparsity_threshold_maxratio: 1 "
    "sparsity_threshold_value_max: 9"
)


def zeros(solver):
    return {name: blobs[0].data == 0 for name, blobs in solver.net.params.items()}


def test_a_blob_zeroes_and_counts_small_values_in_a_range():
    blob = caffepy.Blob((2, 3))
    blob.data = [[0.1, -0.5, 0], [-0.1, np.nan, 0.5]]
    assert [blob.count_zero(), blob.count_zero(0.1), blob.count_zero(0.5, 1, 3), blob.count_zero(0.5, 4)] == [
        1,
        3,
        3,
        1,
    ]
    blob.zerout(0.1, 2)
    np.testing.assert_array_equal(blob.data, np.float32([[0.1, -0.5, 0], [0, np.nan, 0.5]]))
    with pytest.raises(caffepy.InputError, match="outside"):
        blob.zerout(0, 4, 3)
    assert caffepy.Blob((2**24 + 1,)).count_zero() == 2**24 + 1


def test_a_mask_zeroes_data_and_diff():
    blob = caffepy.Blob((4,))
    assert (blob.connectivity, blob.count_zero_connectivity()) == (None, 0)
    blob.data = blob.diff = [1, np.nan, 3, 4]
    blob.connectivity = [1, 0, 0, 1]
    assert blob.data.tolist() == blob.diff.tolist() == [1, 0, 0, 4]
    blob.data = blob.diff = 7
    blob.mask_diff()
    assert (blob.data.tolist(), blob.diff.tolist(), blob.count_zero_connectivity()) == ([7] * 4, [7, 0, 0, 7], 2)
    with pytest.raises(caffepy.InputError, match="shape"):
        blob.connectivity = [1, 0]
    blob.reshape(5)
    assert blob.connectivity is None


@pytest.mark.parametrize("kind", RULES)
def test_no_solver_revives_a_pruned_weight_nor_holds_back_another(kind, each_device):
    fields = f'type: "{kind}" weight_decay: 0.1 base_lr: 0.01 delta: 0.001' + " momentum: 0" * (
        kind in ("AdaGrad", "RMSProp")
    )
    solver = caffepy.get_solver(write_solver(fields))
    solver.step(2)  # There is momentum behind the weights that go.
    for name in ("conv", "fc"):
        solver.net.params[name][0].zerout(0.1)
    solver.net.save("pruned")
    held, before = caffepy.get_solver("solver.prototxt", keep_zeros=True), zeros(solver)
    held.step(2)
    held.net.copy_from("pruned")
    held.step(4)
    for name in ("conv", "fc"):
        assert 0 < before[name].mean() < 1
        assert np.array_equal(zeros(held)[name], before[name])
        assert (held.net.params[name][0].data != solver.net.params[name][0].data)[~before[name]].all()


def test_a_resumed_run_holds_the_zeros_without_being_told_again():
    solver = caffepy.get_solver(write_solver("max_iter: 6 snapshot: 2"))
    solver.net.params["fc"][0].zerout(0.1)
    solver.net.save("pruned")
    call("train solver.prototxt -w pruned --keep-zeros")
    whole = weights(caffepy.Net("net.prototxt", caffepy.TRAIN, weights="out/s_iter_6.caffemodel"))
    expected = zeros(solver)["fc"]
    solver.solve("out/s_iter_2.solverstate")
    assert weights(solver.net) == whole
    assert np.array_equal(zeros(solver)["fc"], expected)


def pruned_solver(fields="", **options):
    """It leaves the files dense and pruned."""
    start = caffepy.get_solver(write_solver(fields))
    start.net.save("dense")
    for name in ("conv", "fc"):
        start.net.params[name][0].zerout(0.1)
    start.net.save("pruned")
    return caffepy.get_solver("solver.prototxt", weights=["pruned"], **options)


def restored(iteration, **options):
    solver = caffepy.get_solver("solver.prototxt", **options)
    solver.restore(f"out/s_iter_{iteration}.solverstate")
    return solver


def test_a_snapshot_before_the_first_update_holds_the_zeros():
    first = pruned_solver(keep_zeros=True)
    first.snapshot()
    second = restored(0)
    second.step(2)
    assert np.array_equal(zeros(second)["fc"], zeros(first)["fc"])


@pytest.mark.parametrize("how", ["restore", "copy_from", "replaced"])
def test_a_snapshots_masks_do_not_outlive_its_weights(how):
    pruned_solver("snapshot: 1", keep_zeros=True).step(1)
    solver = restored(1)
    if how == "restore":
        dense = caffepy.get_solver(write_solver())
        dense.step(2)
        dense.snapshot()
        solver.restore("out/s_iter_2.solverstate")
    elif how == "copy_from":
        solver.net.copy_from("dense")
    else:
        shutil.copy("dense", "out/s_iter_1.caffemodel")
        solver = restored(1)
    solver.step(1)
    assert not zeros(solver)["fc"].any()


def test_keep_zeros_on_resuming_holds_what_the_state_does_not():
    pruned_solver("sparse_mode: SPARSE_UPDATE snapshot: 1").step(1)
    call("prune out/s_iter_1.caffemodel -o out/s_iter_1.caffemodel --sparsity 0.9 --scope layer")
    solver = restored(1, keep_zeros=True)
    solver.step(2)
    assert [round(zeros(solver)[name].mean(), 1) for name in ("conv", "fc")] == [0.9, 0.9]


def test_keep_zeros_on_resuming_spares_a_live_weight_that_happens_to_be_zero():
    whole = pruned_solver(keep_zeros=True)
    whole.step(1)
    whole.net.params["fc"][0].zerout(0.12)
    whole.snapshot()
    again = restored(1, keep_zeros=True)
    for solver in (whole, again):
        solver.step(2)
    assert weights(again.net) == weights(whole.net)


@pytest.mark.parametrize("kind", ["LSTM", "RNN"])
def test_keep_zeros_holds_embeddings_and_recurrent_weights(kind):
    net = source("x", 3, 2) + source("cont", 3, 2)
    net += layer("Embed", "embed", "x", f"embed_param {{ input_dim: 1 num_output: 4 {FILLED} }}")
    net += layer(kind, "cell", "embed cont", f"loss_weight: 1 recurrent_param {{ num_output: 4 {FILLED} }}")
    caffepy.get_solver(write_solver(net=net)).net.save("dense")
    call("prune dense -o pruned --sparsity 0.5 --scope layer --include embed,cell")
    solver = caffepy.get_solver("solver.prototxt", weights=["pruned"], keep_zeros=True)
    solver.net.blobs["cont"].data[...] = 1
    solver.step(2)
    for blob in (blob for blobs in solver.net.params.values() for blob in blobs):
        assert len(blob.shape) == 1 or blob.count_zero() == blob.count / 2
    assert solver.net.params["cell"][1].data.any(), "biases stay free"


def test_a_layer_that_starts_from_zeros_still_learns():
    solver = caffepy.get_solver(
        write_solver(net=NET.replace(f"num_output: 3 {FILLED}", "num_output: 3")), keep_zeros=True
    )
    solver.step(3)
    assert zeros(solver)["fc"].mean() < 0.5


def test_the_schedule_prunes_each_channel_by_jacintos_rules(each_device):
    solver, shares = caffepy.get_solver(write_solver(SCHEDULE, WIDE)), []
    before = zeros(solver)
    for _ in range(12):
        solver.step(1)
        now = zeros(solver)
        assert all(now[name][before[name]].all() for name in now), "masks only shrink"
        assert not now["pointwise"].any()
        shares.append((*{*now["wide"].sum((1, 2, 3)) / 288}, *{*now["narrow"].sum((1, 2, 3))}))
        before = now
    # Rounds at iterations 4, 6 and 8; the last passes the target. The narrow layer loses half as much of its 18.
    assert shares == [(0, 0)] * 4 + [(0.25, 2)] * 2 + [(0.5, 4)] * 2 + [(0.75, 6)] * 4


@pytest.mark.parametrize("stop", [3, 5, 6])
def test_the_schedule_resumes_as_if_never_stopped(stop):
    whole = caffepy.get_solver(write_solver(f"{SCHEDULE} snapshot: {stop}", WIDE))
    whole.step(12)
    resumed = caffepy.get_solver("solver.prototxt", seed=5)
    resumed.solve(f"out/s_iter_{stop}.solverstate")
    assert weights(resumed.net) == weights(whole.net)


def test_the_log_is_jacintos_and_says_when_the_target_is_missed():
    log = call(f"train {write_solver(f'{SCHEDULE} display_sparsity: 4 max_iter: 5', WIDE)}").stderr
    assert "sparsity_target=0.6 sparsity_factor=0.25 sparsity_achieved=0 iter=4" in log
    assert "wide ni=32 no=32" in log
    last = re.findall(r"\] (.*)", log.partition("Sparsity after training:")[2])
    assert last[:5] == [
        "Num Params(3), Sparsity (zero_weights/count):",
        "narrow_param_0(0.111)",
        "pointwise_param_0(0)",
        "wide_param_0(0.25)",
        "Total Sparsity (zero_weights/count) =  (2368/9920) 0.239",
    ]
    assert "short of the target 0.6" in last[5]


def test_nvcaffes_batch_norm_starts_from_its_first_batch_and_learns_its_own_scale():
    fields = "param { lr_mult: 1 } batch_norm_param { scale_bias: true moving_average_fraction: 0.75 }"
    text = source("x", 2, 1) + source("goal", 2, 1) + layer("BatchNorm", "y", "x", fields)
    path = write_solver("base_lr: 0.5 momentum: 0 snapshot: 1", text + layer("EuclideanLoss", "loss", "y goal"))
    first, resumed = caffepy.get_solver(path), caffepy.get_solver(path)
    first.net.blobs["x"].data[...] = [[1], [3]]
    first.net.blobs["goal"].data[...] = resumed.net.blobs["goal"].data[...] = [[1], [7]]
    first.step(1)
    assert_close([blob.data.item() for blob in first.net.params["y"]], [2, 2, 1, 2, 2])
    resumed.restore("out/s_iter_1.solverstate")
    resumed.net.blobs["x"].data[...] = [[10], [18]]
    resumed.step(1)
    assert_close([blob.data.item() for blob in resumed.net.params["y"]], [5, 9.5, 1, 2.5, 3])
    deployed = build(text)
    deployed.share_with(resumed.net)
    assert_close(deployed.forward(x=[[5], [14.5]], goal=[[0], [0]])["y"], [[3], [3 + 2.5 * 9.5**0.5]])
