"""Time caffepy beside PyTorch on one GPU, in alternating rounds, and check their numbers against float64.

inference  six classic nets with the input on the device, and caffepy's `forward` from a host array
training   a step of SGD on LeNet and ResNet-50, and the error of the gradients
start      from process start to ResNet-50's first result, with a warm cache

A time is the best round's median, by the host's clock around a wait for the GPU.
"""

import argparse
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from racing import MODELS, race
from seeding import seed_weights
from solving import open_solver
from torch_twin import Twin
from training import distance, first_gradients, gradient_error, optimiser_of

import caffepy

PEER_DEVICE = "cuda"
TOLERANCE = 5e-3
STEPS_A_LAP = 10


def warm_race(runs, args):
    """A run ends by waiting for the GPU. Its first calls plan, tune or compile."""
    for run in runs.values():
        for _ in range(args.warm_up):
            run()
    return race(runs, args.rounds, args.seconds)


def on_host(x):
    return x.detach().double().cpu().numpy()


def seeded(name, folder):
    """The net on the CPU, and its weights file."""
    net, weights = caffepy.Net(MODELS / f"{name}.prototxt"), folder / f"{name}.caffemodel"
    seed_weights(net)
    net.save(weights)
    return net, weights


def pictures(net, batch):
    return np.random.default_rng(1).standard_normal((batch, *net.blobs["data"].shape[1:]), np.float32)


def for_peer(x, dtype, half):
    """Channels-last is the faster layout in half precision, and PyTorch's own the faster in TF32."""
    return x.to(PEER_DEVICE, dtype, memory_format=torch.channels_last if half else torch.contiguous_format)


def report(title, times, remark):
    ratios = {name: ms / times["caffepy"] for name, ms in times.items() if name in ("eager", "compiled")}
    figures = [
        f"{name} {ms:.3f} ms" + (f" ({ratios[name]:.2f}x)" if name in ratios else "") for name, ms in times.items()
    ]
    print(f"{title:30} {'  '.join(figures)}  {remark}", flush=True)
    return ratios["eager"]


@torch.no_grad()
def infer(name, source, weights, precision, batch, args):
    half, x = precision == "fp16", pictures(source, batch)
    dtype = torch.float16 if half else torch.float32
    net = caffepy.Net(MODELS / f"{name}.prototxt", weights=weights, device="cuda", precision=precision)
    net.blobs["data"].reshape(*x.shape)
    twin, given = for_peer(Twin(source).eval(), dtype, half), for_peer(torch.tensor(x), dtype, half)
    exact = Twin(source).eval().to(PEER_DEVICE, torch.float64)(torch.tensor(x).to(PEER_DEVICE, torch.float64))
    exact = on_host(exact)
    errors = distance(net.forward(data=x)["prob"], exact), distance(on_host(twin(given)), exact)
    if not errors[0] <= max(TOLERANCE, 2 * errors[1]):
        sys.exit(f"{name} in {precision} is {errors[0]:.1e} from float64")

    def ours():
        net.engine.forward(net.engine.everything, [net.blobs["prob"].storage], only_wanted=True)
        net.engine.backend.wait()

    peers = {"eager": twin}
    if name == "resnet50" and half and args.compile:
        torch.compiler.reset()
        peers["compiled"] = torch.compile(twin, mode="reduce-overhead")
    runs = {label: lambda peer=peer: (peer(given), torch.cuda.synchronize()) for label, peer in peers.items()}
    times = warm_race({"caffepy": ours, **runs, "from the host": lambda: net.forward(data=x)}, args)
    return report(f"{name} {precision} batch {batch}", times, "errors {:.1e}, PyTorch {:.1e}".format(*errors))


def inference(folder, args):
    ratios = {case: [] for case in itertools.product(("tf32", "fp16"), (1, args.batch))}
    for name in args.nets or ("resnet50", "googlenet", "mobilenet_v2", "squeezenet11", "alexnet", "vgg16"):
        source, weights = seeded(name, folder)
        for case, found in ratios.items():
            found.append(infer(name, source, weights, *case, args))
    for (precision, batch), found in ratios.items():
        mean = statistics.geometric_mean(found)
        print(f"{precision} batch {batch}: geometric mean {mean:.2f}x PyTorch eager, least {min(found):.2f}x")


def train(name, source, weights, precision, args):
    half, x, labels = precision == "fp16", pictures(source, args.batch), np.arange(args.batch) % 10
    targets = torch.tensor(labels, device=PEER_DEVICE)

    ours = partial(open_solver, name, x, labels, weights=[weights], device="cuda", precision=precision)

    def peer(dtype):
        net = ours().net
        return for_peer(Twin(net), dtype, half), for_peer(torch.tensor(x), dtype, half)

    def backward(twin, given, scale=1):
        with torch.autocast(PEER_DEVICE, torch.float16, enabled=half and given.dtype == torch.float32):
            loss = torch.nn.functional.cross_entropy(twin(given), targets)
        (loss * scale if scale > 1 else loss).backward()

    def peer_gradients(dtype, scale):
        twin, given = peer(dtype)
        backward(twin, given, scale)
        return {layer: on_host(own[0].grad) / scale for layer, own in twin.learned.items()}

    def stepping(compiled):
        twin, given = peer(torch.float32)
        optimiser = optimiser_of(twin)
        model = torch.compile(twin, mode="reduce-overhead") if compiled else twin

        def run():  # With no GradScaler, which would only slow the peer.
            for _ in range(STEPS_A_LAP):
                optimiser.zero_grad()
                backward(model, given)
                optimiser.step()
            torch.cuda.synchronize()

        return run

    exact = peer_gradients(torch.float64, 1)
    found = first_gradients(ours()), peer_gradients(torch.float32, 256)
    errors = [gradient_error(own, exact) for own in found]
    solver = ours()
    runs = {"caffepy": lambda: solver.step(STEPS_A_LAP), "eager": stepping(False)}
    if name == "resnet50" and args.compile:
        torch.compiler.reset()
        runs["compiled"] = stepping(True)
    times = {label: ms / STEPS_A_LAP for label, ms in warm_race(runs, args).items()}
    report(f"{name} {precision} step", times, "median layer's gradient error {:.1e}, PyTorch {:.1e}".format(*errors))


def training(folder, args):
    for name in args.nets or ("lenet", "resnet50"):
        source, weights = seeded(name, folder)
        for precision in ("tf32", "fp16"):
            train(name, source, weights, precision, args)


def start(folder, args):
    paths = str(MODELS / "resnet50.prototxt"), str(seeded("resnet50", folder)[1])
    code = "import caffepy, time; caffepy.Net({!r}, weights={!r}, device='cuda').forward(); print(time.time())"
    seconds = []
    for _ in range(1 + args.rounds):
        began = time.time()
        seconds.append(float(subprocess.check_output([sys.executable, "-c", code.format(*paths)])) - began)
    print(f"ResNet-50's first result: {min(seconds[1:]):.2f} s")


def main():
    measures = {measure.__name__: measure for measure in (inference, training, start)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=measures)
    parser.add_argument("--nets", nargs="+", metavar="NAME", help="of models/benchmarks")
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=True, help="time torch.compile too")
    for name, default in (("batch", 64), ("rounds", 3), ("seconds", 0.3), ("warm-up", 5)):
        parser.add_argument(f"--{name}", type=type(default), default=default)
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        for name in [args.only] if args.only else measures:
            measures[name](Path(folder), args)


if __name__ == "__main__":
    main()
