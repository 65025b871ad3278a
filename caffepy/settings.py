"""Where and how nets run: the environment variables, and pycaffe's global switches."""

import math
import os
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from caffepy.errors import InputError

PRECISIONS = ("fp32", "fp64")
_MOST_THREADS = 256

_seeds: "np.random.SeedSequence | None" = None


class Settings(NamedTuple):
    threads: int
    precision: str


def resolve(threads: int | None = None, precision: str | None = None) -> Settings:
    """Fill in from the environment whatever the caller left open."""
    precision = precision or os.environ.get("CAFFEPY_PRECISION") or "fp32"
    if precision not in PRECISIONS:
        raise InputError(f'the precision "{precision}" is not available on the CPU', help="use fp32 or fp64")
    if threads is None:
        threads = _default_threads()
    if threads < 1:
        raise InputError(f"the number of threads must be at least 1, got {threads}")
    return Settings(min(threads, _MOST_THREADS), precision)


def _default_threads() -> int:
    if asked := os.environ.get("CAFFEPY_THREADS", "").strip():
        if not asked.isdecimal():
            raise InputError(f'CAFFEPY_THREADS must be a whole number, got "{asked}"')
        return int(asked)
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if outermost.isdecimal() and int(outermost) > 0:
        return int(outermost)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:  # A container may see many cores and be allowed the time of few.
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):
        return cores


def cache_dir() -> Path:
    if chosen := os.environ.get("CAFFEPY_CACHE_DIR"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("caffepy")


def set_random_seed(seed: int) -> None:
    """Make the fillers and the dropout masks of the nets built from now on repeatable."""
    global _seeds
    _seeds = np.random.SeedSequence(seed % 2**64)


def next_seed() -> int:
    """A seed for one consumer of random numbers."""
    if _seeds is None:
        return int.from_bytes(os.urandom(8))
    return int(_seeds.spawn(1)[0].generate_state(1, np.uint64)[0])


def get_device() -> str:
    return "cpu"


def set_mode_cpu() -> None:
    """Run on the CPU, which is the default."""


def set_mode_gpu() -> None:
    warnings.warn("caffepy has no GPU back end yet, so nets run on the CPU", stacklevel=2)


def set_device(device: int) -> None:
    """Choose the GPU for `set_mode_gpu`. It has no effect on the CPU."""
