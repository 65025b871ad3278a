"""MultiStageMeanfield beyond its recorded cases, and the Crop of its fork."""

import numpy as np
import pytest
from support import PUBLIC, assert_close, build, layer, needs_public, source

import caffepy
from caffepy.backends.cpu.jit import target
from caffepy.graph.ops.lattice import Lattice


def crf(shape, fields="", **options):
    sources = source("unary", *shape), source("start", *shape), source("image", shape[0], 3, *shape[2:])
    crf = layer("MultiStageMeanfield", "y", "unary start image", f"multi_stage_meanfield_param {{ {fields} }}")
    return build("force_backward: true\n", *sources, crf, **options)


def results(net, shape, seed=0, spread=12):
    random = np.random.default_rng(seed)
    for name in net.inputs:
        net.blobs[name].reshape(shape[0], 3 if name == "image" else shape[1], *shape[2:])
        net.blobs[name].data[...] = random.standard_normal(net.blobs[name].shape) * (spread if name == "image" else 1)
    for blob in net.params["y"]:
        blob.data[...], blob.diff[...] = random.standard_normal(blob.shape), 0
    y = net.forward()["y"].copy()
    net.backward(y=random.standard_normal(shape))
    return [y, *(blob.diff.copy() for blob in (net.blobs["unary"], net.blobs["start"], *net.params["y"]))]


def assert_like_the_reference(shapes, spread=12, **options):
    fields = "num_iterations: 2 theta_alpha: 20 theta_beta: 6 theta_gamma: 3"
    net, exact = crf(shapes[0], fields, **options), crf(shapes[0], fields, precision="fp64", device="cpu")
    for seed, shape in enumerate(shapes):
        for got, want in zip(results(net, shape, seed, spread), results(exact, shape, seed, spread), strict=True):
            assert_close(got, want, 5e-5)


def test_weights_of_a_known_point():
    weights = Lattice.of(np, np.array([[1], [2]]), (3, 3)).weights
    assert np.array_equal(weights.ravel(), np.array([0.14088315, 0.4742166, 0.3849002], np.float32))


@pytest.mark.parametrize("isa", ["avx512", "avx2", "sse2", "neon"])
@pytest.mark.parametrize(("labels", "threads"), [(21, 1), (16, 3)])
def test_kernels_on_changing_sizes(isa, labels, threads, monkeypatch):
    if isa not in target.available():
        pytest.skip(f"this processor lacks {isa}")
    monkeypatch.setenv("CAFFEPY_ISA", isa)
    assert_like_the_reference([(2, labels, 32, 32), (1, labels, 1, 1), (3, labels, 9, 7)], threads=threads)


def test_on_a_gpu(gpu):
    assert_like_the_reference([(2, 5, 9, 7), (1, 5, 8, 8)])


@pytest.mark.parametrize("spread", [0, 1e4, 1e30])
def test_pictures_with_the_fewest_and_the_most_vertices(spread, each_device):
    assert_like_the_reference([(1, 3, 15, 17)], spread)


def test_results_do_not_depend_on_the_threads():
    shape = (1, 21, 60, 70)
    first, second = (results(crf(shape, "num_iterations: 2", threads=threads), shape)[0] for threads in (1, 3))
    assert np.array_equal(first, second)


def test_parameter_gradients_add_up():
    net = crf(shape := (1, 3, 6, 5))
    once = results(net, shape)[3]
    net.backward()
    assert_close(net.params["y"][0].diff, 2 * once)


def test_first_weights_come_from_the_list_then_the_file_then_the_number(tmp_path, monkeypatch):
    def diagonals(fields):
        blobs = crf((1, 3, 2, 2), f"spatial_filter_weight: 3 bilateral_filter_weight: 5 {fields}").params["y"]
        assert all(np.array_equal(x.data[0, 0], np.diag(np.diag(x.data[0, 0]))) for x in blobs)
        return [np.diag(x.data[0, 0]).tolist() for x in blobs]

    monkeypatch.chdir(tmp_path)
    assert diagonals("") == [[3, 3, 3], [5, 5, 5], [-1, -1, -1]]
    (tmp_path / "spatial.par").write_bytes(b"\xef\xbb\xbf7\r\n8\r\n")
    assert diagonals('bilateral_filter_weights_str: "1 2 3 4"')[:2] == [[7, 8, 0], [1, 2, 3]]
    assert diagonals('spatial_filter_weights_str: "4 4 2"')[0] == [4, 4, 2]
    with pytest.raises(caffepy.NetError, match="needs a number for each of 3 labels, got 2"):
        diagonals('spatial_filter_weights_str: "4 4"')
    (tmp_path / "spatial.par").write_text("1, 2")
    with pytest.raises(caffepy.NetError, match=r"spatial\.par must hold only numbers"):
        diagonals("")


def fcn(pad, crop="", kernel=4, pool="kernel_size: 2 stride: 2"):
    return [
        source("data", 1, 1, 12, 12),
        layer("Convolution", "conv", "data", f"convolution_param {{ num_output: 1 kernel_size: 3 pad: {pad} }}"),
        layer("ReLU", "relu", "conv", tops="conv"),
        layer("Pooling", "pool", "conv", f"pooling_param {{ {pool} }}"),
        layer("Deconvolution", "up", "pool", f"convolution_param {{ num_output: 1 kernel_size: {kernel} stride: 2 }}"),
        layer("Crop", "y", "up data", crop),
    ]


CRF = layer("MultiStageMeanfield", "crf", "y y image", "multi_stage_meanfield_param { %s }")
IMAGE = source("image", 1, 3, 12, 12)


@pytest.mark.parametrize(
    ("pieces", "offsets"),
    [
        pytest.param(fcn(6), [6, 6], id="a-border-that-exists-to-be-cropped"),
        pytest.param(fcn([6, 9]), [6, 9], id="each-axis-by-itself"),
        pytest.param(fcn(6, pool="kernel_shape { dim: [2, 4] } stride_shape { dim: [2, 2] }"), [6, 5], id="paddle"),
        pytest.param(fcn(2), None, id="bvlc"),
        pytest.param(fcn(6, "crop_param { axis: 2 }"), None, id="explicit"),
        pytest.param(fcn(6, kernel=3), None, id="half-a-pixel-is-not-the-forks"),
        pytest.param([*fcn(2), IMAGE, CRF % ""], [2, 2], id="first-crf"),
        pytest.param([*fcn(2), IMAGE, CRF % 'spatial_filter_weights_str: "3"'], None, id="later-crf"),
    ],
)
def test_which_crop_a_net_means(pieces, offsets):
    net = build(*pieces)
    assert net.structure.derived_crops == ({"y": offsets} if offsets else {})
    net.blobs["up"].data[...] = np.arange(net.blobs["up"].count).reshape(net.blobs["up"].shape)
    top, left = offsets or (0, 0)
    assert np.array_equal(
        net.forward(start="y", end="y")["y"], net.blobs["up"].data[..., top : top + 12, left : left + 12]
    )


def test_derived_crop_keeps_a_dot_in_its_place():
    net, dot = build(*fcn(7, pool="pool: AVE kernel_size: 2 stride: 2")), np.zeros((1, 1, 12, 12))
    net.params["conv"][0].data[0, 0, 1, 1] = dot[0, 0, 6, 4] = dot[0, 0, 7, 5] = 1
    net.params["up"][0].data[...] = np.outer([1, 3, 3, 1], [1, 3, 3, 1])
    y = net.forward(data=dot)["y"][0, 0]
    assert [(y * at).sum() / y.sum() for at in np.indices(y.shape)] == pytest.approx([6.5, 4.5])


@pytest.mark.parametrize(
    ("pieces", "message"),
    [
        (fcn(2, kernel=3), "its bottoms are 3/2 pixels apart"),
        (fcn(2, pool="kernel_size: 1"), "has 2 times the resolution"),
        (fcn(2, pool="global_pooling: true"), 'where the Pooling layer "pool" puts a pixel'),
    ],
)
def test_crop_that_cannot_be_derived(pieces, message):
    with pytest.raises(caffepy.NetError, match=f'layer "y": its offsets cannot be derived: .*{message}'):
        build(*pieces, IMAGE, CRF % "")


@needs_public
@pytest.mark.parametrize(
    ("name", "offsets"),
    [("crfasrnn", [5, 9, 31]), ("crfasrnn_v1", [5, 9, 31]), ("fcn8s_v1", [5, 9, 31]), ("hed", [34, 35, 36, 38, 42])],
)
def test_published_offsets(name, offsets):
    derived = caffepy.Net(PUBLIC / "prototxt" / f"{name}.prototxt").structure.derived_crops
    assert list(derived.values()) == [[offset, offset] for offset in offsets]
