"""Back ends turn a graph into something that runs. They know ops, never layers."""

from caffepy.backends.base import Backend, DeviceBackend, Pass, Plan
from caffepy.backends.devices import open_gpu
from caffepy.settings import Settings

__all__ = ["Backend", "DeviceBackend", "Pass", "Plan", "create"]


def create(settings: Settings) -> Backend | DeviceBackend:
    gpu = None if settings.device == "cpu" else open_gpu(settings.device)
    if settings.precision == "fp64":
        from caffepy.backends.array import ArrayBackend

        return ArrayBackend(gpu)
    if gpu:
        from caffepy.backends.cuda.backend import CudaBackend

        return CudaBackend(gpu, settings.precision)
    from caffepy.backends.cpu.backend import CpuBackend

    return CpuBackend(settings.threads, bf16=settings.precision == "bf16")
