"""Time `caffepy run` and `caffepy train` as whole processes, in alternating rounds. Times are in seconds.

`run` classifies generated JPEGs with SqueezeNet, beside an OpenCV 4 script. The two decode and resize within a level
of each other, so their scores have to agree to 0.01. `train` runs beside a real Caffe if --caffe names its binary, and
the two have to end at the same loss, to 2%.
"""

import argparse
import contextlib
import re
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from racing import CAFFEPY, MODELS, free_the_peers, output_of, print_heads, print_row, race
from seeding import input_shape, save_photographs, seed_weights, trainable

import caffepy

CLASSIFIER = MODELS / "squeezenet11.prototxt"
TRAININGS = [
    # The net, where its data comes from, its batch and its steps.
    ("cifar10_quick", "Data", 100, 100),
    ("squeezenet11", "Data", 16, 20),
    ("cifar10_quick", "ImageData", 100, 30),
    ("squeezenet11", "ImageData", 16, 20),
]


def report(title, runs, args):
    ours, *theirs = (ms / 1e3 for ms in race(runs, args.rounds, 0.001).values())
    print_row(
        title, *(f"{seconds:.2f}" for seconds in (ours, *theirs, *[x / ours for x in theirs])), *["", ""] * (not theirs)
    )


def run(pictures, args):
    net, side = caffepy.Net(CLASSIFIER), input_shape(CLASSIFIER)[-1]
    seed_weights(net)
    net.params[[*net.params][-1]][0].data[...] *= 8  # So that some classes stand out.
    net.save(weights := "classifier.caffemodel")
    ours = [*CAFFEPY, "run", CLASSIFIER, "-w", weights, "--mean", "104,117,123", "--threads", args.threads]
    theirs = [sys.executable, Path(__file__).with_name("opencv_classify.py"), CLASSIFIER, weights, side, args.threads]
    for given in (pictures[:1], pictures):
        runs = {"caffepy": partial(output_of, *ours, *given), "OpenCV": partial(output_of, *theirs, *given)}
        scores = [np.array(re.findall(r"(\S+)  class", each()), float) for each in runs.values()]
        if not (len(scores[0]) == 5 * len(given) and scores[0].std() > 0.02 and np.allclose(*scores, atol=0.01)):
            sys.exit(f"the scores differ or say nothing: {scores}")
        report(f"`run` on {len(given):,} JPEG{'s' * (len(given) > 1)}", runs, args)


def data_layer(kind, side, batch):
    scaled = {"type": kind, "transform_param": {"scale": 1 / 255}}
    if kind == "ImageData":
        sizes = {"new_height": side, "new_width": side}
        return scaled | {"image_data_param": {"source": "list.txt", "batch_size": batch, **sizes}}
    output_of(*CAFFEPY, "convert", "images", ".", "list.txt", f"db{side}", "--size", f"{side}x{side}")
    return scaled | {"data_param": {"source": f"db{side}", "backend": "LMDB", "batch_size": batch}}


def train(pictures, args):
    Path("list.txt").write_text("".join(f"{path} {at % 10}\n" for at, path in enumerate(pictures)))
    for name, kind, batch, steps in TRAININGS:
        path = MODELS / f"{name}.prototxt"
        Path("net.prototxt").write_text(str(trainable(path, data_layer(kind, input_shape(path)[-1], batch))))
        caffepy.Net("net.prototxt", caffepy.TRAIN).save("start.caffemodel")
        rule = f'base_lr: 0.001 momentum: 0.9 lr_policy: "fixed" max_iter: {steps} display: {steps} solver_mode: CPU'
        Path("solver.prototxt").write_text(f'net: "net.prototxt" {rule} snapshot_after_train: false')
        flags = ["train", "--solver=solver.prototxt", "--weights=start.caffemodel"]
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(args.threads))
        runs = {"caffepy": partial(output_of, *CAFFEPY, *flags, **threads)}
        if args.caffe:  # Its OpenBLAS does not recognise recent processors.
            runs["Caffe"] = partial(output_of, args.caffe, *flags, **threads, OPENBLAS_CORETYPE="SkylakeX")
        losses = [float(re.findall(r"loss = ([\d.]+)", each())[-1]) for each in runs.values()]
        if not np.allclose(losses, losses[0], rtol=0.02):
            sys.exit(f"the losses differ: {losses}")
        source = "LMDB" if kind == "Data" else "a list of JPEGs"
        report(f"`train` {name} from {source}, {steps} steps of {batch}", runs, args)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["run", "train"])
    parser.add_argument("--caffe", type=lambda text: Path(text).resolve(), metavar="BINARY")
    for name, default in {"pictures": 1000, "threads": 2, "rounds": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    free_the_peers()
    print_heads("Command", "caffepy", "Peer", "Ratio")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        report("`--help`", {"caffepy": partial(output_of, *CAFFEPY, "--help")}, args)
        pictures = save_photographs(Path("pictures"), args.pictures)
        for measure in (run, train):
            if args.only in (None, measure.__name__):
                measure(pictures, args)


if __name__ == "__main__":
    main()
