"""Dynamic loss scaling, which keeps gradients within the narrow range of fp16."""

import math

from caffepy.errors import TrainingError
from caffepy.storage import Storage

_FIRST = 2.0**12
_LEAST, _MOST = 2.0**-14, 2.0**24
_PATIENCE = 1000


class LossScale:
    """The backward pass runs on gradients times this power of two. The diffs that it stores are the true ones."""

    def __init__(self, suggested: float) -> None:
        """NVCaffe's `global_grad_scale`, which is 1 if it is not used."""
        self.storage = Storage()
        self.value = self.first = 2.0 ** round(math.log2(min(suggested, _MOST))) if suggested > 1 else _FIRST
        self.clean_steps = 0
        """Since the value last changed."""

    @property
    def value(self) -> float:
        return float(self.storage.read(()))

    @value.setter
    def value(self, value: float) -> None:
        self.storage.view(())[...] = value

    def adapt(self, overflowed: bool, iteration: int) -> None:
        self.clean_steps += 1
        if overflowed and self.value <= _LEAST:
            message = f"at iteration {iteration} the gradients are not finite in fp16 at any loss scale"
            raise TrainingError(message, help="try a lower base_lr, or the precision bf16")
        if overflowed or self.clean_steps >= _PATIENCE:
            self.value, self.clean_steps = min(_MOST, self.value * (0.5 if overflowed else 2)), 0
