"""Accuracy against sparsity, as a picture."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from caffepy.errors import Error
from caffepy.formats.files import write_atomically

try:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter
except ImportError:
    raise Error("--plot needs matplotlib", help="pip install matplotlib") from None

_MOST_PANELS = 4


def _quality(point: Mapping[str, Any]) -> dict[str, float]:
    """The net's own scores if it has any, or else how far it is from the original."""
    scores = {name: values["after"] for name, values in point["scores"].items()}
    agreement = {f"{name}: same best class": value for name, value in point["agreement"].items()}
    return scores or agreement | {f"{name}: drift": value for name, value in point["drift"].items()}


def draw(report: Mapping[str, Any], path: Path) -> None:
    chosen = _quality(report)
    names = list(chosen)[:_MOST_PANELS]
    figure = Figure(figsize=(7, 1 + 2.6 * len(names)), layout="constrained")
    for at, name in enumerate(names, 1):
        axes = figure.add_subplot(len(names), 1, at, xlabel="weights that are zero or removed")
        for kind, points in report["curves"].items():
            axes.plot([x["removed"] for x in points], [_quality(x)[name] for x in points], marker=".", label=kind)
        axes.plot(report["total"]["removed"], chosen[name], "k*", markersize=11, label="the saved model")
        axes.set_ylabel(name, parse_math=False)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
        axes.legend()
    with write_atomically(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower())
