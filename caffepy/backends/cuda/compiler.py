"""From a kernel's source to a function on the GPU, through NVRTC and a cache on disk."""

import hashlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from caffepy import settings
from caffepy.backends import diskcache
from caffepy.backends.cuda.device import Device
from caffepy.backends.cuda.program import ENTRY
from caffepy.errors import DeviceError

_functions: dict[tuple[Device, str], Any] = {}


def cubin(nvrtc: Any, source: str, capability: int) -> bytes:
    program = nvrtc.createProgram(source, "kernel.cu", [], [])
    try:
        nvrtc.compileProgram(program, ["--std=c++17", f"--gpu-architecture=sm_{capability}"])
        return bytes(nvrtc.getCUBIN(program))
    except nvrtc.NVRTCError:
        raise DeviceError(f"NVRTC cannot compile a kernel:\n{nvrtc.getProgramLog(program)}") from None
    finally:
        nvrtc.destroyProgram(program)


def _cached_cubin(device: Device, source: str) -> bytes:
    nvrtc = device.xp.cuda.nvrtc
    digest = hashlib.sha256(repr((source, device.capability, nvrtc.getVersion())).encode()).hexdigest()
    path = settings.cache_dir() / "cuda" / f"{digest[:32]}.bin"
    if (code := diskcache.read(path)) is None:
        if device.capability not in nvrtc.getSupportedArchs():
            message = f"CUDA {nvrtc.getVersion()[0]} does not support {device.name}, which is sm_{device.capability}"
            raise DeviceError(message, help="GPUs before Turing need the extra cuda12, and the newest need cuda13")
        diskcache.write(path, code := cubin(nvrtc, source, device.capability))
    return code


def load(device: Device, sources: Iterable[str]) -> None:
    """NVRTC releases the GIL, so the missing ones compile side by side."""
    if missing := [source for source in dict.fromkeys(sources) if (device, source) not in _functions]:
        with ThreadPoolExecutor(settings.default_threads()) as pool:
            for source, code in zip(missing, pool.map(partial(_cached_cubin, device), missing), strict=True):
                module = device.xp.cuda.Module()
                module.load(code)
                _functions[device, source] = module.get_function(ENTRY)


def function(device: Device, source: str) -> Any:
    """Of a source that has been loaded."""
    return _functions[device, source]
