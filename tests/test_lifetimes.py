"""Nets across a fork, in several threads, and after their last reference has gone."""

import contextlib
import gc
import os
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from random_nets import RandomNet
from support import CASES, assert_close, build, layer, randomise, run_python, source

import caffepy
from caffepy.graph import expr

TEXT = (
    source("x", 1, 3, 9, 9)
    + layer("Convolution", "a", "x", "convolution_param { num_output: 4 kernel_size: 3 }")
    + layer("TanH", "b", "a")
    + layer("Pooling", "y", "b", "pooling_param { kernel_size: 2 }")
)
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
FORKING = """
import os, signal, threading, numpy as np, caffepy
from support import *

def in_a_child(check):
    if not (child := os.fork()):
        signal.alarm(60)
        os._exit(not check())
    assert os.waitpid(child, 0)[1] == 0
"""


@needs_fork
def test_a_child_can_use_a_net_that_another_thread_was_running_at_the_fork():
    run_python(
        FORKING
        + f"""
net = randomise(build({TEXT!r}, threads=2))
expected, inside, forked = net.forward()["y"].copy(), threading.Event(), threading.Event()
net.after_forward(lambda at: threading.current_thread() is not runner or inside.set() or forked.wait())
(runner := threading.Thread(target=net.forward, daemon=True)).start()
inside.wait()
in_a_child(lambda: np.allclose(net.forward()["y"], expected, atol=1e-6))
forked.set()
runner.join()
"""
    )


@needs_fork
def test_a_child_reads_on_although_the_prefetcher_was_in_the_database():
    run_python(
        FORKING
        + """
import lmdb
from caffepy.data import databases
twin, net = (caffepy.Net("net.prototxt") for _ in "ab")
expected = [twin.forward()["data"].copy() for _ in range(6)]
[future.result() for _, future in twin.structure.nodes[0].host.batches._queue]
parent, inside, forked, islice = os.getpid(), threading.Event(), threading.Event(), databases.islice
databases.islice = lambda *given: (os.getpid() != parent or inside.set() or forked.wait()) and islice(*given)
net.forward()
inside.wait()
try:
    in_a_child(lambda: all(np.array_equal(net.forward()["data"], batch) for batch in expected[1:]))
finally:
    forked.set()
assert np.array_equal(net.forward()["data"], expected[1])
""",
        cwd=CASES / "data" / "lmdb_raw",
    )


@needs_fork
def test_children_plan_and_compile_although_other_threads_were_doing_so():
    run_python(
        FORKING
        + f"""
def agrees(power):
    text = {TEXT!r} + layer("Power", "z", "y", f"power_param {{{{ shift: 2 power: {{power}} }}}}")
    return np.allclose(*(randomise(build(text, precision=x)).forward()["z"] for x in ("fp32", "fp64")), rtol=1e-4)

assert agrees(1)
(worker := threading.Thread(target=lambda: [agrees(1 + at / 64) for at in range(12)])).start()
for at in range(8):
    in_a_child(lambda: agrees(2.1 + at / 64))
worker.join()
"""
    )


def test_threads_build_train_and_resize_nets_at_once():
    def work(seed):
        generated = RandomNet(seed)
        net = randomise(build("force_backward: true\n", generated.text, threads=2), seed)
        results = [net.backward(**net.forward())["data"].copy()]
        images, *rest = generated.shapes["data"]
        for more in (1, 2):
            results += net.infer(generated.inputs(seed, (images + more, *rest))).values()
        return results

    seeds, interval = [26, 64] * 2, sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(len(seeds)) as pool:
            together = list(pool.map(work, seeds))
    finally:
        sys.setswitchinterval(interval)
    for seed, results in zip(seeds, together, strict=True):
        assert all(map(np.array_equal, results, work(seed)))


def test_threads_that_make_one_expression_at_once_get_the_same(monkeypatch):
    """Expressions are compared by identity. The first thread is held just before it stores its own."""
    both, keyed = threading.Barrier(2), weakref.KeyedRef

    def slow(*given):
        with contextlib.suppress(threading.BrokenBarrierError):
            both.wait(0.1)
        return keyed(*given)

    monkeypatch.setattr(weakref, "KeyedRef", slow)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(expr.literal, [12345.678] * 2)
    assert first is second


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


def memory_of(net):
    blobs = [*net.blobs.values(), *(blob for blobs in net.params.values() for blob in blobs)]
    constants = net.engine.backend.constants._known.values()
    owners = [net.engine.backend.machine, *constants, *(x for blob in blobs for x in (blob.storage, blob.diff_storage))]
    return [weakref.ref(owner) for owner in owners]


def assert_freed(references):
    assert not [reference() for reference in references if reference() is not None]


@pytest.mark.parametrize("use", ["forward", "backward", "sizes", "dropout", "pruned"])
def test_a_dropped_net_is_freed_without_the_cycle_collector(use, no_collector):
    text = "force_backward: true\n" + TEXT + layer("Dropout", "z", "y", "phase: TRAIN") * (use == "dropout")
    text += layer("InnerProduct", "z", "y", "inner_product_param { num_output: 2000 }") * (use == "pruned")
    net = randomise(build(text))
    if use == "pruned":
        net.params["z"][0].zerout(0.2)
    net.forward()
    if use == "backward":
        net.backward()
    for side in range(10, 14) if use == "sizes" else ():
        net.infer({"x": np.ones((1, 3, side, side))})
    references = memory_of(net)
    del net
    assert_freed(references)


def test_a_dropped_solver_is_freed_without_the_cycle_collector(no_collector, monkeypatch):
    monkeypatch.chdir(CASES / "solvers" / "batchnorm_test_net")
    solver = caffepy.get_solver("solver.prototxt")
    solver.step(2)
    references = [*memory_of(solver.net), *memory_of(solver.test_nets[0])]
    del solver
    assert_freed(references)


@pytest.mark.parametrize("edits_weights", [False, True])
def test_a_blob_that_outlives_its_net_holds_what_the_last_pass_skipped(edits_weights, no_collector):
    expected = randomise(build(TEXT, precision="fp64")).forward(["b"])["b"]
    net = randomise(build(TEXT))
    net.forward()
    blob, weights, references = net.blobs["b"], net.params["a"][0], memory_of(net)
    assert blob.storage in net.engine.pending[0].skipped
    del net
    if edits_weights:
        weights.data[...] = 0
    assert_close(blob.data, expected)
    blob.data[...] = 7
    assert (blob.data == 7).all(), "it is computed once"
    del blob, weights
    assert_freed(references)
