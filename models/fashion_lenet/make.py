"""Train lenet.caffemodel, and write the samples and the subset, from Fashion-MNIST.

usage: make.py [FOLDER of the four idx files; by default where Debian's dataset-fashion-mnist puts them]
"""

import contextlib
import gzip
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import caffepy
from caffepy.data.databases import write_database
from caffepy.schema import messages as pb

HERE = Path(__file__).resolve().parent
SUBSET = {"train": 1280, "test": 400}
SAMPLES = {"trouser": 1, "sandal": 5, "sneaker": 7, "bag": 8, "ankle_boot": 9}


def read(folder, stem):
    images, labels = (
        gzip.decompress((folder / f"{stem}-{kind}-ubyte.gz").read_bytes()) for kind in ("images-idx3", "labels-idx1")
    )
    return np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28), labels[8:]


def store(path, images, labels):
    datums = (
        pb.Datum(channels=1, height=28, width=28, data=x.tobytes(), label=y)
        for x, y in zip(images, labels, strict=False)
    )
    shutil.rmtree(path, ignore_errors=True)
    write_database(path, "LMDB", ((b"%08d" % at, datum.SerializeToString()) for at, datum in enumerate(datums)))
    (path / "lock.mdb").unlink()


def main():
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "/usr/share/datasets/fashion-mnist")
    parts = {"train": read(folder, "train"), "test": read(folder, "t10k")}
    for name, label in SAMPLES.items():
        images, labels = parts["test"]
        Image.fromarray(images[labels.index(label)]).save(HERE / "samples" / f"{name}.png")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name, (images, labels) in parts.items():
            store(HERE / f"{name}_lmdb", images[: SUBSET[name]], labels)
            store(Path(f"{name}_lmdb"), images, labels)
        shutil.copy(HERE / "train.prototxt", ".")
        solver = caffepy.get_solver(HERE / "solver.prototxt")
        solver.solve()
        deploy = caffepy.Net(HERE / "lenet.prototxt")
        deploy.share_with(solver.net)
        deploy.save(HERE / "lenet.caffemodel")
    images, labels = parts["test"]
    best = deploy.forward_all(data=images[:, None] / 256)["prob"].argmax(1)
    print(f"test accuracy {np.mean(best == list(labels)):.4f}")


if __name__ == "__main__":
    main()
