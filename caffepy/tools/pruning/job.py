"""One run of the command: check, prune, write, and measure."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from caffepy.errors import Error, FileError
from caffepy.formats import files, weightsfile
from caffepy.formats.netfile import read_net
from caffepy.net import Net
from caffepy.prune import channels, costs, sparse
from caffepy.prune.calibrate import Calibration
from caffepy.prune.channels import Narrowing
from caffepy.prune.flow import Loudness
from caffepy.prune.model import Model, Selection
from caffepy.tools import card
from caffepy.tools.converting.weights_files import container_for, warn_of_slashes
from caffepy.tools.pruning.measuring import Batch, size_of, time_in_turns
from caffepy.tools.pruning.report import counts, declared_uses, pair
from caffepy.tools.pruning.trials import Setup, Trials, fill

Method = sparse.Rule | Narrowing
Progress = Callable[[int, str], AbstractContextManager[Callable[[], None]]]

_MARK = "# Written by `caffepy prune`"
_SAMPLES, _RANKING_SAMPLES = 8192, 256
_MANY_WEIGHTS = 2**24
_PLOTTED_SPARSITIES = (0.5, 0.7, 0.8, 0.9, 0.95, 0.98)
_PLOTTED_CHANNELS = (0.1, 0.25, 0.4, 0.5, 0.6, 0.75)


class Request(NamedTuple):
    weights: Path
    output: Path
    method: Method
    selection: Selection = Selection()
    nets: Sequence[Path] = ()
    """The first is the one that runs."""
    calibrate: bool = False
    measure: bool = True
    compact: bool | None = None
    plot: Path | None = None
    setup: Setup = Setup()


class Result(NamedTuple):
    model: Model
    obstacles: dict[str, str]
    texts: Sequence[str] = ()


def _beside(output: Path, nets: Sequence[Path]) -> list[Path]:
    """The first net takes OUT's stem, and the others add their own."""
    stem = output.stem.removesuffix(".caffemodel")
    return [output.with_name(f"{stem}{f'_{net.stem}' * bool(at)}.prototxt") for at, net in enumerate(nets)]


class Job:
    """All that can be checked is checked before the work starts."""

    def __init__(self, request: Request, note: Callable[[str], None], progress: Progress) -> None:
        self._request, self._note, self._progress = request, note, progress
        if request.output.is_dir():
            raise FileError(f"cannot write {request.output}: it is a folder")
        self._texts = _beside(request.output, request.nets) if isinstance(request.method, Narrowing) else []
        self._cards = {
            card.path_for(new): card.text_for_copy(old, new)
            for old, new in zip(request.nets, self._texts, strict=False)
            if card.read_card(old).path
        }
        self._check_outputs()
        named = container_for(request.weights, request.output, weightsfile.CONTAINERS, "end OUT in one")
        nets = [read_net(path) for path in request.nets]
        model = Model(weightsfile.read(request.weights), str(request.weights), nets).with_true_batch_norm_weights()
        self._bytes = request.weights.stat().st_size
        container = named or model.file.container
        self._model = model = model.with_all_copies() if container == weightsfile.CAFFEMODEL else model
        warn_of_slashes(model.file, container, lambda text: note(f"warning: {text}"))
        stays_compact = model.file.compact and container in weightsfile.CAN_BE_COMPACT
        self._compact = stays_compact if request.compact is None else request.compact
        self._selection = request.selection.resolved(model.names)
        if model.guessed and not nets:
            note(f"{request.weights} does not give its layers' types, so they follow from the shapes; --net gives them")
        self._trials: Trials | None = None
        if nets and request.measure:
            with self._may_skip_measuring():
                self._trials = Trials(nets[0], request.setup, request.calibrate, note)
                self._uses = costs.uses_per_sample(self._trials.empty(model), model)
        else:
            self._uses = declared_uses(model)

    @cached_property
    def _original(self) -> Net:
        assert self._trials
        return self._trials.open(self._model)

    @contextmanager
    def _may_skip_measuring(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            if not (self._request.calibrate or self._request.plot or self._request.setup.inputs):
                error.help = "; ".join(filter(None, [error.help, "--no-measure prunes without running the net"]))
            raise

    def _check_outputs(self) -> None:
        request = self._request
        if request.compact and weightsfile.container_named_by(request.output) not in weightsfile.CAN_BE_COMPACT:
            raise FileError(f"cannot write {request.output}: only .npz and .safetensors files can be compact")
        taken: list[Path | str] = [*request.nets, *request.setup.inputs]
        for path in (request.output, *self._texts, *self._cards, *filter(None, [request.plot])):
            if any(files.same_file(path, other) for other in taken):
                raise FileError(f"{path} would be overwritten, and it is needed", help="give OUT another name")
            taken.append(path)
            files.check_writable(path)
        for path in (*self._texts, *self._cards):
            if path.exists() and not (path.is_file() and path.read_bytes().startswith(_MARK.encode())):
                raise FileError(
                    f"{path} would be overwritten, and prune did not write it", help="give OUT another name"
                )

    @cached_property
    def _batches(self) -> list[Batch]:
        assert self._trials
        calibrates = self._request.calibrate
        batches, apart = self._trials.tuning_batches(self._original, _SAMPLES if calibrates else _RANKING_SAMPLES)
        if calibrates:
            caveat = "" if apart else ", which are also measured on: that flatters the result"
            self._note(f"calibrating on {sum(map(size_of, batches)):,} samples{caveat}")
        return batches

    @cached_property
    def _loudness(self) -> Loudness:
        """Random data would rank channels worse than none."""
        if not self._trials or self._trials.source == "random":
            return {}
        return channels.loudness(self._original, self._batches[: -(-_RANKING_SAMPLES // size_of(self._batches[0]))])

    def _pruned(self, method: Method, calibrate: bool) -> Result:
        model, selection = self._model, self._selection
        if isinstance(method, Narrowing):
            start, texts, outputs, obstacles = channels.narrowed(model, method.fraction, selection, self._loudness)
            result, rule = Result(start.copy(), obstacles, texts), None
            names = [
                name for name in outputs if name in model.names and model.weights(name).size > start.weights(name).size
            ]
        else:
            pruned, names, obstacles = sparse.zeroed(model, method, selection)
            result, start, outputs, rule = Result(pruned, obstacles), model, {}, method
        if calibrate:
            assert self._trials
            working = self._trials.open(start)
            calibration = Calibration(self._original, working, result.model, rule, outputs, self._request.setup.seed)
            uses = calibration.uses(names)
            with self._progress(len(uses), "layer") as advance:
                calibration.run(self._batches, uses, advance)
        return result

    def run(self) -> dict[str, Any]:
        """Writes the files, and returns the report. A job runs once."""
        report, pruned = self._prune_and_write()
        return report | (self._measured(self._trials, pruned) if self._trials and pruned else {})

    def _measured(self, trials: Trials, pruned: Net) -> dict[str, Any]:
        """A net that runs has its weights twice, so large ones run one after the other if the data is small."""
        reference, batch = trials.reference(self._original), next(trials.test_batches(self._original))
        count = sum(blob.count for blobs in self._original.params.values() for blob in blobs)
        waiting, times = [self._original], []
        del self._original, self._model
        if count > _MANY_WEIGHTS and reference.run_ahead(count // 4):
            times = time_in_turns([waiting.pop()], batch)
            gc.collect()  # Its plans refer to it.
        fill(pruned, weightsfile.read(self._request.output), str(self._request.output))
        report = {"data": trials.source, **reference.compare(pruned)._asdict(), "batch_size": size_of(batch)}
        return report | {"time_ms": pair(*times, *time_in_turns([*waiting, pruned], batch))}

    def _prune_and_write(self) -> tuple[dict[str, Any], Net | None]:
        """The pruned net comes without its weights."""
        request = self._request
        result = self._pruned(request.method, request.calibrate)
        pruned = self._trials.empty(result.model) if self._trials else None
        report: dict[str, Any] = {
            "output": str(request.output),
            "compact": self._compact,
            "nets": list(map(str, self._texts)),
        }
        report |= counts(self._model, result.model, self._selection, result.obstacles, self._uses)
        self._write(result)
        report["bytes"] = pair(self._bytes, request.output.stat().st_size)
        return report | ({"curves": self._curves()} if request.plot else {}), pruned

    def _write(self, result: Result) -> None:
        request = self._request
        result.model.file.write(request.output, compact=self._compact)
        for path, text in (*zip(self._texts, result.texts, strict=True), *self._cards.items()):
            body = text.partition("\n")[2] if text.startswith(_MARK) else text
            files.write_text(path, f"{_MARK}, for the weights beside it.\n{body}")

    def _curves(self) -> dict[str, list[dict[str, Any]]]:
        """What the same method gives at other strengths. A threshold or a pattern is set beside the global one."""
        method, trials = self._request.method, self._trials
        assert trials
        if isinstance(method, Narrowing):
            steps: list[Method] = list(map(Narrowing, _PLOTTED_CHANNELS))
        else:
            scope = method.scope if isinstance(method, sparse.Sparsity) else "global"
            steps = [sparse.Sparsity(fraction, scope) for fraction in _PLOTTED_SPARSITIES]

        def point(model: Model) -> dict[str, Any]:
            comparison = trials.reference(self._original).compare(trials.open(model))
            total = counts(self._model, model, self._selection, {}, {})["total"]
            return {"removed": total["removed"], **comparison._asdict()}

        start = point(self._model)
        kinds = {"plain": False} | ({"calibrated": True} if self._request.calibrate else {})
        return {kind: [start, *(point(self._pruned(x, refit).model) for x in steps)] for kind, refit in kinds.items()}
