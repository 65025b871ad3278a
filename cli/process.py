"""What every entry point does around its command."""

import os
import shutil
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from click import UsageError

from caffepy import ranks
from caffepy.errors import DeviceError, Error

from .output import note, report


def quieten_blas() -> None:
    """caffepy has its own threads, and OpenBLAS's would spin beside them from the moment NumPy loads."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@contextmanager
def _unwinding_at_sigterm() -> Iterator[None]:
    """So that half-written files are removed. A rank could be waiting inside MPI, and has to end at once."""
    if ranks.launched() or threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def as_errors() -> Iterator[None]:
    """Turns the system's failures into errors that can be reported, and prints the library's warnings plainly."""
    try:
        with warnings.catch_warnings(), _unwinding_at_sigterm():
            warnings.showwarning = lambda message, *details, **more: note(f"warning: {message}")
            # Pillow warns from half its limit on, which a camera's 100 megapixels pass.
            warnings.filterwarnings("ignore", "Image size .* could be decompression bomb")
            yield
    except MemoryError as error:
        raise Error(f"out of memory: {error}", help="try a smaller input or batch size") from None
    except BrokenPipeError:
        raise  # click ends quietly.
    except OSError as error:
        raise Error(f"{error.filename or 'cannot write the results'}: {error.strerror or error}") from None


def gpu_numbers(text: str) -> list[int]:
    if text == "all":
        from caffepy.backends.cuda.device import count

        return list(range(count()))
    if not all(part.strip().isdecimal() for part in text.split(",")):
        raise UsageError(f'a GPU is given by its number, or as all, got "{text}"')
    numbers = [int(part) for part in text.split(",")]
    if len(set(numbers)) < len(numbers):
        raise UsageError(f'"{text}" names a GPU twice')
    return numbers


def _restart_as_ranks(count: int) -> None:
    """The launcher takes this process's place, and so gets its signals."""
    folders = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    if not (launcher := shutil.which("mpiexec", path=folders)):
        raise DeviceError(f"{count} GPUs need a process each, and there is no mpiexec", help=ranks.INSTALL)
    os.environ.pop("CAFFEPY_MPI", None)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # Closing the terminal would end it, with no snapshot.
    os.execv(launcher, [launcher, "-n", str(count), sys.executable, *sys.orig_argv[1:]])


@contextmanager
def as_ranks(gpus: Sequence[int]) -> Iterator[str | None]:
    """Joins the MPI job, if there is one or several GPUs call for one. Gives this rank's GPU among those."""
    if len(gpus) > 1 and not ranks.launched():
        _restart_as_ranks(len(gpus))
    with ranks.joined(report) as job, as_errors():
        if job.local_rank >= len(gpus) > 0:
            raise DeviceError(f"a machine has more ranks than the {len(gpus)} GPUs that were named")
        yield f"cuda:{gpus[job.local_rank]}" if gpus else None
