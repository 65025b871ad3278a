"""pycaffe's timer, and its calls for training on several GPUs, which work for a group of one."""

import time

from caffepy import ranks
from caffepy.errors import InputError


class Timer:
    """Of the wall clock."""

    def __init__(self) -> None:
        self._started: float | None = None
        self._seconds = 0.0

    def start(self) -> None:
        if self._started is None:
            self._started = time.perf_counter()

    def stop(self) -> None:
        if self._started is not None:
            self._seconds, self._started = time.perf_counter() - self._started, None

    @property
    def ms(self) -> float:
        """From the latest start to its stop. As in Caffe, reading this stops the timer."""
        self.stop()
        return 1e3 * self._seconds


def has_nccl() -> bool:
    return False


def solver_count() -> int:
    """Of the ranks of an MPI job. A Python data layer chooses its share by this and `solver_rank`."""
    return ranks.current().size


def solver_rank() -> int:
    return ranks.current().rank


def _refuse_group() -> InputError:
    """Going on would train separate models that overwrite each other's snapshots."""
    return InputError("caffepy trains on several GPUs through MPI", help="run caffepy train SOLVER --gpu 0,1")


def set_solver_count(count: int) -> None:
    if count != solver_count():
        raise _refuse_group()


def set_solver_rank(rank: int) -> None:
    if rank != solver_rank():
        raise _refuse_group()


def set_multiprocess(separate: bool) -> None:
    """Whether the solvers of a group are in separate processes, which is all the same to one."""


class NCCL:
    """A group of one solver, which has nothing to exchange."""

    def __init__(self, solver: object, uid: object) -> None:
        pass

    @staticmethod
    def new_uid() -> bytes:
        return b"caffepy"

    def bcast(self) -> None:
        pass

    def __call__(self, layer: int = 0) -> None:
        """As a callback of the solver or of its net."""
