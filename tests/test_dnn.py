"""`caffepy.dnn`, against what OpenCV 4.14 gave for the same scripts. A stand-in plays OpenCV 5."""

import pickle
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from dnn_scripts import (
    CLASSIFIER,
    CLASSIFIER_WEIGHTS,
    DATA,
    RECORDED,
    SCRIPTS,
    CentredCrop,
    caffemodel,
    classifier,
    conv,
    normal,
    read,
    results,
)
from support import PUBLIC, ROOT, assert_close, layer, needs_public, run_python

import caffepy
from caffepy import dnn, settings
from caffepy.backends import devices
from caffepy.dnn import custom

MODELS = "Model", "ClassificationModel", "DetectionModel", "KeypointsModel", "SegmentationModel"


def blob_from_image(picture, options):
    assert options.size == picture.shape[1::-1]
    picture = picture[..., ::-1] if options.swapRB else picture
    return ((picture - options.mean[:3]) * options.scalefactor[:3]).transpose(2, 0, 1)[None].astype(np.float32)


@pytest.fixture
def cv2(monkeypatch):
    """What the adapter touches of OpenCV 5, after `install()`."""
    types = []
    module = SimpleNamespace(
        error=type("error", (Exception,), {}),
        getNumThreads=lambda: 2,
        getTickFrequency=lambda: 1e9,
        types=types,
        dnn_registerLayer=lambda name, _: types.append(name),
        dnn_unregisterLayer=types.remove,
        dnn=SimpleNamespace(
            readNet=lambda *arguments, **keywords: "OpenCV's net",
            Image2BlobParams=SimpleNamespace,
            blobFromImageWithParams=blob_from_image,
            DNN_PMODE_NULL=0,
            **{name: type(name, (), {"__init__": lambda *_: None}) for name in MODELS},
        ),
    )
    monkeypatch.setitem(sys.modules, "cv2", module)
    monkeypatch.setattr(custom, "registered", {})
    dnn.install()
    return module


@pytest.fixture
def files(tmp_path):
    paths = tmp_path / "deploy.prototxt", tmp_path / "net.caffemodel"
    paths[0].write_text(CLASSIFIER)
    paths[1].write_bytes(caffemodel(*CLASSIFIER_WEIGHTS))
    return paths


def recorded(name):
    with np.load(RECORDED) as archive:
        return {key: archive[key] for key in archive if key.startswith(f"{name}/")}


def check_script(name, cv2):
    got, want = results(name, cv2), recorded(name)
    assert got.keys() == want.keys()
    for key, array in want.items():
        assert (got[key].dtype, got[key].shape) == (array.dtype, array.shape), key
        if array.dtype.kind == "f":
            assert_close(got[key], array, what=key)
        else:
            np.testing.assert_array_equal(got[key], array, key)


def check_classifies(net):
    net.setInput(normal(1, 3, 8, 8))
    assert_close(net.forward(), recorded("outputs_by_layer")["outputs_by_layer/7"])


@pytest.mark.parametrize("name", SCRIPTS)
def test_script_keeps_its_results(name, cv2):
    check_script(name, cv2)


@needs_public
@pytest.mark.parametrize("name", ["wechat_qr_detect", "yuface_v1"])
def test_published_detector(name):
    folder = PUBLIC / "models" / name
    net, case = dnn.readNet(folder / "net.prototxt", folder / "weights.caffemodel"), np.load(folder / "expected.npz")
    net.setInput(case["in/data"])
    rows = net.forward()[0, 0]
    want = next(case[key] for key in case if key.startswith("out/detection"))[0, 0]
    assert_close(rows[: len(want)], want[np.argsort(-want[:, 2], kind="stable")], 1e-4)
    assert not rows[len(want) :].any()


def test_the_lines_in_the_docs(cv2, files, monkeypatch):
    monkeypatch.chdir(files[0].parent)
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "opencv.md").read_text(), re.DOTALL)[1]
    cv2.dnn.blobFromImage = lambda image, *_: image
    exec(code, names := {"image": normal(1, 3, 8, 8)})
    assert_close(names["output"], recorded("outputs_by_layer")["outputs_by_layer/7"])


def test_it_works_without_opencv(files):
    code = f"""
import sys, numpy, caffepy.dnn
net = caffepy.dnn.readNetFromCaffe(*{[*map(str, files)]})
assert "cv2" not in sys.modules
sys.modules["cv2"] = None
net.setInput(numpy.zeros((1, 3, 8, 8)))
print(net.forward().shape)
try:
    caffepy.dnn.install()
except caffepy.Error as error:
    print(error)
"""
    assert run_python(code).startswith("(1, 5)\ninstall() needs OpenCV")


def test_ways_to_read(cv2, files):
    text, weights = files
    odd = text.with_name("deploy.prototxt.txt")
    odd.write_bytes(b"\xef\xbb\xbf" + text.read_bytes().replace(b"\n", b"\r\n"))
    buffer = bytearray(weights.read_bytes())
    nets = [
        cv2.dnn.readNetFromCaffe(prototxt=str(odd), caffeModel=weights),
        cv2.dnn.readNetFromCaffe(bufferProto=odd.read_bytes(), bufferModel=buffer),
        cv2.dnn.readNet(odd, weights),
        cv2.dnn.readNet(model=weights, config=odd),
        cv2.dnn.readNet("caffe", buffer, np.fromfile(text, np.uint8)),
        cv2.dnn.readNet(weights.rename(weights.with_suffix(".bin")), odd, "Caffe"),
    ]
    buffer[:] = bytes(len(buffer))
    for net in nets:
        check_classifies(net)


def test_other_formats_stay_with_opencv(cv2, files):
    dnn.install()
    assert cv2.dnn.readNet("net.onnx") == cv2.dnn.readNet("onnx", np.zeros(4, np.uint8)) == "OpenCV's net"
    assert isinstance(cv2.dnn.DetectionModel("net.onnx"), cv2.dnn.DetectionModel)
    assert isinstance(cv2.dnn_ClassificationModel(*files), dnn.ClassificationModel)
    extended = type("Extended", (cv2.dnn.Model,), {})
    assert type(extended("net.onnx")) is extended
    for _ in range(2):
        cv2.dnn_registerLayer("Crop", CentredCrop)
    cv2.dnn_unregisterLayer("ReLU")
    assert cv2.types == ["Crop"]


def run(net, *names, shape=(1, 3, 8, 8)):
    net.setInput(normal(*shape))
    return net.forward(*names)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda cv2: cv2.dnn.readNetFromCaffe("absent.prototxt"), "cannot read absent.prototxt"),
        (lambda cv2: cv2.dnn.readNetFromCaffe(3), "must be a path, bytes or an array"),
        (lambda cv2: cv2.dnn.readNet("net.caffemodel"), "needs the prototxt too"),
        (lambda cv2: cv2.dnn.readNetFromCaffe(CLASSIFIER.encode(), caffemodel(*CLASSIFIER_WEIGHTS)[:-9]), "truncated"),
        (lambda cv2: read(cv2, DATA, "layer { odd_param { a: 1"), "expected the rest of odd_param"),
        (lambda cv2: read(cv2, DATA, layer("ReLU", "a", "data")[:-2], DATA), "a `}` is missing"),
        (lambda cv2: read(cv2, DATA, layer("ReLU", "relu", "date")), 'did you mean "data"'),
        (lambda cv2: classifier(cv2).forward(), 'the input "data" has not been set'),
        (lambda cv2: classifier(cv2).setInput(normal(1, 3), "image"), 'no input "image"'),
        (lambda cv2: classifier(cv2).setInput(None), "must be an array of numbers, got NoneType"),
        (lambda cv2: classifier(cv2).setInput(np.zeros((0, 3, 8, 8))), "is empty"),
        (lambda cv2: classifier(cv2).getLayer(-1), "no layer with the id -1"),
        (lambda cv2: classifier(cv2).getParam("conv", 2), "has 2 blobs"),
        (lambda cv2: classifier(cv2).getFLOPS((1, 3, -8, 8)), "is not a shape"),
        (lambda cv2: run(classifier(cv2), "prob"), 'a blob, which the layer "softmax" makes'),
        (lambda cv2: run(classifier(cv2), shape=(1, 3, 12, 12)), "where the prototxt has (1, 3, 8, 8)"),
        (lambda cv2: run(read(cv2, CLASSIFIER)), "no weights for the layers conv, prelu, fc"),
        (lambda cv2: run(read(cv2, DATA, layer("Odd", "odd", "data"))), "see caffepy.dnn.registerLayer"),
        (lambda cv2: run(read(cv2, DATA, conv("conv", "data", 4, 3, 'pad_mode: "SAME"'))), "pad_mode is an option"),
        (lambda cv2: dnn.Net().forward(), "has no layers"),
        (lambda cv2: cv2.dnn_registerLayer("Odd", int), "needs the methods"),
        (lambda cv2: cv2.dnn.DetectionModel(classifier(cv2)).detect(None), "ends with DetectionOutput"),
    ],
)
def test_failures_are_opencvs_and_ours(cv2, action, message):
    with pytest.raises(cv2.error, match=re.escape(message)) as caught:
        action(cv2)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert isinstance(error, caffepy.Error)
        assert isinstance(error, cv2.error)
        assert message in error.msg


@pytest.mark.parametrize("sizes", [(12, 8), (8, 12)])
def test_early_layers_take_sizes_that_later_ones_refuse(cv2, sizes):
    net = classifier(cv2)
    for size in sizes:
        assert run(net, "conv", shape=(1, 3, size, size)).shape == (1, 4, size - 2, size - 2)
    with pytest.raises(cv2.error, match='layer "fc"'):
        run(net, shape=(1, 3, 12, 12))
    check_classifies(net)


def test_blobs_can_be_set_after_a_pass(cv2):
    net = classifier(cv2)
    before, (weights, bias) = run(net, "conv"), net.getLayer("conv").blobs
    weights *= 2
    np.testing.assert_array_equal(net.forward("conv"), before)
    net.getLayer("conv").blobs = [weights]
    weights[...] = 0
    assert_close(net.forward("conv"), 2 * (before - bias[:, :, None]))


def test_a_convolution_answers_to_both_its_names(cv2):
    text = layer("Convolution", "conv", "data", "convolution_param { num_output: 4 kernel_size: 3 }", "features")
    net = read(cv2, DATA, text, weights=CLASSIFIER_WEIGHTS)
    np.testing.assert_array_equal(run(net, "conv"), net.forward("features"))


def test_axpy_scales_its_second_bottom(cv2):
    """OpenCV 4.14 has the same two layers, but scales the third."""
    net = read(cv2, 'input: ["a", "x", "b"]', layer("Axpy", "sum", "a x b"))
    a, x, b = arrays = normal(2, 3, 1, 1), normal(2, 3, 4, 5), normal(2, 3, 4, 5, seed=1)
    for array, name in zip(arrays, "axb", strict=True):
        net.setInput(array, name)
    assert net.getLayerNames() == ("sum/scale", "sum")
    assert_close(net.forward(), a * x + b)


def test_rules_count_in_a_net_that_opencv_cannot_run(cv2):
    doubled = layer("Power", "double", "data", "power_param { scale: 2 } include { phase: TRAIN }", "data")
    loss = layer("EuclideanLoss", "loss", "out target", "include { phase: TRAIN }")
    net = read(cv2, DATA, doubled, layer("AbsVal", "out", "data"), loss)
    np.testing.assert_array_equal(run(net), np.abs(normal(1, 3, 8, 8)))


def test_a_model_runs_only_the_python_that_was_registered(cv2, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "bundled_layer.py").write_text("raise SystemExit('imported')")
    net = read(cv2, DATA, layer("Python", "py", "data data", 'python_param { module: "bundled_layer" layer: "Any" }'))
    for action in (run, lambda net: net.getFLOPS((1, 3, 8, 8))):
        with pytest.raises(cv2.error, match='give registerLayer a class for the type "Python"'):
            action(net)
    dnn.registerLayer("Python", CentredCrop)
    np.testing.assert_array_equal(run(net), normal(1, 3, 8, 8))


@pytest.mark.parametrize(
    ("method", "result", "message"),
    [
        ("getMemoryShapes", [1, 3, 8, 8], "must return a list of 1 shapes"),
        ("forward", np.zeros((1, 3, 8, 8)), "must return a list of 1 arrays"),
        ("forward", [np.zeros((1, 3, 1, 1))], "but getMemoryShapes said"),
    ],
)
def test_a_custom_layer_is_checked(cv2, method, result, message):
    dnn.registerLayer("Crop", type("Faulty", (CentredCrop,), {method: lambda *_: result}))
    with pytest.raises(cv2.error, match=f'layer "crop": .*{message}'):
        run(read(cv2, DATA, layer("Crop", "crop", "data data")))


def test_profile(cv2):
    net = classifier(cv2)
    assert net.getPerfProfile()[0] == 0
    run(net, "pool")
    ticks, by_layer = net.getPerfProfile()
    assert ticks == pytest.approx(by_layer.sum())
    assert by_layer.argmax() == 0
    assert (by_layer > 0).tolist() == [True] * 3 + [False] * 4


def test_dump(cv2, tmp_path):
    read(cv2, DATA, layer("ReLU", 'a\\"b', "data")).dumpToFile(tmp_path / "net.dot")
    assert '1 [label="a\\"b\\nReLU" shape=box]\n\t0 -> 1' in Path(tmp_path, "net.dot").read_text()


def test_cuda_target_without_a_gpu(cv2, monkeypatch):
    monkeypatch.setattr(devices, "obstacle", lambda: caffepy.DeviceError("there is no GPU"))
    net = classifier(cv2)
    net.setPreferableBackend(dnn.DNN_BACKEND_CUDA)
    with pytest.warns(UserWarning, match="runs on the CPU: there is no GPU") as warned:
        net.setPreferableTarget(dnn.DNN_TARGET_CUDA_FP16)
    assert warned[0].filename == __file__
    check_classifies(net)


def test_cuda_targets(gpu, cv2, monkeypatch):
    check_script("detections_padded", cv2)
    monkeypatch.setattr(settings, "default_device", "cpu")
    net = classifier(cv2)
    run(net, shape=(2, 3, 8, 8))
    for target, precision, tolerance in ((dnn.DNN_TARGET_CUDA, "fp32", 1e-5), (dnn.DNN_TARGET_CUDA_FP16, "fp16", 1e-2)):
        net.setPreferableTarget(target)
        assert_close(net.forward(), recorded("outputs_by_layer")["outputs_by_layer/8"], tolerance)
        assert net._runner.net.settings[1:] == (precision, "cuda:0")
        assert_close(run(net), recorded("outputs_by_layer")["outputs_by_layer/7"], tolerance)
        run(net, shape=(2, 3, 8, 8))
