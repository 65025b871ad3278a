"""How soon, and in how much memory, the commands refuse what is beyond a limit. The targets are 2 s and 500 MB.

    python benchmarks/refusals.py [CASE]...

The cases of memory ask for over 300 GB, and the large files are sparse. A command that grows to 1.5 GB is killed.
"""

import contextlib
import os
import struct
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from pathlib import Path

from scaling import layer, source

SMALL = source("x", 1, 3, 8, 8)
FC = "inner_product_param {{ num_output: {} }}".format
CONVOLUTION = "convolution_param {{ num_output: {} kernel_size: 1 }}".format
DATA = 'top: "label" {}_param {{ source: "{}" {} }}'.format
WIDE = [layer("Convolution", f"c{at}", "x", fields=CONVOLUTION(2000)) for at in range(50)]
TALL = source("x", 1, 16000) + "".join(layer("InnerProduct", f"f{at}", "x", fields=FC(16000)) for at in range(400))
LOSS = layer("Reduction", "loss", "f0", fields="loss_weight: 1")
SOLVER = 'net: "net" base_lr: 0.1 lr_policy: "fixed" max_iter: 1 '


def sparse(name: str, size: int, start: bytes) -> str:
    with open(name, "wb") as file:
        file.write(start)
        file.truncate(size)
    return SMALL


def huge_picture() -> str:
    header = b"IHDR" + struct.pack(">IIBBBBB", 30000, 30000, 8, 2, 0, 0, 0)
    chunks = b"".join(struct.pack(">I", len(x) - 4) + x + struct.pack(">I", zlib.crc32(x)) for x in (header, b"IDAT"))
    Path("huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)
    return SMALL


def hollow_hdf5() -> str:
    code = "import h5py; h5py.File('w.h5', 'w').create_dataset('data/f/0', (2**37,), 'f4', chunks=(2**20,))"
    subprocess.run([sys.executable, "-c", code], check=True)
    return SMALL


def inner_blobs() -> str:
    """All fifty are alive at once, since each is read again after the last has been made."""
    pools = [layer("Pooling", f"p{at}", f"c{at}", fields="pooling_param { global_pooling: true }") for at in range(50)]
    first = layer("Eltwise", "p", *(f"p{at}" for at in range(50)))
    scales = [layer("Scale", f"s{at}", f"c{at}", "flat", fields="scale_param { axis: 0 }") for at in range(50)]
    last = layer("Eltwise", "s", *(f"s{at}" for at in range(50))) + layer("Reduction", "y", "s")
    weights = [text.replace("kernel_size: 1", 'kernel_size: 1 weight_filler { type: "xavier" }') for text in WIDE]
    return "".join(
        [source("x", 1, 3, 1000, 1000), *weights, *pools, first, layer("Flatten", "flat", "p"), *scales, last]
    )


def one(kind: str, fields: str, *shape: int) -> Callable[[], str]:
    return lambda: source("x", *shape) + layer(kind, "y", "x", fields=fields)


def reading(kind: str, parameter: str, file: str, fields: str) -> Callable[[], str]:
    return lambda: layer(kind, "x", fields=DATA(parameter, file, fields))


CASES: dict[str, tuple[str, Callable[[], str]]] = {
    "prototxt size": ("run big", lambda: sparse("big", 2**30, b"name: ")),
    "list size": ("convert images . big out", lambda: sparse("big", 2**32, b"a.png 1\n")),
    "nesting": ("run net", lambda: "layer { " + "param { " * 7_000_000),
    "layers": ("run net", lambda: SMALL + layer("ReLU", "x", "x") * 1_000_000),
    "blob elements": ("run net", lambda: source("x", 1, 3, 50000, 50000)),
    "weight elements": ("run net", one("InnerProduct", FC(10**6), 1, 10**6)),
    "pixels": ("run net huge.png", huge_picture),
    "--size": ("run net a.png --size 90000x90000", lambda: SMALL),
    "--batch-size": ("time net --batch-size 2000000000", lambda: SMALL),
    "time steps": (
        "run net",
        lambda: source("x", 10**7, 1, 1) + source("c", 10**7, 1)
        + layer("LSTM", "y", "x", "c", fields="recurrent_param { num_output: 1 }"),
    ),
    "Tile": ("run net", one("Tile", "tile_param { tiles: 2000000000 }", 1, 3)),
    "SPP": ("run net", one("SPP", "spp_param { pyramid_height: 4000000000 }", 1, 1, 1024, 1024)),
    "Im2col": ("run net", one("Im2col", "convolution_param { kernel_size: 4000 }", 1, 1, 4000, 4000)),
    "Data batch": ("run net", reading("Data", "data", "db", "backend: LMDB batch_size: 2000000000")),
    "ImageData batch": ("run net", reading("ImageData", "image_data", "list", "batch_size: 2000000000")),
    "ImageData size": ("run net", reading("ImageData", "image_data", "list", "new_height: 90000 new_width: 90000")),
    "caffemodel, read": ("run net -w big", lambda: sparse("big", 3 * 2**30, b"\n\x01a")),
    "solverstate, read": (
        "train solver --snapshot big",
        lambda: sparse("big", 3 * 2**30, b"\x08\x01") + layer("InnerProduct", "f0", "x", fields=FC(1)) + LOSS,
    ),
    "snapshot size": (
        "train solver",
        lambda: source("x", 1, 25000) + layer("InnerProduct", "f0", "x", fields=FC(25000)) + LOSS,
    ),
    "memory: HDF5 weights": ("inspect w.h5", hollow_hdf5),
    "memory: weights": ("run net", lambda: TALL),
    "memory: weights, time": ("time net", lambda: TALL),
    "memory: weights, train": ("train solver", lambda: TALL + LOSS),
    "memory: outputs": ("run net", lambda: source("x", 1, 3, 1000, 1000) + "".join(WIDE)),
    "memory: inner blobs": ("run net", inner_blobs),
    "memory: backward": (
        "train solver",
        lambda: source("c0", 1, 16, 10000, 10000)
        + "".join(
            layer("Convolution", f"c{at + 1}", f"c{at}", fields=CONVOLUTION(16))
            + layer("ReLU", f"c{at + 1}", f"c{at + 1}", name=f"r{at}")
            for at in range(60)
        )
        + layer("Reduction", "loss", "c60", fields="loss_weight: 1"),
    ),
}  # fmt: skip


def measure(command: str) -> tuple[int, float, float, str]:
    """The status, processor seconds, peak megabytes and the error."""
    with open("log", "w+") as log:
        child = subprocess.Popen([sys.executable, "-m", "caffepy", *command.split()], stdout=log, stderr=log)
        peak = 0.0
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            # The child's own figure in `ended` would start at this process's.
            peak = max(
                peak, float(Path(f"/proc/{child.pid}/status").read_text().partition("VmHWM:")[2][:9] or 0) / 1024
            )
            if peak > 1500:
                child.kill()
            time.sleep(0.005)
        log.seek(0)
        error = next((line for line in log if line.startswith("error:")), "NO ERROR")
    return os.waitstatus_to_exitcode(ended[1]), ended[2].ru_utime + ended[2].ru_stime, peak, error.strip()


def main() -> None:
    from PIL import Image

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Image.new("RGB", (8, 8)).save("a.png")
        Path("list").write_text("a.png 0\n")
        Path("solver").write_text(SOLVER)
        measure("convert images . list db")
        for name in sys.argv[1:] or CASES:
            command, make = CASES[name]
            Path("net").write_text(make())
            status, seconds, peak, error = measure(command)
            print(f"{name:24} status {status} {seconds:5.2f} s {peak:4.0f} MB  {error[:170]}", flush=True)


if __name__ == "__main__":
    main()
