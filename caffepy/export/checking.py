"""Running an export in ONNX Runtime against the net that it came from."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime

from caffepy.blob import Floats, Storage
from caffepy.errors import Error
from caffepy.export.building import Built
from caffepy.export.difference import TOLERANCE, difference
from caffepy.export.tracing import Step
from caffepy.export.translation import ordered
from caffepy.graph import expr, ops
from caffepy.graph.core import Value
from caffepy.net import Net

Arrays = Mapping[str, Floats]
_ABRUPT = (ops.PoolWinner, ops.TopIndices, ops.Suppress, ops.Softmax)


class ExportError(Error):
    """The model does not do what the net does."""


class Agreement(NamedTuple):
    shapes: dict[str, tuple[int, ...]]
    """Of the inputs."""
    difference: float
    in_stretches: bool
    """Whether the net had to take over the model's values ahead of the layers that choose."""


@contextmanager
def _refusals(who: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # Their errors have no common base.
        raise ExportError(f"{who} refuses the export: {error}") from None


class Session:
    def __init__(self, path: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        with _refusals("ONNX Runtime"):
            self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def __call__(self, inputs: Arrays) -> dict[str, Floats]:
        with _refusals("ONNX Runtime"):
            results = self._session.run(None, dict(inputs))
        return {output.name: result for output, result in zip(self._session.get_outputs(), results, strict=True)}


def _ops(step: Step) -> list[Any]:
    return [value.op for value in ordered(step.tops, set(step.bottoms))]


def _is_abrupt(op: Any) -> bool:
    """Whether a rounding error in its input can make a large one in its result."""
    if isinstance(op, ops.Elementwise):
        return op.formula.kind == "where" and op.formula.args[1:] == (expr.ONE, expr.ZERO)
    return isinstance(op, _ABRUPT) or op.dynamic


class Checker:
    """First the outputs are compared. Where a layer chooses among near ties, both sides may be right and yet differ;
    so failing that, the net is compared stretch by stretch, and takes the model's values ahead of each such layer.
    """

    def __init__(self, net: Net, built: Built, path: Path) -> None:
        self._net, self._built, self._path = net, built, path
        self._steps = built.trace.steps
        self._random = {step.position for step in self._steps if any(isinstance(x, ops.Uniform) for x in _ops(step))}
        with _refusals("onnx.checker"):
            onnx.checker.check_model(path, full_check=True)
        self._session = Session(path, net.settings.threads)

    @cached_property
    def _hinges(self) -> list[Value]:
        """The values at which the stretches end."""
        hinges = []
        for step in self._steps:
            if step.position in self._random or step.node.layer.kind.dynamic:
                hinges += [*step.bottoms, *step.tops]
            elif any(map(_is_abrupt, _ops(step))):
                hinges += step.bottoms
        return [value for value in hinges if value in self._built.ports]

    def check(self, inputs: Arrays) -> Agreement:
        shapes = {name: values.shape for name, values in inputs.items()}
        feed = dict(inputs) | self._first_states(inputs)
        worst, culprit = self._compare(inputs, self._session(feed), {})
        if worst <= TOLERANCE:
            return Agreement(shapes, worst, in_stretches=False)
        if self._hinges and (in_stretches := self._probe(inputs, feed, self._hinges)[0]) <= TOLERANCE:
            return Agreement(shapes, in_stretches, in_stretches=True)
        alone, layer = self._probe(inputs, feed, self._built.ports)
        worst, culprit = (alone, layer) if alone > TOLERANCE else (worst, culprit)
        sizes = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        message = f"the export differs from the net by {worst:.2g} of the largest value, for the input {sizes}"
        error = ExportError(message, help=f"nothing was written; at most {TOLERANCE:g} passes")
        raise culprit.node.blame(error) if culprit else error

    def _first_states(self, inputs: Arrays) -> dict[str, Floats]:
        """Random ones for the model's state inputs, if it has any."""
        ports, random = self._built.model.inputs, np.random.default_rng(0)
        sizes = {key: size for name in inputs for key, size in zip(ports[name].shape, inputs[name].shape, strict=True)}
        self._states = {
            name: random.random([size if isinstance(size, int) else sizes[size] for size in port.shape], np.float32)
            for name, port in ports.items()
            if name not in inputs
        }
        return self._states

    def _probe(self, inputs: Arrays, feed: Arrays, values: Collection[Value]) -> tuple[float, Step | None]:
        names = {value: f"probe {number} of caffepy" for number, value in enumerate(values)}
        path = self._path.with_name("probed") / self._path.name
        path.parent.mkdir(exist_ok=True)
        self._built.model.save(path, {name: self._built.ports[value] for value, name in names.items()})
        return self._compare(inputs, Session(path, self._net.settings.threads)(feed), names)

    def _carried(self) -> Iterator[tuple[str, Storage]]:
        for step in self._steps:
            for name, carried in step.node.layer.carried.items():
                yield f"{step.node.name}.{name}", carried.after

    def _start(self, inputs: Arrays) -> None:
        for name, values in inputs.items():
            self._net.blobs[name].reshape(*values.shape)
            self._net.blobs[name].data[...] = values
        for name, storage in self._carried():
            storage.held[...] = storage.memory[...] = 0
            if (state := self._states.get(f"{name}_in")) is not None:
                storage.fill(state.shape, state)

    def _compare(self, inputs: Arrays, results: Arrays, probes: Mapping[Value, str]) -> tuple[float, Step | None]:
        """The largest difference; or the first that is too large, with its layer."""
        net, worst, probes = self._net, 0.0, dict(probes)
        outputs = {net.blobs[blob]: name for blob, name in self._built.output_names.items()}
        self._start(inputs)
        start = None
        for step, following in zip(self._steps, [*self._steps[1:], None], strict=False):
            start = step.position if start is None else start
            taken = {
                top: probes.pop(value) for top, value in zip(step.node.tops, step.tops, strict=True) if value in probes
            }
            ends = taken | {top: outputs[top] for top in step.node.final_tops if top in outputs}
            if not ends and following and following.position == step.position + 1:
                continue
            later = {blob for other in self._steps if other.position > step.position for blob in other.node.bottoms}
            wanted = [blob.storage for blob in (*ends, *later)]
            net.engine.forward(range(start, step.position + 1), wanted, only_wanted=True)
            start = None
            for blob, name in ends.items():
                if step.position not in self._random:
                    worst = max(worst, difference(results[name], blob.read()))
                if worst > TOLERANCE:
                    return worst, step
            for blob, name in taken.items():
                blob.storage.fill(blob.shape, results[name])
        for name, storage in self._carried():
            if (last := results.get(f"{name}_out")) is not None:
                worst = max(worst, difference(last, storage.read(last.shape)))
        return worst, None
