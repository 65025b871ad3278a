"""Build, check, and only then write."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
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
from caffepy.export.checking import Agreement, Checker
from caffepy.export.model import Declared
from caffepy.formats import files
from caffepy.net import Net


class Report(NamedTuple):
    files: list[Path]
    inputs: dict[str, Declared]
    outputs: dict[str, Declared]
    checks: list[Agreement]
    notes: list[str]


def _most_dynamic(
    net: Net, blobs: Sequence[str], shapes: axes.Shapes, freedoms: Sequence[axes.Freedom], state: bool
) -> tuple[Built, list[axes.Dimension], list[str]]:
    """Also gives the dimensions that it kept, and a note on each that it could not."""
    kept = [dimension for freedom in freedoms for dimension in freedom]
    try:
        return build(net, blobs, shapes, kept, state), kept, []
    except tracing.NeedsFixedSize:
        built, kept, notes = build(net, blobs, shapes, [], state), [], []
    for freedom in freedoms:
        try:
            built, kept = build(net, blobs, shapes, kept + freedom, state), kept + freedom
        except tracing.NeedsFixedSize as error:
            notes.append(f'the layer "{error.layer}" fixes the {" and ".join(each.name for each in freedom)}')
    return built, kept, notes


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
    path, blobs = Path(path), list(dict.fromkeys(blobs)) or net.outputs
    blobs = blobs or [*net.blobs][-1:]  # A net that silences all its results means the last, as in OpenCV.
    if not blobs:
        raise Error(f"{net.structure.path} has no blobs")
    files.check_writable(path)
    net.reshape()
    nodes = [node for _, node in tracing.needed_nodes(net, blobs)]
    used = {*map(net.blob_named, blobs), *(blob for node in nodes for blob in node.bottoms)}
    shapes = {name: net.blobs[name].shape for name in net.inputs if net.blobs[name] in used}
    time_major = any(node.layer.type in ("LSTM", "RNN") for node in nodes)
    freedoms = [] if static else axes.freedoms(shapes, partial(tracing.fits, net, blobs), time_major)
    built, dimensions, notes = _most_dynamic(net, blobs, shapes, freedoms, state)
    if built.trace.states and not state:
        notes.append("each run starts from a zero state, as a net's first pass does; --state carries it over")
    notes += [
        f'the output "{old}" is named "{new}", after the input' for old, new in built.output_names.items() if old != new
    ]

    trials = [samples.random_inputs(net, shapes, seed)]
    trials += [samples.random_inputs(net, axes.resized(shapes, dimensions), seed)] if dimensions else []
    trials += [trials[0] | {name: sample[name] for name in shapes if name in sample}] if sample else []
    with tempfile.TemporaryDirectory(dir=path.resolve().parent, prefix=".caffepy") as folder, ExitStack() as targets:
        drafts = built.model.save(Path(folder, path.name))
        try:
            checks = list(map(Checker(net, built, drafts[-1]).check, trials))
        finally:
            for name, shape in shapes.items():
                net.blobs[name].reshape(*shape)
        for draft in drafts[::-1]:  # So the weights take their place before the model does.
            with open(draft, "rb") as source:
                shutil.copyfileobj(source, targets.enter_context(files.write_atomically(path.with_name(draft.name))))
    inputs, outputs = (
        {name: port.shape for name, port in ports.items()} for ports in (built.model.inputs, built.model.outputs)
    )
    return Report([path.with_name(draft.name) for draft in drafts[::-1]], inputs, outputs, checks, notes)
