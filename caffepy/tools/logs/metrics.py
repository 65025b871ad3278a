"""A training run's figures, as CSV and as a picture."""

import csv
import io
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from caffepy.errors import Error, FileError
from caffepy.formats.files import check_output, read_text, write, write_atomically
from caffepy.solvers.progress import Score, Watcher

_COLUMNS = ["iteration", "seconds", "net", "name", "value"]
_MOST_ELEMENTS = 32
Row = tuple[int, float, str, str, float]


def _as_text(name: str) -> str:
    """A spreadsheet would take these for a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name


class Metrics(Watcher):
    """Rows reach the CSV file as they come. A resumed run keeps those from before its first iteration."""

    def __init__(self, interval: int, table: Path | None, plot: Path | None, resumes: bool) -> None:
        self._interval = interval
        self._table = table
        self._plot = plot
        self._rows: list[Row] = []
        self._start = time.perf_counter()
        for path in filter(None, (table, plot)):
            check_output(path)
        if plot:
            try:
                import matplotlib  # noqa: F401 (so that it fails before the training, not after)
            except ImportError:
                raise Error("--plot needs matplotlib", help="pip install matplotlib") from None
        if table and resumes and table.is_file():
            try:
                header, *rows = csv.reader(io.StringIO(read_text(table)))
                self._rows = [(int(row[0]), float(row[1]), row[2], row[3], float(row[4])) for row in rows if row]
            except (ValueError, IndexError, csv.Error):
                header = []
            if header != _COLUMNS:
                raise FileError(f"{table} is not a file of metrics that a resumed run can continue")

    def started(self, iteration: int) -> None:
        self._rows = [row for row in self._rows if row[0] < iteration]
        self._start = time.perf_counter() - (self._rows[-1][1] if self._rows else 0)
        if self._table:
            write(self._table, _csv([_COLUMNS, *self._rows]))

    def _add(self, iteration: int, net: str, values: dict[str, float]) -> None:
        seconds = round(time.perf_counter() - self._start, 3)
        rows = [(iteration, seconds, net, _as_text(name), float(f"{value:.7g}")) for name, value in values.items()]
        self._rows += rows if self._plot else []
        try:
            if self._table:
                with open(self._table, "ab") as file:
                    file.write(_csv(rows))
        except OSError as error:
            raise FileError(f"cannot write {self._table}: {error.strerror}") from None

    def stepped(self, iteration: int, loss: float, rate: float) -> None:
        if iteration % self._interval == 0:
            self._add(iteration, "solver", {"loss": loss, "lr": rate})

    def displayed(self, iteration: int, loss: float, rate: float, outputs: Sequence[Score]) -> None:
        self._add(iteration, "train", _named(outputs))

    def tested(self, iteration: int, number: int, outputs: Sequence[Score]) -> None:
        self._add(iteration, f"test{number or ''}", _named(outputs))

    def draw(self) -> None:
        """One panel for each name, with a curve for each net that has it."""
        if not (self._plot and self._rows):
            return
        from matplotlib.figure import Figure

        panels: defaultdict[str, defaultdict[str, list[tuple[int, float]]]] = defaultdict(lambda: defaultdict(list))
        for iteration, _, net, name, value in self._rows:
            if "[" not in name and (net, name) != ("train", "loss"):
                panels[name]["train" if net == "solver" else net].append((iteration, value))
        figure = Figure(figsize=(8, 2.6 * max(1, len(panels))), layout="constrained")
        for at, name in enumerate(sorted(panels, key=lambda name: name == "lr"), 1):
            axes = figure.add_subplot(len(panels), 1, at, xlabel="iteration")
            for net, points in panels[name].items():
                style = {"color": "C0"} if net == "train" else {"color": f"C{1 + int(net[4:] or 0)}", "marker": "."}
                axes.plot(*zip(*points, strict=True), label=net, **style)  # type: ignore[arg-type]
            axes.set_ylabel(name, parse_math=False)
            axes.grid(alpha=0.3)
            axes.legend()
        with write_atomically(self._plot) as file:
            figure.savefig(file, format=self._plot.suffix[1:].lower())


def _named(outputs: Sequence[Score]) -> dict[str, float]:
    small = [score for score in outputs if score.values.size <= _MOST_ELEMENTS]
    return {
        f"{name}[{at}]" if x.size > 1 else name: value
        for name, x, _ in small
        for at, value in enumerate(x.ravel().tolist())
    }


def _csv(rows: Sequence[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()
