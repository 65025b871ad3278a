"""The reference back end: every op by its array definition in float64, with no pass in between."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING

import numpy as np

from caffepy.graph import ops
from caffepy.graph.core import Array, Value, evaluate, topological
from caffepy.graph.sizes import Resolve, refuse_recording

if TYPE_CHECKING:
    from caffepy.backends.cuda.device import Device


class ArrayBackend:
    """On NumPy, or with a GPU on CuPy."""

    def __init__(self, gpu: "Device | None" = None) -> None:
        self._gpu = gpu

    def compile(self, outputs: Sequence[Value]) -> "ArrayPlan":
        refuse_recording()
        return ArrayPlan(self._gpu, outputs)

    def weights_changed(self) -> None:
        """Nothing is kept between runs."""


class ArrayPlan:
    def __init__(self, gpu: "Device | None", outputs: Sequence[Value]) -> None:
        self.inputs = [value for value in topological(outputs) if isinstance(value.op, ops.Input)]
        self._gpu = gpu
        self._outputs = outputs

    def resized(self, resolve: Resolve) -> "ArrayPlan":
        """It holds no recorded size."""
        return self

    def run(self, inputs: Sequence[Array], outputs: list[Array]) -> None:
        gpu, given = self._gpu, dict(zip(self.inputs, inputs, strict=True))
        with gpu or nullcontext(), np.errstate(over="ignore"):
            results = evaluate(self._outputs, given, gpu.xp if gpu else np, np.float64)
            for at, (value, result) in enumerate(zip(self._outputs, results, strict=True)):
                result = result.get() if gpu else result
                if value.op.dynamic:
                    outputs[at] = result.astype(np.float32)
                else:
                    outputs[at][...] = result
