"""The reference back end: every op by its array definition, with no pass in between."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from caffepy.graph import ops
from caffepy.graph.core import Array, Value, evaluate, topological
from caffepy.graph.sizes import Resolve, refuse_recording


class ArrayBackend:
    def __init__(self, xp: Any = np, dtype: Any = np.float64) -> None:
        self.xp = xp
        self.dtype = dtype

    def compile(self, outputs: Sequence[Value]) -> "ArrayPlan":
        refuse_recording()
        return ArrayPlan(self, outputs)

    def weights_changed(self) -> None:
        """Nothing is kept between runs."""


class ArrayPlan:
    def __init__(self, backend: ArrayBackend, outputs: Sequence[Value]) -> None:
        self.inputs = [value for value in topological(outputs) if isinstance(value.op, ops.Input)]
        self._backend = backend
        self._outputs = outputs

    def resized(self, resolve: Resolve) -> "ArrayPlan":
        """It holds no recorded size."""
        return self

    def run(self, inputs: Sequence[Array], outputs: list[Array]) -> None:
        given = dict(zip(self.inputs, inputs, strict=True))
        results = evaluate(self._outputs, given, self._backend.xp, self._backend.dtype)
        with np.errstate(over="ignore"):
            for at, (value, result) in enumerate(zip(self._outputs, results, strict=True)):
                if value.op.dynamic:
                    outputs[at] = result.astype(np.float32)
                else:
                    outputs[at][...] = result
