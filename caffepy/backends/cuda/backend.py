"""Compiles a graph to launches on a GPU, and ties them to storages."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from caffepy.backends.base import DeviceBackend
from caffepy.backends.constants import Constants
from caffepy.backends.cuda import batches, epilogues, mirrors, recomputing, rewrites, rules
from caffepy.backends.cuda.device import Device
from caffepy.backends.cuda.executable import Executable
from caffepy.backends.cuda.libraries.choice import chooser
from caffepy.backends.cuda.libraries.problem import stored_as
from caffepy.backends.cuda.lowering import Lowering
from caffepy.backends.cuda.program import VECTOR_BYTES, width
from caffepy.backends.tensors import ARENA, Buffer, Tensor
from caffepy.errors import DeviceError
from caffepy.graph import ops, passes
from caffepy.graph.core import Array, Op, Shape, Value, topological
from caffepy.graph.sizes import Resolve, refuse_recording
from caffepy.storage import Floats, Storage, Weights

_AMPERE = 80


class CudaBackend(DeviceBackend):
    def __init__(self, device: Device, precision: str) -> None:
        if precision == "bf16" and device.capability < _AMPERE:
            raise DeviceError(f"{device.name} is older than Ampere, and has no bf16", help="use the precision fp16")
        self.device = device
        self.precision = "fp32" if precision == "tf32" and device.capability < _AMPERE else precision
        self.constants = Constants(device.allocate)
        self.weights_epoch = 0

    def compile(self, writes: Mapping[Storage, Value]) -> "CudaPass":
        refuse_recording()
        return CudaPass(self, writes)

    def weights_changed(self) -> None:
        self.weights_epoch += 1

    def copy(self, source: Storage, target: Storage, shape: Shape) -> None:
        with self.device:
            mirrors.copy(self.device, source, target, shape)

    def ship(self, values: Floats) -> Floats:
        return mirrors.ship(self.device, values)

    def wait(self) -> None:
        with self.device:
            self.device.stream.synchronize()


def _launch_order(outputs: Sequence[Value]) -> list[Value]:
    """Checks come first, before anything is stored. Updates of weights come last, so that they can work in place."""
    checks = [x for x in topological(outputs) if isinstance(x.op, ops.CheckedIndex)]
    updates = {x: x.inputs[0].inputs for x in outputs if x.inputs and isinstance(x.inputs[0].op, ops.Simultaneous)}
    return topological([*checks, *(source for x in outputs for source in updates.get(x, (x,))), *outputs])


def _store_dynamic(results: dict[Storage, Array], storage: Storage, op: Op, *arrays: Array) -> None:
    results[storage] = np.ascontiguousarray(op.compute(np, *arrays), np.float32)


class CudaPass:
    """It is lowered again if new weights change which factors can be folded into them."""

    def __init__(self, backend: CudaBackend, writes: Mapping[Storage, Value]) -> None:
        rewrite = partial(rewrites.rewrite, lanes=VECTOR_BYTES // width(stored_as(backend.precision)))
        self._backend, self._storages = backend, list(writes)
        self._outputs = passes.optimise(list(writes.values()), rewrite, rules.takes_epilogue)
        self._lower()

    def _lower(self) -> None:
        backend, folds = self._backend, dict[epilogues.Fold, bool]()

        def may_fold(fold: epilogues.Fold) -> bool:
            return backend.precision != "fp16" or folds.setdefault(fold, fold.fits_fp16())

        outputs = recomputing.recompute(epilogues.fit(self._outputs, may_fold))
        with backend.device:
            self._lowered = _Lowered(backend, dict(zip(self._storages, outputs, strict=True)))
            chooser(backend.device).save()
        self._folds, self._folds_epoch = folds, backend.weights_epoch

    def resized(self, resolve: Resolve) -> "CudaPass":
        """It holds no recorded size."""
        return self

    def __call__(self, copies: Mapping[Storage, Storage]) -> dict[Storage, Array]:
        if self._folds_epoch != self._backend.weights_epoch:
            if any(fold.fits_fp16() != fitted for fold, fitted in self._folds.items()):
                self._lower()
            self._folds_epoch = self._backend.weights_epoch
        return self._lowered.run(copies)


class _Lowered:
    def __init__(self, backend: CudaBackend, writes: Mapping[Storage, Value]) -> None:
        outputs = list(writes.values())
        order = _launch_order(outputs)
        inputs: dict[Value, Any] = {value: value.op.key for value in order if isinstance(value.op, ops.Input)}
        stored = {storage: value for storage, value in writes.items() if not value.op.dynamic}
        self._backend = backend
        self._reads = [(storage, value.shape) for value, storage in inputs.items()]
        self._writes = [(storage, value.shape) for storage, value in stored.items()]
        self._weights = [storage for storage in stored if isinstance(storage, Weights)]
        self._checks = [(inputs[way[0]], way) for way in map(rules.given_indices, order) if way]
        self._dynamic_results: dict[Storage, Array] = {}
        self._weights_epoch = -1
        self._binding: mirrors.Binding | None = None
        self._copies: dict[Storage, Storage] = {}

        lowering = Lowering(backend.device, backend.precision, backend.constants, outputs)
        program = lowering.program
        sources: dict[Storage, Buffer] = {}
        for value, storage in inputs.items():  # One storage may be read in several shapes.
            lowering.tensors[value] = Tensor.dense(
                sources.setdefault(storage, program.external(()).buffer), value.shape
            )
        targets = {storage: program.external(value.shape) for storage, value in stored.items()}
        program.overwrites = {targets[storage].buffer: sources[storage] for storage in targets if storage in sources}
        lowering.results.update((value, targets[storage]) for storage, value in stored.items())
        lowering.note_joins(order)
        owners: dict[Value, list[Storage]] = {}
        for storage, value in writes.items():
            owners.setdefault(value, []).append(storage)
        for value in order:
            if value.inputs and not value.constant and not value.op.dynamic:
                lowering.tensors[value] = rules.lower(lowering, value)
            lowering.lowered.add(value)
            for storage in owners.get(value, ()):
                if value.op.dynamic:
                    step = partial(_store_dynamic, self._dynamic_results, storage, value.op)
                    lowering.on_host(step, value.inputs, None, numpy=True)
                elif lowering.tensor(value) != targets[storage]:
                    lowering.copy(lowering.tensor(value), targets[storage])
        for buffer in program.clobbering():  # These go to the arena after all, and into place at the very end.
            final = Buffer(buffer.region, buffer.size)
            buffer.region, program.overwrites[final] = ARENA, program.overwrites.pop(buffer)
            lowering.copy(*(Tensor.dense(x, (buffer.size,)) for x in (buffer, final)))
        batches.gather(program)
        self._constants = lowering.used_constants
        self._executable = Executable(backend.device, program)

    def _binding_with(self, copies: Mapping[Storage, Storage]) -> mirrors.Binding:
        if self._binding is None or copies != self._copies:
            reads = [(copies.get(storage, storage), shape) for storage, shape in self._reads]
            self._binding, self._copies = mirrors.Binding(self._backend.device, reads, self._writes), dict(copies)
        return self._binding

    def run(self, copies: Mapping[Storage, Storage]) -> dict[Storage, Array]:
        backend, device = self._backend, self._backend.device
        for storage, (given, *steps) in self._checks:
            indices = copies.get(storage, storage).read(given.shape)
            for step in steps:
                indices = step.op.compute(np, indices)
        if self._weights:
            Weights.about_to_change(self._weights)
        with device:
            if self._weights_epoch != backend.weights_epoch:
                for constant in self._constants:
                    constant.refresh()
                self._weights_epoch = backend.weights_epoch
            self._binding_with(copies).run(self._executable.run)
            results = self._dynamic_results.copy()
            self._dynamic_results.clear()
        return results
