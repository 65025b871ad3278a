"""caffe train, test, time and device_query"""

from itertools import count
from pathlib import Path
from statistics import fmean

from click import UsageError

from caffepy.errors import DeviceError, suggestion

from ..process import as_ranks, gpu_numbers
from ..test import require_data_and_weights
from ..train import SIGNAL_EFFECTS, run_solver
from .flags import Flag, listed
from .nets import NET_FLAGS, gpus_for, net_settings, open_net
from .program import Call, Program

_USAGE = """COMMAND [FLAGS]

  train         -solver FILE [-weights FILES | -snapshot FILE]
  test          -model FILE -weights FILE [-iterations N]
  time          -model FILE [-iterations N] [-phase TRAIN|TEST]
  device_query  [-gpu N]"""
_EFFECTS = ("stop", "snapshot", "none")
_FLAGS = {
    "solver": Flag(str, help="The solver's prototxt."),
    "model": Flag(str, help="The net's prototxt."),
    "weights": Flag(str, help="Weights files, separated by commas."),
    "snapshot": Flag(str, help="The solverstate to resume from."),
    "gpu": Flag(str, help="The GPUs' numbers, or all. It wins over solver_mode."),
    "iterations": Flag(int, 50, "For test and time.", least=1),
    "phase": Flag(str, "TRAIN", "For time.", ("TRAIN", "TEST")),
    "sigint_effect": Flag(str, SIGNAL_EFFECTS["SIGINT"], "For train.", _EFFECTS),
    "sighup_effect": Flag(str, SIGNAL_EFFECTS["SIGHUP"], "For train.", _EFFECTS),
    "keep_zeros": Flag(bool, False, "Train with the zeros of pruned weights held."),
    "metrics": Flag(str, help="A CSV file for the training's loss, rate and outputs."),
    **NET_FLAGS,
}
_GPU_FACTS = {
    "Major revision number": "major",
    "Minor revision number": "minor",
    "Name": "name",
    "Total global memory": "totalGlobalMem",
    "Total shared memory per block": "sharedMemPerBlock",
    "Total registers per block": "regsPerBlock",
    "Warp size": "warpSize",
    "Maximum memory pitch": "memPitch",
    "Maximum threads per block": "maxThreadsPerBlock",
    "Maximum dimension of block": "maxThreadsDim",
    "Maximum dimension of grid": "maxGridSize",
    "Total constant memory": "totalConstMem",
    "Texture alignment": "textureAlignment",
    "Number of multiprocessors": "multiProcessorCount",
}


def _file(call: Call, flag: str) -> str:
    """It may also follow the command, as in caffepy's own command lines."""
    given = [name for name in (getattr(call.flags, flag), *call.arguments[1:]) if name]
    if len(given) != 1:
        fault = f", but got {' and '.join(given)}" if given else ""
        raise UsageError(f"{call.arguments[0]} needs one -{flag} FILE{fault}")
    return str(given[0])


def _train(call: Call) -> None:
    flags, solver = call.flags, Path(_file(call, "solver"))
    if flags.weights and flags.snapshot:
        raise UsageError("give -weights to fine-tune or -snapshot to resume, not both")
    from caffepy.tools.logs.training import CaffeLog

    gpus = gpus_for(call, flags.gpu)
    effects = SIGNAL_EFFECTS | {"SIGINT": flags.sigint_effect, "SIGHUP": flags.sighup_effect}
    snapshot, metrics = (name and Path(name) for name in (flags.snapshot, flags.metrics))
    display = CaffeLog(call.log.info, prefixed=False)
    with as_ranks(gpus or []) as device:
        settings = net_settings(call, "cpu" if gpus == [] else device) | {
            "seed": flags.seed,
            "keep_zeros": flags.keep_zeros,
        }
        run_solver(solver, listed(flags.weights), snapshot, metrics, None, settings, display, effects)


def _test(call: Call) -> None:
    flags, model, info = call.flags, _file(call, "model"), call.log.info
    if not flags.weights:
        raise UsageError("test needs -weights FILE")
    from caffepy.solvers.progress import evaluate, scores
    from caffepy.tools.logs.training import score_lines

    net = open_net(call, model, "TEST", flags.weights, flags.gpu)
    require_data_and_weights(net, Path(flags.weights))
    finished = count(-1)

    def log_last_batch() -> None:
        if (batch := next(finished)) >= 0:
            for line in score_lines([score._replace(loss_weight=0) for score in scores(net)]):
                info(f"Batch {batch}, {line}")

    info(f"Running for {flags.iterations} iterations.")
    means = evaluate(net, flags.iterations, readable=False, before_batch=log_last_batch) or []
    log_last_batch()
    info(f"Loss: {sum(weight * values.sum() for _, values, weight in means if weight):g}")
    for line in score_lines(means):
        info(line)


def _time(call: Call) -> None:
    flags, model, info = call.flags, _file(call, "model"), call.log.info
    from caffepy.tools import timing
    from caffepy.tools.inputs import random_inputs
    from caffepy.tools.weights import invent_missing

    net = open_net(call, model, flags.phase, flags.weights, flags.gpu)
    for name, values in random_inputs(net, flags.seed or 0).items():
        net.blobs[name].data[...] = values
    invent_missing(net, flags.seed or 0)
    passes = timing.Passes(net)
    info("Performing Forward")
    info(f"Initial loss: {passes.loss():g}")
    forward = fmean(passes.forward(flags.iterations))
    info("Performing Backward")
    laps, total = passes.both(flags.iterations), 0.0
    info("*** Benchmark begins ***")
    info(f"Testing for {flags.iterations} iterations.")
    for number, lap in enumerate(laps, 1):
        total += lap
        info(f"Iteration: {number} forward-backward time: {lap:g} ms.")
    info("Each layer is timed alone. In whole passes layers are fused, and take less.")
    info("Average time per layer: ")
    for name, there, back in passes.each_layer():
        info(f"{name:>10}\tforward: {there:g} ms.")
        info(f"{name:>10}\tbackward: {back:g} ms.")
    both = total / flags.iterations
    forward = min(forward, both) if passes.learns else both
    info(f"Average Forward pass: {forward:g} ms.")
    info(f"Average Backward pass: {both - forward:g} ms.")
    info(f"Average Forward-Backward: {both:g} ms.")
    info(f"Total Time: {total:g} ms.")
    info("*** Benchmark ends ***")


def _device_query(call: Call) -> None:
    from caffepy.backends.cuda import device

    asked = call.flags.gpu or "all"
    call.log.info(f"Querying GPUs {asked}")
    for number in gpu_numbers(asked):
        if number >= device.count():
            raise DeviceError(f"there is no GPU {number}: their numbers end at {device.count() - 1}")
        facts = device.import_cupy().cuda.runtime.getDeviceProperties(number)
        call.log.info(f"{'Device id:':31}{number}")
        for title, key in _GPU_FACTS.items():
            text = facts[key].decode() if isinstance(facts[key], bytes) else str(facts[key]).strip("()[]")
            call.log.info(f"{f'{title}:':31}{text}")


_COMMANDS = {"train": _train, "test": _test, "time": _time, "device_query": _device_query}


def _main(call: Call) -> None:
    if (name := call.arguments[0]) not in _COMMANDS:
        raise UsageError(f'there is no command "{name}"; {suggestion(name, list(_COMMANDS)) or "-help lists them"}')
    _COMMANDS[name](call)


CAFFE = Program("caffe", _USAGE, range(1, 3), _FLAGS, _main, trusting=True)
