"""The processes of an MPI job. Outside `joined()`, or without a launcher, there is one."""

import heapq
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from caffepy.errors import Error, InputError

T = TypeVar("T")
INSTALL = 'in a clone of caffepy, run pip install ".[mpi]"; on a cluster, install mpi4py for its own MPI'
_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")
_SECONDS_TO_FAIL_TOGETHER = 2
_SECONDS_TO_RELAY = 1  # At an abort, the launcher drops the output that it has not passed on yet.


class Ranks:
    """All its methods are collective: every rank has to call them, in the same order."""

    def __init__(self, communicator: Any = None) -> None:
        self.communicator = communicator
        self.rank: int = communicator.rank if communicator else 0
        self.size: int = communicator.size if communicator else 1
        self.local_rank = 0
        """Among those on this machine."""

    def gathered(self, item: T) -> list[T]:
        """Every rank's."""
        return list(self.communicator.allgather(item)) if self.size > 1 else [item]

    def first(self, item: T) -> T:
        """Rank 0's."""
        return self.communicator.bcast(item) if self.size > 1 else item

    def add(self, array: Any) -> None:
        """Replace a NumPy array by the sum of all ranks'."""
        if self.size > 1:
            self.communicator.Allreduce(_mpi().IN_PLACE, array)

    def copy_first(self, array: Any) -> None:
        """Replace a NumPy array by rank 0's."""
        if self.size > 1:
            self.communicator.Bcast(array)

    def merged(self, items: Iterable[T], key: Callable[[T], int]) -> Iterator[T]:
        """Rank 0 gets all ranks' items in order, as they come, and the others get none. Each rank's are sorted."""
        if not self.rank:
            yield from heapq.merge(items, *map(self._received, range(1, self.size)), key=key)
            return
        for item in items:
            self.communicator.send([item], 0)
        self.communicator.send([], 0)

    def _received(self, rank: int) -> Iterator[Any]:
        while items := self.communicator.recv(source=rank):
            yield from items


_current = Ranks()


def current() -> Ranks:
    return _current


def launched() -> bool:
    """Whether an MPI launcher started this process as one of several."""
    if os.environ.get("CAFFEPY_MPI") == "0":
        return False
    sizes = [os.environ[name] for name in _SIZE_VARIABLES if name in os.environ]
    return sizes[0] != "1" if sizes else "PMIX_RANK" in os.environ


def _mpi() -> Any:
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"several ranks need mpi4py and an MPI library: {reason}", help=INSTALL) from None
    return MPI


def _world() -> Ranks:
    from caffepy import settings

    mpi = _mpi()
    ranks = Ranks(mpi.COMM_WORLD.Dup())
    if ranks.size == 1 and any(name in os.environ for name in _SIZE_VARIABLES):
        help = "use the mpiexec of the MPI that mpi4py loads, or set CAFFEPY_MPI=0 for independent runs"
        raise InputError("a launcher started several processes, but MPI sees only this one", help=help)
    local = Ranks(ranks.communicator.Split_type(mpi.COMM_TYPE_SHARED))
    ranks.local_rank = local.rank
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    settings.processes_on_cores = local.gathered(cores).count(cores)
    return ranks


def _all_arrive(communicator: Any) -> bool:
    request, deadline = communicator.Ibarrier(), time.monotonic() + _SECONDS_TO_FAIL_TOGETHER
    while not (arrived := request.Test()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return bool(arrived)


@contextmanager
def joined(report: Callable[[Error], None] = lambda error: print(error, file=sys.stderr)) -> Iterator[Ranks]:
    """Solvers that are made inside it train together, if a launcher started several processes.

    A rank that fails would leave the others waiting for ever, so it reports its error and ends the job.
    If all fail alike, rank 0 raises the error, and the others exit without a word.
    """
    global _current
    if not launched() or _current.size > 1:
        yield _current
        return
    _current = ranks = _world()
    failures = Ranks(ranks.communicator.Dup())
    try:
        yield ranks
    except BaseException as error:
        if _all_arrive(failures.communicator):
            if failures.gathered(str(error)).index(str(error)) < ranks.rank:
                raise SystemExit(1) from None
            raise
        try:
            if isinstance(error, Error):
                error.message = f"rank {ranks.rank}: {error.message}"
                report(error)
            else:
                traceback.print_exc()
            sys.stderr.flush()
            time.sleep(_SECONDS_TO_RELAY)
        finally:
            _mpi().COMM_WORLD.Abort(1)
    finally:
        _current = Ranks()
