"""Compiled passes, tied to the storage that they read and write."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from caffepy.backends import Backend, DeviceBackend, Pass, Plan
from caffepy.blob import Blob, Shape, Storage, Weights
from caffepy.graph import ops
from caffepy.graph.core import Array, Value
from caffepy.graph.sizes import Resolve


class Run(NamedTuple):
    """The pass of a back end that works on the host."""

    plan: Plan
    reads: list[tuple[Any, Shape]]
    writes: dict[Storage, Shape]
    loose: frozenset[Storage]
    """Results that the caller has to store: weights, and those whose shape depends on the data."""
    in_place: bool

    @staticmethod
    def compile(backend: Backend, writes: Mapping[Storage, Value], *, in_place: bool = False) -> "Run":
        """`in_place` vouches that only a Simultaneous overwrites what is read, and after all other readers."""
        plan = backend.compile(list(writes.values()))
        reads = [(value.op.key, value.shape) for value in plan.inputs if isinstance(value.op, ops.Input)]
        loose = frozenset(key for key, value in writes.items() if value.op.dynamic or isinstance(key, Weights))
        return Run(
            plan,
            reads,
            {storage: value.shape for storage, value in writes.items()},
            frozenset() if in_place else loose,
            in_place,
        )

    def resized(self, resolve: Resolve) -> "Run":
        reads = [(storage, resolve(shape)) for storage, shape in self.reads]
        writes = {storage: resolve(shape) for storage, shape in self.writes.items()}
        return Run(self.plan.resized(resolve), reads, writes, self.loose, self.in_place)

    def __call__(self, copies: Mapping[Storage, Storage]) -> dict[Storage, Array]:
        if self.in_place:
            Weights.about_to_change([key for key in self.writes if isinstance(key, Weights)])
        inputs = [
            key.read(shape).copy()
            if key in self.writes and not self.in_place and key not in copies
            else copies.get(key, key).read(shape)
            for key, shape in self.reads
        ]
        outputs = [
            np.empty(shape, np.float32) if key in self.loose else key.view(shape) for key, shape in self.writes.items()
        ]
        self.plan.run(inputs, outputs)
        return {key: y for key, y in zip(self.writes, outputs, strict=True) if key in self.loose} if self.loose else {}


def compile_pass(backend: Backend | DeviceBackend, writes: Mapping[Storage, Value], *, in_place: bool = False) -> Pass:
    if isinstance(backend, DeviceBackend):
        return backend.compile(writes)
    return Run.compile(backend, writes, in_place=in_place)


class Shapes(NamedTuple):
    by_blob: dict[Blob, Shape]

    def resized(self, resolve: Resolve) -> "Shapes":
        return Shapes({blob: resolve(shape) for blob, shape in self.by_blob.items()})

    def apply(self) -> None:
        for blob, shape in self.by_blob.items():
            blob.shape = shape


class ForwardPass(NamedTuple):
    run: Pass
    shapes: Shapes
    skipped: frozenset[Storage]
    preparations: Sequence[Callable[[], None]]

    def resized(self, resolve: Resolve) -> "ForwardPass":
        return ForwardPass(self.run.resized(resolve), self.shapes.resized(resolve), self.skipped, self.preparations)
