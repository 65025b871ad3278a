"""From the flags to a device and a net."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..process import gpu_numbers
from .flags import Flag, listed
from .program import Call

if TYPE_CHECKING:
    from caffepy.net import Net

NET_FLAGS = {
    "stage": Flag(str, help="The net's stages, separated by commas."),
    "level": Flag(int, help="The net's level."),
    "threads": Flag(int, help="Default: CAFFEPY_THREADS, or all cores.", least=1),
    "precision": Flag(str, help="Default: fp32; tf32 on a GPU.", choices=("fp64", "fp32", "tf32", "fp16", "bf16")),
    "seed": Flag(int, help="For all that is random.", least=0),
    "allow_python": Flag(bool, False, "Let the net run its Python layers, as `caffe` and training always do."),
}


def gpus_for(call: Call, gpu: str | None) -> list[int] | None:
    """None if none is asked for. A script that asks for some also runs on a machine that has none."""
    if gpu in (None, "-1"):  # Early versions of Caffe spelt "none" as -1.
        return None
    from caffepy.backends import devices

    obstacle = devices.obstacle()
    numbers = [0] if obstacle and gpu == "all" else gpu_numbers(str(gpu))
    if obstacle:
        batch = f", with 1/{len(numbers)} of the effective batch" * (len(numbers) > 1)
        call.log.warning(f"A GPU was asked for, but {obstacle.message}: running on the CPU{batch}")
    return [] if obstacle else numbers


def net_settings(call: Call, device: str | None) -> dict[str, Any]:
    flags = call.flags
    state = {"stages": listed(flags.stage), "level": flags.level}
    return {"device": device, "threads": flags.threads, "precision": flags.precision, **state}


def open_net(call: Call, path: str, phase: str, weights: str | None, gpu: str | None) -> "Net":
    from caffepy import set_random_seed
    from caffepy.layers.context import Permissions
    from caffepy.net import Net
    from caffepy.schema import messages as pb
    from caffepy.tools.logs.training import ignored_layer_lines

    gpus = gpus_for(call, gpu)
    settings = net_settings(call, f"cuda:{gpus[0]}" if gpus else None)  # As in Caffe, only training uses several.
    permissions = Permissions(call.trusting or call.flags.allow_python, write_files=call.trusting)
    set_random_seed(call.flags.seed or 0)
    net = Net(path, pb.Phase.Value(phase), permissions=permissions, **settings)
    number = net.settings.device.partition(":")[2]
    call.log.info(f"Use GPU with device ID {number}" if number else "Use CPU.")
    for source in map(Path, listed(weights)):
        net.copy_from(source)
        for line in ignored_layer_lines(source, [net]):
            call.log.info(line)
    return net
