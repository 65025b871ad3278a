"""Back ends turn a graph into something that runs. They know ops, never layers."""

from caffepy.backends.base import Backend, Plan
from caffepy.settings import Settings

__all__ = ["Backend", "Plan", "create"]


def create(settings: Settings) -> Backend:
    if settings.precision == "fp64":
        from caffepy.backends.array import ArrayBackend

        return ArrayBackend()
    from caffepy.backends.cpu.backend import CpuBackend

    return CpuBackend(settings.threads)
