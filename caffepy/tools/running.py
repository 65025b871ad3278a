"""What `caffepy run` does."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from itertools import chain
from pathlib import Path

from caffepy.blob import Floats
from caffepy.errors import Error, InputError
from caffepy.net import Net
from caffepy.tools import card, weights
from caffepy.tools.arrays import write_npz
from caffepy.tools.batches import Batch, Inputs, Sample
from caffepy.tools.meaning import Finding, Interpreter
from caffepy.tools.pictures import Recipe
from caffepy.tools.timing import random_inputs


def _numbered_from(first: int, detections: Floats) -> Floats:
    detections = detections.copy()
    detections[..., 0] += first
    return detections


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
            raise InputError("the net has no inputs, so it cannot take any")
        self._net, self._weights_path, self._seed = net, weights_path, seed
        self._output, self._annotate, self._top, self._min_score = output, annotate, top, min_score
        self._blobs = list(dict.fromkeys(blobs)) or net.outputs
        self._labels = card.read_labels(labels) if labels else None if blobs else own.labels
        self._inputs = Inputs(arguments, shapes, recipe.over(own.recipe)) if arguments else None
        self._batch_size = batch_size or (*next(iter(shapes.values()), ()), 1)[0]
        preparations = self._inputs.preparations if self._inputs else {}
        if not preparations and (annotate or recipe != Recipe()):
            raise InputError("--mean, --scale, --rgb, --size and --annotate apply to pictures, and none was given")
        self.count = self._inputs.count if self._inputs else 1
        self.notes = [
            f"{text}{f' (settings in {own.path})' if own.path else ''}" for text in {*map(str, preparations.values())}
        ]
        if not arguments:
            self.notes.append(f"no input: one pass on random data with seed {seed}")

    def results(self, on_error: Callable[[Error], None]) -> Iterator[tuple[Sample, dict[str, Finding]]]:
        """Each sample's findings, by blob. The output file appears once the last has been taken."""
        net = self._net
        if self._inputs is None:
            batch = Batch(random_inputs(net, self._seed), [Sample("random data")])
            with write_npz(self._output) if self._output else nullcontext() as writer:
                outputs = net.infer(batch.inputs, self._blobs)
                for name, values in outputs.items():
                    if writer:
                        writer.append(name, values)
            yield batch.samples[0], {name: Finding(values) for name, values in outputs.items()}
            return
        batches = self._inputs.batches(self._batch_size or self.count, net.settings.threads, on_error)
        for first in batches:
            yield from self._real_results(first, batches, self._inputs.pictures)

    def _real_results(
        self, first: Batch, rest: Iterator[Batch], pictures: list[Path]
    ) -> Iterator[tuple[Sample, dict[str, Finding]]]:
        net, draw, done = self._net, None, 0
        for name, values in first.inputs.items():
            net.blobs[name].reshape(*values.shape)
        net.reshape()
        weights.require_all(net, self._weights_path)
        interpreter = Interpreter(net, self._blobs, self._labels, self._top, self._min_score)
        if self._annotate:
            from caffepy.tools.annotate import Annotator

            draw = Annotator(self._annotate, interpreter, pictures)
        with write_npz(self._output) if self._output else nullcontext() as writer:
            for batch in chain([first], rest):
                findings = {}
                for name, values in net.infer(batch.inputs, self._blobs).items():
                    findings[name] = interpreter.findings(name, values, batch.samples)
                    if writer and interpreter.detects(name):
                        writer.append(name, _numbered_from(done, values), axis=2)
                    elif writer:
                        writer.append(name, values)
                done += len(batch.samples)
                for at, sample in enumerate(batch.samples):
                    own = {name: found[at] for name, found in findings.items()}
                    if draw and sample.picture:
                        draw(sample.picture, own)
                    yield sample, own
