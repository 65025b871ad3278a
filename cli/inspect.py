"""caffepy inspect"""

import math
from pathlib import Path
from typing import Any

import click

from . import options
from .output import as_json, shape_text, show, table


def _text(facts: dict[str, Any]) -> str:
    if facts["kind"] == "blob":
        return f"one blob of shape {shape_text(facts['shape'])}"
    rows = [["layer", "type", "tops", "weights", "parameters"]]
    for layer in facts["layers"]:
        tops, count = layer.get("tops", {}).values(), sum(map(math.prod, layer["weights"]))
        shapes = [", ".join(map(shape_text, group)) for group in (tops, layer["weights"])]
        rows += [[layer["name"], layer["type"], *shapes, f"{count:,}" if count else ""]] * (layer["type"] != "Split")
    lines = [table(rows if facts["kind"] == "net" else [row[:2] + row[3:] for row in rows]), ""]
    for role in ("input", "output"):
        lines += [f"{role} {name}: {shape_text(shape)}" for name, shape in facts.get(f"{role}s", {}).items()]
    return "\n".join([*lines, f"parameters: {facts['parameters']:,}"])


@click.command()
@click.argument("file", type=options.FILE)
@options.weights
@options.state
@options.allow_python
@options.json
def inspect(file: Path, weights: Path | None, json_output: bool, allow_python: bool, **state: Any) -> None:
    """List the layers and shapes of a net or a weights file.

    With -w, also check that the weights fit the net and cover it.
    """
    from caffepy.layers.context import Permissions
    from caffepy.net import Net
    from caffepy.tools import describe
    from caffepy.tools.weights import require_all

    if weights or describe.is_text(file):
        net = Net(file, weights=weights, permissions=Permissions(allow_python, write_files=False), **state)
        facts = describe.describe_net(net)
        if weights:
            require_all(net, weights)
    else:
        facts = describe.describe_binary(file)
    show(as_json(facts) if json_output else _text(facts))
