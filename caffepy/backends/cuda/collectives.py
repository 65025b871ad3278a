"""Sums over the GPUs of all ranks, by NCCL."""

from collections.abc import Callable
from typing import Any

from caffepy.backends.cuda.device import Device, library
from caffepy.errors import DeviceError
from caffepy.graph.core import Array
from caffepy.ranks import Ranks


def import_nccl() -> Any:
    library("nccl")
    from cupy.cuda import nccl

    return nccl


class Adder:
    """It works on a stream of its own, beside the backward pass. The host never waits for it."""

    def __init__(self, device: Device, ranks: Ranks) -> None:
        self._device, self._nccl = device, import_nccl()
        with device:
            self._stream = device.xp.cuda.Stream(non_blocking=True)
            try:
                name = ranks.first(None if ranks.rank else self._nccl.get_unique_id())
                self._communicator = self._nccl.NcclCommunicator(ranks.size, name, ranks.rank)
            except self._nccl.NcclError as error:
                help = "each rank needs a GPU of its own; NCCL_DEBUG=WARN shows more"
                raise DeviceError(f"NCCL cannot connect the GPUs: {error}", help=help) from None

    def __call__(self, array: Array) -> Callable[[], object]:
        """Start replacing it by the sum. The function that it gives makes the device's later work wait for that."""
        main, nccl, address = self._device.stream, self._nccl, array.data.ptr
        self._stream.wait_event(main.record())
        try:
            self._communicator.allReduce(
                address, address, array.size, nccl.NCCL_FLOAT32, nccl.NCCL_SUM, self._stream.ptr
            )
        except nccl.NcclError as error:
            raise DeviceError(f"NCCL failed: {error}") from None
        done = self._stream.record()
        return lambda: main.wait_event(done)
