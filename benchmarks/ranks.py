"""Images a second of `caffepy train` on one rank and on several, each of one thread, in alternating rounds.

The net gets a Data layer on a generated LMDB, xavier fillers and a loss. Start-up is left out.
"""

import argparse
import csv
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from seeding import input_shape, trainable

from caffepy.data.databases import write_database
from caffepy.schema import messages as pb


def prepare(args):
    channels, height, width = input_shape(args.net)
    random, shape = np.random.default_rng(0), {"channels": channels, "height": height, "width": width}
    datums = [pb.Datum(data=random.bytes(channels * height * width), label=at % 10, **shape) for at in range(2000)]
    write_database(Path("db"), "LMDB", [(b"%08d" % at, x.SerializeToString()) for at, x in enumerate(datums)])
    data = {"source": "db", "backend": "LMDB", "batch_size": args.batch_size}
    net = trainable(args.net, {"type": "Data", "data_param": data, "transform_param": {"scale": 1 / 255}})
    Path("net.prototxt").write_text(str(net))
    fields = f"max_iter: {args.iterations + 1} display: {args.iterations // 4} snapshot_after_train: false"
    Path("solver.prototxt").write_text(f'net: "net.prototxt" base_lr: 0.001 momentum: 0.9 lr_policy: "fixed" {fields}')


def rate(ranks, args):
    launcher = [Path(sys.executable).with_name("mpiexec"), "-n", str(ranks)]
    command = [sys.executable, "-m", "caffepy", "train", "solver.prototxt", "--threads", "1", "--metrics", "m.csv"]
    subprocess.run(launcher + command, check=True, capture_output=True)
    with open("m.csv") as file:
        _, first, *_, last = (row for row in csv.DictReader(file) if (row["net"], row["name"]) == ("solver", "loss"))
    iterations, seconds = (float(last[key]) - float(first[key]) for key in ("iteration", "seconds"))
    return ranks * args.batch_size * iterations / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("net", type=lambda text: Path(text).resolve(), help="A classifier's deploy net.")
    for name, default in {"ranks": 2, "batch-size": 100, "iterations": 200, "rounds": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        prepare(args)
        rounds = [(rate(1, args), rate(args.ranks, args)) for _ in range(args.rounds)]
    one, many = (statistics.median(rates) for rates in zip(*rounds, strict=True))
    print(f"1 rank takes {one:,.0f} images a second, and {args.ranks} take {many:,.0f}, a ratio of {many / one:.2f}.")


if __name__ == "__main__":
    main()
