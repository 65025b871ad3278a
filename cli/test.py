"""caffepy test"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from caffepy import ranks
from caffepy.errors import InputError

from . import options
from .output import as_json, progress, show

if TYPE_CHECKING:
    from caffepy.net import Net


def require_data_and_weights(net: "Net", weights: Path | None) -> None:
    from caffepy.tools.weights import require_all

    if net.inputs:
        help = "give the net that it was trained with, or use `caffepy run`"
        raise InputError(f'{net.structure.path} has no data layer for its input "{net.inputs[0]}"', help=help)
    require_all(net, weights)


@click.command()
@click.argument("net_path", metavar="NET", type=options.FILE)
@options.weights
@click.option("--iterations", type=options.COUNT, default=50, metavar="N", help="Batches to average. Default: 50.")
@options.runtime
@options.allow_python
@options.json
@options.over_ranks
def test(net_path: Path, weights: Path | None, iterations: int, json_output: bool, **runtime: Any) -> None:
    """Average a net's outputs, such as its accuracy, over batches from its data layers."""
    from caffepy.solvers.progress import evaluate
    from caffepy.tools.logs.training import score_lines

    net, weights = options.open_net(net_path, weights, **runtime)
    require_data_and_weights(net, weights)
    with progress(-(-iterations // ranks.current().size), "batch") as advance:
        means = evaluate(net, iterations, readable=False, before_batch=advance, ranks=ranks.current()) or []
    if json_output:
        show(as_json({name: values.item() if values.size == 1 else values.tolist() for name, values, _ in means}))
    else:
        show("\n".join(score_lines(means)))
