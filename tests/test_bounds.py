"""No net and no data take a compiled kernel out of its buffers. docs/safety.md has the longer sweeps."""

import importlib
import pkgutil
import sys

import guard_pages
import guarded_nets
import numpy as np
import pytest
from support import build, layer, randomise, source
from sweeps import assert_no_fault, sweep

import caffepy
from caffepy.backends.cpu import kernels
from caffepy.backends.cpu.jit import target
from caffepy.backends.cpu.jit.compiler import Kernel
from caffepy.backends.cpu.program import Program
from caffepy.backends.tensors import ARENA, FIRST_EXTERNAL, FIXED, SCRATCH, Tensor
from caffepy.graph import ops

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the guard pages and the sweeps are written for Linux")
SEEDS = [8, 9, 42, 43, 60, 77, 82, 99, 100, 109, 118, 134, 140, 143]  # They have every remainder by 12.


def all_kernels():
    modules = [importlib.import_module(f"{kernels.__name__}.{x.name}") for x in pkgutil.iter_modules(kernels.__path__)]
    found = [x.function for module in modules for x in vars(module).values() if isinstance(x, Kernel)]
    names = {guarded_nets.kernel_name(function) for function in found}
    return {name for name in names if target.chosen().has_bf16 or not name.startswith("pairs.")}


def test_random_nets_keep_every_kernel_in_bounds():
    launched = set().union(*assert_no_fault(guarded_nets.check_both, SEEDS))
    if "avx512" in target.available():  # The seeds were chosen for the kernels that it gets.
        assert not {*guarded_nets.PATHS, *all_kernels()} - launched, "add a seed that launches it"


@pytest.mark.parametrize(
    "region", [FIXED, ARENA, SCRATCH, FIRST_EXTERNAL], ids=["constant", "arena", "scratch", "blob"]
)
@pytest.mark.parametrize("side", guard_pages.SIDES)
def test_the_guards_catch_a_planted_overrun_of_one_float(region, side, monkeypatch):
    text = source("x", 1, 16, 4, 4) + layer("Scale", "a", "x") + layer("LRN", "y", "a")
    launch = Program.launch

    def run(shift):
        def moved(x):
            planted = isinstance(x, Tensor) and min(x.buffer.region, FIRST_EXTERNAL) == region
            return x._replace(offset=x.offset + shift) if planted else x

        def launch_moved(program, parts, *rest):
            calls = [part.call._replace(arguments=[*map(moved, part.call.arguments)]) for part in parts]
            launch(program, [part._replace(call=call) for part, call in zip(parts, calls, strict=True)], *rest)

        monkeypatch.setattr(Program, "launch", launch_moved)
        randomise(build(text)).forward()

    guard_pages.install(monkeypatch, side)
    sound, planted = sweep(run, [0, 1 if side == guard_pages.END else -1])
    assert not sound.fault
    assert planted.fault.endswith("SIGSEGV")


INDEXED = {
    "label": (source("x", 2, 3), layer("SoftmaxWithLoss", "y", "x at"), (2,), 3),
    "gain": (source("x", 2, 3) + source("h", 3, 3), layer("InfogainLoss", "y", "x at h"), (2,), 3),
    "id": ("", layer("Embed", "y", "at", "embed_param { input_dim: 5 num_output: 19 }"), (2,), 5),
    "row": (source("x", 4, 3), layer("BatchReindex", "y", "x at"), (2,), 4),
    "place": (source("x", 1, 1, 2, 2), layer("Upsample", "y", "x at"), (1, 1, 2, 2), 16),
    "image": (
        source("x", 2, 3, 4, 4),
        layer("ROIPooling", "y", "x at", "roi_pooling_param { pooled_h: 2 pooled_w: 2 }"),
        (2, 5),
        2,
    ),
}
BAD = [-2, np.nan, np.inf, -np.inf, 2.0**31, 2.0**32, 2.0**63, -3e38]


def indexed_net(name):
    others, reader, shape, limit = INDEXED[name]
    return randomise(build("force_backward: true\n", others, source("at", *shape), reader)), shape, limit


@pytest.mark.parametrize("name", INDEXED)
def test_an_index_out_of_range_is_refused(name):
    net, shape, limit = indexed_net(name)
    for bad in [limit, *BAD]:
        net.blobs["at"].data[...] = np.full(shape, bad)
        with pytest.raises(caffepy.InputError, match=f"outside 0 to {limit - 1}"):
            net.forward()


@pytest.mark.parametrize("side", guard_pages.SIDES)
def test_gathering_and_scattering_stay_in_bounds_even_unchecked(side, monkeypatch):
    def run(name):
        net, _, limit = indexed_net(name)
        for bad in [limit, -limit - 1, *BAD]:
            net.blobs["at"].data[...] = bad
            net.forward()
            net.backward()

    guard_pages.install(monkeypatch, side)
    monkeypatch.setattr(ops.CheckedIndex, "compute", lambda op, xp, indices: indices)
    assert_no_fault(run, ["label", "gain", "id", "row", "place"])


def test_regions_are_refused_on_a_map_whose_side_rounds_up_as_a_float():
    side = 2**24 + 3
    assert float(np.float32(side)) > side
    with pytest.raises(caffepy.NetError, match="a side of more than"):
        build(source("x", 1, 1, 1, side), source("at", 1, 5), INDEXED["image"][1])


@pytest.mark.parametrize(
    "text",
    [
        source("x", 10**6, 1, 1)
        + source("c", 10**6, 1)
        + layer("LSTM", "y", "x c", "recurrent_param { num_output: 1 }"),
        source("x", 1, 1, 5000, 5000) + layer("Im2col", "y", "x", "convolution_param { kernel_size: 5000 }"),
        source("x", 1, 1, 1, 2 * 10**6)
        + layer("BlockExpand", "y", "x", "block_expand_param { block_h: 1 block_w: 1000000 stride_w: 1000000 }"),
    ],
)
def test_a_layer_that_would_unroll_without_end_is_refused(text):
    with pytest.raises(caffepy.Error, match="at most 50,000"):
        build(text)
