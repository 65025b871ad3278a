"""Where each value of a graph lives on the GPU while its program is put together."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from caffepy.backends.constants import Constant, Constants, computed
from caffepy.backends.cuda.device import Block, Device
from caffepy.backends.cuda.executable import Executable
from caffepy.backends.cuda.kernels import strided
from caffepy.backends.cuda.libraries.problem import stored_as
from caffepy.backends.cuda.narrowing import narrow_values
from caffepy.backends.cuda.program import VECTOR_BYTES, Launch, OnHost, Program, width
from caffepy.backends.placement import Placement
from caffepy.backends.tensors import FIXED, FP32, Buffer, Tensor, natural
from caffepy.graph import ops
from caffepy.graph.core import Array, Shape, Value, topological


def _fixed(block: Block, shape: Shape, order: Shape, number_type: str) -> Tensor:
    return Tensor.dense(Buffer(FIXED, array=block, number_type=number_type), shape, order)


def _upload(device: Device, value: Value, order: Shape, number_type: str, block: Block) -> None:
    """The GPU rearranges and narrows a constant, which would take the host longer than the upload."""
    values, out = np.ascontiguousarray(computed(value)), _fixed(block, value.shape, order, number_type)
    direct = number_type == FP32 and out.is_dense(natural(value.rank))
    landing = block if direct else device.allocate(values.nbytes)
    device.upload(landing.address, values)
    if not direct:
        program = Program(device.processors)
        strided.copy(program, _fixed(landing, value.shape, natural(value.rank), FP32), out)
        Executable(device, program).run()
    device.stream.synchronize()  # The values may be pinned weights, which a user is about to change.


def is_aligned(x: Tensor) -> bool:
    return not x.offset * width(x.buffer.number_type) % VECTOR_BYTES


class Lowering(Placement):
    def __init__(self, device: Device, precision: str, constants: Constants, outputs: Sequence[Value]) -> None:
        super().__init__()
        self.device = device
        self.precision = precision
        self.program = Program(device.processors)
        self.used_constants: list[Constant] = []
        self.readers: defaultdict[Value, list[Value]] = defaultdict(list)
        for value in (value for value in topological(outputs) if not value.constant):
            for source in value.inputs:
                self.readers[source].append(value)
        self.lowered: set[Value] = set()
        """The values that earlier launches have computed."""
        self.lattices: dict[tuple[Value, tuple[float, ...]], Tensor] = {}
        """By their points and scales."""
        self._constants = constants
        self._narrow = narrow_values(outputs, self.readers)
        self._arranged: dict[tuple[Value, Shape, str], Tensor] = {}

    def number_type(self, value: Value) -> str:
        return stored_as(self.precision) if value in self._narrow else FP32

    def place(self, value: Value, order: Shape) -> Tensor:
        """A lone number goes straight to where it is wanted under another shape, since a copy would be a launch."""
        readers = self.readers[value]
        if value.size == len(readers) == 1 and value not in self.tensors and isinstance(readers[0].op, ops.Reshape):
            spot = self.place(readers[0], natural(readers[0].rank))
            if spot.buffer.number_type == self.number_type(value):
                self.tensors[value] = Tensor(spot.buffer, spot.offset, value.shape, (1,) * value.rank)
        return super().place(value, order)

    def temporary(self, value: Value, order: Shape) -> Tensor:
        return self.program.temporary(value.shape, order, self.number_type(value))

    def copy(self, x: Tensor, out: Tensor) -> None:
        strided.copy(self.program, x, out)

    def tensor(self, value: Value) -> Tensor:
        if value in self.tensors:
            return self.tensors[value]
        if isinstance(value.op, ops.ZerosLike):
            return self.arranged(ops.zeros_like(ops.Input(None, ())()), (), FP32).broadcast(value.shape)
        return self.arranged(value, natural(value.rank), FP32)

    def arranged(self, value: Value, order: Shape, number_type: str) -> Tensor:
        """Dense and aligned. A constant is arranged once for all plans, and anything else once in each run."""
        if isinstance(value.op, ops.Transpose) and not value.constant:  # So that both directions share the weights.
            source_order = tuple(value.op.order[axis] for axis in order)
            return self.arranged(value.inputs[0], source_order, number_type).permuted(value.op.order)
        key = (value, order, number_type)
        if key in self._arranged:
            return self._arranged[key]
        if value.constant:
            fill = partial(_upload, self.device, value, order, number_type)
            self.used_constants.append(self._constants.get(value, key[1:], value.size * width(number_type), fill))
            out = _fixed(self.used_constants[-1].array, value.shape, order, number_type)
        else:
            out = self.as_dense(self.tensor(value), order, number_type)
        self._arranged[key] = out
        return out

    def as_dense(self, x: Tensor, order: Shape, number_type: str) -> Tensor:
        if x.is_dense(order) and is_aligned(x) and x.buffer.number_type == number_type:
            return x
        out = self.program.temporary(x.shape, order, number_type)
        self.copy(x, out)
        return out

    def on_host(
        self, function: Callable[..., Array], inputs: Sequence[Value], out: Tensor | None, *, numpy: bool
    ) -> None:
        """Call a function of arrays between two CUDA graphs. They are CuPy's, or with `numpy` copies on the host."""
        device, shapes = self.device, [value.shape for value in inputs]

        def fetch(address: int, shape: Shape) -> Array:
            if not numpy:
                return device.array(address, shape)
            device.download(values := np.empty(shape, np.float32), address)
            return values

        def step(addresses: Sequence[int]) -> None:
            with np.errstate(all="ignore"):
                result = function(*map(fetch, addresses[bool(out) :], shapes))
            if out and numpy:
                device.upload(addresses[0], np.array(np.broadcast_to(result, out.shape), np.float32, order="C"))
            elif out:
                device.array(addresses[0], out.shape)[...] = result

        tensors = [self.arranged(value, natural(value.rank), FP32) for value in inputs]
        self.program.launches.append(Launch(OnHost(step), [out, *tensors] if out else tensors, bool(out)))
