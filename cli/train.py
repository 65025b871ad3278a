"""caffepy train"""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import options
from .output import note

if TYPE_CHECKING:
    from caffepy.solvers import Solver


@contextmanager
def _obeying_signals(solver: "Solver") -> Iterator[None]:
    def stop(number: int, frame: object) -> None:
        solver.stop_requested = True
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A second Ctrl-C does not wait.

    handlers: dict[int, Any] = {signal.SIGINT: stop, signal.SIGTERM: stop}
    if hasattr(signal, "SIGHUP"):
        handlers[signal.SIGHUP] = lambda number, frame: setattr(solver, "snapshot_requested", True)
    before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _log(line: str) -> None:
    with suppress(OSError):  # Ctrl-C ends a `| tee` too, and the snapshot still has to be written.
        note(line)


@click.command()
@click.argument("solver_path", metavar="SOLVER", type=options.FILE)
@click.option("-w", "--weights", multiple=True, metavar="FILE", help="Fine-tune from these weights. Repeatable.")
@click.option("--snapshot", type=options.FILE, metavar="STATE", help="Resume from this solverstate.")
@click.option("--keep-zeros", is_flag=True, help="Hold the zeros of pruned weights.")
@click.option("--metrics", type=options.FILE, metavar="FILE.csv", help="Write the loss, the rate and the outputs.")
@click.option("--plot", type=options.FILE, metavar="FILE.png", callback=options.chart, help="Draw their curves.")
@options.runtime
def train(
    solver_path: Path,
    weights: tuple[str, ...],
    snapshot: Path | None,
    metrics: Path | None,
    plot: Path | None,
    **settings: Any,
) -> None:
    """Train a net.

    Ctrl-C or SIGTERM writes a snapshot and stops; SIGHUP writes one and goes on.
    """
    if weights and snapshot:
        raise click.UsageError("give -w to fine-tune or --snapshot to resume, not both")
    from caffepy.solvers import Solver
    from caffepy.solvers.setup import SolverFile, wanted_device
    from caffepy.tools.log import CaffeLog
    from caffepy.tools.metrics import Metrics

    from .training_bar import TrainingBar

    given = click.get_current_context().get_parameter_source
    settings |= {name: None for name in ("seed", "level") if given(name) == click.core.ParameterSource.DEFAULT}
    file, remark = SolverFile(solver_path), ""
    if given("device") == click.core.ParameterSource.DEFAULT:
        settings["device"], remark = wanted_device(file)
    solver = Solver(file, weights=weights or (() if snapshot else None), **settings)
    recorder = Metrics(solver.param.display or 20, metrics, plot, resumes=bool(snapshot))
    display = TrainingBar(solver.param.max_iter) if sys.stderr.isatty() else CaffeLog(_log)
    solver.watchers += [display, recorder]
    if remark:
        display.noted(remark)
    if (chosen := solver.net.settings).device != "cpu":
        display.noted(f"Using GPU {chosen.device} in {chosen.precision}")
    for source in solver.weights:
        display.noted(f"Finetuning from {source}")
    try:
        with _obeying_signals(solver):
            solver.solve(snapshot)
    finally:
        if isinstance(display, TrainingBar):
            display.close()
        recorder.draw()
