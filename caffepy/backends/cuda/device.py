"""One GPU: its memory, streams and graphs, and what its failures mean."""

import contextlib
import ctypes
import os
import threading
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from caffepy.errors import DeviceError
from caffepy.graph.core import Array, Shape
from caffepy.storage import Floats

LANES = 6
"""Streams that the branches of a graph may spread over."""
_INSTALL = 'in a clone of caffepy, run pip install ".[cuda13]", or ".[cuda12]" if nvidia-smi shows CUDA 12'
_OUT_OF_MEMORY, _OLD_DRIVER, _NO_DEVICE = 2, 35, 100
Stream: TypeAlias = Any
Event: TypeAlias = Any
Graph: TypeAlias = Any


class Block(NamedTuple):
    """Device memory. It is free for later work on the stream that allocated it as soon as this is dropped."""

    address: int
    size: int
    owner: object


def import_cupy() -> Any:
    try:
        import cupy
    except ImportError as error:
        fault = "is not installed" if error.name == "cupy" else f"does not load ({error.__cause__ or error})"
        raise DeviceError(f"a GPU needs CuPy, which {fault}", help=_INSTALL) from None
    return cupy


@cache
def library(name: str) -> Any:
    """One of NVIDIA's, from its wheel or from the system."""
    from cuda import pathfinder

    try:
        return ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib(name).abs_path)
    except (pathfinder.DynamicLibNotFoundError, OSError):
        raise DeviceError(f"a GPU needs NVIDIA's library {name}, which is not installed", help=_INSTALL) from None


def count() -> int:
    """How many GPUs there are. Raises DeviceError unless one can be used."""
    runtime = import_cupy().cuda.runtime
    try:
        found: int = runtime.getDeviceCount()
    except runtime.CUDARuntimeError as error:
        driver = runtime.driverGetVersion()
        if not driver:
            raise DeviceError("there is no NVIDIA driver", help="install one, or use the CPU") from None
        if error.status == _OLD_DRIVER:
            message = f"the NVIDIA driver is for CUDA {driver // 1000}, which is older than the installed CuPy's"
            raise DeviceError(message, help=f"update it, or uninstall CuPy and {_INSTALL}") from None
        if error.status == _NO_DEVICE:
            raise DeviceError("the NVIDIA driver sees no GPU", help="check CUDA_VISIBLE_DEVICES") from None
        raise DeviceError(f"CUDA does not start ({error})", help="check that nvidia-smi works") from None
    for name in ("nvrtc", "cublasLt", "cudnn"):  # In this order, since cuDNN looks for the others by name alone.
        library(name)
    return found


def out_of_memory(wanted: str) -> DeviceError:
    help = "try a smaller batch or input, or the precision fp16; nvidia-smi shows what else is using it"
    return DeviceError(f"the GPU is out of memory: {wanted}", help=help)


class Device:
    """All work goes through one stream, in order, inside `with device:`. So all nets on it can share one arena."""

    def __init__(self, number: int) -> None:
        self.xp = import_cupy()
        self._cuda = cuda = self.xp.cuda
        self.name = f"cuda:{number}"
        self._number = number
        self._lock = threading.RLock()
        self._process = os.getpid()
        self._entered: list[int | None] = []
        with self._current():
            self.lanes: list[Stream] = [cuda.Stream(non_blocking=True) for _ in range(LANES)]
            self.stream = self.lanes[0]
            self._uploads = cuda.Stream(non_blocking=True)
            self.capability = int(cuda.Device(number).compute_capability)
            self.processors: int = cuda.Device(number).attributes["MultiProcessorCount"]
        self._arena = Block(0, 0, None)
        self.calm = object()
        """Replaced whenever a mirror changes that some pass no longer looks at."""

    def __enter__(self) -> "Device":
        if os.getpid() != self._process:
            raise DeviceError("a GPU cannot be used after a fork", help='start processes by "spawn"')
        self._lock.acquire()
        try:
            before = self._select()
            self.stream.__enter__()
        except BaseException as error:
            self._lock.release()
            self._explain(error)
            raise
        self._entered.append(before)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Spelt out, since an ExitStack would add several microseconds to every pass."""
        try:
            self.stream.__exit__(None, None, None)
            self._restore(self._entered.pop())
        finally:
            self._lock.release()
        if error:
            self._explain(error)

    def _select(self) -> int | None:
        """Gives the thread's GPU so far. CuPy's own context would end by selecting GPU 0, and take memory on it."""
        before = self._cuda.runtime.getDevice() if self._cuda.driver.ctxGetCurrent() else None
        if before != self._number:
            self._cuda.runtime.setDevice(self._number)
        return before

    def _restore(self, before: int | None) -> None:
        if before not in (None, self._number):
            self._cuda.runtime.setDevice(before)

    def _explain(self, error: BaseException) -> None:
        """Raises a DeviceError in place of CUDA's."""
        if isinstance(error, self._cuda.memory.OutOfMemoryError):
            raise out_of_memory(str(error).removeprefix("Out of memory ").rstrip(".")) from None
        if isinstance(error, self._cuda.runtime.CUDARuntimeError | self._cuda.driver.CUDADriverError):
            if error.status == _OUT_OF_MEMORY:
                raise out_of_memory("CUDA itself found no room") from None
            raise DeviceError(f"{self.name} failed: {error}") from error

    @contextlib.contextmanager
    def _current(self) -> Iterator[None]:
        """With neither the lock nor the stream."""
        before = None
        try:
            before = self._select()
            yield
        except Exception as error:
            self._explain(error)
            raise
        finally:
            self._restore(before)

    def allocate(self, size: int) -> Block:
        pointer = self._cuda.alloc(max(size, 1))
        return Block(pointer.ptr, size, pointer)

    def arena(self, size: int) -> int:
        """The address of at least that many bytes, which last for one pass."""
        if size > self._arena.size:
            self._arena = Block(0, 0, None)
            self.xp.get_default_memory_pool().free_all_blocks()  # Or it would keep each one that was outgrown.
            self._arena = self.allocate(size)
        return self._arena.address

    def pinned(self, count: int) -> Floats:
        """Host memory that the GPU reads and writes by itself."""
        return np.ndarray(count, np.float32, self._cuda.alloc_pinned_memory(4 * count))

    def upload(self, address: int, values: Floats, stream: Stream = None) -> None:
        """Pinned values must stay as they are until the stream gets there."""
        runtime = self._cuda.runtime
        runtime.memcpyAsync(
            address, values.ctypes.data, values.nbytes, runtime.memcpyHostToDevice, (stream or self.stream).ptr
        )

    def download(self, values: Floats, address: int) -> None:
        runtime = self._cuda.runtime
        runtime.memcpyAsync(values.ctypes.data, address, values.nbytes, runtime.memcpyDeviceToHost, self.stream.ptr)
        self.stream.synchronize()

    def copy(self, target: int, source: int, size: int) -> None:
        self._cuda.runtime.memcpyAsync(target, source, size, self._cuda.runtime.memcpyDeviceToDevice, self.stream.ptr)

    def clear(self, address: int, size: int) -> None:
        self._cuda.runtime.memsetAsync(address, 0, size, self.stream.ptr)

    def send_ahead(self, values: Array) -> tuple[Floats, Block]:
        """A pinned copy and a device's, made beside the main stream's work. It needs no `with device:`."""
        with self._current(), self._uploads:
            pinned, block = self.pinned(values.size).reshape(values.shape), self.allocate(4 * values.size)
            pinned[...] = values
            self.upload(block.address, pinned, self._uploads)
            self._uploads.synchronize()
        return pinned, block

    def take_sent(self, target: int, block: Block) -> None:
        self.copy(target, block.address, block.size)
        self._uploads.wait_event(self.stream.record())  # The next upload may get the same block.

    def array(self, address: int, shape: Shape) -> Array:
        """A CuPy view of dense float32 values."""
        memory = self._cuda.UnownedMemory(address, 4 * int(np.prod(shape)), None, self._number)
        return self.xp.ndarray(shape, np.float32, self._cuda.MemoryPointer(memory, 0))

    def capture(self, launch_all: Callable[[], object]) -> Graph:
        """Record launches without running them. They may neither allocate nor wait."""
        self.stream.begin_capture()
        try:
            launch_all()
        except BaseException:
            with contextlib.suppress(self._cuda.runtime.CUDARuntimeError):
                self.stream.end_capture()
            raise
        return self.stream.end_capture()


_opening = threading.Lock()
_devices: dict[int, Device] = {}


def open_device(number: int) -> Device:
    with _opening:
        if number not in _devices:
            if number >= (found := count()):
                known = "cuda:0" if found == 1 else f"cuda:0 to cuda:{found - 1}"
                raise DeviceError(f"there is no GPU number {number}", help=f"this machine has {known}")
            _devices[number] = Device(number)
        return _devices[number]
