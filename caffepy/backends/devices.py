"""Opening a GPU, and pycaffe's global switches."""

import warnings
from typing import TYPE_CHECKING

from caffepy import settings
from caffepy.errors import DeviceError

if TYPE_CHECKING:
    from caffepy.backends.cuda.device import Device

_number = 0


def open_gpu(name: str) -> "Device":
    """By a name such as "cuda:0". Raises DeviceError with what is missing."""
    from caffepy.backends.cuda import device

    return device.open_device(int(name.partition(":")[2]))


def obstacle() -> DeviceError | None:
    """Why no GPU can be used, if none can."""
    from caffepy.backends.cuda import device

    try:
        device.count()
    except DeviceError as error:
        return error
    return None


def get_device() -> str:
    """Where nets run that were given no device: "cpu" or "cuda:N"."""
    return settings.default_device


def set_mode_cpu() -> None:
    """Run on the CPU, which is the default."""
    settings.default_device = "cpu"


def set_mode_gpu() -> None:
    """Run on the GPU of `set_device`. On a machine that cannot, this only warns."""
    if error := obstacle():
        warnings.warn(f"nets run on the CPU: {error}", stacklevel=2)
    else:
        settings.default_device = open_gpu(settings.device_name(f"cuda:{_number}")).name


def set_device(device: int) -> None:
    """Choose the GPU for `set_mode_gpu`. It has no effect on the CPU."""
    global _number
    if settings.default_device != "cpu":
        settings.default_device = open_gpu(settings.device_name(f"cuda:{device}")).name
    _number = device
