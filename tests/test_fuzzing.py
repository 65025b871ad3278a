"""A damaged file gives a result or a `caffepy.Error`. docs/safety.md has the longer run."""

import ctypes
import io
import sys
from collections import Counter

import fuzzing
import h5py
import numpy as np
import pytest
from support import CASES, build, layer, source
from sweeps import assert_no_fault, sweep

import caffepy
from caffepy.formats import blobproto, solverstate, weightsfile

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the guard pages and the sweeps are written for Linux")


def test_damaged_files_end_in_a_result_or_an_error():
    results = Counter(assert_no_fault(fuzzing.fuzz, range(400)))
    assert {kind for kind, _ in results} == fuzzing.KINDS.keys()
    assert min(results["net", "ran"], results["net", "refused"]) > 40


def test_a_sweep_reports_exceptions_crashes_and_hangs():
    def misbehave(seed):
        while seed == 2:
            pass
        return ctypes.string_at(8) if seed == 1 else 1 / seed

    endings = [outcome.fault.split()[-1:] for outcome in sweep(misbehave, range(4), seconds=0.1)]
    assert endings == [["zero"], ["SIGSEGV"], ["SIGPROF"], []]


def test_a_heap_on_which_the_hdf5_library_would_loop_is_refused(tmp_path):
    def read(reader):
        with pytest.raises(caffepy.FormatError):
            reader(tmp_path / "bad.h5")

    with h5py.File(content := io.BytesIO(), "w") as file:
        file["iter"], file["current_step"], file["learned_net"] = 1, 0, "text"
        file.create_group("history"), file.create_group("data")
        file.attrs["__caffepy__"] = "text"
    damaged, heap = bytearray(content.getvalue()), content.getvalue().index(b"GCOL")
    damaged[heap + 16 : heap + 32] = bytes(16)
    (tmp_path / "bad.h5").write_bytes(damaged)
    assert_no_fault(lambda at: read([weightsfile.read, solverstate.read][at]), range(2))


def test_a_path_with_a_zero_byte_is_refused():
    net = caffepy.Net(CASES / "nets" / "inception" / "net.prototxt")
    for use in (net.save, net.copy_from, caffepy.Net):
        with pytest.raises(caffepy.FileError, match="zero byte"):
            use("a\0b")


def test_a_detector_without_priors_is_refused():
    sources = source("loc", 1, 8), source("conf", 1, 4), source("priors", 0, 2, 8)
    with pytest.raises(caffepy.NetError, match="needs a set of priors"):
        build(*sources, layer("DetectionOutput", "y", "loc conf priors", "detection_output_param { num_classes: 2 }"))


def test_an_empty_blob_with_vast_other_axes_is_refused():
    with pytest.raises(caffepy.NetError, match="is empty, but"):
        build(source("x", 0, 2**31, 2**31))


def test_a_share_of_windows_is_a_fraction():
    fields = 'window_data_param { source: "w" batch_size: 9 fg_fraction: 3e38 } transform_param { crop_size: 4 }'
    with pytest.raises(caffepy.NetError, match="between 0 and 1"):
        build(layer("WindowData", "x", "", fields, tops="x y"))


def test_an_empty_mean_is_refused(training_folder):
    blobproto.write_blob("mean.binaryproto", np.zeros((1, 1, 0, 0), np.float32))
    fields = 'data_param { source: "db" backend: LMDB batch_size: 1 } transform_param { mean_file: "mean.binaryproto" }'
    with pytest.raises(caffepy.NetError, match="holds no values"):
        build(layer("Data", "x", "", fields))
