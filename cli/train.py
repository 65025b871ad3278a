"""caffepy train"""

import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import options
from .output import note

if TYPE_CHECKING:
    from caffepy.solvers import Solver
    from caffepy.solvers.progress import Watcher

SIGNAL_EFFECTS = {"SIGINT": "stop", "SIGTERM": "stop", "SIGHUP": "snapshot"}


@contextmanager
def _obeying_signals(solver: "Solver", effects: Mapping[str, str]) -> Iterator[None]:
    def stop(number: int, frame: object) -> None:
        solver.stop_requested = True
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A second Ctrl-C does not wait.

    def snapshot(number: int, frame: object) -> None:
        solver.snapshot_requested = True

    actions: dict[str, Any] = {"stop": stop, "snapshot": snapshot, "none": signal.SIG_IGN}
    handlers = {getattr(signal, name): actions[effect] for name, effect in effects.items() if hasattr(signal, name)}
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
@options.over_ranks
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
    unset = [name for name in ("seed", "level", "device") if not options.is_given(name)]
    unset = [name for name in unset if name != "device" or not options.is_given("gpu")]
    run_solver(solver_path, weights, snapshot, metrics, plot, settings | dict.fromkeys(unset))


def run_solver(
    solver_path: Path,
    weights: Sequence[str],
    snapshot: Path | None,
    metrics: Path | None,
    plot: Path | None,
    settings: dict[str, Any],
    display: "Watcher | None" = None,
    signal_effects: Mapping[str, str] = SIGNAL_EFFECTS,
) -> None:
    """`settings` are the solver's. With no device in them, the file chooses."""
    from caffepy.solvers import Solver
    from caffepy.solvers.setup import SolverFile, wanted_device
    from caffepy.tools.logs.metrics import Metrics
    from caffepy.tools.logs.training import CaffeLog, ignored_layer_lines, log_magnitudes

    from .training_bar import TrainingBar

    file, remark = SolverFile(solver_path), ""
    if settings["device"] is None:
        settings["device"], remark = wanted_device(file)
    solver = Solver(file, weights=weights or (() if snapshot else None), **settings)
    if solver.ranks.rank:
        with _obeying_signals(solver, signal_effects):
            solver.solve(snapshot)
        return
    recorder = Metrics(solver.param.display or 20, metrics, plot, resumes=bool(snapshot))
    display = display or (TrainingBar(solver.param.max_iter) if sys.stderr.isatty() else CaffeLog(_log))
    solver.watchers += [display, recorder]
    if remark:
        display.noted(remark)
    if (chosen := solver.net.settings).device != "cpu":
        display.noted(f"Using GPU {chosen.device} in {chosen.precision}")
    if solver.ranks.size > 1:
        display.noted(
            f"Training on {solver.ranks.size} ranks, so the effective batch is {solver.ranks.size} times the net's"
        )
    if crops := solver.net.structure.crop_note:
        display.noted(crops)
    for source in solver.weights:
        display.noted(f"Finetuning from {source}")
        for line in ignored_layer_lines(source, [solver.net, *solver.test_nets]):
            display.noted(line)
    if solver.param.debug_info:
        log_magnitudes(solver, display.noted)
    try:
        with _obeying_signals(solver, signal_effects):
            solver.solve(snapshot)
    finally:
        if isinstance(display, TrainingBar):
            display.close()
        recorder.draw()
