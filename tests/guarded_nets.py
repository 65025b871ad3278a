"""Random nets between guard pages, against the float64 reference.

python tests/guarded_nets.py FIRST STOP
"""

import contextlib
import math
import random
import sys
import warnings
from collections import Counter

import guard_pages
import numpy as np
import pytest
from random_fork_nets import RandomForkNet
from random_nets import RandomNet, RandomWideNet, smooth
from support import assert_close, build, layer, randomise, source
from sweeps import sweep
from test_sparse_kernels import prune

import caffepy
from caffepy.backends.cpu.backend import CpuPlan
from caffepy.backends.cpu.jit import target
from caffepy.backends.cpu.kernels.product import BLOCK
from caffepy.backends.cpu.lowering import break_even, choices, skipping, tilings
from caffepy.backends.cpu.program import Program

PATHS = REPLAYED, SEPARABLE = "a replayed tape", "depthwise rows in scratch memory"
HOSTILE = [np.nan, np.inf, -np.inf, 3e38, -3e38, 2.0**31, -(2.0**31), 2.0**63, 2.0**24, 1e6, -1, -2, 1e-42]


def _nets(text, seed, sparse):
    nets = []
    for options in ({"threads": 1 + seed % 5 % 3}, {"precision": "fp64"}):
        caffepy.set_random_seed(seed)
        nets.append(net := (prune if sparse else randomise)(build(text, **options), seed))
        for own in net.layers:
            for blob in own.blobs[3:] if own.type == "BN" else ():
                blob.data[...] = 0.5 + abs(blob.data)  # A variance.
    return nets


def _compare_forward(nets, inputs, text):
    got, want = (net.infer(inputs) for net in nets)
    for name in want:
        assert_close(got[name], want[name], 1e-4, f"{name} of\n{text}")


def _compare_backward(nets, inputs, text):
    for net in nets:
        generator = np.random.default_rng(0)
        net.backward(**{name: generator.standard_normal(y.shape) for name, y in net.forward(**inputs).items()})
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


def _in_bf16(generated, seed):
    """Too coarse for the reference, so this is compared with itself outside the guards."""
    if seed % 2 or not target.chosen().has_bf16:
        return {}
    return randomise(build(generated.text, threads=2, precision="bf16"), seed).infer(generated.inputs(seed))


def _survive_hostile_values(net, inputs, seed):
    generator = np.random.default_rng(seed)
    for name, values in inputs.items():
        bad = np.where(generator.random(values.shape) < 0.3, generator.choice(HOSTILE, values.shape), values)
        if values.shape[1:] == (5,):
            bad[:, 0] = values[:, 0]  # A region's corners are reached only if its image exists.
        with contextlib.suppress(caffepy.InputError):
            net.forward(**inputs | {name: bad})
            net.backward()


def kernel_name(function):
    return f"{function.__module__.rpartition('.')[2]}.{function.__name__}"


def _note_launches(patch):
    launched, launch = set(), Program.launch

    def noting(program, parts, *rest):
        launched.update(kernel_name(part.call.kernel.function) for part in parts)
        launched.update([SEPARABLE] * any(part.call.static.count(BLOCK) for part in parts))
        launch(program, parts, *rest)

    patch.setattr(Program, "launch", noting)
    return launched


def check_seed(seed):
    """Gives the kernels that it launched. The seed's remainders choose the generator, instruction set and side."""
    isas, resized = list(target.available()), CpuPlan.resized
    kind = RandomForkNet if seed % 2 else RandomWideNet if seed // 12 % 3 == 2 else RandomNet
    generated, sparse = kind(seed, most_weights=2_000_000), seed % 14 in (0, 1, 8, 10)

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setenv("CAFFEPY_ISA", isas[seed % 3 % len(isas)])
        launched = _note_launches(patch)
        patch.setattr(CpuPlan, "resized", lambda *given: launched.add(REPLAYED) or resized(*given))
        patch.setattr(skipping, "first_cache", lambda: 48 * 1024)
        if sparse:
            patch.setattr(break_even, "_MARGIN", math.inf)
            patch.setattr(choices, "_DENSEST", 1)
        unguarded = _in_bf16(generated, seed)
        guard_pages.install(patch, guard_pages.SIDES[seed // 2 % 2])
        np.testing.assert_equal(_in_bf16(generated, seed), unguarded)
        inputs, text = generated.inputs(seed), "force_backward: true\n" + generated.text
        nets = _nets(text, seed, sparse)
        _compare_forward(nets, inputs, text)
        _survive_hostile_values(nets[0], inputs, seed)
        _compare_backward(_nets(text if seed % 2 else smooth(text), seed, sparse), inputs, text)
        _compare_other_sizes(_nets(text, seed, sparse), generated, seed)
    return launched


def _random_window(chance):
    """A convolution and its input's shape. Strides and dilations seldom come together, which Winograd refuses."""
    axes, groups, strided = chance.choice([2, 2, 3]), chance.choice([1, 1, 1, 2]), chance.random() < 0.5
    strides, gaps = ([chance.randint(1, 4) if on else 1 for _ in range(axes)] for on in (strided, not strided))
    kernel = [chance.randint(1, 3)] * (axes - 2) + [step * chance.randint(1, 7 // step + 1) for step in strides[-2:]]
    kernel = [max(1, size - (chance.random() < 0.4)) for size in kernel]
    pads = [chance.randint(0, size) for size in kernel]
    space = [(size - 1) * gap + chance.randint(1, 14) for size, gap in zip(kernel, gaps, strict=True)]
    fields = f"kernel_size: {kernel} stride: {strides} dilation: {gaps} pad: {pads} group: {groups}"
    shape = chance.randint(1, 2), groups * chance.choice([2, 3, 9, 21, 130 // 4 ** (axes - 2)]), *space
    return f"convolution_param {{ num_output: {groups * chance.choice([3, 20, 70])} {fields} }}", shape


def check_window(seed):
    """One layer through the transforms wherever they apply, even at a loss."""
    chance, isas = random.Random(seed), list(target.available())
    fields, shape = _random_window(chance)
    text = "force_backward: true\n" + source("x", *shape) + layer("Convolution", "y", "x", fields)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CAFFEPY_ISA", isas[seed % len(isas)])
        patch.setattr(tilings, "_direct_cost", lambda *_: math.inf)
        launched = _note_launches(patch)
        guard_pages.install(patch, chance.choice(guard_pages.SIDES))
        nets = _nets(text, seed, sparse=False)
        _compare_backward(nets, {"x": nets[0].blobs["x"].data.copy()}, text)
        for step in (0, 1, 3):
            x = np.random.default_rng(seed).standard_normal((*shape[:2], *np.add(shape[2:], step)))
            _compare_forward(nets, {"x": x}, text)
    return launched


def check_both(seed):
    return check_window(seed) | check_seed(seed)


def main(first, stop):
    launches, faults = Counter(), 0
    for seed, kernels, fault in sweep(check_both, range(first, stop), seconds=60):
        launches.update(kernels or ())
        faults += bool(fault)
        if fault:
            print(f"seed {seed}: {fault}", flush=True)
    print(*(f"{count:6} {kernel}" for kernel, count in sorted(launches.items())), sep="\n")
    print(f"{stop - first} nets, {faults} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
