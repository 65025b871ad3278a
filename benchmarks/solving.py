"""A solver for a benchmark net, on one batch that never changes."""

import tempfile
from pathlib import Path

from racing import MODELS
from seeding import trainable

import caffepy

RATE, MOMENTUM, DECAY = 1e-4, 0.9, 5e-4


def open_solver(name, x, labels, **settings):
    shapes = {"shape": [{"dim": x.shape}, {"dim": labels.shape}]}
    net = trainable(MODELS / f"{name}.prototxt", {"type": "Input", "input_param": shapes})
    rule = f'base_lr: {RATE} momentum: {MOMENTUM} weight_decay: {DECAY} lr_policy: "fixed" random_seed: 0'
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "solver.prototxt")).write_text(f"net_param {{ {net} }} {rule}")
        solver = caffepy.get_solver(path, **settings)
    solver.net.blobs["data"].data[...], solver.net.blobs["label"].data[...] = x, labels
    return solver
