"""Caffe's training log, in the form that its parsers read."""

import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from caffepy.blob import Floats
from caffepy.formats import weightsfile
from caffepy.formats.files import PathLike
from caffepy.net import Net
from caffepy.solvers import Solver
from caffepy.solvers.progress import Score, Watcher
from caffepy.tools.logs import glog


def score_lines(outputs: Sequence[Score]) -> list[str]:
    """One for each element."""
    return [
        f"{name} = {value:g}" + (f" (* {weight:g} = {weight * value:g} loss)" if weight else "")
        for name, values, weight in outputs
        for value in values.flat
    ]


def ignored_layer_lines(source: PathLike, nets: Sequence[Net]) -> list[str]:
    """For the weights in a file that none of the nets has a layer for."""
    stored = (layer.name for layer in weightsfile.read(source).layers if layer.blobs)
    return [f"Ignoring source layer {name}" for name in stored if not any(name in net.layer_dict for net in nets)]


def _magnitude(values: Floats) -> str:
    return f"{np.abs(values).sum(dtype=np.float64) / max(1, values.size):g}"


def _magnitude_lines(net: Net) -> Iterator[str]:
    """Where layers work in place, only the one that leaves a blob's values, or its diff, has a line for it."""
    nodes = net.structure.nodes
    for node in nodes:
        start = f"    [Forward] Layer {node.name},"
        for name, top in zip(node.top_names, node.tops, strict=True):
            if top in node.final_tops:
                yield f"{start} top blob {name} data: {_magnitude(top.data)}"
        yield from (f"{start} param blob {at} data: {_magnitude(x.read())}" for at, x in enumerate(node.layer.blobs))
    first_readers = {blob: node for node in reversed(nodes) for blob in node.bottoms}
    for node in (node for node in reversed(nodes) if node.runs_backward):
        start = f"    [Backward] Layer {node.name},"
        for name, bottom, flows in zip(node.layer.spec.bottom, node.bottoms, node.propagates, strict=True):
            if flows and first_readers[bottom] is node:
                yield f"{start} bottom blob {name} diff: {_magnitude(bottom.diff)}"
        for at, blob in enumerate(node.layer.blobs):
            if node.wants_gradient(at):
                yield f"{start} param blob {at} diff: {_magnitude(blob.diff)}"


def log_magnitudes(solver: Solver, note: Callable[[str], None]) -> None:
    """The solver's `debug_info`: at each display, the mean absolute value of every blob and diff."""

    def after_backward() -> None:
        if solver.param.display > 0 and solver.iter % solver.param.display == 0:
            for line in _magnitude_lines(solver.net):
                note(line)

    solver.add_callback(lambda: None, after_backward)


class CaffeLog(Watcher):
    def __init__(self, write: Callable[[str], None], *, prefixed: bool = True) -> None:
        self._write = write
        self._prefixed = prefixed
        self._last_display: tuple[int, float] | None = None

    def noted(self, message: str) -> None:
        self._write(glog.line(message, "solver") if self._prefixed else message)

    def started(self, iteration: int) -> None:
        self._last_display = iteration, time.perf_counter()

    def displayed(self, iteration: int, loss: float, rate: float, outputs: Sequence[Score]) -> None:
        now = time.perf_counter()
        then, since = self._last_display or (iteration, now)
        pace = f"{(iteration - then) / max(now - since, 1e-9):g} iter/s, {now - since:g}s/{iteration - then} iters"
        self._last_display = iteration, now
        self.noted(f"Iteration {iteration} ({pace}), loss = {loss:g}")
        self._outputs("Train", outputs)
        self.noted(f"Iteration {iteration}, lr = {rate:g}")

    def tested(self, iteration: int, number: int, outputs: Sequence[Score]) -> None:
        self.noted(f"Iteration {iteration}, Testing net (#{number})")
        self._outputs("Test", outputs)

    def _outputs(self, phase: str, outputs: Sequence[Score]) -> None:
        for number, line in enumerate(score_lines(outputs)):
            self.noted(f"    {phase} net output #{number}: {line}")
