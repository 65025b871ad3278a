"""The `caffepy` command. Its subcommands import the library only when they run, so that help is quick."""

import os
import warnings
from typing import Any

import click

from caffepy import __version__
from caffepy.errors import Error

from .compare import compare
from .convert import convert
from .draw import draw
from .inspect import inspect
from .output import note, report
from .prune import prune
from .run import run
from .test import test
from .time import time
from .train import train


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *details, **more: note(f"warning: {message}")
                return super().invoke(ctx)
        except Error as error:
            report(error)
        except MemoryError as error:
            report(Error(f"out of memory: {error}", help="try a smaller input or batch size"))
        except BrokenPipeError:
            raise  # click ends quietly.
        except OSError as error:
            report(Error(f"{error.filename or 'cannot write the results'}: {error.strerror or error}"))
        ctx.exit(1)


@click.group(
    cls=_Commands,
    commands=[run, train, test, time, prune, convert, inspect, draw, compare],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="caffepy")
def main() -> None:
    """Run, train and prune Caffe models."""
    # caffepy has its own threads, and OpenBLAS's would spin beside them from the moment NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
