"""Random nets between guard pages, against the float64 reference.

python tests/guarded_nets.py FIRST STOP
"""

import contextlib
import math
import sys
import warnings
from collections import Counter

import guard_pages
import numpy as np
import pytest
from random_fork_nets import RandomForkNet
from random_nets import RandomNet, smooth
from support import assert_close, build, randomise
from sweeps import sweep
from test_sparse_kernels import prune

import caffepy
from caffepy.backends.cpu.backend import CpuPlan
from caffepy.backends.cpu.jit import target
from caffepy.backends.cpu.lowering import break_even, choices
from caffepy.backends.cpu.program import Program

REPLAYED = "a replayed tape"
HOSTILE = [np.nan, np.inf, -np.inf, 3e38, -3e38, 2.0**31, -(2.0**31), 2.0**63, 2.0**24, 1e6, -1, -2, 1e-42]


def _nets(text, seed, sparse):
    nets = []
    for options in ({"threads": 1 + seed % 5 % 3}, {"precision": "fp64"}):
        caffepy.set_random_seed(seed)
        nets.append(net := (prune if sparse else randomise)(build(text, **options), seed))
        for layer in net.layers:
            for blob in layer.blobs[3:] if layer.type == "BN" else ():
                blob.data[...] = 0.5 + abs(blob.data)  # A variance.
    return nets


def _compare_forward(nets, inputs, text):
    got, want = (net.infer(inputs) for net in nets)
    for name in want:
        assert_close(got[name], want[name], 1e-4, f"{name} of\n{text}")


def _compare_backward(nets, inputs, text):
    for net in nets:
        random = np.random.default_rng(0)
        net.backward(**{name: random.standard_normal(y.shape) for name, y in net.forward(**inputs).items()})
    ours, expected = ([*map(net.blobs.get, net.inputs), *sum(net.params.values(), [])] for net in nets)  # noqa: RUF017
    largest = max(np.abs(blob.diff).max() for blob in expected)
    for got, want in zip(ours, expected, strict=True):
        margin = 2e-4 * np.abs(want.diff).max() + 1e-5 * largest
        np.testing.assert_allclose(got.diff, want.diff, atol=margin, err_msg=text)


def _compare_other_sizes(nets, generated, seed):
    """The first of them records a tape, which the others replay where it fits."""
    images, channels, *space = generated.shapes["data"]
    for step in (1, 2, 4):
        shape = images + step // 4, channels, space[0] + step, space[1] + 2 * step
        with contextlib.suppress(caffepy.NetError):
            _compare_forward(nets, generated.inputs(seed, shape), generated.text)


def _survive_hostile_values(net, inputs, seed):
    random = np.random.default_rng(seed)
    for name, values in inputs.items():
        bad = np.where(random.random(values.shape) < 0.3, random.choice(HOSTILE, values.shape), values)
        if values.shape[1:] == (5,):
            bad[:, 0] = values[:, 0]  # A region's corners are reached only if its image exists.
        with contextlib.suppress(caffepy.InputError):
            net.forward(**inputs | {name: bad})
            net.backward()


def kernel_name(function):
    return f"{function.__module__.rpartition('.')[2]}.{function.__name__}"


def check_seed(seed):
    """Gives the kernels that it launched. The seed modulo 12 chooses the generator, instruction set and side."""
    isas, launched, launch, resized = list(target.available()), set(), Program.launch, CpuPlan.resized
    generated, sparse = (RandomNet, RandomForkNet)[seed % 2](seed, most_weights=2_000_000), seed % 14 in (0, 1, 8, 10)

    def noting(program, parts, *rest):
        launched.update(kernel_name(part.call.kernel.function) for part in parts)
        launch(program, parts, *rest)

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setenv("CAFFEPY_ISA", isas[seed % 3 % len(isas)])
        patch.setattr(Program, "launch", noting)
        patch.setattr(CpuPlan, "resized", lambda *given: launched.add(REPLAYED) or resized(*given))
        if sparse:
            patch.setattr(break_even, "_MARGIN", math.inf)
            patch.setattr(choices, "_DENSEST", 1)
        guard_pages.install(patch, guard_pages.SIDES[seed // 2 % 2])
        inputs, text = generated.inputs(seed), "force_backward: true\n" + generated.text
        nets = _nets(text, seed, sparse)
        _compare_forward(nets, inputs, text)
        _survive_hostile_values(nets[0], inputs, seed)
        _compare_backward(_nets(text if seed % 2 else smooth(text), seed, sparse), inputs, text)
        _compare_other_sizes(_nets(text, seed, sparse), generated, seed)
    return launched


def main(first, stop):
    launches, faults = Counter(), 0
    for seed, kernels, fault in sweep(check_seed, range(first, stop), seconds=60):
        launches.update(kernels or ())
        faults += bool(fault)
        if fault:
            print(f"seed {seed}: {fault}", flush=True)
    print(*(f"{count:6} {kernel}" for kernel, count in sorted(launches.items())), sep="\n")
    print(f"{stop - first} nets, {faults} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
