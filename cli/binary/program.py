"""One of Caffe's executables: its flags, its log and its exit status."""

import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import click

from caffepy import __version__
from caffepy.errors import Error
from caffepy.tools.logs import glog

from ..output import note, printable, report, show
from ..process import as_errors, quieten_blas
from .flags import GFLAGS, Flag, Flags, describe, parse

_WITHOUT_EFFECT = {
    bool: "colorlogtostderr drop_log_memory stop_logging_if_full_disk symbolize_stacktrace",
    int: "logbuflevel logbufsecs logemaillevel logfile_mode max_log_size v",
    str: "alsologtoemail log_backtrace_at log_link logmailer vmodule",
}
_GLOG = {
    "log_dir": Flag(str, help="Also write the log to files in this folder."),
    "logtostderr": Flag(bool, False, "Write no log files."),
    "minloglevel": Flag(int, 0, "1 leaves only warnings and errors, and 2 only errors."),
    "alsologtostderr": Flag(bool, True),
    "stderrthreshold": Flag(int, glog.ERROR),
    "log_prefix": Flag(bool, True),
}


def _glog_flags() -> Flags:
    """With the defaults that the GLOG_ variables set."""
    flags = {name: Flag(kind) for kind, names in _WITHOUT_EFFECT.items() for name in names.split()} | _GLOG
    for name, flag in _GLOG.items():
        if text := os.environ.get(f"GLOG_{name}"):
            flags[name] = flag._replace(default=flag.value(f"GLOG_{name}", text))
    return flags


class Log:
    def __init__(self, program: str, flags: SimpleNamespace) -> None:
        self._program = program
        self._flags = flags
        shows_all = flags.logtostderr or flags.alsologtostderr
        self._least_shown = glog.INFO if shows_all else flags.stderrthreshold
        self._files = None
        if not flags.logtostderr and (flags.log_dir or not shows_all):
            self._files = glog.LogFiles(Path(flags.log_dir or tempfile.gettempdir()), program)

    def _write(self, message: str, severity: int, shown: bool = True) -> None:
        if severity < self._flags.minloglevel:
            return
        text = glog.line(message, self._program, severity) if self._flags.log_prefix else message
        text = "\t".join(map(printable, text.split("\t")))
        if self._files:
            self._files.write(text, severity)
        if shown and severity >= self._least_shown:
            with suppress(OSError):  # A run outlives the `| tee` that Ctrl-C ends.
                click.echo(text, err=True)

    def info(self, message: str) -> None:
        self._write(message, glog.INFO)

    def warning(self, message: str) -> None:
        self._write(message, glog.WARNING)

    def failure(self, error: Error) -> None:
        """For the files only, since stderr gets it in full."""
        self._write(error.message, glog.ERROR, shown=False)

    def close(self) -> None:
        if self._files:
            self._files.close()


class Call(NamedTuple):
    flags: SimpleNamespace
    arguments: list[str]
    log: Log
    trusting: bool
    """Whether a net may run Python and write files unasked."""


class Program(NamedTuple):
    name: str
    usage: str
    counts: range
    """Of the words that are not flags."""
    flags: Flags
    main: Callable[[Call], None]
    trusting: bool = False

    def __call__(self) -> int:
        """As an entry point."""
        return self.run(sys.argv[1:], trusting=self.trusting)

    def run(self, words: Sequence[str], *, trusting: bool = False) -> int:
        quieten_blas()
        try:
            with as_errors():
                self._run(words, trusting)
        except click.UsageError as error:
            note(f"usage: {self.name} {self.usage.splitlines()[0]}\nerror: {error.message}")
            return 2
        except Error as error:
            report(error)
            return 1
        except (KeyboardInterrupt, BrokenPipeError):
            return 1
        return 0

    def _run(self, words: Sequence[str], trusting: bool) -> None:
        known = {**self.flags, **_glog_flags(), **GFLAGS}
        flags, arguments = parse(words, known)
        if flags.version:
            show(f"{self.name} version 1.0.0 (caffepy {__version__})")
            return
        if flags.h or flags.help or flags.helpfull or flags.helpshort or not words:
            show(f"usage: {self.name} {self.usage}\n\n{describe(known)}")
            return
        if len(arguments) not in self.counts:
            fault = "few" if len(arguments) < self.counts.start else "many"
            raise click.UsageError(f"too {fault} arguments: {' '.join(arguments) or 'there are only flags'}")
        with closing(Log(self.name, flags)) as log:
            try:
                self.main(Call(flags, arguments, log, trusting))
            except Error as error:
                log.failure(error)
                raise
