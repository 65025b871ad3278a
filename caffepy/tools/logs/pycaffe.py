"""pycaffe's `init_log` and `log`, which write the training log to stderr."""

import os
import sys

from caffepy.solvers import Solver
from caffepy.tools.logs import glog
from caffepy.tools.logs.training import CaffeLog

_least_level: int | None = None
"""As given to `init_log`, which outranks GLOG_minloglevel."""


def _write(line: str) -> None:
    variable = os.environ.get("GLOG_minloglevel", "").strip()  # noqa: SIM112 (glog's spelling)
    least = _least_level if _least_level is not None else int(variable) if variable.isdecimal() else glog.INFO
    if least <= glog.INFO:
        print(line, file=sys.stderr, flush=True)


def _new_log() -> CaffeLog:
    return CaffeLog(_write)


def init_log(level: int | None = None, stderr: bool = True) -> None:
    """Have the solvers that are made from now on write Caffe's log. A level of 1 or more, or no stderr, hides it."""
    global _least_level
    if level is not None or not stderr:
        _least_level = level if stderr else glog.WARNING
    if _new_log not in Solver.watcher_makers:
        Solver.watcher_makers.append(_new_log)


def log(message: str) -> None:
    """Write a line in the form of Caffe's log."""
    _new_log().noted(str(message))
