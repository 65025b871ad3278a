"""Where and how nets run: what callers ask for, filled in from the environment."""

import math
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from caffepy.errors import InputError

CPU_PRECISIONS = ("fp32", "bf16", "fp64")
GPU_PRECISIONS = ("tf32", "fp32", "fp16", "bf16", "fp64")
_MOST_THREADS = 256

default_device = "cpu"
"""pycaffe's switches set it."""
processes_on_cores = 1
"""How many ranks of an MPI job share this process's cores."""
_seeds: "np.random.SeedSequence | None" = None


class Settings(NamedTuple):
    threads: int
    precision: str
    device: str


def device_name(text: str) -> str:
    """With its number, if it is a GPU."""
    if not (match := re.fullmatch("cpu|cuda(?::([0-9]{1,9}))?", str(text))):
        raise InputError(f'the device must be cpu, cuda or cuda:N, got "{text}"')
    return "cpu" if text == "cpu" else f"cuda:{int(match[1] or 0)}"


def resolve(
    threads: int | None = None, precision: str | None = None, device: str | None = None, *, prefers_half: bool = False
) -> Settings:
    """Fill in whatever the caller left open. A net's own wish for half precision comes last, and only on a GPU."""
    device = device_name(device) if device else default_device
    known = CPU_PRECISIONS if device == "cpu" else GPU_PRECISIONS
    usual = "fp16" if prefers_half and device != "cpu" else known[0]
    precision = precision or os.environ.get("CAFFEPY_PRECISION") or usual
    if precision not in known:
        where = "the CPU" if device == "cpu" else "a GPU"
        help = f"use {', '.join(known[:-1])} or {known[-1]}{', or a GPU' * (precision in GPU_PRECISIONS)}"
        raise InputError(f'the precision "{precision}" is not available on {where}', help=help)
    if threads is None:
        threads = _asked_threads()
    if threads < 1:
        raise InputError(f"the number of threads must be at least 1, got {threads}")
    return Settings(min(threads, _MOST_THREADS), precision, device)


def default_threads() -> int:
    return min(max(1, _asked_threads()), _MOST_THREADS)


def _asked_threads() -> int:
    if asked := os.environ.get("CAFFEPY_THREADS", "").strip():
        if not asked.isdecimal():
            raise InputError(f'CAFFEPY_THREADS must be a whole number, got "{asked}"')
        return int(asked)
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if outermost.isdecimal() and int(outermost) > 0:
        return int(outermost)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # A container may see many cores and be allowed the time of few.
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return max(1, cores // processes_on_cores)


def cache_dir() -> Path:
    if chosen := os.environ.get("CAFFEPY_CACHE_DIR"):
        return Path(chosen)
    import platformdirs

    with suppress(RuntimeError):
        if (usual := platformdirs.user_cache_path("caffepy")).is_absolute():
            return usual
    return Path(os.devnull)  # A user without a home, as in many containers. Nothing can be stored below it.


def tunes() -> bool:
    return os.environ.get("CAFFEPY_TUNE", "") not in ("", "0")


def set_random_seed(seed: int) -> None:
    """Make the fillers and the dropout masks of the nets built from now on repeatable."""
    global _seeds
    _seeds = np.random.SeedSequence(seed % 2**64)


def next_seed() -> int:
    """A seed for one consumer of random numbers."""
    if _seeds is None:
        return int.from_bytes(os.urandom(8))
    return int(_seeds.spawn(1)[0].generate_state(1, np.uint64)[0])
