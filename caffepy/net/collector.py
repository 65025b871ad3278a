"""Pausing Python's collector of cycles while a net or a plan is made.

That makes very many objects which all stay. The collector would walk through them again and again, and with
thousands of layers it would take as long as the work itself.
"""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_pauses: list[None] = []


@contextmanager
def paused() -> Iterator[None]:
    """Only the one who finds it running stops and restarts it, so threads may overlap, and a user's choice stays."""
    if not gc.isenabled():
        yield
        return
    _pauses.append(None)
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        _pauses.clear()


if hasattr(os, "register_at_fork"):  # The thread that would restart it is not in the child.
    os.register_at_fork(after_in_child=lambda: gc.enable() if _pauses else None)
