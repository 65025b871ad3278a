"""The examples train, and `run` draws what segmenters and detectors find."""

import json
import re
import runpy
import shutil

import numpy as np
import pytest
from PIL import Image
from support import ROOT, build, call, layer, source


def run_example(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples" / name, tmp_path / name))
    script = runpy.run_path("train.py", run_name="__main__")
    return script, [float(number) for number in re.findall(r"([\d.]+)%", capsys.readouterr().out)]


def test_crf_raises_the_accuracy_and_its_segmentation_is_drawn(tmp_path, monkeypatch, capsys):
    script, (alone, _, with_crf, _) = run_example("crf_shapes", tmp_path, monkeypatch, capsys)
    assert 85 < alone < with_crf - 3
    result = call(script["__doc__"].split("caffepy")[-1])
    assert "Crop offsets derived from the graph: coarse at 12,12" in result.stderr
    picture, labels = script["scene"](np.random.default_rng(3))
    tinted = (np.asarray(Image.open("annotated/sample.png")) != picture).any(2)
    assert (tinted == (np.asarray(labels) > 0)).mean() > 0.97


def test_lstm_learns_to_remember_digits(tmp_path, monkeypatch, capsys):
    assert run_example("digit_strips", tmp_path, monkeypatch, capsys)[1][0] > 95


def boxes_found(pieces, biases, options=""):
    """By a net whose layers give nothing but their biases, in two pictures of 200x100."""
    net = build(*pieces)
    for name, values in biases.items():
        net.params[name][1].data[...] = values
    net.save("net.caffemodel")
    with open("net.prototxt", "w") as file:
        file.writelines(pieces)
    with open("labels.txt", "w") as file:
        file.write("cat\ndog\n")
    for name in "ab":
        Image.new("RGB", (200, 100)).save(f"{name}.png")
    result = call(f"run net.prototxt a.png b.png --labels labels.txt --annotate drawn --json {options}")
    assert np.asarray(Image.open("drawn/b.png")).any()
    first, second = ([*entry["outputs"].values()][0]["boxes"] for entry in json.loads(result.stdout))  # noqa: RUF015
    assert first == second
    return [(box["label"], box["score"], box["box"]) for box in first], result.stderr


def cell(name, outputs):
    return layer("Convolution", name, "cell", f"convolution_param {{ num_output: {outputs} kernel_size: 1 }}")


ONE_CELL = layer("Pooling", "cell", "data", "pooling_param { global_pooling: true }")


def test_yolo_boxes_are_found_in_each_picture_of_a_batch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fields = "num_classes: 2 num_box: 1 biases: [16, 8] mask: 0 mask_group_num: 1 anchors_scale: 32"
    head = layer("Yolov3DetectionOutput", "out", "raw", f"yolov3_detection_output_param {{ {fields} }}")
    pieces = source("data", 2, 3, 32, 32), ONE_CELL, cell("raw", 7), head
    assert boxes_found(pieces, {"raw": [0, 0, 0, 0, 0, -3, 30]})[0] == [("dog", 0.5, [50, 37.5, 150, 62.5])]


@pytest.mark.parametrize(("options", "zoom"), [("", 5), ("--size 400x800", 4)])
@pytest.mark.parametrize("sets", [3, 2])
def test_faster_rcnn_gets_its_im_info_and_its_boxes_decoded(options, zoom, sets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pieces = (
        source("data", 1, 3, 224, 224), source("im_info", 1, 3), ONE_CELL, cell("scores", 2), cell("deltas", 4),
        layer("Proposal", "rois", "scores deltas im_info", "proposal_param { ratio: 1 scale: 10 }"),
        layer("ROIPooling", "pooled", "cell rois", "roi_pooling_param { pooled_h: 1 pooled_w: 1 }"),
        layer("InnerProduct", "cls_score", "pooled", "inner_product_param { num_output: 3 }"),
        layer("InnerProduct", "bbox_pred", "pooled", f"inner_product_param {{ num_output: {4 * sets} }}"),
        layer("Softmax", "cls_prob", "cls_score"),
    )  # fmt: skip
    # The one region is 160 pixels square around (168, 168). The dog's deltas move it right by its width of 161.
    biases = {"deltas": [1, 1, 0, 0], "cls_score": np.log([1, 1, 8]), "bbox_pred": [0] * (4 * sets - 4) + [1, 0, 0, 0]}
    [(label, score, box)], notes = boxes_found(pieces, biases, options)
    assert (label, score) == ("dog", pytest.approx(0.8))
    assert box == pytest.approx(np.array([249, 88, 410, 249]) / zoom)
    assert ("shorter side of 600" in notes) == (not options)
