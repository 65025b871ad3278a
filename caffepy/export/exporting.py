"""Build, check, and only then write."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from caffepy.blob import Floats
from caffepy.errors import Error

try:
    import onnx  # noqa: F401
    import onnxruntime  # noqa: F401
except ImportError as error:
    raise Error(f"exporting to ONNX needs the {error.name} package", help='pip install "caffepy[onnx]"') from None

from caffepy.export import axes, samples, tracing
from caffepy.export.building import Built, build
from caffepy.export.checking import Agreement, Checker, ExportError, Trial
from caffepy.export.model import Declared
from caffepy.export.tracing import NeedsFixedSize
from caffepy.formats import files
from caffepy.net import Net


class Report(NamedTuple):
    files: list[Path]
    inputs: dict[str, Declared]
    outputs: dict[str, Declared]
    checks: list[Agreement]
    notes: list[str]


class _Draft(NamedTuple):
    built: Built
    files: list[Path]
    checks: list[Agreement]


class _Drafter:
    """Writes models to one temporary path."""

    def __init__(
        self, net: Net, blobs: Sequence[str], path: Path, state: bool, sample: Mapping[str, Floats], seed: int
    ) -> None:
        nodes = [node for _, node in tracing.needed_nodes(net, blobs)]
        used = {*map(net.blob_named, blobs), *(blob for node in nodes for blob in node.bottoms)}
        self.shapes = {name: net.blobs[name].shape for name in net.inputs if net.blobs[name] in used}
        self._net, self._path, self._seed = net, path, seed
        self._sample = {name: values for name, values in sample.items() if name in self.shapes}
        self._time_major = any(node.layer.type in ("LSTM", "RNN") for node in nodes)
        self._fits = partial(tracing.output_shapes, net, blobs)
        self._build = partial(build, net, blobs, self.shapes, with_state=state)

    def _trial(self, dimensions: Sequence[axes.Dimension]) -> Trial:
        return partial(samples.random_inputs, self._net, axes.resized(self.shapes, dimensions))

    def _checked(self, built: Built, trials: Sequence[Trial]) -> _Draft:
        written = built.model.save(self._path)
        return _Draft(built, written, list(map(Checker(self._net, built, self._path, self._seed).check, trials)))

    def draft(self, dimensions: Sequence[axes.Dimension]) -> _Draft:
        built = self._build(dimensions)
        others = axes.branching(self.shapes, dimensions, self._fits, built.symbols.branches)
        trials = [self._trial(()), *(self._trial(option) for option in (dimensions, *others) if option)]
        trials += [lambda seed: self._trial(())(seed) | self._sample] if self._sample else []
        try:
            return self._checked(built, trials)
        except ExportError as error:
            if not dimensions:
                raise
            self._checked(built, [self._trial(dimensions)])
            # It is right at the size that was traced, so some layer takes a branch. Another may be the general one.
            for option in (axes.as_declared(self.shapes, dimensions), *others):
                with suppress(ExportError):
                    return self._checked(self._build(option), trials)
            raise NeedsFixedSize(error.culprit) from None

    def most_dynamic(self) -> tuple[_Draft, list[str]]:
        """With a note on each freedom that it had to give up."""
        freedoms = axes.freedoms(self.shapes, self._fits, self._time_major)
        with suppress(NeedsFixedSize):
            return self.draft([dimension for freedom in freedoms for dimension in freedom]), []
        kept: list[axes.Dimension] = []
        notes = []
        for freedom in freedoms:
            try:
                self.draft(kept + freedom)
                kept += freedom
            except NeedsFixedSize as error:
                notes.append(f"{error.subject} fixes the {' and '.join(each.name for each in freedom)}")
        return self.draft(kept), notes


def _publish(drafts: Sequence[Path], path: Path) -> list[Path]:
    """The model takes its place last."""
    targets = [path.with_name(draft.name) for draft in drafts]
    with ExitStack() as pending:
        for draft, target in zip(drafts, targets, strict=True):
            with open(draft, "rb") as source:
                shutil.copyfileobj(source, pending.enter_context(files.write_atomically(target)))
    return targets


def _notes(built: Built, state: bool) -> list[str]:
    renamed = [(old, new) for old, new in built.output_names.items() if old != new]
    notes = [f'the output "{old}" is named "{new}", since an input has its name' for old, new in renamed]
    if built.trace.states and not state:
        notes.append("each run starts from a zero state, as a net's first pass does; --state carries it over")
    return notes


def export(
    net: Net,
    path: files.PathLike,
    *,
    blobs: Sequence[str] = (),
    static: bool = False,
    state: bool = False,
    sample: Mapping[str, Floats] | None = None,
    seed: int = 0,
) -> Report:
    """The net at its present shapes, up to `blobs`. The checks overwrite its blobs and its recurrent state."""
    # A net that silences all its results means the last, as in OpenCV.
    path, blobs = Path(path), list(dict.fromkeys(blobs)) or net.outputs or [*net.blobs][-1:]
    if not blobs:
        raise Error(f"{net.structure.path} has no blobs")
    files.check_output(path)
    net.reshape()
    with tempfile.TemporaryDirectory(dir=path.resolve().parent, prefix=".caffepy") as folder:
        drafter = _Drafter(net, blobs, Path(folder, path.name), state, sample or {}, seed)
        try:
            (built, drafts, checks), notes = (drafter.draft(()), []) if static else drafter.most_dynamic()
        finally:
            for name, shape in drafter.shapes.items():
                net.blobs[name].reshape(*shape)
        if all(check.blank for check in checks):
            help = "if the weights are sound, give an input that the net can take with --sample"
            raise Error("the net gives only NaN or infinity, so its export cannot be checked", help=help)
        written = _publish(drafts, path)
    inputs, outputs = (
        {name: x.shape for name, x in each.items()} for each in (built.model.inputs, built.model.outputs)
    )
    return Report(written, inputs, outputs, checks, notes + _notes(built, state))
