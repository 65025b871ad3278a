"""caffepy compare"""

import math
from pathlib import Path
from typing import Any

import click

from . import options
from .output import as_json, note, shape_text, show, table


def _verdict(facts: dict[str, Any]) -> list[str]:
    limit = f"{facts['tolerance']:g} of the largest value"
    limit += "" if facts["precision"] == "float32" else f" (the dump is in {facts['precision']})"
    if facts["agrees"]:
        return [f"all {len(facts['blobs'])} agree within {limit}"]
    first = facts["departure"]
    lines = [f'first departure: blob "{first["blob"]}", after the layer "{first["layer"]}" ({first["type"]})']
    if worst := first.get("worst"):
        lines.append(f"  {first['differing']:,} of {first['values']:,} values differ by more than {limit}")
        lines.append(f"  at {worst['at']} the dump has {worst['dump']:.7g} and caffepy {worst['caffepy']:.7g}")
    elif first["type"].endswith("DetectionOutput") and first["dump_shape"][-1:] == [7]:
        lines.append("  the dump has another number of detections")
    else:
        lines.append(
            f"  its shape is {shape_text(first['dump_shape'])} in the dump and {shape_text(first['shape'])} here"
        )
    if first["agrees_after"]:
        lines.append(f'  the dump has what the blob holds after the layer "{first["agrees_after"]}"')
    if len(suspects := first["suspects"]) > 1:
        listed = ", ".join(suspects) if len(suspects) < 9 else f"the {len(suspects)} from {suspects[0]} on"
        lines.append(f"  the cause lies in one of the layers since the last that agrees: {listed}")
    return lines


def _text(facts: dict[str, Any]) -> str:
    rows = [["key", "after layer", "type", "difference", ""]]
    for row in facts["blobs"]:
        remarks = filter(None, ["" if row["agrees"] else "DIFFERS", row["read_as"]])
        difference = f"{row['difference']:.1e}" if math.isfinite(row["difference"]) else "-"
        rows.append([row["key"], row["layer"], row["type"], difference, ", ".join(remarks)])
    return "\n".join([table(rows), "", *_verdict(facts)])


def _tolerance(context: click.Context, option: click.Parameter, number: float | None) -> float | None:
    if number is not None and not 0 <= number < math.inf:
        raise click.BadParameter("must be a number from 0 up")
    return number


@click.command()
@click.argument("net_path", metavar="NET", type=options.FILE)
@click.argument("dump_path", metavar="DUMP.npz", type=options.FILE)
@options.weights
@click.option("--input", "input_path", type=options.FILE, metavar="FILE", help="A .npy or .npz, if the dump lacks it.")
@click.option(
    "--tolerance",
    type=float,
    metavar="T",
    callback=_tolerance,
    help="As a share of a blob's largest value. Default: 1e-4, or 1e-2 for a dump in float16.",
)
@click.option(
    "--layout",
    type=click.Choice(["nchw", "nhwc"], case_sensitive=False),
    help="The dump's. Default: as shapes suggest.",
)
@options.runtime
@options.allow_python
@options.json
def compare(
    net_path: Path, dump_path: Path, weights: Path | None, input_path: Path | None, json_output: bool, **given: Any
) -> None:
    """Find where another runtime's results depart from caffepy's.

    DUMP.npz holds the net's input and any of its blobs, under the names of blobs or of layers.
    The status is 1 if one of them differs.
    """
    from caffepy.net.loading import some
    from caffepy.tools.comparing.departures import Dump
    from caffepy.tools.inputs import read_sample
    from caffepy.tools.weights import require_all

    tolerance, layout = given.pop("tolerance"), given.pop("layout")
    net, weights = options.open_net(net_path, weights, **given)
    dump = Dump(net, dump_path, layout)
    dump.feed(read_sample(net, input_path) if input_path else {})
    require_all(net, weights)
    facts = dump.compare(tolerance)
    if facts["unknown_keys"]:
        note(f"not compared, since no blob or layer has their names: {some(facts['unknown_keys'])}")
    show(as_json(facts) if json_output else _text(facts))
    if not facts["agrees"]:
        raise click.exceptions.Exit(1)
