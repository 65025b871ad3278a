"""NCCL's sum, by MPI, when the stream gets to it."""

import ctypes
from types import SimpleNamespace

import numpy as np

from caffepy.backends.cuda.collectives import import_nccl

from . import runtime

_NAME = b"the same on all ranks"


class _Communicator:
    def __init__(self, count, name, rank):
        from mpi4py import MPI

        self._mpi, self._world = MPI, MPI.COMM_WORLD.Dup()
        assert (count, name, rank) == (self._world.size, _NAME, self._world.rank)
        assert len(set(self._world.allgather(runtime.state.device))) == count, "each rank has a GPU of its own"

    def allReduce(self, source, target, count, number_type, operation, stream):
        real = import_nccl()
        assert (source, number_type, operation) == (target, real.NCCL_FLOAT32, real.NCCL_SUM)
        values = np.frombuffer((ctypes.c_float * count).from_address(target), np.float32)
        runtime.Stream.by_pointer[stream].submit(lambda: self._world.Allreduce(self._mpi.IN_PLACE, values))


def module():
    real = import_nccl()
    assert all(hasattr(real, name) for name in ("get_unique_id", "NcclCommunicator"))
    kept = {name: getattr(real, name) for name in ("NCCL_FLOAT32", "NCCL_SUM", "NcclError")}
    return SimpleNamespace(get_unique_id=lambda: _NAME, NcclCommunicator=_Communicator, **kept)
