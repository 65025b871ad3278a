"""Refusing a batch that is too large, before its samples are read."""

import math

from caffepy import limits
from caffepy.blob import Shape, shape_fault
from caffepy.errors import LimitError

_BYTES_A_SAMPLE = 200  # Its name, and the like.


def check_batch(size: int, sample: Shape) -> None:
    shape = (size, *sample)
    if fault := shape_fault(shape):
        raise LimitError(f"a batch of shape {shape} {fault}", help="use a smaller batch or input")
    # It is made in one place and copied into its blob.
    limits.require_memory(8 * math.prod(shape) + _BYTES_A_SAMPLE * size, f"a batch of shape {shape}")
