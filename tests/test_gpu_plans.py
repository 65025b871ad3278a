"""What the host asks of a GPU, watched on the simulated one."""

import gc
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, assert_close, build, call, layer, randomise, source
from training_support import BODY, weights, write_solver

import caffepy
from caffepy.backends.cuda import compiler, device, program
from caffepy.backends.cuda.libraries import choice, cublaslt, cudnn, cudnn_names, problem
from caffepy.graph import ops

pytestmark = pytest.mark.usefixtures("simulation", "training_folder")
BENCHMARKS = ROOT / "models" / "benchmarks"


def convolution(name, bottom, fields="kernel_size: 3 pad: 1"):
    return layer("Convolution", name, bottom, f"convolution_param {{ num_output: 16 {fields} }}")


BRANCHES = (
    source("x", 2, 16, 24, 24) + "".join(convolution(name, "x") for name in "abc") + layer("Concat", "y", "a b c")
)


@pytest.fixture
def counts(simulation):
    simulation.runtime.counts.clear()
    return simulation.runtime.counts


def test_a_pass_is_one_graph_with_its_branches_on_streams(counts):
    net = randomise(build(BRANCHES))
    x = net.blobs["x"].data.copy()
    for _ in range(3):
        net.forward(x=x)
    assert counts["widest"] >= 3
    counts.clear()
    y = net.forward(x=x)["y"]
    moved = {"uploaded": x.nbytes, "copied": x.nbytes, "downloaded": y.nbytes, "pinned": x.nbytes + y.nbytes}
    assert counts == {"graphs": 1, "waits": 1, **moved}


def test_a_step_is_one_graph_and_moves_only_its_numbers(counts):
    solver = caffepy.get_solver(write_solver(net=source("data", 4, 2, 6, 6) + source("label", 4) + BODY))
    solver.step(4)
    for steps in (4, 14):
        counts.clear()
        solver.step(steps)
    # The last step also copies what it read. Up go a seed and the rate, and down comes the loss.
    assert +counts == {"graphs": 15, "waits": 14, "uploaded": 14 * 20, "downloaded": 14 * 4}


def test_weights_stay_on_the_gpu_around_a_python_layer(counts, monkeypatch):
    Path("relay.py").write_text(
        "import caffe\nclass Relay(caffe.Layer):\n    def reshape(self, bottom, top):\n        top[0].reshape(1)\n"
    )
    monkeypatch.syspath_prepend(".")
    net = source("x", 1, 300) + layer("InnerProduct", "y", "x", "inner_product_param { num_output: 300 }")
    net += layer("Python", "loss", "y", 'loss_weight: 1 python_param { module: "relay" layer: "Relay" }')
    solver = caffepy.get_solver(write_solver(net=net))
    solver.step(3)
    counts.clear()
    solver.step(1)
    assert counts["uploaded"] + counts["downloaded"] < 300 * 300


def test_an_engine_that_will_not_start_is_passed_over(simulation, monkeypatch):
    library, statuses = simulation.library("cudnn"), iter([5000])
    execute = library.cudnnBackendExecute
    monkeypatch.setattr(library, "cudnnBackendExecute", lambda *given: next(statuses, 0) or execute(*given))
    nets = [randomise(build(source("x", 1, 16, 5, 11), convolution("y", "x"), device=name)) for name in ("cuda", "cpu")]
    assert_close(*(net.forward()["y"] for net in nets))
    assert not list(statuses)


def test_a_thread_that_uses_the_second_gpu_never_touches_the_first(counts):
    with ThreadPoolExecutor(1) as thread:
        thread.submit(lambda: build(BRANCHES, device="cuda:1").forward()).result()
    assert (counts["chose GPU 0"], counts["chose GPU 1"]) == (0, 1)


def test_batches_are_uploaded_by_the_thread_that_makes_them(simulation, monkeypatch):
    monkeypatch.setattr("caffepy.backends.cuda.mirrors.LEAST_SHIPPED", 100)
    delivered, take = [], device.Device.take_sent
    monkeypatch.setattr(device.Device, "take_sent", lambda *given: delivered.append(take(*given)))
    solvers = [caffepy.get_solver(write_solver(), device=name) for name in ("cuda", "cpu")]
    for solver in solvers:
        solver.step(9)
    assert len(delivered) == 9
    assert np.array_equal(*(solver.net.blobs["data"].data for solver in solvers))
    assert_close(*(np.frombuffer(weights(solver.net), "f") for solver in solvers))

    with open("run.prototxt", "w") as file:
        file.write(source("x", 2, 60) + layer("Power", "y", "x", "power_param { shift: 1 }"))
    np.save("x.npy", x := np.arange(420).reshape(7, 60))
    call("run run.prototxt x.npy -o y.npz --device cuda")
    assert len(delivered) == 9 + 3
    assert np.array_equal(np.load("y.npz")["y"], x + 1)


def test_an_input_may_be_rewritten_while_its_upload_is_under_way():
    net = build(source("x", 2**15), layer("Power", "y", "x", "power_param { shift: 1 }"))
    for number in range(4):
        net.blobs["x"].data[...] = number
        net.engine.forward(net.engine.everything, [net.blobs["y"].storage])
        net.blobs["x"].data[...] = -5
        assert (net.blobs["y"].data == number + 1).all()


def test_nets_follow_the_mode_unless_they_were_given_a_device():
    caffepy.set_mode_cpu()
    net, fixed = randomise(build(BRANCHES)), build(BRANCHES, device="cpu")
    expected = net.forward(["a"])["y"].copy()
    try:
        for number in (0, 1):
            caffepy.set_device(number)
            caffepy.set_mode_gpu()
            assert_close(net.forward()["y"], expected)
            assert (caffepy.get_device(), net.settings.device, fixed.settings.device) == (
                *[f"cuda:{number}"] * 2,
                "cpu",
            )
    finally:
        caffepy.set_device(0)
    caffepy.set_mode_cpu()
    net.blobs["x"].data[...] = 0
    assert net.settings.device == "cpu"
    assert_close(net.blobs["c"].data, expected[:, 32:])


def test_a_new_input_size_compiles_nothing(simulation):
    net = randomise(build(BRANCHES + layer("Pooling", "p", "y", "pooling_param { kernel_size: 2 stride: 2 }")))
    known = []
    for side in (9, 13, 17, 21):
        net.infer({"x": np.ones((2, 16, side, side))})
        known.append(len(simulation.kernels.compiled))
    assert known[0] == known[-1]


def test_another_process_finds_the_kernels_and_engines_on_disk(monkeypatch):
    expected = randomise(build(BRANCHES)).forward()["y"].copy()
    choice.chooser.cache_clear()
    monkeypatch.setattr(compiler, "_functions", {})
    monkeypatch.setattr(compiler, "cubin", pytest.fail)
    monkeypatch.setattr(cudnn.Cudnn, "engines", pytest.fail)
    assert np.array_equal(randomise(build(BRANCHES)).forward()["y"], expected)


def test_a_dropped_net_frees_the_gpus_memory(simulation):
    def use():
        randomise(build(BRANCHES)).forward()
        gc.collect()
        return len(simulation.runtime.Allocation.sizes)

    assert use() == use()


@pytest.mark.parametrize("precision", ["tf32", "fp16"])
@pytest.mark.parametrize("name", ["alexnet", "googlenet", "mobilenet_v2", "resnet50", "squeezenet11", "vgg16"])
def test_cudnn_has_a_fused_engine_for_every_convolution_of_the_classic_nets(name, precision, monkeypatch):
    """Planned at batch 64, and not run."""
    net, refused = caffepy.Net(BENCHMARKS / f"{name}.prototxt", precision=precision), []
    backend, find = net.engine.backend, choice.Chooser._find
    with backend.device:
        chooser = choice.chooser(backend.device)
    monkeypatch.setattr(chooser, "find", lambda problem: find(chooser, problem) or refused.append(problem))
    trace = net.engine.trace(net.engine.everything, [(64, *net.blobs["data"].shape[1:])])
    backend.compile({net.blobs["prob"].storage: trace.writes[net.blobs["prob"].storage]})
    assert all(own.groups == 2 for own in refused), "AlexNet's may have to be split"


@pytest.mark.parametrize("direction", "yxw")
@pytest.mark.parametrize(
    ("x", "w"), [((1, 512, 22, 22), (4096, 512, 7, 7)), ((1, 128, 36, 36, 20), (128, 128, 5, 5, 5))]
)
def test_large_kernels_get_tensor_cores_in_half_precision(x, w, direction):
    """FCN's and V-Net's, for which cuDNN has no quick advice."""
    ones = (1,) * len(w[2:])
    window = ops.Window(w[2:], ones, (0,) * len(ones), ones)
    asked = problem.Problem(direction, "fp16", x, w, (1, w[0], *window.output(x[2:])), window, 1, w[0])
    with build(BRANCHES).engine.backend.device:
        assert next(cudnn.Cudnn().engines(asked)).is_fast


@pytest.mark.parametrize("precision", ["tf32", "fp16"])
def test_no_library_copies_the_maps_of_a_1x1_convolution(simulation, precision):
    """cuDNN would, on its way into a Concat, and in TF32 for another layout. Its workspace shows that."""
    text = source("x", 64, 192, 28, 28) + convolution("a", "x", "kernel_size: 1") + convolution("b", "x")
    net = build(text, layer("Concat", "c", "a b"), convolution("y", "c", "kernel_size: 1"), precision=precision)
    launches = simulation.plans.program(net, net.forward).launches
    engines = [launch.work for launch in launches if isinstance(launch.work, problem.Engine)]
    assert sorted(engine.problem.pitch for engine in engines) == [16, 16, 32]
    assert all(x.workspace < 64 * 16 * 28 * 28 for x in engines if x.problem.is_matrix_product)


def test_pooling_over_given_regions_is_one_graph(counts):
    fields = "roi_pooling_param { pooled_h: 2 pooled_w: 2 }"
    net = build(source("x", 1, 8, 6, 6), source("regions", 3, 5), layer("ROIPooling", "y", "x regions", fields))
    for _ in range(3):
        counts.clear()
        net.forward(x=np.ones((1, 8, 6, 6)), regions=np.tile([0, 1, 1, 4, 5], (3, 1)))
    assert counts["graphs"] == counts["waits"] == 1


@pytest.mark.parametrize(
    "between",
    [
        layer("Pooling", "mean", "a", "pooling_param { pool: AVE global_pooling: true }")
        + convolution("raw", "mean", "kernel_size: 1") + layer("Sigmoid", "gate", "raw")
        + layer("Axpy", "b", "gate a a"),
        layer("Pooling", "p", "x", "pooling_param { kernel_size: 2 stride: 2 }", "p mask")
        + convolution("q", "p") + layer("Upsample", "up", "q mask") + layer("Eltwise", "b", "a up"),
        layer("Interp", "b", "a", "interp_param { zoom_factor: 2 }"),
    ],
    ids=["gate", "unpooling", "interpolation"],
)  # fmt: skip
def test_maps_between_two_convolutions_stay_in_half_precision(between, simulation):
    text = source("x", 1, 16, 40, 40) + convolution("a", "x") + between + convolution("y", "b")
    nets = [randomise(build(text, **options)) for options in ({"precision": "fp16"}, {"device": "cpu"})]
    launches = simulation.plans.program(nets[0], nets[0].forward).launches
    written = [launch.tensors[0] for launch in launches[:-1] if launch.tensors[0].size >= 16 * 40 * 40]
    assert {x.buffer.number_type for x in written} == {"fp16"}
    assert_close(*(net.forward()["y"] for net in nets), 2**-8)


def step_launches(simulation, name, precision):
    """At batch 64 on an H100, planned and not run."""
    text = (BENCHMARKS / f"{name}.prototxt").read_text().replace("dim: [1,", "dim: [64,")
    text = text.replace('"Softmax"', '"SoftmaxWithLoss"').replace('top: "prob"', 'bottom: "label" top: "loss"')
    text = text.replace("layer {", source("label", 64) + "layer {", 1)
    solver = caffepy.get_solver(write_solver(net=text), precision=precision)
    return simulation.plans.program(solver.net, lambda: solver.step(2)).launches


def test_resnets_step_stays_near_the_least_launches_and_traffic(simulation):
    """Each of its 53 convolutions needs three launches, and each BatchNorm three forward and three backward.

    Those six read or write the BatchNorm's input eight times, and a shortcut adds four passes over half as much.
    """
    launches = step_launches(simulation, "resnet50", "fp16")
    ours = [launch for launch in launches if isinstance(launch.work, program.Kernel)]
    inputs = sum(x.tensors[0].size for x in launches if x not in ours and x.work.problem.direction == "y")
    assert len(launches) <= 53 * 9 + 70
    assert sum(launch.traffic for launch in ours) <= 2 * inputs * (8 + 4 / 2) * 1.1


def test_no_kernel_of_a_step_transposes_an_inner_products_weights(simulation):
    for launch in step_launches(simulation, "lenet", "tf32"):
        large = {x.strides for x in launch.tensors if x.size == 500 * 800 and 0 not in x.strides}
        assert len(large) <= 1


def test_a_user_may_change_a_weight_that_steps_have_stopped_looking_at():
    solvers = [caffepy.get_solver(write_solver(), device=name) for name in ("cuda", "cpu")]
    for solver in solvers:
        solver.step(5)
        solver.net.params["fc"][0].data[...] *= 0.5
        solver.step(5)
        solver.net.params["conv"][0].read()
        solver.step(5)
    assert_close(*(np.frombuffer(weights(solver.net), "f") for solver in solvers))


def test_a_problem_that_cudnn_cannot_take_gets_no_engine():
    with build(BRANCHES).engine.backend.device as gpu:
        window = ops.Window((3, 3), (1, 1), (0, 0), (1, 1))
        wrong = problem.Problem("y", "fp16", (1, 8, 9, 9), (8, 8, 3, 3), (1, 8, 9, 9), window, 1, 8)
        assert choice.chooser(gpu).find(wrong) is None


def test_our_constants_are_those_of_nvidias_headers(simulation):
    ours = {f"CUDNN_{name}": number for name, number in cudnn_names.NUMBERS.items()} | cublaslt.NUMBERS
    assert ours.items() <= simulation.libraries.header_numbers().items()


@pytest.mark.parametrize("capability", [75, 120])
def test_the_kernels_compile_for_the_oldest_and_the_newest_gpus(simulation, capability, monkeypatch):
    """All that the other tests use are compiled for an H100."""
    monkeypatch.setattr(compiler, "_functions", {})
    simulation.kernels.compiled.clear()
    for precision in ("fp16", "bf16"):
        caffepy.get_solver(write_solver(), precision=precision).step(1)
    nvrtc = sys.modules["cupy"].cuda.nvrtc
    assert all(compiler.cubin(nvrtc, text, capability)[1:4] == b"ELF" for text in simulation.kernels.compiled)
    assert len(simulation.kernels.compiled) > 20


def test_running_out_of_memory_is_an_error_after_which_the_net_still_works(simulation, monkeypatch):
    net = randomise(build(BRANCHES))
    x, expected = net.blobs["x"].data.copy(), net.forward()["y"].copy()
    monkeypatch.setattr(simulation.runtime.Allocation, "limit", 10**5)
    with pytest.raises(caffepy.DeviceError, match=r"out of memory: allocating .* bytes(?s:.*)smaller batch"):
        net.infer({"x": np.ones((9, 16, 24, 24))})
    assert np.array_equal(net.infer({"x": x})["y"], expected)


def test_a_forked_child_is_told_why_it_has_no_gpu(monkeypatch):
    net = build(BRANCHES)
    monkeypatch.setattr(os, "getpid", lambda: -1)
    with pytest.raises(caffepy.DeviceError, match="after a fork"):
        net.forward()
