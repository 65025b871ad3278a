"""A small training set-up with every kind of state."""

import shutil
from pathlib import Path

import numpy as np
from support import layer

from caffepy.data.databases import write_database
from caffepy.schema import messages as pb

FILLED = 'weight_filler { type: "xavier" }'
DATA = (
    'data_param { source: "db" backend: LMDB batch_size: 4 rand_skip: 9 } '
    "transform_param { crop_size: 6 mirror: true scale: 0.01 }"
)
BODY = (
    layer("Convolution", "conv", "data", f"convolution_param {{ num_output: 8 kernel_size: 3 {FILLED} }}")
    + layer("BatchNorm", "norm", "conv", tops="conv")
    + layer("Scale", "scale", "conv", "scale_param { bias_term: true }", tops="conv")
    + layer("ReLU", "relu", "conv", tops="conv")
    + layer("Dropout", "drop", "conv")
    + layer("InnerProduct", "fc", "drop", f"inner_product_param {{ num_output: 3 {FILLED} }}")
    + layer("SoftmaxWithLoss", "loss", "fc label")
)
NET = layer("Data", "data", "", DATA, tops="data label") + BODY


def make_database(labels=(0, 1, 2) * 5):
    random = np.random.default_rng(0)
    datums = [pb.Datum(channels=2, height=8, width=8, data=random.bytes(128), label=label) for label in labels]
    shutil.rmtree("db", ignore_errors=True)
    write_database(Path("db"), "LMDB", [(b"key%02d" % at, x.SerializeToString()) for at, x in enumerate(datums)])


def write_solver(fields="", net=NET):
    Path("net.prototxt").write_text(net)
    defaults = {
        "base_lr": 0.05,
        "momentum": 0.9,
        "lr_policy": '"fixed"',
        "max_iter": 12,
        "snapshot_prefix": '"out/s"',
        "random_seed": 1,
    }
    lines = [f"{name}: {value}" for name, value in defaults.items() if f"{name}:" not in fields]
    Path("solver.prototxt").write_text("\n".join(['net: "net.prototxt"', *lines, fields]))
    return "solver.prototxt"


def weights(net):
    return b"".join(blob.data.tobytes() for blobs in net.params.values() for blob in blobs)
