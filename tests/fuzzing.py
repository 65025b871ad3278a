"""Loads and runs the conformance cases with one file damaged, between guard pages.

python tests/fuzzing.py FIRST STOP      counts the outcomes of these seeds, and shows each kind of fault
python tests/fuzzing.py SEED            runs one here, and leaves its files
"""

import contextlib
import random
import re
import sys
import tempfile
import warnings
from collections import Counter
from functools import cache, partial
from pathlib import Path

import guard_pages
import mutations
import numpy as np
import pytest
from conformance import check
from support import CASES
from sweeps import sweep

import caffepy
from caffepy.formats import weightsfile
from caffepy.layers.context import Permissions
from caffepy.schema import messages as pb
from caffepy.solvers.setup import SolverFile

_SMALL = 200_000
_OPTIONS = {"permissions": Permissions(run_python=False, write_files=False), "threads": 1}
_WEIGHTS = "weights.caffemodel"
KINDS = {
    # A pattern for the file's name, its share of the seeds, and how to damage a field.
    "net": (r"net\.prototxt", 46, partial(mutations.in_prototxt, pb.NetParameter)),
    "solver": (r"solver\.prototxt", 8, partial(mutations.in_prototxt, pb.SolverParameter)),
    "caffemodel": (r".*\.caffemodel", 12, partial(mutations.in_binary, pb.NetParameter)),
    "h5": (_WEIGHTS, 5, mutations.in_hdf5),
    "npz": (_WEIGHTS, 6, mutations.in_npz),
    "safetensors": (_WEIGHTS, 6, mutations.in_safetensors),
    "state": (r".*\.solverstate", 5, partial(mutations.in_binary, pb.SolverState)),
    "HDF5 state": (r".*\.solverstate\.h5", 2, mutations.in_hdf5),
    "HDF5 data": (r"[^.]*\.h5", 3, mutations.in_hdf5),
    "mean": (r".*\.binaryproto", 2, partial(mutations.in_binary, pb.BlobProto)),
    "list": (r".*\.txt", 3, mutations.in_words),
    "picture": (r".*\.(png|jpg)", 2, mutations.in_bytes),
}


@cache
def _corpus():
    """The files of each case, by their paths inside it."""
    folders = [CASES / suite / case for suite, case in check.discover(CASES)]
    return {x: {str(y.relative_to(x)): y.read_bytes() for y in sorted(x.rglob("*")) if y.is_file()} for x in folders}


@cache
def _targets(kind):
    found = [(case, name) for case, files in _corpus().items() for name in files if re.fullmatch(KINDS[kind][0], name)]
    usable = [(case, name) for case, name in found if "weights" not in check.settings(case) or kind == "net"]
    return [(case, name) for case, name in usable if kind in ("net", "solver") or case.parent.name != "errors"]


@cache
def _converted(case, kind, compact):
    with tempfile.TemporaryDirectory() as folder:
        weightsfile.read(case / _WEIGHTS).write(path := Path(folder, f"weights.{kind}"), compact=compact)
        return path.read_bytes()


@cache
def _as_caffepy_resumes(case, name):
    """Caffe's snapshot with the part that caffepy adds."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        _write(_corpus()[case])
        (solver := _solver()).restore(name)
        solver.param.snapshot_format = solver.param.HDF5 if name.endswith(".h5") else solver.param.BINARYPROTO
        solver.snapshot()
        return next(Path().glob("fuzzed*.solverstate*")).read_bytes()


def _write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def _damaged(chance, kind, case, name):
    content = _corpus()[case][name]
    if kind in ("h5", "npz", "safetensors"):
        content = _converted(case, kind, kind != "h5" and chance.random() < 0.4)
    elif kind.endswith("state") and chance.random() < 0.7:
        content = _as_caffepy_resumes(case, name)
    if chance.random() < 0.55:
        with contextlib.suppress(Exception):  # Some files are too odd for the libraries that edit them.
            return KINDS[kind][2](chance, content)
    in_text = [mutations.in_words, mutations.in_sizes, mutations.in_sizes] if name.endswith(".prototxt") else []
    return chance.choice([mutations.in_bytes, *in_text])(chance, content)


def _is_small(net):
    return sum(blob.count for blobs in (net.blobs.values(), *net.params.values()) for blob in blobs) < _SMALL


def _has_large_batches():
    """Such a batch is legal, and building the net reads one."""
    texts = b"".join(path.read_bytes() for path in Path().glob("*.prototxt"))
    return bool(re.search(rb"(batch_size|new_height|new_width|crop_size|rand_skip): *\d{5,8}\b", texts))


def _run_net(chance, settings):
    options = {key: settings[key] for key in ("level", "stages") if key in settings}
    net = caffepy.Net("net.prototxt", getattr(caffepy, settings.get("phase", "TEST")), **options, **_OPTIONS)
    if not _is_small(net):
        return "built"
    if weights := check.weights_file(settings):
        # Other sizes seldom fit the weights, and are worth running all the same.
        with contextlib.suppress(caffepy.WeightsError):
            net.copy_from(weights)
    recorded = np.load("expected.npz") if Path("expected.npz").exists() else {}
    for name in net.inputs:
        values = net.blobs[name].data
        values[...] = np.resize(recorded.get(f"in/{name}", 0), values.shape)
        if values.size and chance.random() < 0.2:
            values.flat[chance.randrange(values.size) :: 3] = chance.choice(mutations.REALS + mutations.WHOLES)
    net.forward(list(net.blobs) if chance.random() < 0.5 else None)
    if _is_small(net):
        net.backward()
    return "ran"


def _solver():
    file = SolverFile("solver.prototxt")
    file.options.snapshot_prefix = "fuzzed"
    return caffepy.get_solver(file, **_OPTIONS)


def _run_solver(settings):
    solver = _solver()
    if (
        not all(map(_is_small, (solver.net, *solver.test_nets)))
        or max([solver.param.iter_size, *solver.param.test_iter]) > 20
    ):
        return "built"
    if "restore" in settings:
        solver.restore(settings["restore"])
    elif weights := check.weights_file(settings):
        solver.net.copy_from(weights)
    solver.step(2)
    return "ran"


def try_seed(seed, folder):
    """The kind of file, and what became of it. Any exception is a fault."""
    chance = random.Random(seed)
    (kind,) = chance.choices(list(KINDS), [share for _, share, _ in KINDS.values()])
    case, name = chance.choice(_targets(kind))
    with contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        _write(_corpus()[case] | {name: _damaged(chance, kind, case, name)})
        guard_pages.install(patch, chance.choice(guard_pages.SIDES))
        caffepy.set_random_seed(seed)
        try:
            if _has_large_batches():
                return kind, "skipped"
            if Path("solver.prototxt").exists():
                return kind, _run_solver(check.settings(case))
            return kind, _run_net(chance, check.settings(case))
        except caffepy.Error as error:
            assert str(error)
            return kind, "refused"


def fuzz(seed):
    with tempfile.TemporaryDirectory() as folder:
        return try_seed(seed, folder)


def _signature(fault):
    frames = re.findall(r'File ".*/caffepy/(.*)", line (\d+)', fault) or [""]
    return frames[0 if "most recent call first" in fault else -1], fault.strip().rpartition("\n")[2].partition(":")[0]


def main(first, stop=None):
    if stop is None:
        print(folder := tempfile.mkdtemp())
        print(try_seed(first, folder))
        return 0
    results, faults = Counter(), Counter()
    for kind in KINDS:
        _targets(kind)
    for seed, result, fault in sweep(fuzz, range(first, stop), seconds=10):
        results[result] += 1
        if fault:
            faults[signature := _signature(fault)] += 1
            print(f"seed {seed}: {signature}", *[fault] * (faults[signature] == 1), sep="\n", flush=True)
    for kind in KINDS:
        print(f"{kind:12}", *(f"{results[kind, end]:7} {end}" for end in ("ran", "built", "refused", "skipped")))
    print(f"{stop - first} inputs, {faults.total()} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
