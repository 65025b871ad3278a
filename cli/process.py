"""What every entry point does around its command."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from caffepy.errors import Error

from .output import note


def quieten_blas() -> None:
    """caffepy has its own threads, and OpenBLAS's would spin beside them from the moment NumPy loads."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@contextmanager
def as_errors() -> Iterator[None]:
    """Turns the system's failures into errors that can be reported, and prints the library's warnings plainly."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *details, **more: note(f"warning: {message}")
            yield
    except MemoryError as error:
        raise Error(f"out of memory: {error}", help="try a smaller input or batch size") from None
    except BrokenPipeError:
        raise  # click ends quietly.
    except OSError as error:
        raise Error(f"{error.filename or 'cannot write the results'}: {error.strerror or error}") from None
