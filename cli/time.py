"""caffepy time"""

from pathlib import Path
from typing import Any

import click

from caffepy.errors import InputError

from . import options
from .output import as_json, note, shape_text, show


@click.command()
@click.argument("net_path", metavar="NET", type=options.FILE)
@options.weights
@click.option("--iterations", type=options.COUNT, metavar="N", help="Default: as many as fit in a second.")
@click.option("--batch-size", type=options.COUNT, metavar="N", help="Default: the net's own.")
@click.option("--size", metavar="HxW", callback=options.checked_by("parse_size"), help="Default: the net's own.")
@options.runtime
@options.allow_python
@options.json
def time(
    net_path: Path,
    weights: Path | None,
    iterations: int | None,
    batch_size: int | None,
    size: str | None,
    json_output: bool,
    **runtime: Any,
) -> None:
    """Time a net's forward pass on random data."""
    from caffepy.prune import costs
    from caffepy.tools import pictures, timing
    from caffepy.tools.inputs import random_inputs
    from caffepy.tools.weights import invent_missing

    net, weights = options.open_net(net_path, weights, **runtime)
    net.reshape()
    space = pictures.parse_size(size or "keep")
    if (batch_size or space) and not any(len(net.blobs[name].shape) == 4 or not space for name in net.inputs):
        raise InputError("--batch-size needs a net with inputs, and --size one whose input has four axes")
    for blob in (net.blobs[name] for name in net.inputs if net.blobs[name].shape):
        rest = (blob.shape[1], *space) if space and len(blob.shape) == 4 else blob.shape[1:]
        blob.reshape(batch_size or blob.shape[0], *rest)
    if net.params and not weights:
        note("no weights: timing with random ones")
    inputs = random_inputs(net, runtime["seed"])
    invent_missing(net, runtime["seed"])
    result = timing.time_forward(net, inputs, iterations)
    shapes = {name: list(values.shape) for name, values in inputs.items()}
    rate = 1e3 * costs.batch_size(net) / result.median_ms
    if json_output:
        facts = {"inputs": shapes, **net.settings._asdict(), **result._asdict()}
        show(as_json({**facts, "samples_per_second": rate}))
        return
    given = ", ".join(f"{name} {shape_text(shape)}" for name, shape in shapes.items())
    threads, precision, device = net.settings
    where = f"{threads} CPU thread{'s' * (threads > 1)}" if device == "cpu" else device
    show(f"{given or f'batches of {costs.batch_size(net)} from its data layers'}; {precision} on {where}")
    detail = f"median of {result.iterations}, best {result.min_ms:.3f}"
    show(f"forward: {result.median_ms:.3f} ms ({detail}), {rate:.1f} samples/s")
    show(f"first pass, with its planning: {result.first_ms:.1f} ms")
