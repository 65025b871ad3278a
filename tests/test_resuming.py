"""A resumed run is the run that was never stopped."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import call, layer
from training_support import FILLED, NET, weights, write_solver

import caffepy

pytestmark = pytest.mark.usefixtures("training_folder", "each_device")


def recurrent_net():
    with h5py.File("rows.h5", "w") as file:
        file["x"], file["cont"], file["y"] = (
            np.random.default_rng(0).random((11, 2, 3)),
            np.ones((11, 2)),
            np.ones((11, 2, 4)),
        )
    Path("rows.txt").write_text("rows.h5\nrows.h5\n")
    rows = layer(
        "HDF5Data", "rows", "", 'hdf5_data_param { source: "rows.txt" batch_size: 3 shuffle: true }', tops="x cont y"
    )
    return (
        rows
        + layer("LSTM", "h", "x cont", f"recurrent_param {{ num_output: 4 {FILLED} }}")
        + layer("EuclideanLoss", "loss", "h y")
    )


@pytest.mark.parametrize("snapshot_format", ["BINARYPROTO", "HDF5"])
@pytest.mark.parametrize("net", [lambda: NET, recurrent_net], ids=["cropping and dropout", "shuffling and state"])
def test_a_moved_snapshot_resumes_bit_for_bit(net, snapshot_format):
    fields = f'type: "Adam" iter_size: 2 snapshot: 5 snapshot_format: {snapshot_format} test_iter: 1 test_interval: 4'
    whole = caffepy.get_solver(write_solver(fields, net()))
    whole.step(12)
    Path("out").rename("moved")
    Path("out").mkdir()
    resumed = caffepy.get_solver("solver.prototxt", seed=99)
    resumed.restore(next(Path("moved").glob("s_iter_5.solverstate*")))
    resumed.step(7)
    assert weights(resumed.net) == weights(whole.net)
    assert resumed.test_nets[0].blobs["loss"].data == whole.test_nets[0].blobs["loss"].data


def test_a_renamed_pair_does_not_take_the_weights_of_a_later_run():
    first = caffepy.get_solver(write_solver("max_iter: 2"))
    first.solve()
    for kind in ("caffemodel", "solverstate"):
        shutil.copy(f"out/s_iter_2.{kind}", f"out/best.{kind}")
    second = caffepy.get_solver("solver.prototxt", seed=7)
    second.solve()
    second.restore("out/best.solverstate")
    assert weights(second.net) == weights(first.net)


def test_a_layer_that_only_the_test_net_has_keeps_its_weights():
    fields = f"include {{ phase: TEST }} inner_product_param {{ num_output: 2 {FILLED} }}"
    path = write_solver("test_iter: 1 test_interval: 9", NET + layer("InnerProduct", "probe", "fc", fields))
    first, second = (caffepy.get_solver(path, seed=seed) for seed in (1, 2))
    first.snapshot()
    second.restore("out/s_iter_0.solverstate")
    assert weights(second.test_nets[0]) == weights(first.test_nets[0])


@pytest.mark.parametrize(("steps", "rows_later", "next_row"), [(2, 3, 2), (3, 3, 0), (3, 4, 0), (2, 4, 0)])
def test_memory_data_carries_on_in_the_same_arrays_and_starts_new_ones_at_the_top(steps, rows_later, next_row):
    feed = layer("MemoryData", "m", "", "memory_data_param { batch_size: 1 channels: 1 height: 1 width: 1 }", "x y")
    path = write_solver(net=feed + layer("Bias", "b", "x") + layer("EuclideanLoss", "loss", "b y"))
    rows = np.arange(4).reshape(4, 1, 1, 1)
    first, second = caffepy.get_solver(path), caffepy.get_solver(path)
    first.net.set_input_arrays(rows[:3], rows[:3])
    first.step(steps)
    first.snapshot()
    second.restore(f"out/s_iter_{steps}.solverstate")
    second.net.set_input_arrays(rows[:rows_later], rows[:rows_later])
    second.step(1)
    assert second.net.blobs["x"].data == next_row


def test_hdf5_output_keeps_the_rows_from_before_the_snapshot():
    sink = layer("HDF5Output", "sink", "data label", 'hdf5_output_param { file_name: "rows.h5" }', tops="")
    path, written = write_solver("max_iter: 5 snapshot: 2", NET + sink), []
    for state in (None, "out/s_iter_2.solverstate"):
        caffepy.get_solver(path).solve(state)
        with h5py.File("rows.h5") as file:
            written.append(file["data"][...])
    assert len(written[0]) == 20
    np.testing.assert_array_equal(*written)


def test_a_failed_resume_leaves_the_plot_alone():
    Path("curves.png").write_text("an earlier run's")
    assert "typo" in call(f"train {write_solver()} --snapshot typo.solverstate --plot curves.png", 1).stderr
    assert Path("curves.png").read_text() == "an earlier run's"
