"""`caffepy prune --channels`. The narrowed net must equal the original with the missing weights set to zero."""

import json
from pathlib import Path

import numpy as np
import pytest
from prune_support import conv, dense, in_place, normalised, prune, save_model, stored
from support import PUBLIC, ROOT, assert_close, call, layer, needs_public, source

import caffepy
from caffepy.formats import definitions, weightsfile
from caffepy.formats.netfile import read_net

LINEAR = (
    "Convolution",
    "DepthwiseConvolution",
    "Deconvolution",
    "InnerProduct",
    "ConvolutionDepthwise",
    "Convolution3D",
)
START = source("x", 2, 3, 6, 6) + conv("a", "x", 8)
GLOBAL_POOL = "pooling_param { pool: AVE global_pooling: true }"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_equals_silenced(net="net.prototxt", weights="in.caffemodel", narrowed="out.prototxt", **state):
    """Random weights are distinct, so their values tell which of them were kept."""
    old = caffepy.Net(net, weights=weights, precision="fp64", **state)
    new = caffepy.Net(narrowed, weights="out.caffemodel", precision="fp64", **state)
    for name, blobs in old.params.items():
        if old.layer_dict[name].type in LINEAR:
            blobs[0].data[...] *= np.isin(blobs[0].data, new.params[name][0].data)
    random = np.random.default_rng(0)
    inputs = {name: random.random(old.blobs[name].shape) for name in old.inputs}
    want, got = old.infer(inputs), new.infer(inputs)
    assert want.keys() == got.keys()
    for name in want:
        assert np.abs(want[name]).max() > 0
        assert_close(got[name], want[name], what=name)
    return new


def widths(net):
    return {
        name: net.blobs[context.spec.top[0]].shape[context.spec.inner_product_param.axis]
        for name, context in net.layer_dict.items()
        if context.type in LINEAR and name != "z"
    }


def end(bottom):
    return conv("z", bottom, 3)


NETS = {
    "normalisation-and-slopes": (
        [normalised("a"), in_place("PReLU", "a"), in_place("Bias", "a"), in_place("Sigmoid", "a"), end("a")],
        {"a": 4},
    ),
    "one-weight-for-all-channels": (
        [
            in_place("PReLU", "a", "prelu_param { channel_shared: true }"),
            in_place("Scale", "a", "scale_param { num_axes: 0 }"),
            end("a"),
        ],
        {"a": 4},
    ),
    "inner-products": (
        [dense("b", "a", 10), in_place("ReLU", "b"), dense("c", "b", 6, "transpose: true"), dense("z", "c", 3)],
        {"a": 4, "b": 5, "c": 3},
    ),
    "flatten": ([layer("Flatten", "f", "a"), normalised("f"), dense("z", "f", 3)], {"a": 4}),
    "reshape-that-flattens": (
        [layer("Reshape", "f", "a", "reshape_param { shape { dim: [0, -1, 1, 1] } }"), end("f")],
        {"a": 4},
    ),
    "residual": (
        [conv("b", "a", 6), conv("c", "b", 8), layer("Eltwise", "s", "a c"), end("s")],
        {"a": 4, "b": 3, "c": 4},
    ),
    "inception": (
        [conv("b", "a", 4), conv("c", "a", 6), layer("Concat", "j", "b x a c b"), normalised("j"), end("j")],
        {"a": 4, "b": 2, "c": 3},
    ),
    "concat-on-another-axis": (
        [conv("b", "x", 8), layer("Concat", "j", "a b", "concat_param { axis: 2 }"), end("j")],
        {"a": 4, "b": 4},
    ),
    "sum-with-a-concat": (
        [conv("b", "x", 2), conv("c", "x", 6), layer("Concat", "j", "b c"), layer("Eltwise", "s", "a j"), end("s")],
        {"a": 4, "b": 1, "c": 3},
    ),
    "depthwise": ([conv("b", "a", 8, "kernel_size: 3 group: 8"), normalised("b"), end("b")], {"a": 4, "b": 4}),
    "depthwise-multiplier": (
        [conv("b", "a", 24, "kernel_size: 3 group: 8", "DepthwiseConvolution"), end("b")],
        {"a": 4, "b": 12},
    ),
    "groups": ([conv("b", "a", 12, "kernel_size: 3 group: 2"), end("b")], {"a": 4, "b": 6}),
    "deconvolutions": (
        [
            conv("b", "a", 12, "kernel_size: 2 stride: 2 group: 2", "Deconvolution"),
            conv("c", "b", 24, "kernel_size: 2 group: 12", "Deconvolution"),
            end("c"),
        ],
        {"a": 4, "b": 6, "c": 12},
    ),
    "squeeze-and-excitation": (
        [
            layer("Pooling", "p", "a", GLOBAL_POOL),
            dense("b", "p", 4),
            dense("c", "b", 8),
            layer("Scale", "s", "a c", "scale_param { axis: 0 }"),
            layer("Axpy", "t", "c a s"),
            end("t"),
        ],
        {"a": 4, "b": 2, "c": 4},
    ),
    "slice-points": (
        [
            layer("Slice", "s", "a", "slice_param { slice_point: [2, 6] }", "p q r"),
            layer("Concat", "j", "r p"),
            conv("y", "q", 1),
            end("j"),
        ],
        {"a": 4, "y": 1},
    ),
    "max-feature-map": (
        [
            layer("Slice", "s", "a", tops="p q"),
            layer("Eltwise", "m", "p q", "eltwise_param { operation: MAX }"),
            end("m"),
        ],
        {"a": 4},
    ),
    "readers-of-the-shape-alone": (
        [
            conv("b", "x", 6, "kernel_size: 3"),
            layer("Crop", "c", "a b"),
            layer("PriorBox", "p", "b x", "prior_box_param { min_size: 2 }"),
            end("c"),
        ],
        {"a": 4, "b": 3},
    ),
    "shared-weights": (
        [conv(name, bottom, 8, more='param { name: "w" }') for name, bottom in ("ba", "cb")] + [end("c")],
        {"a": 4, "b": 4, "c": 4},
    ),
    "tied-autoencoder": (
        [
            conv("b", "a", 6, more='param { name: "w" }'),
            conv("c", "b", 8, kind="Deconvolution", more='param { name: "w" }'),
            end("c"),
        ],
        {"a": 4, "b": 3, "c": 4},
    ),
    "depthwise-that-takes-its-size-from-the-input": (
        [
            conv("b", "a", 99, kind="ConvolutionDepthwise"),
            layer("ConvolutionDepthwise", "c", "b", "convolution_param { kernel_size: 3 }"),
            in_place("ReLU6", "c"),
            end("c"),
        ],
        {"a": 4, "b": 4, "c": 4},
    ),
    "unshared-biases": (
        [
            conv("b", "a", 6, "kernel_size: 1 shared_bias: false"),
            conv("c", "b", 4, "kernel_size: 2 shared_bias: false", "Deconvolution"),
            end("c"),
        ],
        {"a": 4, "b": 3, "c": 2},
    ),
    "both-bns-and-resizing": (
        [
            layer("BN", "segnet", "a", "bn_param { bn_mode: INFERENCE }"),
            layer("BN", "batch", "segnet"),
            layer("BN", "pspnet", "batch", "bn_param { frozen: true }"),
            layer("Interp", "i", "pspnet", "interp_param { zoom_factor: 2 }"),
            layer("Upsample", "u", "i", "upsample_param { scale: 2 }"),
            end("u"),
        ],
        {"a": 4},
    ),
    "unpooling": (
        [
            layer("Pooling", "p", "a", "pooling_param { kernel_size: 2 stride: 2 }", "p mask"),
            conv("b", "p", 6),
            conv("c", "b", 8),
            layer("Upsample", "u", "c mask"),
            end("u"),
        ],
        {"a": 4, "b": 3, "c": 4},
    ),
    "shuffle": (
        [
            conv("b", "a", 12, "kernel_size: 1 group: 2"),
            layer("ShuffleChannel", "s", "b", "shuffle_channel_param { group: 3 }"),
            normalised("s"),
            conv("c", "s", 12, kind="ConvolutionDepthwise"),
            conv("d", "c", 4, "kernel_size: 1 group: 2"),
            end("d"),
        ],
        {"a": 4, "b": 6, "c": 6, "d": 2},
    ),
    "three-dimensions": (
        [
            layer("Reshape", "r", "a", "reshape_param { shape { dim: [0, 0, 4, 3, 3] } }"),
            layer("Convolution3D", "b", "r", "convolution3d_param { num_output: 6 kernel_size: 1 kernel_depth: 2 }"),
            layer("Pooling3D", "p", "b", "pooling3d_param { kernel_size: 2 kernel_depth: 1 }"),
            conv("c", "p", 4, "kernel_size: 1 kernel_depth: 2 group: 1", "Convolution3D"),
            layer("Pooling", "q", "c", "pooling_param { kernel_size: 2 }"),
            dense("z", "q", 3),
        ],
        {"a": 4, "b": 3, "c": 2},
    ),
    "regions": (
        [
            source("regions", 3, 5),
            layer("Power", "whole", "regions", "power_param { scale: 0 }"),
            layer("ROIPooling", "p", "a whole", "roi_pooling_param { pooled_h: 2 pooled_w: 2 }"),
            dense("z", "p", 3),
        ],
        {"a": 4},
    ),
    "two-bottoms": (
        [conv("b", "x", 8), conv("c", "a b", 4, tops="p q"), conv("y", "p", 1), end("q")],
        {"a": 4, "b": 4, "c": 2, "y": 1},
    ),
}


@pytest.mark.parametrize(("pieces", "expected"), NETS.values(), ids=NETS)
def test_channels_go_through(pieces, expected):
    net = save_model(START, *pieces)
    for variance in net.params.get("pspnet", [])[3:]:
        variance.data = np.abs(variance.data)
    net.save("in.caffemodel")
    prune("--channels 0.5 --net net.prototxt --no-measure")
    assert widths(assert_equals_silenced()) == expected


OBSTACLES = {
    "mixes its channels": [layer("LRN", "n", "a"), end("n")],
    'Softmax layer "n"': [layer("Softmax", "n", "a"), end("n")],
    'Normalize layer "n"': [layer("Normalize", "n", "a"), end("n")],
    'Permute layer "n"': [layer("Permute", "n", "a", "permute_param { order: [0, 2, 3, 1] }"), end("n")],
    'Reshape layer "n"': [layer("Reshape", "n", "a", "reshape_param { shape { dim: [0, -1, 12, 12] } }"), end("n")],
    'Scale layer "a_Scale"': [in_place("Scale", "a", "scale_param { num_axes: -1 }"), end("a")],
    'InnerProduct layer "z"': [dense("z", "a", 3, "axis: 2")],
    'Concat layer "j"': [
        layer("Flatten", "f", "a"),
        layer("Flatten", "g", "x"),
        layer("Concat", "j", "f g"),
        dense("z", "j", 2),
    ],
    'Reorg layer "n"': [layer("Reorg", "n", "a", "reorg_param { stride: 2 }"), end("n")],
    "an output": [in_place("ReLU", "a")],
    "the loss": [layer("ReLU", "r", "a", "loss_weight: 1"), end("r")],
    "the net's input": [source("y", 2, 8, 6, 6), layer("Eltwise", "s", "a y"), end("s")],
    'groups of "z"': [
        source("y", 2, 8, 6, 6),
        layer("Concat", "j", "a y"),
        conv("z", "j", 2, "kernel_size: 1 group: 2"),
    ],
    "shared with a layer of another shape": [
        conv("z", "a", 3, "kernel_size: 1", more='param { name: "w" }'),
        layer("Parameter", "p", "", 'param { name: "w" } parameter_param { shape { dim: [3, 8, 1, 1] } }'),
    ],
}


@pytest.mark.parametrize(("reason", "pieces"), OBSTACLES.items(), ids=list(OBSTACLES))
def test_what_cannot_be_narrowed_is_left_and_reported(reason, pieces):
    save_model(START, *pieces)
    report = prune("--channels 0.5 --net net.prototxt --no-measure")
    assert reason in report["layers"][0]["left"]
    assert widths(assert_equals_silenced())["a"] == 8


def random_net(random):
    blobs, pieces = {"a": 8}, [START]
    for name in (f"n{number}" for number in range(14)):
        first = random.choice(list(blobs)[-4:])
        width, kind = blobs[first], random.integers(7)
        peers = [other for other in blobs if blobs[other] == width]
        if kind < 2:
            group = random.choice([size for size in (1, 1, 2, 4, width) if width % size == 0])
            width = group * random.integers(1, 3) if group > 4 else random.choice([8, 12])
            pieces += [conv(name, first, width, f"kernel_size: 1 group: {group}", LINEAR[2 * kind]), normalised(name)]
        elif kind == 2:
            pieces.append(layer("Eltwise", name, f"{first} {random.choice(peers)}"))
        elif kind == 3:
            second = random.choice(list(blobs))
            width += blobs[second]
            pieces.append(layer("Concat", name, f"{first} {second}"))
        elif kind == 4 and width > 1:
            width = random.integers(1, width)
            pieces.append(layer("Slice", name, first, f"slice_param {{ slice_point: {width} }}", f"{name} {name}r"))
            pieces.append(conv(f"{name}z", f"{name}r", 1))
        else:
            pieces.append(layer(random.choice(["PReLU", "TanH", "MVN", "LRN"], p=[0.4, 0.3, 0.2, 0.1]), name, first))
        blobs[name] = width
    return [*pieces, *(conv(f"{name}_end", name, 1) for name in blobs)]


def test_random_nets():
    removed = []
    for seed in range(15):
        random = np.random.default_rng(seed)
        save_model(*random_net(random), seed=seed)
        removed.append(
            prune(f"--channels {random.uniform(0.2, 0.9)} --net net.prototxt --no-measure")["total"]["removed"]
        )
        assert_equals_silenced()
    assert np.median(removed) > 0.3


@pytest.mark.parametrize("dead", ["filters", "gain", "readers", "on-this-data"])
def test_dead_channels_go_first(dead):
    net = save_model(START, normalised("a"), in_place("ReLU", "a"), end("a"))
    chosen = [1, 2, 5, 7]
    net.params["a_Scale"][1].data[...] = 1
    if dead == "readers":
        net.params["z"][0].data[:, chosen] *= 1e-4
    elif dead == "on-this-data":
        net.params["a_Scale"][1].data[chosen] = -100
    else:
        net.params["a" if dead == "filters" else "a_Scale"][0].data[chosen] = 0
    net.save("in.caffemodel")
    np.save("x.npy", np.random.default_rng(0).random((4, 3, 6, 6)))
    prune(f"--channels 0.5 --net net.prototxt {'x.npy' if dead == 'on-this-data' else '--no-measure'}")
    np.testing.assert_array_equal(stored("out.caffemodel")["a"][1], np.delete(net.params["a"][1].data, chosen))


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ("--exclude c", {"a": 8, "b": 3, "c": 8, "d": 8}),
        ("--exclude d", {"a": 8, "b": 3, "c": 8, "d": 8}),
        ("--include a", {"a": 8, "b": 6, "c": 8, "d": 8}),
        ("--include a,c", {"a": 4, "b": 6, "c": 4, "d": 4}),
    ],
)
def test_a_spared_layer_keeps_the_channels_that_are_tied_to_it(selection, expected):
    block = conv("b", "a", 6), conv("c", "b", 8), layer("Eltwise", "s", "a c")
    save_model(START, *block, conv("d", "s", 8, "kernel_size: 1 group: 8"), end("d"))
    prune(f"--channels 0.5 --net net.prototxt --no-measure {selection}")
    assert widths(assert_equals_silenced()) == expected


def test_every_phase_and_stage_is_narrowed_and_respected():
    save_model(
        START,
        conv("b", "a", 6),
        conv("c", "b", 4),
        conv("aux", "a", 2, more="include { phase: TRAIN }"),
        layer("LRN", "n", "b", 'include { stage: "one" stage: "two" min_level: 3 }'),
        end("c"),
        phase=caffepy.TRAIN,
    )
    prune("--channels 0.5 --net net.prototxt --no-measure")
    assert widths(assert_equals_silenced(phase=caffepy.TRAIN)) == {"a": 4, "b": 6, "c": 2, "aux": 2}
    assert_equals_silenced(stages=["one", "two"], level=3)


V1 = """# A comment with num_output: 8
input: "x" input_dim: 1 input_dim: 3 input_dim: 6 input_dim: 6
layers { name: "a" type: CONVOLUTION bottom: "x" top: "a" convolution_param { num_output:%d kernel_size: 3 } }
layers { name: "b" type: INNER_PRODUCT bottom: "a" top: "b" inner_product_param < num_output : %d > }  # hidden
layers { name: "z" type: INNER_PRODUCT bottom: "b" top: "z" inner_product_param { num_output: 0x8 } }
"""
V0 = """input: "x" input_dim: 1 input_dim: 3 input_dim: 6 input_dim: 6
layers { layer { name: "a" type: "conv" num_output: %d kernelsize: 3 } bottom: "x" top: "a" }
layers { layer { name: "b" type: "innerproduct" num_output: %d } bottom: "a" top: "b" }
layers { layer { name: "z" type: "innerproduct" num_output: 8 } bottom: "b" top: "z" }
"""


@pytest.mark.parametrize(("text", "schema"), [(V1, "current"), (V1, "v1"), (V0, "v0")])
def test_old_files_stay_as_they_were_written(text, schema):
    save_model(text % (8, 12))
    call(f"convert weights in.caffemodel in.caffemodel --schema {schema} --legacy-shapes")
    prune("--channels 0.25 --net net.prototxt --no-measure")
    assert Path("out.prototxt").read_text().partition("\n")[2] == text % (6, 9)
    assert_equals_silenced()
    assert stored("out.caffemodel")["b"][0].shape == (1, 1, 9, 6 * 16)
    specs = {spec.name: spec for spec in definitions.read(weightsfile.read("out.caffemodel").hollow())}
    assert (specs["a"].convolution_param.num_output, specs["b"].inner_product_param.num_output) == (6, 9)


def test_shared_weights_that_hdf5_stores_once():
    save_model(START, *NETS["shared-weights"][0]).save_hdf5("in.h5")
    prune("--channels 0.5 --net net.prototxt --no-measure", "in.h5", "out.h5")
    call("convert weights out.h5 out.caffemodel --net out.prototxt")
    assert widths(assert_equals_silenced()) == {"a": 4, "b": 4, "c": 4}


def test_the_training_and_the_deploy_net_are_narrowed_together(monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT / "models" / "fashion_lenet")
    arguments = "--channels 50% --net train.prototxt --net lenet.prototxt --calibrate --samples 512 --iterations 4"
    report = prune(arguments, "lenet.caffemodel", tmp_path / "small.caffemodel")
    assert report["nets"] == [str(tmp_path / "small.prototxt"), str(tmp_path / "small_lenet.prototxt")]
    assert report["total"]["multiply_adds"] == {"before": 2_293_000, "after": 646_500}
    accuracy = report["scores"]["accuracy"]
    tested = json.loads(call(f"test {tmp_path}/small.prototxt --iterations 4 --json").stdout)
    assert tested["accuracy"] == pytest.approx(accuracy["after"])
    assert accuracy["after"] > accuracy["before"] - 0.04
    # It still knows how pictures are prepared, and where the labels are.
    best = call(f"run {tmp_path}/small_lenet.prototxt samples/trouser.png --top 1")
    assert "Trouser" in best.stdout
    assert "times 0.00390625" in best.stderr


def test_a_net_whose_data_is_elsewhere():
    net = save_model(START, end("a"))
    data = layer("Data", "x", "", 'data_param { source: "gone" batch_size: 2 } transform_param { crop_size: 6 }')
    Path("net.prototxt").write_text(data + conv("a", "x", 8) + end("a") + layer("Unheard", "u", "z"))
    assert "--no-measure" in call("prune in.caffemodel -o out.caffemodel --channels 0.5 --net net.prototxt", 1).stderr
    report = prune("--channels 0.5 --net net.prototxt --no-measure")
    assert read_net("out.prototxt").net.layer[1].convolution_param.num_output == 4
    assert report["total"]["multiply_adds"]["before"] == 36 * sum(blobs[0].count for blobs in net.params.values())


def test_no_file_of_the_user_is_overwritten():
    save_model(START, end("a"))
    Path("mine.prototxt").write_text("mine")
    for stem, reason in (("net", "it is needed"), ("mine", "did not write it")):
        assert reason in call(f"prune in.caffemodel -o {stem}.caffemodel --channels 0.5 --net net.prototxt", 1).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["in.caffemodel", "mine.prototxt", "net.prototxt"]
    assert Path("mine.prototxt").read_text() == "mine"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (source("x", 2, 3, 6, 6) + conv("a", "x", 9) + end("a"), "num_output 9 does not fit"),
        (START + layer("Concat", "j", "a a") + end("j"), "gets 16 channels"),
        (START + end("nothing"), '"nothing" is not the top'),
        (source("x", 2, 3, 6, 6) + conv("other", "x", 8), "none of the layers"),
    ],
)
def test_a_net_that_the_weights_do_not_fit(text, message):
    save_model(START, end("a"))
    Path("net.prototxt").write_text(text)
    assert message in call("prune in.caffemodel -o out.npz --channels 0.5 --net net.prototxt --no-measure", 1).stderr


@needs_public
@pytest.mark.parametrize("name", ["mtcnn_rnet", "wechat_qr_sr", "wechat_qr_detect"])
def test_published_nets(name):
    net = save_model((PUBLIC / "models" / name / "net.prototxt").read_text().replace("dim: 384", "dim: 96"))
    for weights in (context.blobs[0].data for context in net.layers if context.type in LINEAR):
        values, counts = np.unique(weights, return_counts=True)
        weights[np.isin(weights, values[counts > 1])] = 0  # Among so many, some are not distinct.
    net.save("in.caffemodel")
    assert prune("--channels 0.3 --net net.prototxt --no-measure")["total"]["removed"] > 0.2
    assert_equals_silenced()
