"""caffepy inspect"""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from . import options
from .output import as_json, shape_text, show, table


def _text(facts: dict[str, Any]) -> str:
    if facts["kind"] == "blob":
        return f"one blob of shape {shape_text(facts['shape'])}"
    lines = _net_lines(facts) if facts["kind"] == "net" else _weights_lines(facts)
    return "\n".join([*lines, f"parameters: {facts['parameters']:,}"])


def _shapes(shapes: Iterable[list[int]]) -> str:
    return ", ".join(map(shape_text, shapes))


def _net_lines(facts: dict[str, Any]) -> list[str]:
    rows = [["layer", "type", "tops", "weights", "parameters"]]
    for layer in (layer for layer in facts["layers"] if layer["type"] != "Split"):
        count = sum(map(math.prod, layer["weights"]))
        shapes = _shapes(layer["tops"].values()), _shapes(layer["weights"])
        rows.append([layer["name"], layer["type"], *shapes, f"{count:,}" if count else ""])
    lines = [table(rows), ""]
    for role in ("input", "output"):
        lines += [f"{role} {name}: {shape_text(shape)}" for name, shape in facts[f"{role}s"].items()]
    return lines


def _weights_lines(facts: dict[str, Any]) -> list[str]:
    rows = [["layer", "type", "weights", "parameters", "zeros"]]
    for layer in facts["layers"]:
        count = sum(map(math.prod, layer["weights"]))
        zeros = f"{layer['zeros'] / count:.1%}" if layer["zeros"] else ""
        rows.append([layer["name"], layer["type"], _shapes(layer["weights"]), f"{count:,}", zeros])
    return [table(rows), "", f"format: {', '.join(facts['format'])}"]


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
