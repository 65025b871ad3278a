"""What the recorded scripts cannot show: imports, the log, pycaffe's traps, and errors."""

import copy
import os
import pickle
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import ROOT, assert_close, build, layer, randomise, run_python, source

import caffe
import caffepy
from caffe import layers as L
from caffe import params as P

LENET = ROOT / "models" / "fashion_lenet"


def test_both_packages_give_the_same_objects(monkeypatch):
    monkeypatch.setattr(caffepy.Solver, "watcher_makers", [])
    for name in set(caffepy.__all__) - {"layers", "proto"}:
        assert getattr(caffe, name) is getattr(caffepy, name), name
    assert caffe.proto.caffe_pb2 is caffepy.proto.caffe_pb2
    assert caffepy.layers.Input().to_proto() == caffe.layers.Input().to_proto()
    assert (caffe.pycaffe.Net, caffe._caffe.Blob) == (caffepy.Net, caffepy.Blob)
    assert (caffe.classifier.Classifier, caffe.detector.Detector) == (caffepy.Classifier, caffepy.Detector)
    assert not hasattr(caffe, "set_phase_test")


def test_the_import_is_lazy_and_messages_bring_text_format():
    run_python(
        "import caffe\n"
        "assert not {'numpy', 'google.protobuf', 'PIL'} & sys.modules.keys()\n"
        "import google.protobuf as pb2\n"
        "from caffe.proto import caffe_pb2\n"
        "assert pb2.text_format.Merge('base_lr: 2', caffe_pb2.SolverParameter()).base_lr == 2\n"
        "from caffe import *\n"
        "assert NetSpec and io.Transformer and TEST == 1"
    )


@pytest.mark.parametrize("build", [None, b"\x7fELF libpython3.6m.so"], ids=["never built", "stale build"])
def test_a_dead_checkout_on_the_path_is_passed_over(tmp_path, build):
    package = tmp_path / "caffe" / "python" / "caffe"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("from .pycaffe import Net")
    (package / "pycaffe.py").write_text("from ._caffe import Net")
    (package / "io.py").write_text("import skimage")
    (package / "model_libs.py").write_text("from caffe import layers as L")
    if build:
        (package / "_caffe.so").write_bytes(build)
    start = f"import site; site.addpackage({str(ROOT / 'caffe')!r}, 'caffepy.pth', set())\n"
    check = "import caffe.io, caffepy\nassert caffe.io is caffepy.io and caffe.Blob is caffepy.Blob\n"
    run_python(f"{start}sys.path.insert(0, 'caffe/python')\n{check}from caffe.model_libs import L", cwd=tmp_path)
    run_python(start + check, cwd=tmp_path)  # Beside the checkout, whose root looks like a namespace package.
    (package / "_caffe.so").write_text("libboost_python{}{}.so".format(*sys.version_info))
    (package / "__init__.py").write_text("own = 1")
    run_python(f"{start}sys.path.insert(0, 'caffe/python')\nfrom caffe import own", cwd=tmp_path)


@pytest.fixture
def solver_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(caffepy.Solver, "watcher_makers", [])
    guess, target = L.DummyData(shape=[{"dim": [2, 3]}] * 2, data_filler={"value": 1}, ntop=2)
    net = L.EuclideanLoss(L.InnerProduct(guess, num_output=3), target).to_proto()
    options = caffe.proto.caffe_pb2.SolverParameter(net_param=net, base_lr=0.1, lr_policy="fixed", display=1)
    Path("solver.prototxt").write_text(str(options))
    return "solver.prototxt"


@pytest.mark.parametrize(
    ("start", "level", "logs"),
    [
        ("import caffe", "", True),
        ("import caffe", "2", False),
        ("import caffe; caffe.init_log(1)", "0", False),
        ("import caffe; caffe.Layer; import caffepy as caffe", "0", False),
        ("import caffepy as caffe; caffe.init_log(0, True)", "3", True),
    ],
)
def test_who_logs(solver_file, start, level, logs):
    command = [sys.executable, "-c", f"{start}; caffe.SGDSolver({solver_file!r}).step(1)"]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"GLOG_minloglevel": level})
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    lines = re.findall(r"^I\d{4} [\d:.]+ +\d+ \S+\] Iteration 0 \(.*\), loss = 1.5$", result.stderr, re.MULTILINE)
    assert len(lines) == 1 if logs else not result.stderr


def test_caffes_recipe_for_several_gpus_works_with_one(solver_file, capsys, monkeypatch):
    monkeypatch.delenv("GLOG_minloglevel", raising=False)
    plain, solver = caffepy.get_solver(solver_file), caffepy.get_solver(solver_file)
    caffe.set_solver_count(1), caffe.set_solver_rank(0), caffe.set_multiprocess(True)
    nccl, timer, seen = caffe.NCCL(solver, caffe.NCCL.new_uid()), caffe.Timer(), []
    nccl.bcast()
    solver.add_callback(nccl)
    solver.net.after_backward(nccl)
    solver.net.before_forward(seen.append)
    solver.net.after_backward(seen.append)
    timer.start()
    plain.step(2), solver.step(2), time.sleep(0.01)
    assert 10 <= timer.ms == timer.ms
    assert seen == [0, 1, 2, 2, 1, 0] * 2
    assert_close(solver.net.params["InnerProduct1"][0].data, plain.net.params["InnerProduct1"][0].data)
    caffe.log("two steps")
    assert capsys.readouterr().err.endswith("] two steps\n")
    with pytest.raises(caffepy.InputError, match="several GPUs"):
        caffe.set_solver_count(2)


def test_a_callback_can_change_what_the_next_layer_reads():
    net = randomise(build(source("x", 2, 3), layer("AbsVal", "a", "x"), layer("Power", "b", "a")))
    net.after_forward(lambda at: at == 1 and net.blobs["a"].data.fill(7))
    assert (net.forward()["b"] == 7).all()


def test_callbacks_change_no_result_of_layers_with_state():
    def gradients(watched):
        caffe.set_random_seed(1)
        chain = [layer(kind, kind, "fc", tops="fc") for kind in ("BatchNorm", "TanH", "Dropout")]
        first = layer("InnerProduct", "fc", "x", "inner_product_param { num_output: 3 }")
        net = randomise(build(source("x", 6, 3), first, *chain, layer("EuclideanLoss", "loss", "fc x"), phase=0))
        for hook in (net.before_forward, net.after_backward) if watched else ():
            hook(bool)
        for _ in range(2):
            net.forward(), net.backward()
        return np.concatenate([net.params["fc"][0].diff.ravel(), net.params["BatchNorm"][0].data])

    assert_close(gradients(True), gradients(False))


def test_preprocess_leaves_its_argument_alone():
    transformer = caffe.io.Transformer({"data": (1, 1, 2, 3)})
    transformer.set_raw_scale("data", 255)
    transformer.set_transpose("data", (2, 0, 1))
    transformer.set_mean("data", [5])
    image = np.ones((2, 3, 1), np.float32)
    prepared = transformer.preprocess("data", image)
    assert (image == 1).all()
    assert (prepared == 250).all()
    assert_close(transformer.deprocess("data", prepared[None]), image)


def test_a_mean_of_another_size_is_resized():
    transformer = caffe.io.Transformer({"data": (1, 3, 4, 5)})
    levels = np.array([104.0, 117, 123])[:, None, None]
    transformer.set_mean("data", np.ones((1, 3, 9, 9)) * levels)
    assert_close(transformer.mean["data"], np.ones((3, 4, 5)) * levels)


def test_load_image_turns_a_photograph_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("CMYK", (4, 2)).save(tmp_path / "a.jpg", exif=exif)
    with open(tmp_path / "a.jpg", "rb") as file:
        assert_close(caffe.io.load_image(file), np.ones((4, 2, 3)), 0.01)
    with pytest.raises(IOError, match=r"b\.jpg"):
        caffe.io.load_image(tmp_path / "b.jpg")


def test_net_spec_takes_what_python_3_and_numpy_give():
    n = caffe.NetSpec()
    n.data = L.Input(shape={"dim": np.array([1, 2, 5, 5])})
    n.up = L.Deconvolution(n.data, num_output=8 / 2, kernel_size=(3, 1), bias_term=np.False_, group=True, param=[])
    n.pool = L.Pooling(n.up, pool="AVE", global_pooling=1)
    assert build(str(n.to_proto())).params["up"][0].shape == (2, 4, 3, 1)
    assert n.to_proto().layer[2].pooling_param.pool == P.Pooling.AVE
    assert pickle.loads(pickle.dumps(n.to_proto())) == copy.deepcopy(n).to_proto()
    del n["pool"]
    assert (n.keys(), "up" in n, hasattr(n, "pool")) == (["data", "up"], True, False)


def test_a_net_spec_can_be_deeper_than_the_stack():
    top = data = L.Input()
    for _ in range(1500):
        top = L.Eltwise(top, top)
    assert top.to_proto().layer[-1].name == "Eltwise1500"
    assert caffe.coord_map.crop(top, data).fn.params == {"crop_param": {"axis": 2, "offset": [0]}}


def test_crop_is_exact_at_any_stride():
    data = L.Input()
    small = L.Convolution(data, kernel_h=3, kernel_w=5, stride=49, pad=9)
    large = L.Deconvolution(small, kernel_size=49, stride=49)
    assert caffe.coord_map.crop(large, data).fn.params["crop_param"]["offset"] == [24 - 1 + 9, 24 - 2 + 9]


def lenet(kind=caffe.Classifier, **options):
    return kind(LENET / "lenet.prototxt", LENET / "lenet.caffemodel", **options)


def test_no_pictures_give_no_rows():
    assert lenet().predict([]).shape == (0, 10)
    assert lenet(caffe.Detector).detect_windows([(LENET / "samples" / "bag.png", [])]) == []


def _with_tuple():
    n = caffe.NetSpec()
    n.data = L.Data(ntop=2)
    n.to_proto()


def _without_transpose():
    transformer = caffe.io.Transformer({"data": (1, 3, 8, 8)})
    transformer.set_channel_swap("data", (2, 1, 0))
    transformer.preprocess("data", np.ones((8, 8, 3)))


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: L.Convolution(kernel_sise=3).to_proto(), 'Convolution1.*\n.*did you mean "kernel_size"'),
        (lambda: L.Convolution(num_output=2.5).to_proto(), "num_output cannot be 2.5"),
        (lambda: L.Convolution(weight_filler="xavier").to_proto(), "takes a dict"),
        (lambda: L.Pooling(pool="MEAN").to_proto(), "one of MAX, AVE"),
        (lambda: L.ReLU("data"), "input 0 of ReLU is a str"),
        (lambda: P.Poling, 'did you mean "Pooling"'),
        (_with_tuple, "two names"),
        (_without_transpose, "set_transpose"),
        (lambda: caffe.io.Transformer({"data": (1, 3, 8, 8)}).set_raw_scale("date", 1), 'did you mean "data"'),
        (lambda: caffe.io.Transformer({"data": (1, 3, 8, 8)}).set_mean("data", np.ones((8, 8, 3))), "does not fit"),
        (lambda: caffe.io.resize_image(np.ones((0, 4, 3)), (2, 2)), "height, width, channels"),
        (lambda: caffe.io.oversample([np.ones((4, 4, 3))], (5, 4)), "no crop of 5x4"),
        (lambda: caffe.io.array_to_datum(np.ones((4, 4))), "channels, height, width"),
        (lambda: lenet().predict([np.ones((28, 28, 3))]), "color=False"),
        (lambda: lenet().predict(np.ones((28, 28, 1))), "one picture"),
        (lambda: lenet(caffe.Detector).crop(np.ones((9, 9, 1)), (10, 0, 12, 4)), "outside"),
        (lambda: caffe.coord_map.crop(L.Pooling(x := L.Input(), kernel_size=2, stride=2), x), "2 times"),
        (lambda: caffe.coord_map.crop(L.Convolution(x := L.Input(), kernel_size=3), x), "offset -1"),
        (lambda: caffe.coord_map.crop(L.InnerProduct(x := L.Input()), x), "no common blob"),
    ],
)
def test_errors(mistake, words):
    with pytest.raises(caffepy.Error, match=words):
        mistake()


def test_the_example_in_the_manual(monkeypatch, capsys):
    monkeypatch.chdir(LENET)
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / "pycaffe.md").read_text(), re.DOTALL)[1], {})
    assert (LENET / "labels.txt").read_text().splitlines()[int(capsys.readouterr().out)].lower() == "sneaker"
