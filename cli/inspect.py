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
    lines += [f"zeros: {facts['zeros']:,} ({_share(facts['zeros'], facts['parameters'])})"] if facts["zeros"] else []
    return "\n".join([*lines, f"parameters: {facts['parameters']:,}"])


def _shapes(shapes: Iterable[list[int]]) -> str:
    return ", ".join(map(shape_text, shapes))


def _count(number: int) -> str:
    return f"{number:,}" if number else ""


def _share(zeros: int | None, count: int) -> str:
    return f"{zeros / count:.1%}" if zeros else ""


def _net_lines(facts: dict[str, Any]) -> list[str]:
    rows = [["layer", "type", "tops", "weights", "parameters", "multiply-adds", "zeros" * (facts["zeros"] is not None)]]
    for layer in (layer for layer in facts["layers"] if layer["type"] != "Split"):
        shapes = _shapes(layer["tops"].values()), _shapes(layer["weights"])
        counts = (
            _count(layer["parameters"]),
            _count(layer["multiply_adds"]),
            _share(layer["zeros"], layer["parameters"]),
        )
        rows.append([layer["name"], layer["type"], *shapes, *counts])
    lines = [table(rows), ""]
    for role in ("input", "output"):
        lines += [f"{role} {name}: {shape_text(shape)}" for name, shape in facts[f"{role}s"].items()]
    return [*lines, f"multiply-adds for one sample: {facts['multiply_adds']:,}"]


def _weights_lines(facts: dict[str, Any]) -> list[str]:
    rows = [["layer", "type", "weights", "parameters", "zeros"]]
    for layer in facts["layers"]:
        count = sum(map(math.prod, layer["weights"]))
        zeros = _share(layer["zeros"], count)
        rows.append([layer["name"], layer["type"], _shapes(layer["weights"]), f"{count:,}", zeros])
    return [table(rows), "", f"format: {', '.join(facts['format'])}"]


@click.command()
@click.argument("file", type=options.FILE)
@options.weights
@options.state
@options.allow_python
@options.json
def inspect(file: Path, weights: Path | None, json_output: bool, allow_python: bool, **state: Any) -> None:
    """List the layers, shapes and costs of a net or a weights file.

    With -w, also count the zeros, and check that the weights fit the net and cover it.
    """
    from caffepy.formats.files import is_text_file
    from caffepy.layers.context import Permissions
    from caffepy.net import Net
    from caffepy.tools import describe
    from caffepy.tools.weights import require_all

    if weights or is_text_file(file):
        net = Net(file, weights=weights, permissions=Permissions(allow_python, write_files=False), **state)
        net.reshape()
        if weights:
            require_all(net, weights)
        facts = describe.describe_net(net, has_weights=bool(weights))
    else:
        facts = describe.describe_binary(file)
    show(as_json(facts) if json_output else _text(facts))
