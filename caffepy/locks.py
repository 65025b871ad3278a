"""Locks that a forked child finds free, although the thread that held one does not exist there."""

import functools
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
_all: "weakref.WeakSet[Any]" = weakref.WeakSet()


def new() -> "threading.RLock":
    """To the child, what it guards looks as it would after Ctrl-C."""
    _all.add(lock := threading.RLock())
    return lock


class cached_property(functools.cached_property[T]):
    """Python 3.11's holds a lock while it computes."""

    def __init__(self, function: Callable[[Any], T]) -> None:
        super().__init__(function)
        self.lock = new()


def _free_those_of_lost_threads() -> None:
    for lock in _all:
        if lock.acquire(blocking=False):
            lock.release()
        else:
            lock._at_fork_reinit()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_those_of_lost_threads)
