"""caffepy prune"""

import math
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import options
from .output import as_json, note, progress, shape_text, show, table

if TYPE_CHECKING:
    from caffepy.tools.pruning.job import Method

_METHODS = ("threshold", "sparsity", "pattern", "channels")
_SOURCES = {"data layers": "from the net's data layers", "inputs": "of the INPUT", "random": "of random data"}


def _fraction(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        fraction = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        fraction = math.nan
    if not 0 <= fraction <= 1 or (fraction == 1 and option.name == "channels"):
        raise click.BadParameter(f"must be a fraction from 0 up to 1, such as 0.5 or 50%, got {text}")
    return fraction


def _magnitude(context: click.Context, option: click.Parameter, number: float | None) -> float | None:
    if number is not None and not number >= 0:
        raise click.BadParameter("must be 0 or more")
    return number


def _pattern(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    match = re.fullmatch(r"([0-9]{1,2}):([0-9]{1,2})", text or "")
    if text is not None and not (match and 0 < int(match[1]) < int(match[2]) <= 32):
        raise click.BadParameter("must be N:M, such as 2:4, with N below M and M at most 32")
    return match and (int(match[1]), int(match[2]))


def _check_call(given: Mapping[str, Any]) -> None:
    if sum(given[name] is not None for name in _METHODS) != 1:
        raise click.UsageError("give one of --threshold, --sparsity, --pattern and --channels")
    if given["scope"] and given["sparsity"] is None:
        raise click.UsageError("--scope applies to --sparsity")
    if given["samples"] and not given["calibrate"]:
        raise click.UsageError("--samples applies to --calibrate")
    if given["channels"] is not None and not given["nets"]:
        raise click.UsageError("--channels needs --net, the prototxt to narrow")
    for name, title in (("calibrate", "--calibrate"), ("plot", "--plot"), ("inputs", "an INPUT")):
        if given[name] and not (given["nets"] and given["measure"]):
            raise click.UsageError(f"{title} needs --net, and cannot go with --no-measure")


def _method(given: Mapping[str, Any]) -> "Method":
    from caffepy.prune import channels, sparse

    if given["threshold"] is not None:
        return sparse.Threshold(given["threshold"])
    if given["sparsity"] is not None:
        return sparse.Sparsity(given["sparsity"], given["scope"] or "global")
    return sparse.Pattern(*given["pattern"]) if given["pattern"] else channels.Narrowing(given["channels"])


def _change(values: Mapping[str, Any] | None, text: Callable[[Any], str] = "{:,}".format) -> str:
    return " -> ".join(dict.fromkeys(text(values[when]) for when in ("before", "after"))) if values else ""


def _ratio(values: Mapping[str, float], better: str, worse: str) -> str:
    ratio = values["before"] / (values["after"] or math.nan)
    return f" ({ratio:.2f}x {better})" if ratio > 1.005 else f" ({1 / ratio:.2f}x {worse})" if 0 < ratio < 0.995 else ""


def _table(report: Mapping[str, Any]) -> str:
    rows = [["layer", "shape", "weights", "zeros", "sparsity", "multiply-adds"]]
    for x in (*report["layers"], {"name": "total", "shape": None, **report["total"]}):
        counts = [_change(x["weights"]), _change(x["zeros"]), f"{x['sparsity']:.2%}", _change(x["multiply_adds"])]
        rows.append([x["name"], _change(x["shape"], shape_text), *counts])
    return table(rows if report["total"]["multiply_adds"] else [row[:-1] for row in rows])


def _summary(report: Mapping[str, Any]) -> list[list[str]]:
    rows = [["bytes on disk", _change(report["bytes"]) + _ratio(report["bytes"], "smaller", "larger")]]
    if work := report["total"]["multiply_adds"]:
        rows.append(["multiply-adds a sample", _change(work) + _ratio(work, "fewer", "more")])
    if "data" in report:
        times = _change(report["time_ms"], "{:.3f}".format) + _ratio(report["time_ms"], "faster", "slower")
        rows.append([f"ms a batch of {report['batch_size']}", times])
        rows += [[name, _change(values, "{:.4f}".format)] for name, values in report["scores"].items()]
        rows += [[f"{name}: drift", f"{value:.2%}"] for name, value in report["drift"].items()]
        rows += [[f"{name}: same best class", f"{value:.2%}"] for name, value in report["agreement"].items()]
        count = report["samples"]
        rows.append(["measured on", f"{count:,} sample{'s' * (count != 1)} {_SOURCES[report['data']]}"])
    return rows


def _solver_hint(old_nets: Sequence[Path], new_nets: Sequence[str]) -> str:
    """Only the solver knows which of several nets trains."""
    if len(new_nets) < 2:
        return f" (with a SOLVER whose net is {new_nets[0]})" if new_nets else ""
    pairs = ", ".join(f"{new} for {old}" for old, new in zip(old_nets, new_nets, strict=True))
    return f" (with a SOLVER that has {pairs})"


def _text(report: Mapping[str, Any], nets: Sequence[Path]) -> str:
    left: dict[str, list[str]] = {}
    for layer in (layer for layer in report["layers"] if layer["left"]):
        left.setdefault(layer["left"], []).append(layer["name"])
    advice = [f"wrote {', '.join([report['output'], *report['nets']])}"]
    advice += [f"to leave the zeros out of the file: {report['to_compact']}"] if report["to_compact"] else []
    advice.append(f"to fine-tune{_solver_hint(nets, report['nets'])}: {report['fine_tune']}")
    reasons = "\n".join(f"left {', '.join(names)}: {reason}" for reason, names in left.items())
    return "\n\n".join(filter(None, [_table(report), reasons, table(_summary(report)), "\n".join(advice)]))


def _commands(report: Mapping[str, Any], output: Path) -> dict[str, str | None]:
    sparsity = report["total"]["sparsity"]
    holds = ["--keep-zeros"] * (sparsity > 0.001 or not report["nets"])
    packed = output.with_name(output.stem.removesuffix(".caffemodel") + ".safetensors")
    convert = ["caffepy", "convert", "weights", str(output), str(packed), "--compact"]
    return {
        "fine_tune": shlex.join(["caffepy", "train", "SOLVER", "-w", str(output), *holds]),
        "to_compact": shlex.join(convert) if sparsity > 0.1 and not report["compact"] else None,
    }


@click.command()
@click.argument("weights", type=options.FILE)
@click.argument("inputs", metavar="[INPUT]...", nargs=-1)
@click.option("-o", "--output", type=options.FILE, metavar="OUT", required=True, help="Its suffix names the format.")
@click.option("--threshold", type=float, metavar="T", callback=_magnitude, help="Zero the weights with |w| <= T.")
@click.option("--sparsity", metavar="F", callback=_fraction, help="Zero this fraction of the weights.")
@click.option(
    "--scope",
    type=click.Choice(["global", "layer", "channel", "jacinto"]),
    help="What --sparsity applies to: all weights together (the default), each layer, each output channel, "
    "or each within caffe-jacinto's limits.",
)
@click.option("--pattern", metavar="2:4", callback=_pattern, help="Keep 2 of every 4 input channels' weights.")
@click.option("--channels", metavar="F", callback=_fraction, help="Remove this fraction of each layer's channels.")
@click.option("--include", multiple=True, metavar="LAYER", help="Prune only these; * is a wildcard. Repeatable.")
@click.option("--exclude", multiple=True, metavar="LAYER", help="Spare these. Likewise.")
@click.option(
    "--net",
    "nets",
    type=options.FILE,
    multiple=True,
    metavar="NET",
    help="The prototxt to measure with. Repeat it to narrow others too, such as the deploy net.",
)
@click.option("--calibrate", is_flag=True, help="Refit the remaining weights, on the net's data or the INPUT.")
@click.option("--samples", type=options.COUNT, metavar="N", help="To calibrate on. Default: up to 8192.")
@click.option("--iterations", type=options.COUNT, default=50, metavar="N", help="Batches to measure on. Default: 50.")
@click.option("--no-measure", "measure", flag_value=False, default=True, help="Do not run the net.")
@click.option("--compact/--dense", default=None, help="Leave the zeros out of an .npz or .safetensors OUT.")
@click.option(
    "--plot", type=options.FILE, metavar="FILE.png", callback=options.chart, help="Draw accuracy against sparsity."
)
@click.option("--mean", metavar="B,G,R|FILE", help="For pictures, as in `caffepy run`.")
@click.option("--scale", metavar="S", callback=options.checked_by("parse_scale"), help="Likewise.")
@click.option("--rgb/--bgr", default=None, help="Likewise.")
@click.option("--size", metavar="HxW|keep", callback=options.checked_by("parse_size"), help="Likewise.")
@options.runtime
@options.allow_python
@options.json
def prune(weights: Path, output: Path, json_output: bool, **given: Any) -> None:
    """Zero a model's smallest weights, or remove whole channels.

    With --net it measures the time and the accuracy, before and after. A net without data layers is calibrated and
    measured on the INPUT: pictures, folders or arrays, as in `caffepy run`.
    """
    _check_call(given)

    from caffepy.prune.model import Selection
    from caffepy.tools.pictures import Recipe, parse_scale
    from caffepy.tools.pruning.job import Job, Request
    from caffepy.tools.pruning.trials import Setup

    if given["plot"]:
        from caffepy.tools.pruning import plot

    def picked(*names: str) -> dict[str, Any]:
        return {name: given[name] for name in names}

    setup = Setup(
        recipe=Recipe(scale=given["scale"] and parse_scale(given["scale"]), **picked("mean", "rgb", "size")),
        settings=picked("threads", "precision", "device"),
        **picked("inputs", "iterations", "samples", "seed", "level", "stages", "allow_python"),
    )
    wishes = picked("nets", "calibrate", "measure", "compact", "plot")
    request = Request(weights, output, _method(given), Selection(**picked("include", "exclude")), setup=setup, **wishes)
    report = Job(request, note, progress).run()
    report |= _commands(report, output)
    for layer in report["layers"]:
        if layer["sparsity"] == 1 and layer["zeros"]["before"] < layer["weights"]["before"]:
            note(f'warning: all weights of "{layer["name"]}" are now zero; --scope layer or --exclude would spare some')
    show(as_json(report) if json_output else _text(report, given["nets"]))
    if given["plot"]:
        plot.draw(report, given["plot"])
