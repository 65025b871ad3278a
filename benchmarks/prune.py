"""The cost of `caffepy prune`, and the accuracy that it leaves.

usage: prune.py cost NET.prototxt
       prune.py accuracy TRAIN_TEST.prototxt WEIGHTS

`cost` gives the time and the peak memory of whole processes, on made-up weights. Its first row is the floor that the
disk sets. `accuracy` is for Caffe's LeNet recipe, run from the folder that the net's data paths start at. It tests
each saved file on 100 batches.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from convert_weights import MAKE, measure
from racing import CAFFEPY, print_heads, print_row

from caffepy.formats import weightsfile

COSTS = [
    "--threshold 0.01",
    "--sparsity 0.9",
    "--sparsity 0.9 --scope layer",
    "--sparsity 0.9 --scope channel",
    "--sparsity 0.9 --scope jacinto",
    "--pattern 2:4",
    "--channels 0.5 --net NET --no-measure",
    "--channels 0.5 --net NET",
    "--sparsity 0.9 --net NET",
]
METHODS = ["--sparsity 0", "--sparsity 0.8", "--sparsity 0.9", "--sparsity 0.95", "--pattern 2:4", "--channels 0.5"]
FINE_TUNING = """
net: "{net}" base_lr: 0.005 lr_policy: "poly" power: 1 momentum: 0.9 weight_decay: 0.0005 max_iter: 5000
random_seed: 1 snapshot_prefix: "{folder}/tuned"
"""


def cost(folder, net):
    subprocess.run([sys.executable, "-c", MAKE, Path(net).resolve()], cwd=folder, check=True)
    source, output = f"{folder}/dense.caffemodel", f"{folder}/out.caffemodel"
    commands = {"dd": ["dd", f"if={source}", f"of={output}", "bs=4M", "conv=fsync", "status=none"]}
    for options in COSTS:
        arguments = [net if word == "NET" else word for word in options.split()]
        commands[options] = [*CAFFEPY, "prune", source, "-o", output, *arguments]
    print_heads("Options", "Seconds", "Peak memory, over the file's size")
    for name, command in commands.items():
        seconds, peak = measure(command)
        print_row(f"`{name}`", f"{seconds:.1f}", f"{peak / Path(source).stat().st_size:.1f}")


def output_of(*arguments):
    return subprocess.run([*CAFFEPY, *arguments], capture_output=True, text=True, check=True).stdout


def tested(net, weights):
    score = json.loads(output_of("test", net, "-w", weights, "--iterations", "100", "--json"))["accuracy"]
    arrays = [layer.blobs[0].data for layer in weightsfile.read(weights).layers if layer.blobs]
    return f"{score:.2%} at {sum(np.sum(x == 0) for x in arrays) / sum(x.size for x in arrays):.1%} zeros"


def accuracy(folder, net, weights):
    output, solver = f"{folder}/out.caffemodel", Path(folder, "solver.prototxt")
    for method in METHODS:
        print(f"{method:16}", end="")
        for title, more in (("plain", []), ("calibrated", ["--calibrate"])):
            start = time.perf_counter()
            report = json.loads(
                output_of("prune", weights, "-o", output, "--net", net, *method.split(), *more, "--json")
            )
            seconds, pruned_net = time.perf_counter() - start, (*report["nets"], net)[0]
            print(f" | {title} {tested(pruned_net, output)}, {seconds:.1f} s", end="", flush=True)
        solver.write_text(FINE_TUNING.format(net=pruned_net, folder=folder))
        output_of("train", solver, "-w", output, *["--keep-zeros"] * (not report["nets"]))
        print(f" | fine-tuned {tested(pruned_net, f'{folder}/tuned_iter_5000.caffemodel')}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {"cost": cost, "accuracy": accuracy}[sys.argv[1]](folder, *sys.argv[2:])
