"""Whether cost is linear: 1,000 against 10,000 layers, and as many pictures.

    python benchmarks/scaling.py [CASE]... [--sizes 1000 10000] [--profile]

Each size runs in a fresh process on one thread. Times are processor seconds, and memory is the process's peak.
"""

import argparse
import contextlib
import cProfile
import gc
import json
import os
import pstats
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

Stages = Iterator[str]
"""Yields each stage's name once it is done."""
FILLER = 'weight_filler { type: "gaussian" std: 0.01 }'
CONVOLUTION = f"convolution_param {{ num_output: 8 kernel_size: 3 pad: 1 {FILLER} }}"


def layer(kind: str, top: str, *bottoms: str, fields: str = "", name: str = "") -> str:
    blobs = "".join(f' bottom: "{bottom}"' for bottom in bottoms)
    return f'layer {{ name: "{name or top}" type: "{kind}"{blobs} top: "{top}" {fields} }}\n'


def source(name: str, *shape: int) -> str:
    return layer("Input", name, fields=f"input_param {{ shape {{ dim: {list(shape)} }} }}")


def chain(count: int) -> Iterator[str]:
    for at in range(count // 2):
        yield layer("Convolution", f"x{at + 1}", f"x{at}", fields=CONVOLUTION)
        yield layer("ReLU", f"x{at + 1}", f"x{at + 1}", name=f"relu{at}")
    yield layer("TanH", "y", f"x{count // 2}")


def residual(count: int) -> Iterator[str]:
    for at in range(count // 5):
        yield layer("Convolution", f"c{at}", f"x{at}", fields=CONVOLUTION)
        for kind in ("BatchNorm", "Scale", "ReLU"):
            yield layer(kind, f"c{at}", f"c{at}", name=f"{kind}{at}")
        yield layer("Eltwise", f"x{at + 1}", f"x{at}", f"c{at}")
    yield layer("TanH", "y", f"x{count // 5}")


def in_place(count: int) -> Iterator[str]:
    yield layer("Convolution", "y", "x0", fields=CONVOLUTION)
    yield from (layer(("ReLU", "TanH")[at % 2], "y", "y", name=f"f{at}") for at in range(count))


def branches(count: int, join: str = "Concat") -> Iterator[str]:
    """One blob with many readers, and one layer with many bottoms."""
    yield layer("Convolution", "stem", "x0", fields=CONVOLUTION)
    yield from (layer("Convolution", f"b{at}", "stem", fields=CONVOLUTION) for at in range(count))
    yield layer(join, "y", *(f"b{at}" for at in range(count)))


def hosts(count: int) -> Iterator[str]:
    """Each host layer ends a plan."""
    for at in range(count // 2):
        yield layer("DummyData", f"d{at}", fields="dummy_data_param { shape { dim: [2, 8, 8, 8] } }")
        yield layer("Eltwise", f"x{at + 1}", f"x{at}", f"d{at}")
    yield layer("Convolution", "y", f"x{count // 2}", fields=CONVOLUTION)


def steps(count: int) -> Iterator[str]:
    """One LSTM over a tenth as many time steps."""
    yield source("sequence", count // 10, 2, 8) + source("cont", count // 10, 2)
    yield layer("LSTM", "y", "sequence", "cont", fields=f"recurrent_param {{ num_output: 32 {FILLER} }}")


NETS: dict[str, Callable[[int], Iterator[str]]] = {
    "chain": chain,
    "residual": residual,
    "in-place": in_place,
    "concat": branches,
    "sum": lambda count: branches(count, "Eltwise"),
    "hosts": hosts,
    "steps": steps,
}


def net_stages(case: str, count: int) -> Stages:
    import caffepy
    from caffepy.formats.netfile import read_net

    loss = layer("Reduction", "loss", "y", fields="loss_weight: 1 reduction_param { operation: MEAN }")
    Path("net.prototxt").write_text(source("x0", 2, 8, 8, 8) + "".join(NETS[case](count)) + loss)
    Path("solver.prototxt").write_text('net: "net.prototxt" base_lr: 0.001 momentum: 0.9 lr_policy: "fixed"')
    make_solver = caffepy.get_solver
    yield ""
    file = read_net("net.prototxt")
    yield "parse"
    net = caffepy.Net(file, caffepy.TEST)
    yield "build"
    net.forward()
    yield "forward"
    net.forward()
    yield "again"
    net.backward()
    yield "backward"
    net.save("net.caffemodel")
    net.copy_from("net.caffemodel")
    del net, file
    yield "save, load"
    solver = make_solver("solver.prototxt")
    yield "solver"
    solver.step(1)
    yield "step"
    solver.step(1)
    yield "next step"
    solver.snapshot()
    solver.restore("solver_iter_2.solverstate")
    yield "snapshot, resume"


def picture_stages(case: str, count: int) -> Stages:
    import numpy as np
    from caffepy.cli.main import main
    from PIL import Image

    os.mkdir("in")
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)).save("in/0.jpg")
    for at in range(1, count):
        os.link("in/0.jpg", f"in/{at}.jpg")
    Path("list.txt").write_text("".join(f"{at}.jpg 0\n" for at in range(count)))
    pool = layer("Pooling", "y", "x", fields="pooling_param { kernel_size: 8 stride: 8 }")
    data = 'top: "label" image_data_param { source: "list.txt" root_folder: "in/" batch_size: 10 shuffle: true }'
    Path("deploy.prototxt").write_text(source("x", 10, 3, 64, 64) + pool)
    Path("test.prototxt").write_text(layer("ImageData", "x", fields=data) + pool)
    command = {
        "run": "run deploy.prototxt in -o out.npz",
        "convert": "convert images in list.txt db",
        "ImageData": f"test test.prototxt --iterations {count // 10}",
    }[case]
    import caffepy.tools.running  # noqa: F401 (so that importing is not timed)

    yield ""
    with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere), contextlib.redirect_stderr(nowhere):
        main(command.split(), standalone_mode=False)
    yield "all"


def measure(case: str, count: int, profile: bool) -> dict[str, float]:
    figures, profiler, start = {}, cProfile.Profile(), 0.0
    watching = profiler if profile else contextlib.nullcontext()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), watching:
        for stage in (net_stages if case in NETS else picture_stages)(case, count):
            figures[stage] = time.process_time() - start
            gc.collect()  # So that no stage pays for the one before.
            start = time.process_time()
    if profile:
        pstats.Stats(profiler, stream=sys.stderr).sort_stats("tottime").print_stats(12)
    del figures[""]
    return figures | {"MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*NETS, "run", "convert", "ImageData"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[1000, 10000])
    parser.add_argument("--profile", action="store_true", help="Profile the last size.")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(json.dumps(measure(options.cases[0], options.sizes[0], options.profile)))
        return
    environment = os.environ | {"CAFFEPY_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    for case in options.cases:
        rows = []
        for size in (100, *options.sizes):  # The first fills the cache of kernels.
            profile = ["--profile"] * (options.profile and size == options.sizes[-1])
            command = [sys.executable, __file__, case, "--child", "--sizes", str(size), *profile]
            rows.append(json.loads(subprocess.check_output(command, env=environment)))
        print(case)
        for stage in rows[0]:
            figures = "".join(f"{row[stage]:10.3f}" for row in rows[1:])
            print(f"  {stage:18}{figures}{rows[-1][stage] / rows[1][stage]:8.1f}x", flush=True)


if __name__ == "__main__":
    main()
