"""The commands, as users type them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import CASES, assert_close, call, layer, randomise, run_python, source

import caffepy

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
BGR = PIXELS.transpose(2, 0, 1)[::-1].astype(np.float32)


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    """Holds same.prototxt, which returns its input, a classifier in model/, and a picture."""
    monkeypatch.chdir(tmp_path)
    Path("same.prototxt").write_text(source("x", 2, 3, 4, 6) + layer("Power", "y", "x"))
    Path("model").mkdir()
    product = layer("InnerProduct", "fc", "x", "inner_product_param { num_output: 3 }")
    Path("model/net.prototxt").write_text(source("x", 2, 3, 4, 6) + product + layer("Softmax", "prob", "fc"))
    randomise(caffepy.Net("model/net.prototxt")).save("model/trained.caffemodel")
    Image.fromarray(PIXELS).save("a.png")


def saved(command):
    call(f"run {command} -o out.npz")
    with np.load("out.npz") as arrays:
        return dict(arrays)


def test_pictures_become_bgr_minus_mean_times_scale():
    mean = np.reshape([1, 2, 3], (3, 1, 1))
    assert_close(saved("same.prototxt a.png")["y"][0], BGR)
    assert_close(saved("same.prototxt a.png --mean 1,2,3 --scale 1/4")["y"][0], (BGR - mean) / 4)
    assert_close(saved("same.prototxt a.png --mean 1,2,3 --rgb")["y"][0], (BGR - mean)[::-1])
    np.save("channels.npy", [[[1, 2, 3]]])
    assert_close(saved("same.prototxt a.png --mean channels.npy")["y"][0], BGR - mean)
    np.save("mean.npy", BGR)
    assert not saved("same.prototxt a.png --mean mean.npy")["y"].any()
    assert (
        "BGR in 0..255, resized to 4x6, minus 1,2,3, times 2"
        in call("run same.prototxt a.png --mean 1,2,3 --scale 2").stderr
    )


def test_shrinking_does_not_antialias():
    assert_close(saved("same.prototxt a.png --size 4x2")["y"][0], BGR[:, :, 1::3])
    assert_close(saved("same.prototxt a.png --size 2x6")["y"][0], np.floor((BGR[:, ::2] + BGR[:, 1::2]) / 2 + 0.5))


def test_pictures_as_cameras_and_editors_save_them():
    Path("in").mkdir()
    picture, grey, upright = Image.fromarray(PIXELS), PIXELS[..., 0], Image.Exif()
    upright[0x0112] = 6
    picture.convert("RGBA").save("in/1 é.PNG", "PNG")
    picture.rotate(90, expand=True).save("in/2.png", exif=upright)
    picture.convert("CMYK").save("in/3.tif")
    picture.quantize(24, dither=Image.Dither.NONE).save("in/4.gif")
    Image.fromarray(grey).save("in/5.bmp")
    Image.fromarray(grey.astype(np.uint16) * 257).save("in/6.png")
    Path("in/notes.txt").write_text("not a picture")
    assert_close(saved("same.prototxt in")["y"], np.array([BGR] * 4 + [[grey] * 3] * 2))


def test_an_unreadable_picture_is_named_and_the_rest_still_run():
    Path("bad.jpg").write_bytes(Path("a.png").read_bytes()[:60])
    result = call("run same.prototxt bad.jpg a.png --json", status=1)
    assert "bad.jpg" in result.stderr
    assert [entry["input"] for entry in json.loads(result.stdout)] == ["a.png"]


def test_arrays_of_any_length_type_and_order():
    x = np.random.default_rng(0).standard_normal((7, 3, 4, 6))
    np.save("many.npy", np.asfortranarray(x))
    np.save("one.npy", BGR.astype(np.uint8))
    assert_close(saved("same.prototxt many.npy one.npy --batch-size 3")["y"], np.array([*x, BGR]))


def test_several_inputs_by_name():
    Path("two.prototxt").write_text(source("a", 2, 3) + source("b", 3) + layer("Bias", "y", "a b"))
    np.savez("both.npz", a=np.ones((4, 3)), b=[1, 2, 3])
    np.save("a.npy", np.zeros((3, 3)))
    np.save("b.npy", [1, 2, 3])
    assert saved("two.prototxt both.npz")["y"].tolist() == [[2, 3, 4]] * 4
    assert saved("two.prototxt b=b.npy a=a.npy")["y"].tolist() == [[1, 2, 3]] * 3
    assert '"b" was given nothing' in call("run two.prototxt a.npy", status=1).stderr


def test_outputs_of_different_sizes_are_saved_apart():
    Image.fromarray(PIXELS[:3]).save("b.png")
    outputs = saved("same.prototxt a.png a.png b.png --size keep")
    assert {name: y.shape[2] for name, y in outputs.items()} == {"y/0": 4, "y/1": 4, "y/2": 3}


def test_samples_stay_apart_when_the_batch_is_not_the_first_axis_or_is_fixed():
    x = np.arange(18).reshape(3, 3, 2)
    np.save("x.npy", x)
    Path("time_major.prototxt").write_text(
        source("x", 3, 3, 2) + layer("Permute", "y", "x", "permute_param { order: 1 }")
    )
    results = json.loads(call("run time_major.prototxt x.npy --json").stdout)
    assert [result["outputs"]["y"]["values"] for result in results] == x.reshape(3, 6).tolist()
    Path("fixed.prototxt").write_text(
        source("x", 2, 3, 2) + layer("Reshape", "y", "x", "reshape_param { shape { dim: [2, -1] } }")
    )
    assert_close(saved("fixed.prototxt x.npy")["y"], x.reshape(3, 6))
    assert "only on batches of 2" in call("run fixed.prototxt x.npy --batch-size 3", status=1).stderr


def test_a_classifier_prints_its_best_labels():
    Path("labels.txt").write_text("cat\r\ndog\r\ncafé, bar\r\n\r\n", "utf-8-sig")
    net = caffepy.Net("model/net.prototxt", weights="model/trained.caffemodel")
    expected = net.infer({"x": BGR[None] / 256}, ["prob", "fc"])
    result = call("run model/net.prototxt a.png --scale 1/256 --labels labels.txt --top 1")
    assert (
        result.stdout
        == f"a.png\n{expected['prob'].max():8.4f}  {['cat', 'dog', 'café, bar'][expected['prob'].argmax()]}\n"
    )
    assert "trained.caffemodel, found beside the net" in result.stderr
    assert_close(saved("model/net.prototxt a.png --scale 1/256 --blob fc")["fc"], expected["fc"])


def test_a_detector_prints_saves_and_draws_boxes():
    Path("ssd.prototxt").write_text(
        source("x", 1, 3, 8, 8)
        + layer("Pooling", "cell", "x", "pooling_param { global_pooling: true }")
        + layer("PriorBox", "priors", "cell x", "prior_box_param { min_size: 4 }")
        + layer("Slice", "parts", "cell", "slice_param { slice_point: 2 }", tops="conf red")
        + layer("Tile", "loc", "red", "tile_param { tiles: 4 }")
        + layer("DetectionOutput", "found", "loc conf priors", "detection_output_param { num_classes: 2 }")
    )
    Path("map.prototxt").write_text('item { name: "none" label: 0 } item { name: "x" label: 1 display_name: "leaf" }')
    Image.new("RGB", (200, 100), (0, 51, 0)).save("green.png")
    command = "ssd.prototxt green.png green.png --scale 1/102 --labels map.prototxt"
    assert "0.5000  leaf  (50, 25) to (150, 75)" in call(f"run {command} --annotate .").stdout
    assert_close(saved(command)["found"], [[[[image, 1, 0.5, 0.25, 0.25, 0.75, 0.75] for image in (0, 1)]]])
    assert Image.open("green.png").getcolors() == [(20000, (0, 51, 0))], "the input is never overwritten"
    drawn = Image.open("green-2.png")
    assert drawn.getpixel((100, 60)) == (0, 51, 0) != drawn.getpixel((150, 60))


def test_a_segmentation_tints_all_but_the_background():
    call("run same.prototxt a.png --annotate drawn")
    assert np.array_equal((np.asarray(Image.open("drawn/a.png")) != PIXELS).any(2), BGR.argmax(0) > 0)


@pytest.mark.parametrize(
    ("head", "tinted"),
    [
        (layer("Softmax", "y", "last", "softmax_param { axis: 3 }"), BGR.argmax(0) > 0),
        (layer("ArgMax", "y", "last", "argmax_param { axis: -1 }"), BGR[1:].max(0) >= BGR[0]),  # The last of equals.
        (layer("Sigmoid", "y", "x"), (BGR > 200).any(0)),
    ],
    ids=["Softmax", "ArgMax", "Sigmoid"],
)
def test_a_segmentation_is_read_as_its_layer_means_it(head, tinted):
    last = layer("Permute", "last", "x", "permute_param { order: [0, 2, 3, 1] }")
    Path("map.prototxt").write_text(source("x", 1, 3, 4, 6) + last + head)
    call("run map.prototxt a.png --mean 200 --scale 0.1 --blob y --annotate drawn")
    assert np.array_equal((np.asarray(Image.open("drawn/a.png")) != PIXELS).any(2), tinted)


def test_no_input_makes_one_seeded_pass():
    first, second, other = (call(f"run same.prototxt --seed {seed}") for seed in (1, 1, 2))
    assert "random data" in first.stderr
    assert "y: 2x3x4x6" in first.stdout
    assert first.stdout == second.stdout != other.stdout


def test_time():
    facts = json.loads(call("time model/net.prototxt --iterations 3 --batch-size 5 --threads 1 --json").stdout)
    assert (facts["inputs"], facts["iterations"], facts["threads"]) == ({"x": [5, 3, 4, 6]}, 3, 1)
    assert "x 2x3x8x9" in call("time same.prototxt --size 8x9 --iterations 1").stdout


def test_inspect():
    facts = json.loads(call("inspect model/net.prototxt --json").stdout)
    assert (facts["outputs"], facts["parameters"]) == ({"prob": [2, 3]}, 219)
    assert "fc     float32  3x72, 3  219" in call("inspect model/trained.caffemodel").stdout
    assert "4x4" in call(f"inspect '{CASES}/layers/infogain_loss_file/gain.binaryproto'").stdout


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("run absent.prototxt", 1, "absent.prototxt: No such file"),
        ("run same.prototxt absent.png", 1, "absent.png: No such file"),
        ("run same.prototxt model", 1, "holds no pictures"),
        ("run model/trained.caffemodel -w model/net.prototxt", 1, "binary file, not a prototxt"),
        ("run model/net.prototxt model/trained.caffemodel", 1, "write -w"),
        ("run lonely.prototxt a.png", 1, "no weights: fc"),
        ("run model/net.prototxt a.png --size 5x5", 1, 'layer "fc"'),
        ("run model/net.prototxt a.png --labels same.prototxt", 1, "2 labels, but the net's outputs have 3"),
        ("run model/net.prototxt a.png --blob porb", 1, 'did you mean "prob"'),
        ("run same.prototxt a.png --mean 1,2", 1, "one finite value or 3"),
        ("run same.prototxt a.png -o absent/out.npz", 1, "cannot write absent/out.npz"),
        ("run same.prototxt --device tpu", 2, "cpu, cuda or cuda:N"),
        ("run same.prototxt --precision fp16", 1, "fp16"),
        ("run same.prototxt a.png --size big", 2, "HxW"),
        ("run same.prototxt a.png -o a.png", 2, ".npz"),
        ("time same.prototxt --threads 0", 2, "--threads"),
        ("inspect a.png", 1, "a.png"),
    ],
)
def test_mistakes(command, status, cause):
    shutil.copy("model/net.prototxt", "lonely.prototxt")
    result = call(command, status)
    assert cause in result.stderr
    assert not result.stdout


def test_a_real_process_prints_no_traceback():
    result = subprocess.run(
        [sys.executable, "-m", "caffepy", "run", "a.png"], capture_output=True, text=True, check=False
    )
    assert (result.returncode, result.stderr[:7]) == (1, "error: ")


def test_help_imports_nothing_heavy():
    assert run_python("import caffepy.cli.main; print({'numpy', 'llvmlite', 'PIL'} & set(sys.modules))") == "set()\n"
