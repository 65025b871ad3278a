"""Times Caffe's command lines, start to finish, under caffepy and under a real Caffe.

usage: caffe_tools.py CAFFE_BIN [PICTURES]
"""

import contextlib
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

import numpy as np
from PIL import Image
from racing import print_heads, print_row

import caffepy

ROOT = Path(__file__).parents[1]
SCRIPTS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
NET = """
layer { name: "d" type: "Data" top: "x" top: "y" data_param { source: "small" backend: LMDB batch_size: 100 } }
layer { name: "c" type: "Convolution" bottom: "x" top: "c" convolution_param { num_output: 32 kernel_size: 5 } }
layer { name: "e" type: "Convolution" bottom: "c" top: "e" convolution_param { num_output: 32 kernel_size: 5 } }
layer { name: "f" type: "InnerProduct" bottom: "e" top: "f" inner_product_param { num_output: 256 } }
layer { name: "l" type: "SoftmaxWithLoss" bottom: "f" bottom: "y" top: "l" }
"""
COMMANDS = [
    "convert_imageset ./ small.txt OUT",
    "convert_imageset -resize_height 256 -resize_width 256 ./ large.txt OUT",
    "convert_imageset -encoded ./ large.txt OUT",
    "compute_image_mean small OUT",
    "compute_image_mean large OUT",
    "extract_features weights net f OUT 30 lmdb",
    "caffe test -model net -weights weights -iterations 30",
    "caffe time -model net -iterations 10",
]


def ours(name):
    module, _, program = SCRIPTS[name].partition(":")
    return [sys.executable, "-c", f"import sys, {module} as m; sys.exit(m.{program}())"]


def seconds(words):
    shutil.rmtree("OUT", ignore_errors=True)
    Path("OUT").unlink(missing_ok=True)
    start = time.perf_counter()
    subprocess.run(words, check=True, capture_output=True)
    return time.perf_counter() - start


def prepare(count):
    coarse = Image.fromarray(np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8))
    coarse.resize((32, 32)).save("small.png")
    coarse.resize((500, 375)).save("large.jpg")
    Path("small.txt").write_text("small.png 1\n" * 20 * count)
    Path("large.txt").write_text("large.jpg 1\n" * count)
    Path("net").write_text(NET)
    for words in ("./ small.txt small", "-resize_height 256 -resize_width 256 ./ large.txt large"):
        seconds([*ours("convert_imageset"), *words.split()])
    caffepy.Net("net").save("weights")


def main(real, count=1000):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        prepare(int(count))
        print_heads("Command", "caffepy", "Caffe")
        for command in COMMANDS:
            name, *words = command.split()
            own = min(seconds([*ours(name), *words]) for _ in range(2))
            theirs = min(seconds([Path(real, name), *words]) for _ in range(2))
            print_row(f"`{command}`", f"{own:.2f}", f"{theirs:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
