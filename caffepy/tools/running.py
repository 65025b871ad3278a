"""What `caffepy run` does."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from caffepy import ranks
from caffepy.blob import Floats
from caffepy.errors import Error, FileError, InputError, NetError
from caffepy.formats import files
from caffepy.net import Net
from caffepy.tools import card, weights
from caffepy.tools.arrays import Array, write_npz
from caffepy.tools.batches import Batch, Inputs, Sample
from caffepy.tools.inputs import random_inputs
from caffepy.tools.meaning import Finding, Interpreter
from caffepy.tools.pictures import Recipe
from caffepy.tools.two_stage import TwoStage

_DETECTIONS = 2
"""The axis along which they are joined."""


class _Outcome(NamedTuple):
    """Of one batch."""

    first: int
    samples: list[Sample]
    findings: list[dict[str, Finding]]
    arrays: dict[str, tuple[Floats, int | None]]
    """What to save, each with the axis along which batches are joined."""


def _numbered_from(first: int, detections: Floats) -> Floats:
    detections = detections.copy()
    detections[..., 0] += first
    return detections


def _batch_axes(net: Net, blobs: Sequence[str], inputs: Mapping[str, Array]) -> dict[str, int | None] | None:
    """For each blob, the axis that grows with the batch, if any. None if the net works only at its own batch size."""
    shapes = []
    for size in (2, 3):
        for name, values in inputs.items():
            net.blobs[name].reshape(size, *values.shape[1:])
        try:
            net.reshape()
        except NetError:
            return None
        shapes.append([net.blob_named(name).shape for name in blobs])
    axes: dict[str, int | None] = {}
    for name, *pair in zip(blobs, *shapes, strict=True):
        changed = [(axis, sizes) for axis, sizes in enumerate(zip(*pair, strict=True)) if sizes[0] != sizes[1]]
        if changed and (len(changed) > 1 or changed[0][1] != (2, 3)):
            return None
        axes[name] = changed[0][0] if changed else None
    return axes


def _padded(inputs: Mapping[str, Array], size: int) -> dict[str, Array]:
    return {name: np.resize(values, (size, *values.shape[1:])) for name, values in inputs.items()}


def _shipped_ahead(batches: Iterator[Batch], net: Net) -> Iterator[Batch]:
    """A thread gathers and uploads each batch while the net computes the one before."""

    def following() -> Batch | None:
        batch = next(batches, None)
        if batch is None or net.unshaped_inputs:
            return batch
        return batch._replace(inputs={name: net.engine.ship(values) for name, values in batch.inputs.items()})

    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(following)
        while batch := coming.result():
            coming = thread.submit(following)
            yield batch


class Job:
    def __init__(
        self,
        net: Net,
        weights_path: Path | None,
        arguments: Sequence[str],
        recipe: Recipe,
        *,
        seed: int = 0,
        output: Path | None = None,
        blobs: Sequence[str] = (),
        labels: Path | None = None,
        top: int | None = None,
        min_score: float = 0,
        batch_size: int | None = None,
        annotate: Path | None = None,
    ) -> None:
        own = card.read_card(Path(net.structure.path))
        shapes = {name: net.blobs[name].shape for name in net.inputs}
        if arguments and not shapes:
            raise InputError("the net reads its own data, so it takes no INPUT", help="use the deploy net")
        self._net, self._weights_path, self._seed = net, weights_path, seed
        self._output, self._annotate, self._top, self._min_score = output, annotate, top, min_score
        self._blobs = list(dict.fromkeys(blobs)) or net.outputs
        self._labels = card.read_labels(labels) if labels else None if blobs else own.labels
        stages = TwoStage.of(net)
        info = stages.info if stages else ""
        self._inputs = Inputs(arguments, shapes, recipe.over(own.recipe), info) if arguments else None
        read = filter(None, [weights_path, *(self._inputs.array_files if self._inputs else ())])
        if output and output.exists() and any(files.same_file(output, path) for path in read):
            raise FileError(f"{output} would be overwritten, and it is needed", help="give -o another name")
        decodes = stages and stages.chances and not blobs and self._inputs and self._inputs.derived_info
        self._stages = stages if decodes else None
        self._own_batch_size = (*next(iter(shapes.values()), ()), 1)[0]
        self._batch_size = batch_size or self._own_batch_size
        if stages or any(layer.type == "Yolov3DetectionOutput" for layer in net.layers):
            self._batch_size = self._own_batch_size = 1  # These heads cannot tell the images of a batch apart.
        preparations = self._inputs.preparations if self._inputs else {}
        if not preparations and (annotate or recipe != Recipe()):
            raise InputError("--mean, --scale, --rgb, --size and --annotate apply to pictures, and none was given")
        self.count = self._inputs.count if self._inputs else 1
        for preparation in preparations.values():
            preparation.check_batch(min(self._batch_size, self.count))
        self.notes = [
            f"{text}{f' (settings in {own.path})' if own.path else ''}" for text in {*map(str, preparations.values())}
        ]
        if not shapes:
            weights.require_all(net, weights_path)
            self.notes.append("one batch from the net's own data layers")
        elif not arguments:
            self.notes.append(f"no input: one pass on random data with seed {seed}")

    def results(self, on_error: Callable[[Error], None]) -> Iterator[tuple[Sample, dict[str, Finding]]]:
        """Each sample's findings, by blob. The output file appears once the last has been taken.

        Of several ranks, each computes and draws its share, and the first gets all findings and writes the file.
        """
        job = ranks.current()
        outcomes = job.merged(self._outcomes(on_error, job), key=lambda outcome: outcome.first)
        done = 0
        with ExitStack() as stack:
            writer = None
            for _, samples, findings, arrays in outcomes:
                if self._output:
                    writer = writer or stack.enter_context(write_npz(self._output))
                    for name, (values, axis) in arrays.items():
                        writer.append(name, _numbered_from(done, values) if axis == _DETECTIONS else values, axis)
                done += len(samples)
                yield from zip(samples, findings, strict=True)

    def _outcomes(self, on_error: Callable[[Error], None], job: ranks.Ranks) -> Iterator[_Outcome]:
        net = self._net
        if self._inputs is None:
            if not job.rank:
                outputs = net.infer(random_inputs(net, self._seed, self._blobs), self._blobs)
                sample = Sample("random data" if net.inputs else "the first batch")
                findings = {name: Finding(values) for name, values in outputs.items()}
                yield _Outcome(0, [sample], [findings], {name: (values, 0) for name, values in outputs.items()})
            return
        size = self._batch_size or self.count
        batches = self._inputs.batches(size, net.settings.threads, on_error, job.rank, job.size)
        if net.settings.device != "cpu":
            batches = _shipped_ahead(batches, net)
        for first in batches:
            yield from self._real_outcomes(first, batches, self._inputs)

    def _real_outcomes(self, first: Batch, rest: Iterator[Batch], inputs: Inputs) -> Iterator[_Outcome]:
        net, stages, draw = self._net, self._stages, None
        axes = _batch_axes(net, self._blobs, first.inputs) if inputs.row_by_row else dict.fromkeys(self._blobs)
        if axes is None and self._batch_size != self._own_batch_size:
            raise InputError(f"the net works only on batches of {self._own_batch_size}", help="leave out --batch-size")
        fixed_size = self._own_batch_size if axes is None else 0
        for name, values in (_padded(first.inputs, fixed_size) if fixed_size else first.inputs).items():
            net.blobs[name].reshape(*values.shape)
        net.reshape()
        axes = axes or {name: 0 if net.blob_named(name).shape[:1] == (fixed_size,) else None for name in self._blobs}
        weights.require_all(net, self._weights_path)
        interpreter = Interpreter(net, self._blobs, self._labels, self._top, self._min_score, decodes=bool(stages))
        if self._annotate:
            from caffepy.tools.annotate import Annotator

            draw = Annotator(self._annotate, interpreter, inputs.pictures)
        for batch in chain([first], rest):
            count, findings, arrays = len(batch.samples), {}, dict[str, tuple[Floats, int | None]]()
            given = _padded(batch.inputs, fixed_size) if fixed_size else batch.inputs
            outputs = net.infer(given, [*self._blobs, stages.regions] if stages else self._blobs)
            for name in self._blobs:
                values = outputs[name][:count] if axes[name] == 0 else outputs[name]
                findings[name] = interpreter.findings(name, values, batch.samples, axes[name])
                if self._output and interpreter.detects(name):
                    arrays[name] = values[:, :, values[0, 0, :, 0] < count], _DETECTIONS
                elif self._output:
                    arrays[name] = values, 0 if values.shape[:1] == (count,) and not axes[name] else None
            if stages and stages.chances:
                rows = stages.detections(outputs, given[stages.info].ravel(), self._min_score)
                findings = {"boxes": [interpreter.boxes(stages.chances, rows, batch.samples[0])]}
            by_sample = [{name: found[at] for name, found in findings.items()} for at in range(count)]
            for sample, own in zip(batch.samples, by_sample, strict=True):
                if draw and sample.picture:
                    draw(sample.picture, own)
            yield _Outcome(batch.first, batch.samples, by_sample, arrays)
