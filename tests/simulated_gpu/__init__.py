"""A stand-in for an H100, on which the CUDA back end runs unchanged. It says nothing about speed.

Real: NVRTC compiles every kernel, and cuDNN checks every descriptor, advises on engines and builds plans.
Simulated: memory, streams and graphs (`runtime`), running the kernels (`kernels`), the libraries'
arithmetic and cuBLASLt's advice (`libraries`), CuPy's arrays (`arrays`), and NCCL's sums (`nccl`).
"""

from functools import cache
from types import SimpleNamespace

from caffepy.backends.cuda import collectives, device, executable

from . import arrays, kernels, libraries, nccl, plans, runtime

__all__ = ["install", "plans"]
_real_library, _real_start = device.library, executable.Executable._start


@cache
def cupy():
    real = device.import_cupy().cuda
    failures = {"CUDARuntimeError": real.runtime.CUDARuntimeError}
    kinds = {name: getattr(real.runtime, name) for name in dir(real.runtime) if name.startswith("memcpy")}
    calls = {"memcpyAsync": runtime.memcpy, "memsetAsync": runtime.memset, "getDeviceCount": lambda: 2}
    calls |= {"getDevice": lambda: runtime.state.device or 0, "setDevice": runtime.set_device}
    cuda = SimpleNamespace(
        Device=runtime.Device,
        Stream=runtime.Stream,
        Module=kernels.Module,
        UnownedMemory=lambda address, size, owner, device_id: address,
        MemoryPointer=lambda address, offset: address + offset,
        alloc=runtime.Allocation,
        alloc_pinned_memory=runtime.pinned,
        nvrtc=kernels.Nvrtc(real.nvrtc),
        runtime=SimpleNamespace(**failures | kinds | calls),
        driver=SimpleNamespace(
            CUDADriverError=real.driver.CUDADriverError, ctxGetCurrent=lambda: runtime.state.device is not None
        ),
        memory=real.memory,
    )
    for ours, theirs in ((cuda, real), (cuda.runtime, real.runtime), (cuda.driver, real.driver)):
        assert all(hasattr(theirs, name) for name in vars(ours))
    return arrays.Module(device.import_cupy(), cuda)


@cache
def library(name):
    return libraries.STAND_INS.get(name, lambda real: real)(_real_library(name))


def _start(self, launch, bases, stream):
    """Tells the next kernel or routine which memory its launch has declared."""
    runtime.declare(launch, [self._address(tensor, bases) for tensor in launch.tensors])
    try:
        _real_start(self, launch, bases, stream)
    finally:
        runtime.state.declared = None


_devices = {}


def install(patch):
    """`patch` is pytest's MonkeyPatch."""
    module = cupy()
    patch.setattr(device, "import_cupy", lambda: module)
    patch.setattr(device, "library", library)
    patch.setattr(collectives, "import_nccl", nccl.module)
    patch.setattr(device, "_devices", _devices)
    patch.setattr(executable.Executable, "_start", _start)
