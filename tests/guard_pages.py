"""Runs the CPU's kernels with every buffer between pages that cannot be touched, so an overrun kills the process.

For each native job, every temporary, scratch area, constant and blob moves to a mapping of its own, where it lies
flush against the guard on one side. The rest of its page holds a pattern, which is checked afterwards.
"""

import ctypes
import mmap
import weakref
from functools import cache

import numpy as np
from numpy.lib.array_utils import byte_bounds

from caffepy.backends.cpu import threads
from caffepy.backends.cpu.executable import Executable
from caffepy.backends.cpu.lowering import channelwise, context, gradients, nonzeros, product, winograd
from caffepy.backends.cpu.program import HostStep, Program
from caffepy.backends.tensors import ARENA, FIRST_EXTERNAL, FIXED, SCRATCH, Tensor

SIDES = END, START = "end", "start"
_GUARD = 2**24
_PATTERN = 0x7FD5A5A5
"""Also what a temporary holds at first: NaN as a number, and far out of bounds as an index."""


@cache
def _libc():
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_void_p
    libc.mmap.argtypes = ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long
    libc.mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    libc.munmap.argtypes = ctypes.c_void_p, ctypes.c_size_t
    return libc


class Guarded:
    def __init__(self, size, side):
        """The size is in bytes."""
        libc, room = _libc(), -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
        base = libc.mmap(None, room + 2 * _GUARD, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
        if libc.mprotect(base + _GUARD, room, mmap.PROT_READ | mmap.PROT_WRITE):
            raise MemoryError
        pages = (ctypes.c_char * room).from_address(base + _GUARD)
        weakref.finalize(pages, libc.munmap, base, room + 2 * _GUARD).atexit = False
        words, start = np.frombuffer(pages, np.int32), room - size if side == END else 0
        words[:] = _PATTERN
        self.address, self.size = base + _GUARD + start, size
        self.floats = words[start // 4 : (start + size) // 4].view(np.float32)
        self._margin = words[: start // 4] if side == END else words[size // 4 :]

    def check(self):
        assert (self._margin == _PATTERN).all(), f"a kernel wrote beside a buffer of {self.size} bytes"


class _GuardedRun:
    def __init__(self, executable, externals, side):
        program, resolve = executable._sources
        self._executable, self._externals, self._side = executable, externals, side
        sizes = resolve([buffer.size for buffer in program.arena_buffers])
        self._temporaries = {x: Guarded(4 * size, side) for x, size in zip(program.arena_buffers, sizes, strict=True)}
        self._twins, self._scratch = {}, {}
        words = resolve(program.words)
        executable._arguments[:] = words
        for at, buffer in program.addresses:
            if buffer.region == ARENA:
                start = self._temporaries[buffer].address
            elif buffer.region == SCRATCH:
                offset, size = resolve(buffer.array)
                own = [self._scratch_for(thread, offset, size) for thread in range(program.machine.threads)]
                start = np.array([x.address for x in own]) - 4 * offset
            elif buffer.region == FIXED:
                start = self._moved_by(*resolve([buffer.array])) + 4 * buffer.start
            else:
                array = externals[buffer.region - FIRST_EXTERNAL]
                start = self._moved_by(array) + array.ctypes.data
            executable._arguments[:, at] += start

    def _scratch_for(self, *key):
        if key not in self._scratch:
            self._scratch[key] = Guarded(4 * key[-1], self._side)
        return self._scratch[key]

    def _moved_by(self, array):
        low, high = byte_bounds(array)
        if (low, high) not in self._twins:
            self._twins[low, high] = Guarded(high - low, self._side)
        return self._twins[low, high].address - low

    def _as_array(self, tensor):
        if tensor.buffer.region != ARENA or not tensor.size:
            return self._executable._as_array(tensor, self._externals)
        base, strides = self._temporaries[tensor.buffer].floats, [4 * stride for stride in tensor.strides]
        return np.ndarray(tensor.shape, np.float32, base, 4 * tensor.offset, strides)

    def _run_job(self, job):
        before = {bounds: ctypes.string_at(bounds[0], twin.size) for bounds, twin in self._twins.items()}
        for (low, _), twin in self._twins.items():
            ctypes.memmove(twin.address, low, twin.size)
        threads.run(*job)
        for (low, high), twin in self._twins.items():
            if ctypes.string_at(twin.address, twin.size) != before[low, high]:
                ctypes.memmove(low, twin.address, twin.size)

    def __call__(self):
        for step in self._executable._steps:
            if isinstance(step, HostStep):
                step.function(*map(self._as_array, step.tensors))
            else:
                self._run_job(step)
        for buffer in (*self._temporaries.values(), *self._scratch.values(), *self._twins.values()):
            buffer.check()


def install(monkeypatch, side):
    scratch, steps = Program.scratch, nonzeros._steps

    def noted_scratch(program, size, start=0):
        tensor = scratch(program, size, start)
        tensor.buffer.array = start, size  # A scratch buffer has no other use for it.
        return tensor

    def exactly_filled(number, size):
        return Tensor.of(np.full(size, number, np.float32))

    def guarded_steps(count):
        """The sparse kernels find these through a table of addresses."""
        model = steps(count)
        own = Guarded(model.nbytes, side).floats.view(model.dtype).reshape(model.shape)
        own[...] = model
        return own

    monkeypatch.setattr(Program, "scratch", noted_scratch)
    monkeypatch.setattr(nonzeros, "_steps", guarded_steps)
    monkeypatch.setattr(Executable, "run", lambda self, externals=(): _GuardedRun(self, externals, side)())
    for module in (channelwise, context, gradients, product, winograd):
        monkeypatch.setattr(module, "filled", exactly_filled)
