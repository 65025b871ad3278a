"""Where a net runs."""

import sys
import warnings
from typing import Any

from caffepy import settings
from caffepy.backends import devices

DNN_BACKEND_DEFAULT, DNN_BACKEND_OPENCV, DNN_BACKEND_CUDA = 0, 3, 5
DNN_TARGET_CPU, DNN_TARGET_CUDA, DNN_TARGET_CUDA_FP16 = 0, 6, 7


def usable(target: int) -> int:
    """Like OpenCV, fall back on the CPU."""
    if target not in (DNN_TARGET_CUDA, DNN_TARGET_CUDA_FP16):
        return DNN_TARGET_CPU
    if error := devices.obstacle():
        warnings.warn(f"the net runs on the CPU: {error}", stacklevel=4)
        return DNN_TARGET_CPU
    return target


def net_options(target: int) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if opencv := sys.modules.get("cv2"):
        options["threads"] = min(settings.default_threads(), max(1, opencv.getNumThreads()))
    if target != DNN_TARGET_CPU and settings.default_device == "cpu":
        options["device"] = "cuda"
    if target == DNN_TARGET_CUDA_FP16:
        options["precision"] = "fp16"
    return options
