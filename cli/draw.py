"""caffepy draw"""

from pathlib import Path

import click

from . import options
from .output import note


@click.command()
@click.argument("net", type=options.FILE)
@click.argument("out", type=options.FILE)
@click.option(
    "--rankdir",
    type=click.Choice(["TB", "LR", "BT", "RL"], case_sensitive=False),
    default="TB",
    help="The direction of the data. Default: top to bottom.",
)
@click.option(
    "--phase",
    type=click.Choice(["TRAIN", "TEST", "ALL"], case_sensitive=False),
    default="ALL",
    help="Whose layers to draw. Default: all.",
)
def draw(net: Path, out: Path, rankdir: str, phase: str) -> None:
    """Draw the layers of a prototxt or a caffemodel.

    OUT ends in .svg, .png, .pdf or .dot. All but the last need the extra `draw`.
    """
    from caffepy.scripting.draw import write
    from caffepy.tools.drawing import file_to_dot

    write(file_to_dot(net, rankdir, phase, note), out)
