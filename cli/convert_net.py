"""caffepy convert net"""

from functools import cache
from pathlib import Path
from typing import Any

import click

from . import options
from .output import note, show


@click.command()
@click.argument("source", metavar="IN", type=options.FILE)
@click.argument("output", metavar="OUT", type=options.FILE)
@click.option("--deploy", is_flag=True, help="Inputs in place of data layers, and predictions in place of losses.")
@click.option("--fold", is_flag=True, help="Fold BatchNorm and Scale into the weights before them.")
@options.weights
@click.option("--weights-out", type=options.FILE, metavar="FILE", help="Where the folded weights go.")
@click.option(
    "--input-shape",
    "input_shapes",
    multiple=True,
    metavar="[NAME=]NxCxHxW",
    callback=options.shapes,
    help="An input's shape. Repeatable.",
)
@options.state
@options.allow_python
def net(source: Path, output: Path, fold: bool, **choices: Any) -> None:
    """Write a net in the current format, as a deploy net, or folded.

    The layers that do not change keep their comments. OUT may be IN.
    """
    if fold != bool(choices["weights_out"]) or (fold and not choices["weights"]):
        raise click.UsageError("folding needs all of --fold, -w WEIGHTS and --weights-out FILE")
    if not (fold or choices["deploy"]) and any(choices[x] for x in ("weights", "input_shapes", "stages", "level")):
        raise click.UsageError("-w, --input-shape, --stage and --level need --deploy or --fold")
    from caffepy.tools.converting import nets

    lines = nets.convert(source, output, nets.Request(**choices), cache(note))
    show("\n".join([f"wrote {' and '.join(str(path) for path in (output, choices['weights_out']) if path)}", *lines]))
