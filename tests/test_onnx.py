"""The ONNX export, against the results recorded from real Caffe and against caffepy at sizes that it never saw."""

import itertools
import re
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from conformance import check
from random_nets import RandomNet
from support import CASES, PUBLIC, assert_close, build, call, layer, needs_public, randomise, run_python, source

import caffepy
from caffepy.export import formulas, model, pooling
from caffepy.export.exporting import export


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    """The reference back end compiles nothing, which keeps these quick."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CAFFEPY_PRECISION", "fp64")


def opened(path="net.onnx"):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))


def exported(*pieces, **options):
    net = randomise(build(*pieces))
    return net, export(net, "net.onnx", **options)


def operators():
    return [node.op_type for node in onnx.load("net.onnx").graph.node]


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def assert_agrees(net, run, tolerance=1e-5, **inputs):
    got, want = run(inputs), net.infer(inputs)
    assert got.keys() == want.keys()
    for name, values in want.items():
        assert_close(got[name], values, tolerance, name)


def convolution(name, bottom, outputs, fields="kernel_size: 3 pad: 1", kind="Convolution"):
    return layer(kind, name, bottom, f"convolution_param {{ num_output: {outputs} {fields} }}")


def first_pass(folder):
    with np.load(folder / "expected.npz") as arrays:
        return [{key[len(x) :]: arrays[key] for key in arrays if key.startswith(x)} for x in ("in/", "out/")]


def is_exportable(folder):
    text = (folder / "net.prototxt").read_text(errors="replace")
    return all(first_pass(folder)) and not any(word in text for word in ("Python", "HDF5Output", "eanfield"))


def check_recording(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    settings, (inputs, recorded) = check.settings(folder), first_pass(folder)
    net, verdict = check.open_net(caffepy, settings), check.Verdict(settings)
    for name, values in inputs.items():
        net.blobs[name].reshape(*values.shape)
    blobs = [name for name in recorded if name not in net.inputs] or [*recorded]
    report = export(net, tmp_path / "net.onnx", blobs=blobs)
    feed = {name: inputs.get(name, np.zeros(net.blobs[name].shape)).astype(np.float32) for name in report.inputs}
    for name, values in zip(blobs, opened(tmp_path / "net.onnx")(feed).values(), strict=True):
        verdict.close(name, values, recorded[name])
    assert not verdict.problems


RECORDED = [
    path.parent for suite in ("layers", "nets", "forks", "seeds") for path in CASES.glob(f"{suite}/*/expected.npz")
]
RECORDED = [folder for folder in sorted(RECORDED) if not (folder / "solver.prototxt").exists()]


@pytest.mark.parametrize("folder", [*filter(is_exportable, RECORDED)], ids=lambda folder: folder.name)
def test_recorded_case(folder, tmp_path, monkeypatch):
    check_recording(folder, tmp_path, monkeypatch)


@needs_public
@pytest.mark.parametrize("name", ["mtcnn_pnet", "wechat_qr_detect"])
def test_published_model(name, tmp_path, monkeypatch):
    monkeypatch.setenv("CAFFEPY_PRECISION", "fp32")
    check_recording(PUBLIC / "models" / name, tmp_path, monkeypatch)


@pytest.mark.parametrize("seed", range(12))
def test_random_net(seed):
    net, report = exported(RandomNet(seed).text)
    shape = [
        size if isinstance(declared, int) else size + 1
        for size, declared in zip(net.blobs["data"].shape, report.inputs["data"], strict=True)
    ]
    assert_agrees(net, opened(), 1e-4, data=noise(*shape))


@pytest.mark.parametrize("rounding", ["CEIL", "FLOOR"])
@pytest.mark.parametrize(
    ("kernel", "stride", "pad"), [(1, 2, 0), (2, 2, 0), (2, 2, 1), (2, 3, 1), (3, 2, 1), (5, 3, 2)]
)
def test_pooling_follows_caffe_at_every_size(kernel, stride, pad, rounding):
    window = f"kernel_size: {kernel} stride: {stride} pad: {pad} round_mode: {rounding}"
    tops = {"MAX": "MAX mask" if kernel > 1 else "MAX", "AVE": "AVE"}
    layers = [layer("Pooling", kind, "x", f"pooling_param {{ pool: {kind} {window} }}", tops[kind]) for kind in tops]
    net, report = exported(source("x", 1, 2, 9, 9), *layers, layer("Flatten", "flat", "AVE"))
    assert report.inputs == {"x": ["batch", 2, "height", "width"]}
    run = opened()
    for height, width in itertools.product(range(5, 8), range(10, 13)):
        assert_agrees(net, run, x=noise(1, 2, height, width))


def test_a_classifier_is_written_as_one_would_by_hand():
    def normalised(blob):
        return layer("BatchNorm", f"{blob}_bn", blob, tops=blob) + layer(
            "Scale", f"{blob}_scale", blob, "scale_param { bias_term: true }", blob
        )

    net, report = exported(
        source("data", 10, 3, 8, 8),
        convolution("conv", "data", 4) + normalised("conv") + layer("ReLU", "relu", "conv", tops="conv"),
        layer("LRN", "norm", "conv") + normalised("norm") + layer("PReLU", "prelu", "norm"),
        convolution("up", "prelu", 6, "kernel_size: 2 stride: 2 group: 2", "Deconvolution") + normalised("up"),
        layer("ReLU", "leaky", "up", "relu_param { negative_slope: 0.1 }") + layer("ELU", "elu", "leaky"),
        layer("Clip", "clip", "elu", "clip_param { min: -0.1 max: 6 }"),
        layer("Pooling", "pool", "clip", "pooling_param { kernel_size: 3 stride: 2 }"),
        layer("InnerProduct", "fc", "pool", "inner_product_param { num_output: 5 }") + normalised("fc"),
        layer("Dropout", "drop", "fc", tops="fc") + layer("Softmax", "prob", "fc"),
    )
    assert " ".join(operators()) == (
        "Conv Relu LRN BatchNormalization PRelu ConvTranspose LeakyRelu Elu Clip MaxPool Flatten Gemm Softmax"
    )
    assert (report.inputs, report.outputs) == ({"data": ["batch", 3, 8, 8]}, {"prob": ["batch", 5]})
    graph = onnx.load("net.onnx").graph
    assert {"conv.weight", "conv.bias", "fc.weight"} < {tensor.name for tensor in graph.initializer}
    assert {"conv", "pool", "fc"} < {node.output[0] for node in graph.node}
    assert_agrees(net, opened(), data=noise(3, 3, 8, 8))


def test_a_blob_with_two_readers_keeps_its_own_values():
    pieces = convolution("a", "x", 2), layer("Scale", "b", "a"), layer("Dropout", "c", "a"), layer("Scale", "d", "c")
    net, _ = exported(source("x", 1, 2, 4, 4), *pieces)
    assert Counter(operators())["Conv"] == 1
    assert_agrees(net, opened(), x=noise(2, 2, 5, 3))


def test_a_fully_convolutional_net_takes_any_size():
    net, report = exported(
        source("x", 1, 3, 16, 16),
        convolution("down", "x", 4, "kernel_size: 3 stride: 2 pad: 4") + layer("MVN", "plain", "down"),
        convolution("up", "plain", 3, "kernel_size: 4 stride: 2", "Deconvolution"),
        layer("Crop", "y", "up x", "crop_param { offset: 3 }"),
    )
    assert report.inputs["x"] == report.outputs["y"] == ["batch", 3, "height", "width"]
    run = opened()
    for shape in ((1, 3, 1, 1), (4, 3, 7, 30)):
        assert_agrees(net, run, x=noise(*shape))


def detector(options="", loc_channels=12, nms="nms_threshold: 0.4 top_k: 30"):
    heads = [
        convolution(name, "map", channels)
        + layer("Permute", f"{name}_last", name, "permute_param { order: [0,2,3,1] }")
        for name, channels in (("loc", loc_channels), ("conf", 9))
    ]
    return [
        source("x", 1, 3, 24, 24) + convolution("map", "x", 4, "kernel_size: 4 stride: 4"),
        *heads,
        layer("Sigmoid", "scores", "conf_last"),
        layer("PriorBox", "priors", "map x", "prior_box_param { min_size: 9 aspect_ratio: 2 variance: 0.3 }"),
        layer(
            "DetectionOutput",
            "boxes",
            "loc_last scores priors",
            f"detection_output_param {{ num_classes: 3 nms_param {{ {nms} }} {options} }}",
        ),
    ]


@pytest.mark.parametrize(
    "pieces",
    [
        pytest.param(detector("code_type: CENTER_SIZE keep_top_k: 20 confidence_threshold: 0.4"), id="usual"),
        pytest.param(detector("background_label_id: 1", nms="nms_threshold: 0.2"), id="inverted-boxes-and-no-limits"),
        pytest.param(detector("share_location: false background_label_id: -1", 36), id="boxes-for-each-class"),
        pytest.param(detector("code_type: CENTER_SIZE", nms="nms_threshold: 0.8 eta: 0.9 top_k: 50"), id="eta"),
    ],
)
def test_a_detector_at_other_sizes(pieces):
    net, report = exported(*pieces)
    assert (report.inputs["x"], report.outputs["boxes"]) == (["batch", 3, "height", "width"], [1, 1, "boxes_rows", 7])
    run = opened()
    for shape in ((1, 3, 4, 8), (3, 3, 33, 21)):
        assert_agrees(net, run, x=noise(*shape))
    assert net.blobs["boxes"].shape[2] > 30


def test_a_detector_that_finds_nothing():
    exported(*detector("confidence_threshold: 2"))
    assert opened()({"x": noise(2, 3, 8, 8)})["boxes"].tolist() == [[[[0, *[-1] * 6], [1, *[-1] * 6]]]]


def test_a_detector_that_finds_nothing_hides_no_fault(monkeypatch):
    monkeypatch.setitem(formulas._OPERATORS, "sigmoid", "Tanh")
    with pytest.raises(caffepy.Error, match='layer "scores": the export differs'):
        exported(*detector("confidence_threshold: 2"))


def test_regions_are_proposed_and_pooled_at_other_sizes():
    net, report = exported(
        source("x", 1, 3, 64, 64) + source("info", 1, 3) + convolution("map", "x", 8, "kernel_size: 8 stride: 8"),
        convolution("scores", "map", 6) + convolution("deltas", "map", 12) + layer("TanH", "small", "deltas"),
        layer("Proposal", "rois", "scores small info", "proposal_param { feat_stride: 8 scale: 2 pre_nms_topn: 150 }"),
        layer("ROIPooling", "max", "map rois", "roi_pooling_param { pooled_h: 3 pooled_w: 2 spatial_scale: 0.125 }"),
        layer("InnerProduct", "fc", "max", "inner_product_param { num_output: 2 }"),
        layer(
            "PSROIPooling",
            "mean",
            "map rois",
            "psroi_pooling_param { group_size: 2 output_dim: 2 spatial_scale: 0.125 }",
        ),
    )
    assert report.inputs == {"x": [1, 3, "height", "width"], "info": [1, 3]}
    assert report.outputs == {"fc": ["rois_rows", 2], "mean": ["rois_rows", 2, 2, 2]}
    run = opened()
    for height, width, zoom in ((24, 40, 1), (64, 64, 99), (90, 120, 1)):
        assert_agrees(net, run, x=noise(1, 3, height, width), info=np.float32([[height, width, zoom]]))
    assert len(net.blobs["fc"].data) > 20


def test_yolo_at_other_sizes():
    anchors = "biases: [3, 4, 9, 7] mask: [0, 1] mask_group_num: 1 anchors_scale: 2"
    options = f"num_classes: 3 num_box: 2 confidence_threshold: 0.3 nms_threshold: 0.4 {anchors}"
    net, _ = exported(
        source("x", 1, 16, 3, 3) + layer("Upsample", "up", "x", "upsample_param { scale: 2 }"),
        convolution("head", "up", 16),
        layer("Yolov3DetectionOutput", "boxes", "head", f"yolov3_detection_output_param {{ {options} }}"),
    )
    assert operators()[:2] == ["Resize", "Conv"]
    assert_agrees(net, opened(), x=noise(2, 16, 2, 5))
    assert net.blobs["boxes"].shape[2] > 10


@pytest.mark.parametrize(
    ("kind", "bottoms", "fields"),
    [
        ("Interp", "x", "interp_param { zoom_factor: 3 pad_beg: -1 }"),
        ("Interp", "x", "interp_param { shrink_factor: 2 }"),
        ("Upsample", "pool mask", ""),
        ("ReLU6", "x", ""),
        ("ShuffleChannel", "x", "shuffle_channel_param { group: 2 }"),
        ("BlockExpand", "x", "block_expand_param { block_h: 2 block_w: 3 stride_h: 2 stride_w: 3 }"),
        ("Pooling", "x", "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 exclude_pad: true }"),
        ("BatchNorm", "x", "batch_norm_param { use_global_stats: false }"),
        ("Im2col", "x", "convolution_param { kernel_size: 2 pad: 1 stride: 2 }"),
        ("ArgMax", "x", "argmax_param { top_k: 3 out_max_val: true }"),
    ],
)
def test_a_layer_at_every_size(kind, bottoms, fields):
    pool = layer("Pooling", "pool", "x", "pooling_param { kernel_size: 2 stride: 2 }", "pool mask")
    net, report = exported(source("x", 1, 4, 7, 8), pool * ("pool" in bottoms), layer(kind, "y", bottoms, fields))
    assert report.inputs["x"] == ["batch", 4, "height", "width"]
    run = opened()
    for shape in itertools.product((1, 3), [4], (4, 5), (6, 7, 8)):
        assert_agrees(net, run, x=4 * noise(*shape))


def test_a_layer_whose_graph_follows_the_size_fixes_it():
    _, report = exported(source("x", 1, 2, 8, 8), layer("SPP", "pyramid", "x", "spp_param { pyramid_height: 2 }"))
    assert report.inputs == {"x": ["batch", 2, 8, 8]}
    assert report.notes == ['the layer "pyramid" fixes the height and width']


def test_constant_dummy_data_becomes_a_constant():
    ones = layer("DummyData", "c", "", "dummy_data_param { shape { dim: [2, 3] } data_filler { value: 1.5 } }")
    exported(source("x", 2, 3), ones, layer("Eltwise", "y", "x c"))
    assert_close(opened()({"x": noise(2, 3)})["y"], noise(2, 3) + 1.5)


def test_names_that_clash():
    _, report = exported(source("x", 1, 3), layer("AbsVal", "", "x", tops="x_out"), layer("TanH", "", "x", tops="x"))
    assert list(report.outputs) == ["x_out_2", "x_out"]
    assert_close(opened()({"x": noise(2, 3)})["x_out_2"], np.tanh(noise(2, 3)))


def test_a_check_that_sees_only_nan_does_not_pass():
    pieces = source("x", 1, 3), layer("Log", "y", "x", "log_param { shift: -2 }")
    with pytest.raises(caffepy.Error, match="cannot be checked"):
        exported(*pieces)
    assert exported(*pieces, sample={"x": np.float32([[3, 4, 5]])})[1].files == [Path("net.onnx")]


def test_layers_after_a_filter_take_any_number_of_rows():
    product = layer("InnerProduct", "y", "kept", "inner_product_param { num_output: 2 }")
    net, _ = exported(source("x", 4, 3, 2), source("keep", 4), layer("Filter", "kept", "x keep"), product)
    run = opened()
    for keep in ([1, 0, 1], [0, 0]):
        assert_agrees(net, run, x=noise(len(keep), 3, 2), keep=np.float32(keep))


def test_state_carries_an_lstm_from_run_to_run():
    pieces = (
        source("x", 2, 1, 3),
        source("cont", 2, 1),
        layer("LSTM", "m", "x cont", "recurrent_param { num_output: 4 }"),
    )
    _, report = exported(*pieces, state=True)
    assert report.inputs == {"x": [2, "batch", 3], "cont": [2, "batch"], "m.h_in": ["batch", 4], "m.c_in": ["batch", 4]}
    net, run, state = randomise(build(*pieces)), opened(), dict.fromkeys(["m.h_in", "m.c_in"], np.zeros((5, 4), "f"))
    for x in noise(3, 2, 5, 3):
        inputs = {"x": x, "cont": np.ones((2, 5), np.float32)}
        results = run(inputs | state)
        state = {name: results[name.replace("_in", "_out")] for name in state}
        assert_close(results["m"], net.infer(inputs)["m"])


def test_dropout_that_stays_on_drops_its_share():
    exported(
        source("x", 1, 9), layer("Dropout", "y", "x", "dropout_param { dropout_ratio: 0.75 sample_weights_test: true }")
    )
    y = opened()({"x": np.ones((2000, 9), np.float32)})["y"]
    assert set(y.flat) == {0, 4}
    assert abs(y.mean() - 1) < 0.1


def test_near_ties_do_not_fail_the_check():
    """The classes differ by rounding alone, so the two sides cannot choose alike."""
    net = build(
        source("x", 1, 8, 9, 9),
        convolution("scores", "x", 6),
        layer("ArgMax", "y", "scores", "argmax_param { axis: 1 }"),
    )
    net.params["scores"][0].data[...] = noise(8, 3, 3) + 1e-7 * noise(6, 8, 3, 3)
    assert all(each.in_stretches for each in export(net, "net.onnx").checks)


def test_weights_too_large_for_one_file_go_beside_it(monkeypatch):
    monkeypatch.setattr(model, "MOST_INLINE", 5000)
    net, report = exported(source("x", 1, 16, 4, 4), convolution("a", "x", 16), convolution("y", "a", 8))
    assert sorted(Path().iterdir()) == report.files == [Path("net.onnx"), Path("net.onnx.data")]
    assert Path("net.onnx").stat().st_size < 2000
    assert_agrees(net, opened(), x=noise(2, 16, 3, 5))


@pytest.fixture
def _files():
    pool = layer("Pooling", "pool", "conv", "pooling_param { kernel_size: 3 stride: 2 }")
    pieces = source("x", 1, 2, 9, 9), convolution("conv", "x", 3), pool, layer("Softmax", "prob", "pool")
    Path("net.prototxt").write_text("".join(pieces))
    randomise(build(*pieces)).save("net.caffemodel")
    Path("shapeless.prototxt").write_text('input: "x"\n' + "".join(pieces[1:]))
    Path("longer.prototxt").write_text("".join(pieces) + convolution("extra", "prob", 2))


@pytest.mark.usefixtures("_files")
class TestCommand:
    def test_it_says_what_it_wrote_and_checked(self):
        lines = call("convert onnx net.prototxt -w net.caffemodel -o net.onnx").stdout.splitlines()
        assert lines[:3] == ["wrote net.onnx", "input x [batch, 2, height, width]", "output prob [batch, 3, ?, ?]"]
        assert [line.split(" on ")[1] for line in lines[3:]] == ["x [1, 2, 9, 9]", "x [2, 2, 14, 19]"]

    def test_shapes_blobs_and_samples(self):
        text = call("convert onnx shapeless.prototxt -o net.onnx --shape 2x2x5x7 --static --blob conv").stdout
        assert "input x [2, 2, 5, 7]\noutput conv [2, 3, 5, 7]" in text
        np.save("x.npy", noise(4, 2, 6, 6).astype(float))
        assert "on x [4, 2, 6, 6]" in call("convert onnx shapeless.prototxt -o net.onnx --sample x.npy").stdout

    def test_an_export_that_is_wrong_only_at_other_sizes_leaves_the_old_file(self, monkeypatch):
        monkeypatch.setattr(pooling, "_end_padding", lambda *ignored: (0, 0))
        Path("net.onnx").write_text("old")
        before = sorted(Path().iterdir())
        assert 'layer "pool": the export differs' in call("convert onnx net.prototxt -o net.onnx", 1).stderr
        assert (Path("net.onnx").read_text(), sorted(Path().iterdir())) == ("old", before)

    def test_an_op_without_a_rule_names_its_layer(self):
        command = f"convert onnx '{CASES}/seeds/fcn_crf_string/net.prototxt' -o a.onnx"
        assert re.match(r'(?s).*layer "\w+": its LatticeFilter op cannot be exported.*--blob', call(command, 1).stderr)
        assert not Path("a.onnx").exists()

    def test_a_python_layer_is_named(self, monkeypatch):
        monkeypatch.syspath_prepend(CASES / "layers" / "python_test")
        error = call(f"convert onnx '{CASES}/layers/python_test/net.prototxt' -o a.onnx --allow-python", 1).stderr
        assert 'layer "python": Python runs as Python code' in error

    @pytest.mark.parametrize(
        ("arguments", "status", "cause"),
        [
            ("net.prototxt -o net.caffemodel", 2, "must end in .onnx"),
            ("net.prototxt -o nowhere/a.onnx", 1, "cannot write nowhere/a.onnx"),
            ("net.prototxt -o a.onnx --blob porb", 1, 'did you mean "prob"'),
            ("net.prototxt -o a.onnx --shape 1x5x9x9", 1, 'layer "conv"'),
            ("net.prototxt -o a.onnx --shape y=1x2x9x9", 1, 'no input "y"'),
            ("net.prototxt -o a.onnx --shape 9by9", 2, "1x3x224x224"),
            ("shapeless.prototxt -o a.onnx", 1, "--shape x=1x3x224x224"),
            ("longer.prototxt -w net.caffemodel -o a.onnx", 1, "no weights for these layers: extra"),
            (f"'{CASES}/layers/memory_data_wraps/net.prototxt' -o a.onnx", 1, "convert net --deploy"),
        ],
    )
    def test_mistakes(self, arguments, status, cause):
        assert cause in call(f"convert onnx {arguments}", status).stderr
        assert not Path("a.onnx").exists()

    def test_without_the_extra(self):
        command = "call('convert onnx net.prototxt -o a.onnx', 1)"
        code = f"sys.modules['onnx'] = None\nfrom support import call\nprint({command}.stderr)"
        assert (
            run_python(code).strip()
            == 'error: exporting to ONNX needs the onnx package\nhelp: pip install "caffepy[onnx]"'
        )
