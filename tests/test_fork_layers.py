"""What the recorded cases of the forks' layers leave out, against plain loops and mathematics."""

import sys

import fork_oracles as oracles
import numpy as np
import pytest
from support import assert_close, build, layer, source

import caffepy
from caffepy.layers.context import Permissions

on_each_device = pytest.mark.usefixtures("each_device")
PROPOSAL = """python_param {{ module: "rpn.proposal_layer" layer: "ProposalLayer" param_str: "{}" }}"""


def run(kind, fields, *arrays, tops="y", **options):
    names = [f"x{at}" for at in range(len(arrays))]
    sources = [source(name, *x.shape) for name, x in zip(names, arrays, strict=True)]
    net = build("force_backward: true\n", *sources, layer(kind, "y", " ".join(names), fields, tops), **options)
    net.forward(**dict(zip(names, arrays, strict=True)))
    return net


def gradient(net, upstream):
    return net.backward(y=upstream)["x0"]


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def regions(seed, count):
    """Some are inverted or outside the map, and halves test the rounding."""
    random = np.random.default_rng(seed)
    return np.column_stack([random.integers(0, 2, count), random.integers(-20, 140, (count, 4)) / 2])


@on_each_device
@pytest.mark.parametrize(("seed", "channels"), [(0, 1), (1, 5), (2, 16), (3, 37)])
def test_pooling_over_regions(seed, channels):
    boxes = regions(seed, 40)
    for kind, fields, x, oracle in [
        ("ROIPooling", "roi_pooling_param { pooled_h: 7 pooled_w: 3 spatial_scale: 0.25 }",
         normal(seed, 2, channels, 15, 13).round(), lambda x: oracles.roi_pooling(x, boxes, (7, 3), 0.25)),
        ("PSROIPooling", f"psroi_pooling_param {{ output_dim: {channels} group_size: 3 spatial_scale: 0.2 }}",
         normal(seed, 2, 9 * channels, 15, 13), lambda x: oracles.psroi_pooling(x, boxes, 3, 0.2)),
    ]:  # fmt: skip
        net, exact = run(kind, fields, x, boxes), run(kind, fields, x, boxes, precision="fp64", device="cpu")
        assert_close(net.blobs["y"].data, oracle(x))
        upstream = normal(seed, *net.blobs["y"].shape)
        assert_close(gradient(net, upstream), gradient(exact, upstream))


def test_first_of_equal_maxima_in_a_region_gets_the_gradient():
    x = np.array([[[[0, 1], [1, 1]]]])
    net = run("ROIPooling", "roi_pooling_param { pooled_h: 1 pooled_w: 1 }", x, np.array([[0, 0, 0, 1, 1]]))
    assert gradient(net, np.full((1, 1, 1, 1), 5)).ravel().tolist() == [0, 5, 0, 0]


@on_each_device
def test_wild_regions_stay_in_bounds():
    fields, x = "roi_pooling_param { pooled_h: 2 pooled_w: 2 }", normal(0, 1, 3, 4, 4)
    net = run("ROIPooling", fields, x, np.array([[0, -1e30, np.nan, np.inf, 1e30], [0, 9, 9, -9, -9]]))
    assert np.isfinite(net.blobs["y"].data).all()
    with pytest.raises(caffepy.Error, match=r'layer "y": the image 1, at position 0, is outside 0 to 0'):
        run("ROIPooling", fields, x, np.array([[1, 0, 0, 1, 1]]))


@on_each_device
@pytest.mark.parametrize(
    ("text", "scales", "phase", "limits"),
    [
        ("'feat_stride': 16", (8, 16, 32), caffepy.TEST, (6000, 300)),
        (r"'feat_stride': 16 \n'scales': !!python/tuple [1, 2]", (1, 2), caffepy.TEST, (6000, 300)),
        (r"feat_stride: 16\nscales:\n  - 1\n  - 2", (1, 2), caffepy.TRAIN, (12000, 2000)),
    ],
)
def test_proposal_stands_in_for_the_python_layer(text, scales, phase, limits):
    anchors, info = 3 * len(scales), np.array([[150, 170, 1.25]])
    scores, deltas = normal(1, 1, 2 * anchors, 10, 11), normal(2, 1, 4 * anchors, 10, 11) / 3
    net = run("Python", PROPOSAL.format(text), scores, deltas, info, tops="y scores", phase=phase)
    expected = oracles.proposals(scores, deltas, info, 16, scales, *limits)
    assert_close(net.blobs["scores"].data, expected[:, :1])
    assert_close(net.blobs["y"].data, expected * [0, 1, 1, 1, 1])


@on_each_device
def test_net_goes_on_when_nothing_is_proposed():
    net = build(
        source("scores", 1, 18, 3, 3), source("deltas", 1, 36, 3, 3), source("info", 1, 3),
        layer("Proposal", "regions", "scores deltas info"),
        layer("ROIPooling", "pooled", "deltas regions", "roi_pooling_param { pooled_h: 2 pooled_w: 2 }"),
        layer("InnerProduct", "y", "pooled", "inner_product_param { num_output: 4 }"),
    )  # fmt: skip
    for info, rows in (([48, 48, 1], 1), ([48, 48, 100], 0), ([48, 48, 1], 1)):
        net.blobs["info"].data[...] = info
        assert net.forward()["y"].shape == (rows, 4)


def test_importable_python_layer_wins_but_only_with_consent(tmp_path, monkeypatch):
    code = (
        "import caffe\nclass SpatialDropoutLayer(caffe.Layer):\n  def reshape(self, bottom, top): top[0].reshape(7)\n"
    )
    (tmp_path / "spatial_dropout.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    fields = """python_param { module: "spatial_dropout" layer: "SpatialDropoutLayer"
                param_str: "{'phase': 'TEST', 'p': '0.2'}" }"""
    x = normal(0, 2, 3, 4, 4)
    assert_close(run("Python", fields, x, permissions=Permissions(run_python=False)).blobs["y"].data, x / 0.8)
    assert "spatial_dropout" not in sys.modules
    assert list(run("Python", fields, x).blobs["y"].shape) == [7]
    del sys.modules["spatial_dropout"]


@on_each_device
def test_spatial_dropout_drops_whole_channels():
    fields = (
        'python_param { module: "spatial_dropout" layer: "SpatialDropoutLayer" param_str: "{phase: TRAIN, p: 0.25}" }'
    )
    y = run("Python", fields, np.ones((40, 50, 3, 2))).blobs["y"].data
    assert (y == y[:, :, :1, :1]).all()
    assert np.unique(y) == pytest.approx([0, 4 / 3])
    assert (y == 0).mean() == pytest.approx(0.25, abs=0.04)


@on_each_device
@pytest.mark.parametrize(("images", "least"), [(1, 0.3), (2, 0.4), (2, 1)])
def test_yolo_head(images, least):
    bottoms = [normal(1, images, 18, 3, 4), normal(2, images, 18, 6, 8)]
    fields = f"""yolov3_detection_output_param {{ num_classes: 4 num_box: 2 confidence_threshold: {least}
        biases: [10, 14, 23, 27, 37, 58, 81, 82] mask: [2, 3, 0, 1] anchors_scale: [32, 16] nms_threshold: 0.25 }}"""
    anchors = [[(37, 58), (81, 82)], [(10, 14), (23, 27)]]
    rows = oracles.yolo_detections(bottoms, anchors, (32, 16), 4, least, 0.25)
    assert (len(rows) > 10) == (least < 1)
    rows = rows if len(rows) else [[image, *[-1] * 6] for image in range(images)]
    assert_close(run("Yolov3DetectionOutput", fields, *bottoms).blobs["y"].data, np.array([[rows]]))


@on_each_device
@pytest.mark.parametrize("seed", range(6))
def test_block_expand(seed):
    random = np.random.default_rng(seed)
    block, stride, pad = random.integers([[1], [1], [0]], [[9], [4], [3]], (3, 2)).tolist()
    sizes = zip(("block", "stride", "pad"), (block, stride, pad), strict=True)
    fields = " ".join(f"{name}_h: {h} {name}_w: {w}" for name, (h, w) in sizes)
    x = normal(seed, 2, 3, 5, 9)
    net = run("BlockExpand", f"block_expand_param {{ {fields} }}", x, tops="y cont")
    assert_close(net.blobs["y"].data, expected := oracles.block_expand(x, block, stride, pad))
    assert net.blobs["cont"].data.tolist() == [[0, 0], *[[1, 1]] * (len(expected) - 1)]


@on_each_device
@pytest.mark.parametrize("seed", range(12))
def test_pooling_in_any_number_of_axes(seed):
    random, axes = np.random.default_rng(seed), 1 + seed % 3
    kernel = random.integers(2, 5, axes)
    stride, pad = random.integers(1, kernel + 1).tolist(), random.integers(0, kernel).tolist()
    rules = {"average": seed % 2 == 0, "exclude_pad": seed % 4 < 2, "all_ties": seed % 4 < 2}
    fields = f"""pooling_param {{ kernel_shape {{ dim: {kernel.tolist()} }} stride_shape {{ dim: {stride} }}
        pad_shape {{ dim: {pad} }} pool: {"AVE" if rules["average"] else "MAX"}
        round_mode: {"CEIL" if seed < 6 else "FLOOR"}
        exclude_pad: {rules["exclude_pad"]} all_ties: {rules["all_ties"]} }}"""
    x = normal(seed, 1, 18 // axes, *[7, 5, 6][:axes]).round()
    net = run("Pooling", fields, x)
    upstream = normal(seed, *net.blobs["y"].shape)
    y, expected = oracles.pooling(x, upstream, kernel, stride, pad, **rules)
    assert_close(net.blobs["y"].data, y)
    assert_close(gradient(net, upstream), expected)


def test_c3d_keeps_a_last_window_that_caffe_drops():
    x, sizes = np.ones((1, 1, 2, 3, 3)), "pool: AVE kernel_size: 2 stride: 2 pad: 1"
    assert list(run("Pooling3D", f"pooling3d_param {{ {sizes} kernel_depth: 2 }}", x).blobs["y"].shape)[2:] == [1, 3, 3]
    assert list(run("Pooling", f"pooling_param {{ {sizes} }}", x).blobs["y"].shape)[2:] == [2, 2, 2]


@pytest.mark.parametrize("block", ["convolution3d_param", "convolution_param"])
def test_c3d_convolution_is_the_plain_one(block):
    x = normal(0, 2, 3, 6, 7, 8)
    sizes = "kernel_size: 3 kernel_depth: 2 pad: 1 temporal_pad: 0 stride: 2 temporal_stride: 3"
    c3d = run("Convolution3D", f"{block} {{ num_output: 4 {sizes} }}", x)
    sizes = "kernel_size: [2, 3, 3] pad: [0, 1, 1] stride: [3, 2, 2]"
    plain = run("Convolution", f"convolution_param {{ num_output: 4 {sizes} }}", x)
    assert list(c3d.params["y"][1].shape) == [1, 1, 1, 1, 4]
    for own, other in zip(c3d.params["y"], plain.params["y"], strict=True):
        own.data[...] = other.data[...] = normal(1, *other.shape)
    assert_close(c3d.forward()["y"], plain.forward()["y"])


@on_each_device
def test_unpooling_lets_the_later_value_win_and_checks_its_mask():
    x, mask = np.array([[[[1, 2], [3, 4]]]]), np.array([[[[5, 0], [5, -1]]]])
    net = run("Upsample", "upsample_param { pad_out_h: true }", x, mask)
    assert net.blobs["y"].data.tolist() == [[[[2, 0, 0, 0], [0, 3, 0, 0], [0, 0, 0, 0]]]]
    assert gradient(net, np.arange(1, 13).reshape(1, 1, 3, 4)).ravel().tolist() == [6, 1, 6, 0]
    with pytest.raises(caffepy.Error, match="the index 12, at position 0, is outside 0 to 11"):
        run("Upsample", "upsample_param { pad_out_h: true }", x, mask + 7)


@on_each_device
@pytest.mark.parametrize("channels", [3, 40])
def test_unpooling_puts_each_maximum_back(channels):
    x = normal(0, 2, channels, 7, 10)
    pool = layer("Pooling", "p", "x", "pooling_param { kernel_size: 2 stride: 2 }", "p mask")
    net = build(
        source("x", *x.shape), pool, layer("Upsample", "y", "p mask", "upsample_param { upsample_h: 7 upsample_w: 10 }")
    )
    maxima = (
        np.pad(x, [(0, 0), (0, 0), (0, 1), (0, 0)], constant_values=-9).reshape(2, channels, 4, 2, 5, 2).max((3, 5))
    )
    assert np.array_equal(net.forward(x=x)["y"], np.where(x == maxima.repeat(2, 2).repeat(2, 3)[:, :, :7], x, 0))
    small = layer("Upsample", "y", "p mask", "upsample_param { upsample_h: 4 upsample_w: 10 }")
    with pytest.raises(caffepy.Error, match="is outside 0 to 39"):
        build(source("x", *x.shape), pool, small).forward(x=x)


@on_each_device
@pytest.mark.parametrize(
    ("fields", "rows", "columns"),
    [
        ("shrink_factor: 3", np.linspace(0, 9, 4), np.linspace(0, 7, 3)),
        ("shrink_factor: 4 zoom_factor: 3", np.linspace(0, 9, 7), np.linspace(0, 7, 4)),
        ("zoom_factor: 2 pad_beg: -1 pad_end: -2 height: 3 width: 3", np.linspace(1, 7, 13), np.linspace(1, 5, 9)),
        ("height: 1 width: 30", np.zeros(1), np.linspace(0, 7, 30)),
    ],
)
def test_interp_is_exact_on_bilinear_functions(fields, rows, columns):
    def surfaces(y, x):
        return np.arange(1, 21)[None, :, None, None] * (y[:, None] + 2) * (x - 3)

    y = run("Interp", f"interp_param {{ {fields} }}", surfaces(np.arange(10), np.arange(8))).blobs["y"].data
    assert_close(y, surfaces(rows, columns))


@on_each_device
def test_both_kinds_of_bn_on_batch_statistics():
    x = normal(0, 3, 4, 5, 6) * 2 + 1
    mean, variance = x.mean((0, 2, 3), keepdims=True), x.var((0, 2, 3), keepdims=True)
    net = run("BN", "bn_param { scale_filler { value: 2 } shift_filler { value: 3 } }", x, tops="y mean variance")
    for name, expected in {"y": (x - mean) / variance**0.5 * 2 + 3, "mean": mean, "variance": variance}.items():
        assert_close(net.blobs[name].data, expected)
    net = run("BN", "bn_param { slope_filler { value: 2 } momentum: 0.75 eps: 0.5 }", x, phase=caffepy.TRAIN)
    assert_close(net.blobs["y"].data, (x - mean) / (variance + 0.5) ** 0.5 * 2)
    assert_close(net.params["y"][2].data, mean / 4)
    assert_close(net.params["y"][3].data, 0.75 + variance / 4)


@pytest.mark.parametrize(
    ("fields", "weights", "sigma", "divisor"),
    [
        ("", 0, 1, 2),
        ("", 1, 1, 2),
        ("smooth_l1_loss_param { sigma: 3 }", 2, 3, 2),
        ("loss_param { normalization: FULL }", 1, 1, 40),
        ("loss_param { normalization: PRE_FIXED pre_fixed_normalizer: 128 }", 1, 1, 128),
    ],
)
def test_smooth_l1_loss(fields, weights, sigma, divisor):
    x, target, *factors = (normal(seed, 2, 3, 4, 5) for seed in range(2 + weights))
    inner, outer = [*factors, 1, 1][:2]
    gap = abs(inner * (x - target))
    terms = outer * np.where(gap < sigma**-2, (sigma * gap) ** 2 / 2, gap - 0.5 / sigma**2)
    assert_close(run("SmoothL1Loss", fields, x, target, *factors).blobs["y"].data, terms.sum() / divisor)
    net = run("SmoothL1Loss", fields, x, target, *factors, tops="y sums")
    assert_close(net.blobs["sums"].data, terms.sum(1, keepdims=True))


def test_prior_box_with_opencvs_sizes_and_offsets():
    fields = "prior_box_param { width: [2, 4] height: [6, 8] offset_w: [0.5, 0.5] offset_h: [0.5, 1] }"
    boxes = run("PriorBox", fields, np.zeros((1, 1, 1, 1)), np.zeros((1, 3, 10, 10))).blobs["y"].data[0, 0]
    assert_close(boxes.reshape(4, 4) * 10, np.array([[4, 2, 6, 8], [4, 7, 6, 13], [3, 1, 7, 9], [3, 6, 7, 14]]))


@pytest.mark.parametrize(
    ("kind", "fields", "shapes", "message"),
    [
        ("MultiBoxLoss", "", [(1, 4)], '"MultiBoxLoss" is a layer of the SSD fork'),
        ("AnnotatedData", "annotated_data_param { batch_sampler { max_trials: 1 } }", [], "of the SSD fork"),
        ("SmoothL1LossOHEM", "", [(1, 4)], "of the R-FCN fork"),
        ("NdPooling", "", [(1, 4)], "of video-caffe"),
        ("Convolution", "convolution_param { kernel_depth: 3 }", [(1, 4)], "kernel_depth belongs to C3D"),
        ("Pooling", "pooling_param { kernel_h: 2 kernel_w: 2 }", [(1, 1, 4, 4, 4)], "need two spatial axes"),
        ("Pooling", "pooling_param { kernel_shape { dim: 2 } }", [(1, 1, 4, 4)], "a size for each of 2"),
        ("Pooling3D", "pooling3d_param { kernel_size: 2 }", [(1, 1, 4, 4, 4)], "kernel_depth must be at least 1"),
        ("BlockExpand", "block_expand_param { block_w: 2 }", [(1, 1, 4, 4)], "block_h must be at least 1"),
        ("ShuffleChannel", "shuffle_channel_param { group: 3 }", [(1, 4, 2, 2)], "3 must divide the 4 channels"),
        ("Reorg", "reorg_param { stride: 2 }", [(1, 4, 3, 2)], "a stride of 2 needs"),
        ("Interp", "", [(1, 4, 3, 2)], "needs zoom_factor"),
        ("Upsample", "", [(1, 4, 3, 2), (1, 4, 3, 3)], "bottoms of one shape"),
        ("ROIPooling", "roi_pooling_param { pooled_h: 1 pooled_w: 1 }", [(1, 4, 3, 2), (2, 4)], "five values each"),
        ("Proposal", "", [(2, 18, 3, 3), (2, 36, 3, 3), (1, 3)], "one image at a time"),
        ("Proposal", "", [(1, 24, 3, 3), (1, 48, 3, 3), (1, 3)], "9 anchors need 18 channels"),
        ("Python", PROPOSAL.format("feat_stride: 16\\nnms: 1"), [(1, 18, 3, 3), (1, 36, 3, 3), (1, 3)], 'has "nms"'),
        ("Python", PROPOSAL.format("[1"), [(1, 18, 3, 3), (1, 36, 3, 3), (1, 3)], "must be a YAML mapping"),
        ("Yolov3DetectionOutput", "", [(1, 75, 3, 3)], "mask must name 3 pairs"),
    ],
)
def test_refused(kind, fields, shapes, message):
    with pytest.raises(caffepy.NetError, match=message):
        run(kind, fields, *map(np.zeros, shapes))


def test_unshared_bias_fixes_the_size_but_not_the_batch():
    net = run(
        "Convolution", "convolution_param { num_output: 2 kernel_size: 2 shared_bias: false }", np.zeros((1, 1, 4, 5))
    )
    net.blobs["x0"].reshape(3, 1, 4, 5)
    assert net.forward()["y"].shape == (3, 2, 3, 4)
    net.blobs["x0"].reshape(3, 1, 5, 5)
    with pytest.raises(caffepy.ShapeError, match=r"needs weights of shape \(2, 4, 4\)"):
        net.forward()
