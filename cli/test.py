"""caffepy test"""

from pathlib import Path
from typing import Any

import click

from caffepy.errors import InputError

from . import options
from .output import as_json, progress, show


@click.command()
@click.argument("net_path", metavar="NET", type=options.FILE)
@options.weights
@click.option("--iterations", type=options.COUNT, default=50, metavar="N", help="Batches to average. Default: 50.")
@options.runtime
@options.allow_python
@options.json
def test(net_path: Path, weights: Path | None, iterations: int, json_output: bool, **runtime: Any) -> None:
    """Average a net's outputs, such as its accuracy, over batches from its data layers."""
    from caffepy.solvers.progress import evaluate
    from caffepy.tools.log import score_lines
    from caffepy.tools.weights import require_all

    net, weights = options.open_net(net_path, weights, **runtime)
    if net.inputs:
        help = "give the net that it was trained with, or use `caffepy run`"
        raise InputError(f'{net_path} has no data layer for its input "{net.inputs[0]}"', help=help)
    require_all(net, weights)
    with progress(iterations, "batch") as advance:
        means = evaluate(net, iterations, readable=False, before_batch=advance) or []
    if json_output:
        show(as_json({name: values.item() if values.size == 1 else values.tolist() for name, values, _ in means}))
    else:
        show("\n".join(score_lines(means)))
