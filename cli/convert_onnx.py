"""caffepy convert onnx"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from . import options
from .output import note, show


def _listed(shapes: Mapping[str, Iterable[object]]) -> list[str]:
    return [f"{name} [{', '.join('?' if x is None else str(x) for x in shape)}]" for name, shape in shapes.items()]


@click.command()
@click.argument("net_path", metavar="NET", type=options.FILE)
@options.weights
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    required=True,
    metavar="OUT.onnx",
    callback=options.ending_in(".onnx"),
    help="The model.",
)
@click.option(
    "--blob", "blobs", multiple=True, metavar="NAME", help="A blob to give in place of the outputs. Repeatable."
)
@click.option(
    "--shape",
    "shapes",
    multiple=True,
    metavar="[NAME=]NxCxHxW",
    callback=options.shapes,
    help="An input's shape. Repeatable.",
)
@click.option("--static", is_flag=True, help="Fix all sizes, even those that could vary.")
@click.option("--state", is_flag=True, help="Make inputs and outputs of the states of LSTM and RNN layers.")
@click.option("--sample", type=options.FILE, metavar="FILE", help="Also check on this .npy, or .npz by input name.")
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="For the inputs of the check.")
@options.threads
@options.state
@options.allow_python
def onnx(net_path: Path, weights: Path | None, output: Path, shapes: dict[str, tuple[int, ...]], **given: Any) -> None:
    """Export a net to ONNX, and check the result in ONNX Runtime.

    The batch is dynamic, and so are the height and the width of a fully convolutional net.
    If the model's results differ from the net's, nothing is written.
    """
    from caffepy.export.exporting import export
    from caffepy.tools import inputs
    from caffepy.tools.weights import require_all

    wishes = {name: given.pop(name) for name in ("blobs", "static", "state")}
    sample_path = given.pop("sample")
    net, weights = options.open_net(net_path, weights, device="cpu", precision="fp32", **given)
    sample = inputs.read_sample(net, sample_path) if sample_path else None
    inputs.reshape(net, shapes, sample or {})
    require_all(net, weights)
    report = export(net, output, sample=sample, seed=given["seed"], **wishes)
    for line in report.notes:
        note(line)
    lines = [f"wrote {' and '.join(map(str, report.files))}"]
    lines += [f"input {text}" for text in _listed(report.inputs)]
    lines += [f"output {text}" for text in _listed(report.outputs)]
    for check in (check for check in report.checks if not check.blank):
        how = ", given the same values ahead of each choice" * check.in_stretches
        lines.append(f"ONNX Runtime agrees within {check.difference:.1e} on {', '.join(_listed(check.shapes))}{how}")
    show("\n".join(lines))
