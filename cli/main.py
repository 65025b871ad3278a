"""The `caffepy` command. Its subcommands import the library only when they run, so that help is quick."""

from typing import Any

import click

from caffepy import __version__
from caffepy.errors import Error

from .binary.names import is_caffe_call
from .compare import compare
from .convert import convert
from .draw import draw
from .inspect import inspect
from .output import report
from .process import as_errors, quieten_blas
from .prune import prune
from .run import run
from .test import test
from .time import time
from .train import train


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if is_caffe_call(args):
            from .binary.commands import CAFFE

            ctx.exit(CAFFE.run(args, trusting=False))
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with as_errors():
                return super().invoke(ctx)
        except Error as error:
            report(error)
        ctx.exit(1)


@click.group(
    cls=_Commands,
    commands=[run, train, test, time, prune, convert, inspect, draw, compare],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="caffepy")
def main() -> None:
    """Run, train and prune Caffe models.

    The `caffe` binary's command lines work too, as in `caffepy train -solver solver.prototxt`.
    """
    quieten_blas()
