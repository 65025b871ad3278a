"""The options that several commands share, and the opening of a net by them."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from caffepy import ranks
from caffepy.errors import InputError

from .output import note
from .process import as_ranks, gpu_numbers

if TYPE_CHECKING:
    from caffepy.net import Net

F = TypeVar("F", bound=Callable[..., Any])

# click's own check that a file exists would end with status 2, which stands for a wrong call.
FILE = click.Path(path_type=Path, readable=False)
COUNT = click.IntRange(min=1)

weights = click.option(
    "-w", "--weights", type=FILE, metavar="FILE", help="A caffemodel, or HDF5, .npz or .safetensors."
)
threads = click.option("--threads", type=COUNT, metavar="N", help="Default: CAFFEPY_THREADS, or all cores.")
allow_python = click.option("--allow-python", is_flag=True, help="Let the net import and run its Python layers.")
json = click.option("--json", "json_output", is_flag=True, help="Print JSON.")


def checked_by(parser: str) -> Callable[[click.Context, click.Parameter, str | None], str | None]:
    """An option's callback. It makes a wrong call of what that function of `tools.pictures` refuses."""

    def check(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
        if text is not None:
            from caffepy.tools import pictures

            try:
                getattr(pictures, parser)(text)
            except InputError as error:
                raise click.BadParameter(error.message) from None
        return text

    return check


def ending_in(*suffixes: str) -> Callable[[click.Context, click.Parameter, Path | None], Path | None]:
    """An option's callback."""

    def check(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
        if path and path.suffix.lower() not in suffixes:
            *others, last = suffixes
            raise click.BadParameter(f"must end in {', '.join(others)} or {last}" if others else f"must end in {last}")
        return path

    return check


chart = ending_in(".png", ".svg", ".pdf")


def shapes(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, tuple[int, ...]]:
    """An option's callback: by input, where the empty name stands for one that was not named."""
    found = {}
    for name, _, text in (text.rpartition("=") for text in texts):
        sizes = text.lower().replace(",", "x").split("x")
        if not all(size.isdecimal() and 0 < int(size) < 2**31 for size in sizes):
            raise click.BadParameter(f'must be like 1x3x224x224 or data=1x3x224x224, got "{text}"')
        found[name] = tuple(map(int, sizes))
    return found


def _device(context: click.Context, option: click.Parameter, text: str) -> str:
    from caffepy.settings import device_name

    try:
        device_name(text)
    except InputError:
        raise click.BadParameter("must be cpu, cuda or cuda:N") from None
    return text


def state(command: F) -> F:
    command = click.option(
        "--level", type=click.IntRange(-(2**31), 2**31 - 1), default=0, metavar="N", help="The net's level."
    )(command)
    return click.option("--stage", "stages", multiple=True, metavar="NAME", help="A stage of the net. Repeatable.")(
        command
    )


def runtime(command: F) -> F:
    for option in (
        state,
        click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="For all that is random."),
        threads,
        click.option(
            "--precision",
            type=click.Choice(["fp64", "fp32", "tf32", "fp16", "bf16"]),
            help="Default: fp32 on the CPU, which also has bf16 and fp64; tf32 on a GPU.",
        ),
        click.option("--device", default="cpu", metavar="cpu|cuda[:N]", callback=_device, help="Default: cpu."),
    ):
        command = option(command)
    return command


def over_ranks(command: Callable[..., None]) -> Callable[..., None]:
    """For a command with `runtime` that shares its work among the ranks of an MPI job."""

    @click.option("--gpu", metavar="N,N|all", help="Use these GPUs, with a process for each.")
    @wraps(command)
    def joined(gpu: str | None, **given: Any) -> None:
        if gpu and is_given("device"):
            raise click.UsageError("give --gpu or --device, not both")
        if given["device"] == "cuda" and ranks.launched():
            gpu = "all"
        with as_ranks(gpu_numbers(gpu) if gpu else []) as device:
            command(**given | {"device": device or given["device"]})

    return joined


def is_given(option: str) -> bool:
    return click.get_current_context().get_parameter_source(option) != click.core.ParameterSource.DEFAULT


def open_net(
    path: Path, weights_path: Path | None, *, seed: int, allow_python: bool, **settings: Any
) -> "tuple[Net, Path | None]":
    """The net, and the weights file that it got."""
    from caffepy import set_random_seed
    from caffepy.layers.context import Permissions
    from caffepy.net import Net
    from caffepy.tools.weights import beside

    set_random_seed(seed)
    net = Net(path, permissions=Permissions(allow_python, write_files=False), **settings)
    if crops := net.structure.crop_note:
        note(crops)
    if weights_path is None and (net.params or net.unshaped_inputs) and len(found := beside(path)) == 1:
        (weights_path,) = found
        note(f"weights: {weights_path}, found beside the net")
    if weights_path is not None:
        net.copy_from(weights_path)
    return net, weights_path
