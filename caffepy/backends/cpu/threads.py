"""The threads that run a list of launches. They are native and never take the GIL.

Each thread starts on its own share of a launch's tasks, which keeps its data in its cache from
layer to layer, and then takes what the others have left. So a thread that is late or missing
holds nobody up. Waiting threads spin briefly, then yield the core, and between jobs they sleep.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from caffepy.backends.cpu.jit.builder import Builder, Variable, select
from caffepy.backends.cpu.jit.compiler import Kernel
from caffepy.backends.cpu.jit.target import available
from caffepy.backends.cpu.jit.values import Bool, Int, Pointer

LINE_WORDS = 16
"""Words between counters that different threads write: two cache lines, which are fetched as a pair."""
_SPINS_BEFORE_YIELDING = 100
_SPINS_BEFORE_SLEEPING = 1000

# The words of a job, a launch, a part of a launch, a pool and a worker.
JOB_WORDS = 7
_LAUNCHES, _COUNT, _PARTS, _ARGUMENTS, _ARGUMENT_STEP, _COUNTERS, _THREADS = range(JOB_WORDS)
_TASKS, _FIRST_PART, _END_PART = _LAUNCH = range(3)
_FUNCTION, _ARGUMENTS_AT, _ITEMS, _ITEMS_PER_TASK = _PART = range(4)
_YIELD, _ACQUIRE, _RELEASE, _WORK, _WORKERS = range(5)
_ROUND, _OPEN_JOB, _VISITORS = LINE_WORDS, LINE_WORDS + 1, 2 * LINE_WORDS
_POOL, _NUMBER, _LOCK, _ASLEEP = range(4)
_MOST_WORKERS = 255


def _relax(k: Builder, pool: Pointer, spins: Variable[Int]) -> None:
    spins.set(spins.get() + 1)
    k.pause()
    with k.when(spins.get() > _SPINS_BEFORE_YIELDING):
        k.call(pool[_YIELD])


def _wait_while(k: Builder, pool: Pointer, condition: Callable[[], Bool]) -> None:
    spins = Variable(k.integer(0))
    for _ in k.while_(condition):
        _relax(k, pool, spins)


def _run_task(k: Builder, job: Pointer, launch: Pointer, task: Int, me: Int) -> None:
    arguments = job.pointer(_ARGUMENTS).words(job[_ARGUMENT_STEP] * me)
    for index in k.range(launch[_FIRST_PART], launch[_END_PART]):
        part = job.pointer(_PARTS).words(index * len(_PART))
        first = task * part[_ITEMS_PER_TASK]
        for item in k.range(first, (first + part[_ITEMS_PER_TASK]).at_most(part[_ITEMS])):
            k.call(part[_FUNCTION], arguments.words(part[_ARGUMENTS_AT]), item)


def _drain(k: Builder, claimed: Pointer, start: Int, stop: Int, run: Callable[[Int], None]) -> None:
    for _ in k.while_(lambda: start + claimed.read_atomically() < stop):
        task = start + claimed.change_atomically("add", 1)
        with k.when(task < stop):
            run(task)


def _join_launch(k: Builder, pool: Pointer, job: Pointer, index: Int, me: Int) -> None:
    """A launch has a counter of claimed tasks for each thread's share, and one of finished tasks."""
    threads, launch = job[_THREADS], job.pointer(_LAUNCHES).words(index * len(_LAUNCH))
    tasks, counters = launch[_TASKS], job.pointer(_COUNTERS).words(index * (threads + 1) * LINE_WORDS)
    finished, mine = counters.words(threads * LINE_WORDS), Variable(k.integer(0))

    def run(task: Int) -> None:
        _run_task(k, job, launch, task, me)
        mine.set(mine.get() + 1)

    # A lone task stays with the caller, whose cache is likely to hold its input.
    for turn in k.range(me, select((tasks > 1) | me.equals(0), me + threads, me)):
        owner = select(turn < threads, turn, turn - threads)
        start, stop = ((tasks * share + threads - 1) // threads for share in (owner, owner + 1))
        _drain(k, counters.words(owner * LINE_WORDS), start, stop, run)
    with k.when(mine.get() > 0):
        finished.change_atomically("add", mine.get())
    _wait_while(k, pool, lambda: finished.read_atomically() < tasks)


@Kernel
def work(k: Builder) -> None:
    """The argument is a worker's words, and the item the address of a job."""
    job = k.address(k.item)
    for index in k.range(0, job[_COUNT]):
        _join_launch(k, k.arguments.pointer(_POOL), job, index, k.arguments[_NUMBER])


@Kernel
def run_alone(k: Builder) -> None:
    job = k.arguments
    for index in k.range(0, job[_COUNT]):
        launch = job.pointer(_LAUNCHES).words(index * len(_LAUNCH))
        for task in k.range(0, launch[_TASKS]):
            _run_task(k, job, launch, task, k.integer(0))


@Kernel
def lead(k: Builder) -> None:
    """Offer a job, work on it, and return once no worker is looking at it any more."""
    pool, job = k.arguments.pointer(_POOL), k.address(k.item)
    for counter in k.range(0, job[_COUNT] * (job[_THREADS] + 1)):
        job.pointer(_COUNTERS)[counter * LINE_WORDS] = 0
    pool.words(_OPEN_JOB).change_atomically("xchg", k.item)
    pool.words(_ROUND).change_atomically("add", 1)
    for number in k.range(1, job[_THREADS]):
        worker = pool.pointer(_WORKERS).words(number * LINE_WORDS)
        with k.when(worker.words(_ASLEEP).change_atomically("xchg", 0) > 0):
            k.call(pool[_RELEASE], worker[_LOCK])
    k.call(pool[_WORK], k.arguments, k.item)
    pool.words(_OPEN_JOB).change_atomically("xchg", 0)
    _wait_while(k, pool, lambda: pool.words(_VISITORS).read_atomically() > 0)


@Kernel
def serve(k: Builder) -> None:
    """A worker's whole life."""
    worker, pool = k.arguments, k.arguments.pointer(_POOL)
    seen, spins = Variable(k.integer(0)), Variable(k.integer(0))
    for _ in k.while_(lambda: worker[_NUMBER] > 0):
        _relax(k, pool, spins)
        current = pool.words(_ROUND).read_atomically()
        with k.when(current > seen.get()):
            seen.set(current)
            pool.words(_VISITORS).change_atomically("add", 1)
            job = pool.words(_OPEN_JOB).read_atomically()
            with k.when(job > 0), k.when(worker[_NUMBER] < k.address(job)[_THREADS]):
                k.call(pool[_WORK], worker, job)
                spins.set(k.integer(0))
            pool.words(_VISITORS).change_atomically("add", -1)
        with k.when(spins.get() > _SPINS_BEFORE_SLEEPING):
            worker.words(_ASLEEP).change_atomically("xchg", 1)
            must_wait = Variable(pool.words(_ROUND).read_atomically().equals(seen.get()))
            with k.when(~must_wait.get()):  # A job came meanwhile. If its leader saw the flag, a wake-up is due.
                must_wait.set(worker.words(_ASLEEP).change_atomically("xchg", 0).equals(0))
            with k.when(must_wait.get()):
                k.call(pool[_ACQUIRE], worker[_LOCK], k.integer(1))
            spins.set(k.integer(0))


def _python_api(name: str, *argument_types: Any) -> Any:
    """CPython's own threads and locks are portable, and work without the GIL."""
    return ctypes.PYFUNCTYPE(ctypes.c_ssize_t, *argument_types)((name, ctypes.pythonapi))


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _native(kernel: Kernel) -> int:
    return kernel.address(next(iter(available().values())))


@cache
def _entry(kernel: Kernel) -> Callable[[int, int], None]:
    return ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(_native(kernel))


def _lasting_words(count: int) -> Any:
    """Never freed, since workers outlive the interpreter."""
    address = _python_api("PyMem_RawCalloc", ctypes.c_size_t, ctypes.c_size_t)(count + LINE_WORDS, 8)
    return (ctypes.c_int64 * count).from_address(address + -address % (8 * LINE_WORDS))


class _Pool:
    def __init__(self) -> None:
        self.busy = threading.Lock()
        self._threads = 1
        self._workers = _lasting_words((_MOST_WORKERS + 1) * LINE_WORDS)
        self._words = words = _lasting_words(3 * LINE_WORDS)
        if sys.platform == "win32":
            words[_YIELD] = _address(ctypes.windll.kernel32.SwitchToThread)
        else:
            words[_YIELD] = _address(ctypes.CDLL(None).sched_yield)
        words[_ACQUIRE] = _address(ctypes.pythonapi.PyThread_acquire_lock)
        words[_RELEASE] = _address(ctypes.pythonapi.PyThread_release_lock)
        words[_WORK] = _native(work)
        words[_WORKERS] = self._leader = ctypes.addressof(self._workers)
        self._workers[_POOL] = ctypes.addressof(words)

    def _hire(self) -> None:
        """If the system refuses a thread, the others take its share."""
        at = self._threads * LINE_WORDS
        lock = _python_api("PyThread_allocate_lock")()
        _python_api("PyThread_acquire_lock", ctypes.c_void_p, ctypes.c_int)(lock, 0)
        self._workers[at : at + 4] = [ctypes.addressof(self._words), self._threads, lock, 0]
        entry = _native(serve)
        self._threads += 1
        _python_api("PyThread_start_new_thread", ctypes.c_void_p, ctypes.c_void_p)(entry, self._leader + 8 * at)

    def run(self, job: int, threads: int) -> None:
        while self._threads < threads:
            self._hire()
        _entry(lead)(self._leader, job)


_pool = cache(_Pool)
if hasattr(os, "register_at_fork"):  # Threads do not survive a fork, so the child hires its own.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def run(job: int, threads: int) -> None:
    """Run the job at that address. While another Python thread has the workers, it runs without them."""
    if threads == 1 or (pool := _pool()).busy.locked():
        _entry(run_alone)(job, 0)
        return
    with pool.busy:
        pool.run(job, threads)
