"""`caffepy convert net`"""

import os
from pathlib import Path

import numpy as np
import pytest
from support import PUBLIC, assert_close, build, call, layer, needs_public, randomise, source
from training_support import BODY, NET

import caffepy
from caffepy.formats.netfile import read_net
from caffepy.tools.converting import folding

pytestmark = pytest.mark.usefixtures("training_folder")

X = source("x", 2, 4, 5, 5)
FOLD = "convert net in.prototxt out.prototxt --fold -w in.caffemodel --weights-out out.caffemodel"
LABELLED = layer("Data", "d", "", 'data_param { source: "db" backend: LMDB batch_size: 4 }', tops="x label")


def conv(name="c", bottom="x", options="", kind="Convolution", fields=""):
    return layer(kind, name, bottom, f"convolution_param {{ num_output: 4 kernel_size: 3 pad: 1 {options} }} {fields}")


def product(name="c", bottom="x", options=""):
    return layer("InnerProduct", name, bottom, f"inner_product_param {{ num_output: 4 {options} }}")


def norm(bottom="c", top="c", options=""):
    return layer("BatchNorm", f"norm_{top}", bottom, f"batch_norm_param {{ {options} }}", tops=top)


def scale(bottom="c", top="c", options="bias_term: true"):
    return layer("Scale", f"scale_{top}", bottom, f"scale_param {{ {options} }}", tops=top)


def types(path="out.prototxt"):
    return " ".join(spec.type for spec in read_net(path).net.layer)


def saved(*pieces):
    Path("in.prototxt").write_text("".join(pieces))
    net = randomise(build(*pieces))
    net.save("in.caffemodel")
    return net


SHARED = 'param { name: "w" }'
POOL = "pooling_param { kernel_size: 2 stride: 2 }"
FOLDS = {
    "in-place": (conv() + norm() + scale(), "Convolution"),
    "apart-and-without-bias": (conv(options="bias_term: false") + norm("c", "n") + scale("n", "s"), "Convolution"),
    "five-blobs": (conv() + norm(options="scale_bias: true eps: 0.1"), "Convolution"),
    "grouped-deconvolution": (conv(options="group: 2", kind="Deconvolution") + norm() + scale(), "Deconvolution"),
    "depthwise": (conv(options="group: 4") + scale(options="") + layer("Bias", "b", "c"), "Convolution"),
    "product": (product(options="bias_term: false") + norm() + scale(), "InnerProduct"),
    "transposed-product": (product(options="transpose: true") + norm(), "InnerProduct"),
    "unshared-bias": (conv(options="shared_bias: false") + scale(), "Convolution Scale"),
    "depthwise-by-type": (conv(kind="ConvolutionDepthwise") + norm(), "ConvolutionDepthwise"),
    "c3d": (
        layer("Reshape", "clip", "x", "reshape_param { shape { dim: [0, 2, 2, 5, 5] } }")
        + layer(
            "Convolution3D",
            "c",
            "clip",
            "convolution3d_param { num_output: 3 kernel_size: 3 kernel_depth: 2 bias_term: false }",
        )
        + norm(),
        "Reshape Convolution3D",
    ),
    "one-factor": (conv() + scale(options="num_axes: 0"), "Convolution"),
    "another-reader": (conv() + norm("c", "n") + layer("Eltwise", "e", "c n"), "Convolution BatchNorm Eltwise"),
    "another-reader-halfway": (
        conv() + norm("c", "n") + scale("n", "s") + layer("Eltwise", "e", "n s"),
        "Convolution Scale Eltwise",
    ),
    "shared-weights": (
        conv(fields=SHARED) + norm() + conv("d", fields=SHARED),
        "Convolution BatchNorm Convolution",
    ),
    "batch-statistics": (conv() + norm(options="use_global_stats: false") + scale(), "Convolution BatchNorm Scale"),
    "scale-by-row": (conv() + scale(options="axis: 2"), "Convolution Scale"),
    "scale-by-sample": (conv() + scale(options="axis: 0"), "Convolution Scale"),
    "product-on-another-axis": (
        layer("Slice", "s", "x", "slice_param { axis: 2 slice_point: 4 }", tops="s t")
        + product("c", "s", "axis: 3")
        + norm(),
        "Slice InnerProduct BatchNorm",
    ),
    "after-relu": (conv() + layer("ReLU", "r", "c", tops="c") + norm() + scale("c", "s"), "Convolution ReLU Scale"),
    "segnet": (conv() + layer("BN", "n", "c", "bn_param { bn_mode: INFERENCE }"), "Convolution"),
    "segnet-learning": (conv() + layer("BN", "n", "c", "bn_param { bn_mode: LEARN }"), "Convolution BN"),
    "pspnet": (conv() + layer("BN", "n", "c", "bn_param { frozen: true eps: 9 }"), "Convolution"),
    "forks-depthwise": (conv(kind="ConvolutionDepthwise") + norm() + scale(), "ConvolutionDepthwise"),
    "five-blobs-alone": (norm("x", "n", "scale_bias: true"), "Scale"),
    "around-a-choice": (
        conv() + norm() + layer("Pooling", "p", "c", POOL, tops="p where") + conv("d", "c") + norm("d", "d"),
        "Convolution Pooling Convolution",
    ),
}


@pytest.mark.parametrize(("text", "expected"), FOLDS.values(), ids=FOLDS)
def test_folding(text, expected):
    before = saved(X, text)
    call(FOLD)
    assert types() == f"Input {expected}"
    after = caffepy.Net("out.prototxt", caffepy.TEST, weights="out.caffemodel")
    assert after.outputs == before.outputs
    for name, want in before.forward().items():
        assert_close(after.forward(x=before.blobs["x"].data)[name], want)


def test_folded_weights_follow_the_formula():
    net = saved(X, conv(), norm(options="eps: 0.25"), scale())
    call(FOLD.replace("out.caffemodel", "out.npz"))
    (weights, bias), (mean, variance, count), (gain, offset) = (
        [x.data for x in blobs] for blobs in net.params.values()
    )
    factor = gain / np.sqrt(variance / count + 0.25)
    folded = caffepy.Net("out.prototxt", caffepy.TEST, weights="out.npz").params["c"]
    assert_close(folded[0].data, weights * factor[:, None, None, None])
    assert_close(folded[1].data, (bias - mean / count) * factor + offset)


@pytest.mark.parametrize(("case", "name"), [("in-place", "c"), ("around-a-choice", "c"), ("around-a-choice", "d")])
def test_a_wrong_fold_writes_nothing(monkeypatch, case, name):
    saved(X, FOLDS[case][0])
    absorb = folding._absorb

    def faulty(spec, blobs, affine):
        return absorb(spec, blobs, affine._replace(gain=affine.gain * (1.02 if spec.name == name else 1)))

    monkeypatch.setattr(folding, "_absorb", faulty)
    assert f'folding would change "{name}"' in call(FOLD, 1).stderr
    assert not list(Path().glob("*out.*"))


def test_in_place_and_never_damaged():
    before = saved("# mine\n", X, conv(), norm(), layer("ReLU", "r", "c", "# kept\n"))
    originals = {name: Path(name).read_bytes() for name in ("in.prototxt", "in.caffemodel")}
    os.mkdir("folder")
    for outputs in (
        "in.prototxt --weights-out folder",
        "in.caffemodel --weights-out w",
        "o --weights-out in.prototxt",
        "o --weights-out o",
    ):
        call(f"convert net in.prototxt --fold -w in.caffemodel {outputs}", 1)
        assert originals == {name: Path(name).read_bytes() for name in originals}
    call(FOLD.replace("out.", "in."))
    assert "# mine" in Path("in.prototxt").read_text() and "# kept" in Path("in.prototxt").read_text()
    after = caffepy.Net("in.prototxt", caffepy.TEST, weights="in.caffemodel")
    assert_close(after.forward(x=before.blobs["x"].data)["r"], before.forward()["r"])


def test_folding_needs_all_weights():
    saved(X, conv())
    Path("in.prototxt").write_text(X + conv() + norm())
    assert "no weights for these layers: norm_c" in call(FOLD, 1).stderr


@pytest.mark.parametrize("flags", ["", "--deploy"])
def test_folding_a_training_net(flags):
    before = saved(NET.replace("mirror: true", "").replace("rand_skip: 9", ""))
    call(f"{FOLD} {flags}")
    after = caffepy.Net("out.prototxt", caffepy.TEST, weights="out.caffemodel")
    before.forward()
    assert "BatchNorm" not in types()
    assert_close(
        after.infer({"data": before.blobs["data"].data} if flags else {}, ["fc"])["fc"], before.blobs["fc"].data
    )


def deployed(text, flags=""):
    Path("in.prototxt").write_text(text)
    result = call(f"convert net in.prototxt out.prototxt --deploy {flags}")
    net = caffepy.Net("out.prototxt", caffepy.TEST)
    return net, {name: net.blobs[name].shape for name in (*net.inputs, *net.outputs)}, result.stderr


def test_deploy_net_predicts_what_the_loss_saw():
    extras = layer("Accuracy", "a", "fc label", "include { phase: TEST }") + layer(
        "ReLU", "t", "fc", "include { phase: TRAIN }"
    )
    before = saved(NET, extras)
    net, shapes, notes = deployed(NET + extras, "-w in.caffemodel")
    assert shapes == {"data": (1, 2, 6, 6), "prob": (1, 3)} and "--scale 0.01" in notes
    net.copy_from("in.caffemodel")
    before.forward()
    chances = np.exp(before.blobs["fc"].data)
    assert_close(net.infer({"data": before.blobs["data"].data})["prob"], chances / chances.sum(1, keepdims=True))


TRAIN_ONLY = "include { phase: TRAIN }"
SOFTMAX = layer("SoftmaxWithLoss", "loss", "c label")
DEPLOYS = {
    "loss-in-train-only": (product() + layer("SoftmaxWithLoss", "l", "c label", TRAIN_ONLY), "InnerProduct Softmax"),
    "softmax-is-there": (product() + layer("Softmax", "p", "c") + SOFTMAX, "InnerProduct Softmax"),
    "sigmoid": (product() + layer("SigmoidCrossEntropyLoss", "l", "c label"), "InnerProduct Sigmoid"),
    "target-first": (layer("Flatten", "f", "label") + product() + layer("EuclideanLoss", "l", "f c"), "InnerProduct"),
    "autoencoder": (layer("Flatten", "f", "x") + product() + layer("EuclideanLoss", "l", "c f"), "InnerProduct"),
    "auxiliary-head": (
        product("b")
        + layer("SoftmaxWithLoss", "l", "b label", "loss_weight: 0.3")
        + layer("Accuracy", "a", "b label")
        + product()
        + SOFTMAX,
        "InnerProduct Softmax",
    ),
    "own-metric": (
        product() + SOFTMAX + layer("Scale", "m", "c label", "scale_param { axis: 0 }"),
        "InnerProduct Softmax",
    ),
    "further-output": (product() + SOFTMAX + layer("ArgMax", "m", "c"), "InnerProduct Softmax ArgMax"),
    "no-loss": (product() + layer("Silence", "s", "label", tops=""), "InnerProduct"),
}


@pytest.mark.parametrize(("text", "expected"), DEPLOYS.values(), ids=DEPLOYS)
def test_deploy_keeps_the_predictions(text, expected):
    net, _, _ = deployed(LABELLED + text)
    assert types() == f"Input {expected}" and net.inputs == ["x"]


def test_deploy_keeps_a_batch_that_the_net_is_built_around():
    _, shapes, _ = deployed(
        LABELLED + layer("Reshape", "r", "x", "reshape_param { shape { dim: [4, -1] } }") + product("c", "r") + SOFTMAX
    )
    assert shapes == {"x": (4, 2, 8, 8), "prob": (4, 4)}


def test_deploy_uses_stored_statistics():
    net, _, _ = deployed(LABELLED + product() + norm(options="use_global_stats: false") + SOFTMAX)
    assert net.layer_dict["norm_c"].spec.batch_norm_param.use_global_stats


@pytest.mark.parametrize(
    ("kind", "fields", "flags", "shape"),
    [
        ("Data", "transform_param { crop_size: 7 mean_value: [1, 2] }", "", (1, 2, 7, 7)),
        ("ImageData", "image_data_param { new_height: 5 new_width: 6 is_color: false }", "", (1, 1, 5, 6)),
        ("MemoryData", "memory_data_param { batch_size: 9 channels: 2 height: 3 width: 4 }", "", (1, 2, 3, 4)),
        ("AnnotatedData", "transform_param { resize_param { height: 8 width: 9 } }", "", (1, 3, 8, 9)),
        ("DummyData", "dummy_data_param { shape { dim: [5, 2, 3, 3] } shape { dim: 5 } }", "", (1, 2, 3, 3)),
        ("Python", 'python_param { module: "absent" }', "--input-shape 3x2x4x4", (3, 2, 4, 4)),
    ],
)
def test_input_shape_without_the_data(kind, fields, flags, shape):
    _, shapes, _ = deployed(layer(kind, "d", "", f"{fields} {TRAIN_ONLY}", tops="data label") + BODY, flags)
    assert shapes["data"] == shape


@pytest.mark.parametrize(
    ("flags", "status", "text"),
    [
        ("--deploy", 1, "--input-shape x="),
        ("--deploy --input-shape y=1x2", 1, 'no input "y"'),
        ("--deploy --input-shape 1x0", 2, "must be like"),
        ("--fold -w a", 2, "--weights-out"),
        ("--stage a", 2, "need --deploy"),
    ],
)
def test_faults(flags, status, text):
    Path("in.prototxt").write_text(LABELLED.replace('"db"', '"absent"') + product() + SOFTMAX)
    assert text in call(f"convert net in.prototxt out.prototxt {flags}", status).stderr
    assert not Path("out.prototxt").exists()


@pytest.mark.parametrize("flags", ["", "--deploy"])
def test_derived_offsets_are_spelt(flags):
    """A 3x3 kernel with a border of 5 moves each pixel by 4."""
    Path("in.prototxt").write_text(
        'input: "x" input_dim: [1, 1, 6, 6] '
        'layers { type: CONVOLUTION bottom: "x" top: "c" convolution_param { num_output: 1 kernel_size: 3 pad: 5 } } '
        'layers { type: CROP bottom: "c" bottom: "x" top: "y" }'
    )
    call(f"convert net in.prototxt out.prototxt {flags}")
    assert "crop_param { axis: 2 offset: 4 offset: 4 }" in " ".join(Path("out.prototxt").read_text().split())


def test_layers_in_a_list():
    Path("in.prototxt").write_text('input: "x" input_dim: [1, 1, 1, 1] layers: [{ type: RELU bottom: "x" top: "y" }]')
    call("convert net in.prototxt out.prototxt")
    assert types() == "Input ReLU" and "layers" not in Path("out.prototxt").read_text()


@needs_public
@pytest.mark.parametrize(
    ("training", "published"),
    [("googlenet_train_val", "googlenet"), ("alexnet_train_val", "alexnet"), ("vgg_ssd300_train", "vgg_ssd300")],
)
def test_deploy_nets_have_the_layers_of_the_published_ones(training, published):
    call(f"convert net {PUBLIC}/prototxt/{training}.prototxt out.prototxt --deploy")
    ours, theirs = (
        [(x.type, x.bottom, x.top, [shape.dim[1:] for shape in x.input_param.shape]) for x in read_net(path).net.layer]
        for path in ("out.prototxt", PUBLIC / f"prototxt/{published}.prototxt")
    )
    assert ours == theirs
