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

from caffepy.data.databases import write_database
from caffepy.formats.netfile import read_net
from caffepy.schema import messages as pb


def prepare(args):
    net = read_net(args.net).net
    first, last = net.layer[0], net.layer[-1]
    _, channels, height, width = first.input_param.shape[0].dim
    random, shape = np.random.default_rng(0), {"channels": channels, "height": height, "width": width}
    datums = [pb.Datum(data=random.bytes(channels * height * width), label=at % 10, **shape) for at in range(2000)]
    write_database(Path("db"), "LMDB", [(b"%08d" % at, x.SerializeToString()) for at, x in enumerate(datums)])
    data = {"source": "db", "backend": "LMDB", "batch_size": args.batch_size}
    tops, scaled = [first.top[0], "label"], {"scale": 1 / 255}
    first.CopyFrom(pb.LayerParameter(name="data", type="Data", top=tops, data_param=data, transform_param=scaled))
    last.type = "SoftmaxWithLoss"
    last.bottom.append("label")
    for layer in net.layer:
        if layer.type in ("Convolution", "InnerProduct"):
            options = layer.convolution_param if layer.type == "Convolution" else layer.inner_product_param
            options.weight_filler.type = "xavier"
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
    print(f"1 rank {one:.1f} images/s  {args.ranks} ranks {many:.1f} images/s  {many / one:.2f}x")


if __name__ == "__main__":
    main()
