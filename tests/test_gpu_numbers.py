"""The CUDA back end against the float64 reference on the CPU."""

import numpy as np
import pytest
from random_nets import RandomNet, smooth
from support import assert_close, build, layer, randomise, source
from training_support import write_solver

import caffepy
from caffepy.backends.cuda.libraries.choice import chooser
from caffepy.graph import ops
from caffepy.graph.core import Op

pytestmark = pytest.mark.usefixtures("gpu")
ROUNDING = {"tf32": 2**-11, "fp16": 2**-11, "bf16": 2**-8}


def pair(text, seed=0, **options):
    return [randomise(build(text, **own), seed) for own in (options, {"precision": "fp64", "device": "cpu"})]


def stepped_pair(path, steps=1, seed=0, **options):
    solvers = caffepy.get_solver(path, **options), caffepy.get_solver(path, precision="fp64", device="cpu")
    for solver in solvers:
        randomise(solver.net, seed)
        solver.step(steps)
    return solvers


def assert_same(text, seed=0, tolerance=5e-5, **options):
    """Forward, twice more as a CUDA graph, and backward."""
    nets = net, expected = pair("force_backward: true\n" + text, seed, **options)
    expected.forward(list(expected.blobs))
    first = {name: values.copy() for name, values in net.forward().items()}
    for _ in range(2):
        assert all(np.array_equal(y, first[name]) for name, y in net.forward().items()), "results repeat bit for bit"
    for name, blob in net.blobs.items():
        assert_close(blob.data, expected.blobs[name].data, tolerance, f"{name} of\n{text}")
    for own in nets:
        random = np.random.default_rng(seed)
        upstream = {name: random.standard_normal(own.blobs[name].shape) for name in own.outputs}
        for _ in range(3):
            own.backward(**upstream)
    ours, wanted = ([own.blobs["data"], *(blob for blobs in own.params.values() for blob in blobs)] for own in nets)
    floor = 0.02 * max(np.abs(blob.diff).max() for blob in wanted)
    for got, want in zip(ours, wanted, strict=True):
        atol = 2 * tolerance * (np.abs(want.diff).max() + floor)
        np.testing.assert_allclose(got.diff, want.diff, rtol=0, atol=atol, err_msg=text)


def convolution(fields, kind="Convolution", name="y", bottom="data"):
    return layer(kind, name, bottom, f"convolution_param {{ {fields} }}")


@pytest.mark.parametrize("seed", range(16))
def test_random_net(seed):
    assert_same(smooth(RandomNet(seed).text), seed)


@pytest.mark.parametrize("precision", ROUNDING)
@pytest.mark.parametrize("seed", range(20, 28))
def test_random_net_in_fewer_bits(seed, precision):
    """With its kinks, so forward only. A handful of layers may each round a few times."""
    net, expected = pair(RandomNet(seed).text, seed, precision=precision)
    for _ in range(3):
        outputs = net.forward()
    for name, values in expected.forward().items():
        assert_close(outputs[name], values, 8 * ROUNDING[precision], name)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize(
    ("shape", "text"),
    [
        ((2, 3, 23, 20), convolution("num_output: 8 kernel_size: 7 stride: 2 pad: 3")),
        ((2, 3, 27, 27), convolution("num_output: 8 kernel_size: 11 stride: 4")),
        ((2, 1, 9, 9), convolution("num_output: 5 kernel_size: 3 dilation: 2 stride: 2 pad: 1")),
        ((1, 3, 5, 6, 7), convolution("num_output: 8 kernel_size: 3 stride: [1, 2, 2] pad: 1")),
        ((1, 6, 3, 4, 5, 4), convolution("num_output: 4 group: 2 kernel_size: 2 stride: [1, 2, 1, 2] pad: 1")),
        ((3, 8, 30), convolution("num_output: 16 kernel_size: 4 stride: 3")),
        ((4, 32, 48, 51), convolution("num_output: 32 group: 32 kernel_size: 3 pad: 1")),
        ((4, 32, 97, 99), convolution("num_output: 32 group: 32 kernel_size: 3 stride: 2 pad: 1")),
        ((1, 5, 4, 3), convolution("num_output: 5 group: 5 kernel_size: 16 stride: 8 pad: 4", "Deconvolution")),
        ((4, 32, 97, 99), layer("Pooling", "y", "data", "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }")),
        ((2, 24, 5, 5), layer("LRN", "y", "data", "lrn_param { local_size: 19 alpha: 0.5 }")),
        ((16, 24, 33, 31), layer("BatchNorm", "y", "data", "batch_norm_param { use_global_stats: false }")),
        ((40, 1, 60, 64), layer("BatchNorm", "y", "data", "batch_norm_param { use_global_stats: false }")),
        ((2, 6, 3, 3), layer("LRN", "y", "data", "lrn_param { local_size: 9 alpha: 0.5 beta: 0.6 k: 2 }")),
        ((2, 16, 3, 3), layer("LRN", "y", "data", "lrn_param { local_size: 5 alpha: 0.5 k: 0 }")),
        ((2, 8, 5, 6), convolution("num_output: 8 group: 8 kernel_size: [2, 3] pad: [3, 1] dilation: [1, 2]")),
        ((3, 66, 9), convolution("num_output: 66 group: 66 kernel_size: 7 stride: 2 pad: 2")),
        ((2, 7, 3, 4, 5), convolution("num_output: 7 group: 7 kernel_size: 2 stride: 2 pad: 1", "Deconvolution")),
        ((4, 40, 30, 31), convolution("num_output: 40 group: 40 kernel_size: 5 pad: 2")),
        ((2, 3, 9, 8), convolution("num_output: 3 group: 3 kernel_size: [2, 5] stride: [1, 2] pad: 1")),
        ((2, 1, 6, 7), convolution("num_output: 1 kernel_size: 8 stride: 4", "Deconvolution")),
        ((2, 1, 70, 90), convolution("num_output: 1 kernel_size: 3")),
        ((1, 16, 9, 9), convolution("num_output: 128 kernel_size: 7")),
        ((1, 384, 5, 5), convolution("num_output: 256 group: 2 kernel_size: 3 pad: 1")),
        ((3, 1000, 2), layer("Softmax", "y", "data")),
        ((2, 70000), layer("Softmax", "y", "data")),
    ],
    ids=lambda given: "x".join(map(str, given)) if isinstance(given, tuple) else "",
)
def test_shapes_that_choose_other_kernels(shape, text, precision):
    assert_same(source("data", *shape) + text, tolerance=4 * ROUNDING.get(precision, 1e-5), precision=precision)


@pytest.mark.parametrize("kind", ["Convolution", "Deconvolution"])
@pytest.mark.parametrize(
    "fields",
    ["kernel_size: 1", "kernel_size: 3 pad: 1 group: 12", "kernel_size: [2, 3] stride: [3, 2] dilation: 2 pad: 1"],
)
def test_what_the_libraries_refuse_runs_on_our_own_kernels(kind, fields, monkeypatch):
    with build(source("x", 1)).engine.backend.device as device:
        monkeypatch.setattr(chooser(device), "find", lambda problem: None)
    text = source("data", 2, 24, 6, 7) + convolution(f"num_output: 24 {fields}", kind, "a")
    text += convolution("num_output: 24 kernel_size: 1 group: 2", name="b", bottom="a") + layer("Eltwise", "c", "a b")
    text += layer("ReLU", "relu", "c", tops="c")
    assert_same(text + layer("InnerProduct", "y", "c", "inner_product_param { num_output: 5 }"))


def normalised(name, bottom):
    text = convolution("num_output: 16 kernel_size: 1", name=name, bottom=bottom)
    text += layer("BatchNorm", f"{name}/norm", name, "batch_norm_param { use_global_stats: false }", tops=name)
    return text + layer("Scale", f"{name}/scale", name, "scale_param { bias_term: true }", tops=name)


@pytest.mark.parametrize("seed", range(3))
def test_rectified_batch_norms_with_a_shortcut(seed, training_folder):
    """As a step, whose gradients come from recomputed masks. At this size a thread takes several rows."""
    text = source("data", 5, 8, 29, 29 + seed) + normalised("a", "data") + layer("ReLU", "ra", "a", tops="a")
    text += normalised("b", "a") + layer("Eltwise", "c", "a b") + layer("ReLU", "rc", "c", tops="c")
    text += normalised("d", "c") + layer("TanH", "e", "d") + layer("Reduction", "loss", "e", "loss_weight: 1e-3")
    path = write_solver(net=text)
    solvers = stepped_pair(path, seed=seed)
    for name in ("a", "a/scale", "b", "b/scale"):
        assert_close(*(solver.net.params[name][0].diff for solver in solvers), 1e-4, name)
    for blobs in zip(*(solver.net.params["b/norm"] for solver in solvers), strict=True):
        assert_close(*(blob.data for blob in blobs))


@pytest.mark.parametrize("joins", ["MAX:b a,PROD:a c,SUM:d c,PROD:c e", "SUM:a b,PROD:c c,PROD:d a,MAX:e c"])
def test_formulas_that_share_their_parts(joins, training_folder):
    """Recomputing one in its readers may take another out of them."""
    inner = "inner_product_param { num_output: 8 }"
    text = source("x", 2, 8) + layer("InnerProduct", "a", "x", inner) + layer("InnerProduct", "b", "x", inner)
    for name, (operation, bottoms) in zip("cdef", (join.split(":") for join in joins.split(",")), strict=True):
        text += layer("Eltwise", name, bottoms, f"eltwise_param {{ operation: {operation} }}")
    path = write_solver(net=text + layer("InnerProduct", "y", "f", f"{inner} loss_weight: 1"))
    solvers = stepped_pair(path)
    for name in "ab":
        assert_close(*(solver.net.params[name][0].diff for solver in solvers), 1e-4, name)


@pytest.mark.parametrize("shape", [(64, 8, 20, 20), (64, 1, 40, 40), (3, 5)])
@pytest.mark.parametrize("after_convolution", [False, True])
def test_batch_statistics_lose_no_digits_to_a_large_mean(shape, after_convolution):
    """In float32, the mean square less the squared mean would be noise. A convolution puts the channels last."""
    text = source("x", *shape)
    if after_convolution and len(shape) == 4:
        text += convolution(f"num_output: {shape[1]} kernel_size: 1", name="a", bottom="x")
    net = build(text, layer("BatchNorm", "y", "a" if "num_output" in text else "x"), phase=caffepy.TRAIN)
    if "a" in net.params:
        net.params["a"][0].data[..., 0, 0] = np.eye(shape[1])
    x = (10_000 + np.random.default_rng(0).standard_normal(shape)).astype("f")
    x[:, 1:2] = 1234.567
    y, axes = net.forward(x=x)["y"], (0, *range(2, x.ndim))
    np.testing.assert_allclose(net.params["y"][0].data, x.mean(axes, float), rtol=3e-7)
    np.testing.assert_allclose(net.params["y"][1].data, x.var(axes, float, ddof=1), rtol=2e-3)
    assert not y[:, 1:2].any()


@pytest.mark.parametrize(
    "fields", ["kernel_size: 3 stride: 2 pad: 1", "kernel_size: 3 pad: 2", "kernel_size: 2 stride: 4"]
)
def test_max_pooling_at_the_edges(fields):
    """The last has windows that lie wholly outside."""
    nets = pair(source("data", 3, 8, 128, 132) + layer("Pooling", "y", "data", f"pooling_param {{ {fields} }}"))
    for net in nets:
        net.blobs["data"].data[...] -= 9
        net.blobs["data"].data[0, 0, :4], net.blobs["data"].data[0, 1, :, -4:] = np.nan, -np.inf
    assert np.array_equal(*(net.forward()["y"] for net in nets))


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_more_parameters_than_a_batch_of_launches_holds(precision, training_folder):
    text = source("a0", 4, 8)
    for at in range(70):
        sizes = f"num_output: {(8, 24, 40)[at % 3]} weight_filler {{ type: 'xavier' }}"
        text += layer(
            "InnerProduct", f"a{at + 1}", f"a{at // 9}", f"inner_product_param {{ {sizes} }} loss_weight: 0.1"
        )
    path = write_solver("base_lr: 0.001 clip_gradients: 50", text)
    solvers = stepped_pair(path, 4, precision=precision)
    for name in solvers[0].net.params:
        for blobs in zip(*(solver.net.params[name] for solver in solvers), strict=True):
            assert_close(*(blob.diff for blob in blobs), 8 * ROUNDING.get(precision, 1e-6), name)


def test_tuned_engines_give_the_same_numbers(monkeypatch):
    monkeypatch.setenv("CAFFEPY_TUNE", "1")
    assert_same(source("data", 3, 40, 7, 7) + convolution("num_output: 24 kernel_size: 1"))


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_labels_ids_and_masks_stay_exact_in_half_precision(precision):
    """bf16 has no odd number above 256, and fp16 none above 2048."""
    labels = np.array([257, 2049, 2999, 1])
    net = build(
        source("x", 4, 8, 1, 1) + source("label", 4) + source("picture", 1, 8, 60, 70),
        convolution("num_output: 3000 kernel_size: 1", name="scores", bottom="x"),
        layer("Power", "moved", "label", "power_param { shift: 0 scale: 1 }"),
        layer("Accuracy", "accuracy", "scores moved"),
        layer("ArgMax", "best", "scores", "argmax_param { axis: 1 }"),
        layer("Embed", "row", "best", "embed_param { input_dim: 3000 num_output: 1 bias_term: false }"),
        convolution("num_output: 8 kernel_size: 1", name="map", bottom="picture"),
        layer("Pooling", "pool", "map", "pooling_param { kernel_size: 2 stride: 2 }", tops="pooled mask"),
        convolution("num_output: 8 kernel_size: 1", name="after", bottom="pooled"),
        precision=precision,
    )
    net.params["scores"][0].data[labels, range(4)] = 1
    net.params["row"][0].data[:, 0] = range(3000)
    net.params["map"][0].data[range(8), range(8)] = 1
    picture = np.zeros((1, 8, 60, 70))
    picture[..., 1::2, 1::2] = 1
    outputs = net.forward(x=np.eye(4, 8)[..., None, None], label=labels, picture=picture)
    assert outputs["accuracy"] == 1
    assert outputs["row"].ravel().tolist() == labels.tolist()
    assert (outputs["mask"] == np.arange(60 * 70).reshape(60, 70)[1::2, 1::2]).all()


@pytest.mark.parametrize("fields", ["", "norm_region: WITHIN_CHANNEL"])
def test_squares_of_large_activations_do_not_overflow_fp16(fields):
    text = source("data", 1, 8, 6, 6) + convolution("num_output: 8 kernel_size: 1", name="a")
    text += layer("LRN", "b", "a", f"lrn_param {{ alpha: 1e-4 {fields} }}")
    text += convolution("num_output: 8 kernel_size: 1", bottom="b")
    nets = pair("force_backward: true\n" + text, precision="fp16")
    for net in nets:
        net.blobs["data"].data *= 1000
        net.backward(y=np.ones_like(net.forward()["y"]))
    assert_close(*(net.blobs["y"].data for net in nets), 4 * ROUNDING["fp16"])
    assert_close(*(net.blobs["data"].diff for net in nets), 8 * ROUNDING["fp16"])


@pytest.mark.parametrize(("kind", "fields"), [("Log", ""), ("Power", "power_param { power: -1 scale: 1e4 }")])
def test_a_gate_that_is_all_but_shut_keeps_its_logarithm_and_its_inverse_in_fp16(kind, fields):
    text = source("data", 1, 8, 3, 3) + convolution("num_output: 8 kernel_size: 1", name="a")
    text += layer("Sigmoid", "gate", "a") + layer("Reduction", "sum", "gate") + layer(kind, "b", "gate", fields)
    nets = pair(text + convolution("num_output: 8 kernel_size: 1", bottom="b"), precision="fp16")
    for net in nets:
        net.params["a"][0].data[...], net.params["a"][1].data[...] = 0, -18
    assert_close(*(net.forward()["y"] for net in nets), 4 * ROUNDING["fp16"])


def test_unpooled_ids_stay_exact_in_fp16():
    text = (
        source("data", 1, 8, 4, 4) + source("ids", 1, 8, 2, 2) + convolution("num_output: 8 kernel_size: 1", name="a")
    )
    text += layer("Pooling", "p", "a", "pooling_param { kernel_size: 2 stride: 2 }", "p mask")
    text += layer("Upsample", "b", "ids mask") + layer("Reduction", "sum", "b")
    net = randomise(build(text, convolution("num_output: 8 kernel_size: 1", bottom="b"), precision="fp16"))
    net.blobs["ids"].data[...] = 3001
    assert net.forward()["sum"] == 32 * 3001


def test_a_factor_goes_into_the_weights_only_while_they_then_fit_fp16():
    text = source("data", 1, 8, 3, 3) + convolution("num_output: 8 kernel_size: 1 bias_term: false", name="a")
    net = build(text, layer("Scale", "y", "a"), precision="fp16")
    for weight, factor, x in [(1, 2, 3), (1, 1e5, 1e-3), (1, 2, 3), (0.01, 1e-6, 1e4), (1, 1e5, 0)]:
        net.params["a"][0].data[...], net.params["y"][0].data[...] = weight, factor
        y = net.forward(data=np.full((1, 8, 3, 3), x))["y"]
        np.testing.assert_allclose(y, 8 * weight * factor * x, rtol=4 * ROUNDING["fp16"])


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_argmax_finds_the_largest_of_values_that_are_stored_rounded(precision):
    text = source("data", 2, 8, 5, 5) + convolution("num_output: 8 kernel_size: 1", name="a") + layer("TanH", "b", "a")
    text += layer("ArgMax", "best", "b", "argmax_param { axis: 1 }")
    net = randomise(build(text, convolution("num_output: 8 kernel_size: 1", bottom="b"), precision=precision))
    outputs = net.forward(["b"])
    assert np.array_equal(np.take_along_axis(outputs["b"], outputs["best"].astype(int), 1)[:, 0], outputs["b"].max(1))


def test_random_numbers_are_those_of_the_cpu():
    masks = []
    for device in ("cuda", "cpu"):
        caffepy.set_random_seed(3)
        net = build(source("x", 7, 33, 5), layer("Dropout", "y", "x"), phase=caffepy.TRAIN, device=device)
        masks.append([net.forward(x=np.ones((7, 33, 5)))["y"].copy() for _ in range(3)])
    assert np.array_equal(*masks)


class _RunningSum(Op):
    def shape(self, *shapes):
        return shapes[0]

    def compute(self, xp, *arrays):
        return xp.cumsum(arrays[0], 1)


def test_a_users_own_op_runs_on_cupy_between_two_graphs():
    caffepy.register_layer("RunningSum")(lambda layer, x: ops.apply(lambda y: y + 1, _RunningSum()(ops.add(x, x))))
    net = build(source("x", 2, 5), layer("RunningSum", "y", "x"))
    for x in np.random.default_rng(0).random((4, 2, 5)):
        assert_close(net.forward(x=x)["y"], 2 * x.cumsum(1) + 1)
