"""Results go to stdout, and everything else to stderr. Of several ranks, the later ones print only their errors."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from caffepy import ranks
from caffepy.errors import Error


def printable(text: str) -> str:
    """Names come from users' files, and must not steer the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def show(text: str) -> None:
    if not ranks.current().rank:
        click.echo(text if text.isprintable() else printable(text))


def note(text: str) -> None:
    if not ranks.current().rank:
        click.echo(printable(text), err=True)


def report(error: Error) -> None:
    click.echo(printable(f"error: {error}"), err=True)


@contextmanager
def progress(total: int, unit: str, wanted: bool = True) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each item. There is a bar only on a terminal."""
    if total == 1 or not wanted or not sys.stderr.isatty() or ranks.current().rank:
        yield lambda: None
        return
    from tqdm import tqdm

    def advance() -> None:
        bar.update()

    with tqdm(total=total, unit=unit, delay=0.5, leave=False) as bar:
        yield advance


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json(value: Any) -> str:
    """JSON has no NaN or infinity, so those become null."""
    return json.dumps(_finite(value))


def shape_text(shape: Iterable[int]) -> str:
    return "x".join(map(str, shape)) or "scalar"


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
