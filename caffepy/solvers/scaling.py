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
        self._storage = Storage()
        self.value = self.first = 2.0 ** round(math.log2(min(suggested, _MOST))) if suggested > 1 else _FIRST
        self.clean_steps = 0
        """Since the value last changed."""
        self._was_used = False

    def use(self) -> Storage:
        """For the backward passes before the next update."""
        self._was_used = True
        return self._storage

    @property
    def value(self) -> float:
        return float(self._storage.read(()))

    @value.setter
    def value(self, value: float) -> None:
        self._storage.view(())[...] = value

    def adapt(self, overflowed: bool, iteration: int) -> None:
        """After each update."""
        was_used, self._was_used = self._was_used, False
        if overflowed and not was_used:
            message = f"at iteration {iteration} the diffs are not finite, so the weights were left as they were"
            raise TrainingError(message, help="in fp16 only step() scales the loss; use that, or the precision bf16")
        self.clean_steps += was_used
        if overflowed and self.value <= _LEAST:
            message = f"at iteration {iteration} the gradients are not finite in fp16 at any loss scale"
            raise TrainingError(message, help="try a lower base_lr, or the precision bf16")
        if overflowed or self.clean_steps >= _PATIENCE:
            self.value, self.clean_steps = min(_MOST, self.value * (0.5 if overflowed else 2)), 0
