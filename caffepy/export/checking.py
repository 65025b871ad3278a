"""Running an export in ONNX Runtime against the net that it came from."""

import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime

from caffepy.blob import Blob, Floats, Shape, Storage
from caffepy.errors import Error
from caffepy.export.building import Built
from caffepy.export.difference import TOLERANCE, detections_apart, difference
from caffepy.export.tracing import Step
from caffepy.export.translation import ordered
from caffepy.graph import expr, ops
from caffepy.graph.core import Op, Value
from caffepy.net import Net
from caffepy.net.node import Node

Arrays = dict[str, Floats]
Trial = Callable[[int], Arrays]
"""Inputs of one shape, from a seed."""

_ABRUPT = (ops.PoolWinner, ops.TopIndices, ops.Suppress, ops.Bins, ops.Softmax, ops.Uniform)
_DRAWS = 3


class ExportError(Error):
    """The model does not do what the net does."""

    culprit: Node | None = None


class Agreement(NamedTuple):
    shapes: dict[str, Shape]
    """Of the inputs."""
    difference: float
    in_stretches: bool
    """Whether the net had to take over the model's values ahead of the layers that choose."""
    blank: bool
    """Whether the outputs held no finite value, so that agreeing shows nothing."""


class Outcome(NamedTuple):
    difference: float
    culprit: Step | None = None
    """The first layer whose top differs too much."""


@contextmanager
def _refusals(who: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # Their errors have no common base.
        raise ExportError(f"{who} refuses the export: {error}", help="nothing was written") from None


def _opened(path: Path, threads: int) -> Callable[[Arrays], Arrays]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    with _refusals("ONNX Runtime"):
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def run(feed: Arrays) -> Arrays:
        with _refusals("ONNX Runtime"):
            return dict(zip([output.name for output in session.get_outputs()], session.run(None, feed), strict=True))

    return run


def _ops(step: Step) -> list[Op]:
    return [value.op for value in ordered(step.tops, set(step.bottoms))]


def _is_abrupt(op: Op) -> bool:
    """Whether a rounding error in its input can make a large one in its result."""
    if isinstance(op, ops.Elementwise):
        return op.formula.kind == "where" and op.formula.args[1:] == (expr.ONE, expr.ZERO)
    return isinstance(op, _ABRUPT) or op.dynamic


class Checker:
    """Compares the outputs, and if need be also stretch by stretch, where the net takes the model's values ahead of
    each layer that chooses.

    Such a layer's result can differ when both sides are right, and can agree, with no box found, when one is wrong.
    """

    def __init__(self, net: Net, built: Built, path: Path, seed: int) -> None:
        self._net, self._built, self._path, self._seed = net, built, path, seed
        self._steps = built.trace.steps
        self._random = {step.position for step in self._steps if ops.Uniform() in _ops(step)}
        abrupt = [(step, op) for step in self._steps for op in _ops(step) if _is_abrupt(op)]
        self._hinges = [value for step, _ in abrupt for value in (*step.bottoms, *step.tops) if value in built.ports]
        self._chooses = any(not isinstance(op, ops.Softmax) for _, op in abrupt)
        with _refusals("onnx.checker"):
            onnx.checker.check_model(path, full_check=True)
        self._run = _opened(path, net.settings.threads)

    def check(self, trial: Trial) -> Agreement:
        for seed in range(self._seed, self._seed + _DRAWS):
            inputs = trial(seed)
            shapes, feed = {name: values.shape for name, values in inputs.items()}, self._with_states(inputs)
            results = self._run(feed)
            whole = self._compare(feed, results, {})
            differs, found = whole.difference > TOLERANCE, whole
            if self._hinges and (differs or self._chooses):
                found = self._at_hinges(feed)
            if found.difference <= TOLERANCE:
                blank = all(values.size and not np.isfinite(values).any() for values in results.values())
                return Agreement(shapes, max(found.difference, 0 if differs else whole.difference), differs, blank)
            # Among thousands of boxes, some overlap may lie within rounding of its limit. Only other data helps then.
            if not (found.culprit and found.culprit.node.layer.kind.dynamic):
                break
        alone = self._probing(self._built.ports)(feed)
        worst, culprit = alone if alone.difference > TOLERANCE else found
        sizes = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        how = f"by {worst:.2g} of the largest value" if np.isfinite(worst) else "in its shape or in what is finite"
        message = f"the export differs from the net {how}, for the input {sizes}"
        error = ExportError(message, help=f"nothing was written; a difference of {TOLERANCE:g} would pass")
        error.culprit = culprit.node if culprit else None
        raise error.culprit.blame(error) if error.culprit else error

    def _with_states(self, inputs: Arrays) -> Arrays:
        """With random ones for the model's state inputs, if it has any."""
        ports, random = self._built.model.inputs, np.random.default_rng(self._seed)
        sizes = {key: size for name in inputs for key, size in zip(ports[name].shape, inputs[name].shape, strict=True)}
        return inputs | {
            name: random.random([size if isinstance(size, int) else sizes[size] for size in port.shape], np.float32)
            for name, port in ports.items()
            if name not in inputs
        }

    @cached_property
    def _at_hinges(self) -> Callable[[Arrays], Outcome]:
        return self._probing(self._hinges)

    def _probing(self, values: Collection[Value]) -> Callable[[Arrays], Outcome]:
        """Compares with a copy of the model that has these values as further outputs."""
        names = {value: f"probe {number} of caffepy" for number, value in enumerate(values)}
        path = Path(tempfile.mkdtemp(dir=self._path.parent), self._path.name)
        self._built.model.save(path, {name: self._built.ports[value] for value, name in names.items()})
        run = _opened(path, self._net.settings.threads)
        return lambda feed: self._compare(feed, run(feed), names)

    def _states(self) -> Iterator[tuple[str, Storage]]:
        for step in self._steps:
            for name, carried in step.node.layer.carried.items():
                yield f"{step.node.name}.{name}", carried.after

    def _give(self, feed: Arrays) -> None:
        for name in self._built.trace.inputs:
            self._net.blobs[name].reshape(*feed[name].shape)
            self._net.blobs[name].data[...] = feed[name]
        for name, storage in self._states():
            storage.view(storage.memory.shape)[...] = 0
            if (state := feed.get(f"{name}_in")) is not None:
                storage.fill(state.shape, state)

    def _stretches(self, probes: Mapping[Value, str]) -> Iterator[tuple[Step, dict[Blob, str]]]:
        """Runs the net, and stops after each layer that has tops to compare, which it gives with their names."""
        net, left = self._net, dict(probes)
        outputs = {net.blobs[blob]: name for blob, name in self._built.output_names.items()}
        positions, start = {step.position for step in self._steps}, None
        for step in self._steps:
            start = step.position if start is None else start
            ends = {top: outputs[top] for top in step.node.final_tops if top in outputs}
            ends |= {top: left.pop(y) for top, y in zip(step.node.tops, step.tops, strict=True) if y in left}
            if ends or step.position + 1 not in positions:
                later = [blob for other in self._steps if other.position > step.position for blob in other.node.bottoms]
                wanted = [blob.storage for blob in (*ends, *later)]
                net.engine.forward(range(start, step.position + 1), wanted, only_wanted=True)
                start = None
                yield step, ends

    def _compare(self, feed: Arrays, results: Arrays, probes: Mapping[Value, str]) -> Outcome:
        self._give(feed)
        worst = 0.0
        for step, ends in self._stretches(probes):
            measure = detections_apart if probes and step.node.layer.type.endswith("DetectionOutput") else difference
            for blob, name in ends.items():
                unknowable = step.position in self._random and results[name].shape == blob.shape
                worst = worst if unknowable else max(worst, measure(results[name], blob.read()))
                if worst > TOLERANCE:
                    return Outcome(worst, step)
                if probes:
                    blob.storage.fill(blob.shape, results[name])
        for name, storage in self._states():
            if (last := results.get(f"{name}_out")) is not None:
                worst = max(worst, difference(last, storage.read(last.shape)))
        return Outcome(worst)
