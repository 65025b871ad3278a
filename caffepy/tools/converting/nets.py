"""Upgrading a net, making it a deploy net and folding it, with the checks before anything is written."""

import tempfile
from collections.abc import Callable, Mapping, Sequence, Set
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from caffepy.blob import Shape
from caffepy.errors import Error, FieldError, InputError, suggestion
from caffepy.formats import files, netfile, nettext, weightsfile
from caffepy.formats.netfile import NetFile, input_layer
from caffepy.layers.context import Permissions
from caffepy.net import Net
from caffepy.net.wiring import Entry
from caffepy.schema import messages as pb
from caffepy.tools.converting import data_shapes, deploying, drafts, fold_check, folding
from caffepy.tools.converting.upgrading import spelt_out
from caffepy.tools.weights import require_all


class Request(NamedTuple):
    deploy: bool
    weights: Path | None
    weights_out: Path | None
    """Given to fold."""
    input_shapes: Mapping[str, Shape]
    """By blob. The empty name stands for the first input."""
    stages: Sequence[str]
    level: int
    allow_python: bool


def _declared_shapes(spec: pb.LayerParameter) -> dict[str, Shape]:
    return {top: tuple(shape.dim) for top, shape in zip(spec.top, cycle(spec.input_param.shape), strict=False)}


class _Conversion:
    def __init__(self, source: Path, request: Request, note: Callable[[str], None]) -> None:
        self.file = spelt_out(netfile.read_net(source), note)
        self.request = request
        self.note = note
        self.permissions = Permissions(request.allow_python, write_files=False)

    def build(self, file: NetFile) -> Net:
        return Net(file, permissions=self.permissions, device="cpu", precision="fp32")

    def given_shapes(self, inputs: Sequence[str]) -> dict[str, Shape]:
        shapes = {name or next(iter(inputs), ""): shape for name, shape in self.request.input_shapes.items()}
        for name in shapes.keys() - set(inputs):
            help = suggestion(name, list(inputs)) or f"its inputs are: {', '.join(inputs) or 'none'}"
            raise InputError(f'the net has no input "{name}"', help=help)
        return shapes

    def reshaped_inputs(self, entries: Sequence[Entry], given: Mapping[str, Shape]) -> None:
        for spec in (entry.spec for entry in entries if entry.spec.type == "Input" and given.keys() & entry.spec.top):
            shapes = {**_declared_shapes(spec), **given}
            for top in set(spec.top) - shapes.keys():
                raise InputError(f'the input "{top}" needs a shape too')
            spec.input_param.CopyFrom(input_layer("", {top: shapes[top] for top in spec.top}).input_param)

    def with_inputs(self, entries: Sequence[Entry], read: Set[str]) -> list[Entry]:
        """An Input layer for each data layer. Its batch is 1, unless the net is built around the one it had."""
        specs = [entry.spec for entry in entries]
        replaced = deploying.data_layers(specs)
        inputs = [top for x in specs if x in replaced or x.type == "Input" for top in x.top if top in read]
        given = self.given_shapes(inputs)
        self.reshaped_inputs(entries, given)
        whole, single = list(entries), list(entries)
        for index, entry in enumerate(entries):
            if entry.spec in replaced:
                shapes = {
                    top: given.get(top) or data_shapes.top_shape(entry, top, self.permissions, self.note)
                    for top in entry.spec.top
                    if top in read
                }
                ones = {top: given.get(top) or (1, *shape[1:]) for top, shape in shapes.items()}
                whole[index], single[index] = (
                    entry._replace(spec=input_layer(entry.spec.name, each)) for each in (shapes, ones)
                )
                if options := data_shapes.preparation(entry.spec):
                    self.note(f'"{entry.spec.top[0]}" now has to come prepared, as by `caffepy run {options}`')
            elif (declared := _declared_shapes(entry.spec)).keys() - read:
                kept = {top: shape for top, shape in declared.items() if top in read}
                whole[index] = single[index] = entry._replace(spec=input_layer(entry.spec.name, kept))
        return single if self.sample_shapes(whole) in (None, self.sample_shapes(single)) else whole

    def sample_shapes(self, entries: Sequence[Entry]) -> list[Shape] | None:
        try:
            net = self.build(drafts.with_layers(self.file, entries))
        except Error:
            return None
        return [blob.shape[1:] for blob in net.blobs.values()]

    def chosen_layers(self) -> list[Entry]:
        request = self.request
        state = pb.NetState(phase=pb.TEST, level=request.level, stage=[*self.file.net.state.stage, *request.stages])
        if request.deploy:
            return self.with_inputs(*deploying.deploy(self.file, state, self.note))
        entries = drafts.chosen(self.file, state)
        if others := len(self.file.net.layer) - len(entries):
            self.note(f"a folded net only predicts, so {others} of the layers, which are not for TEST, are left out")
        inputs = [top for entry in entries if entry.spec.type == "Input" for top in entry.spec.top]
        self.reshaped_inputs(entries, self.given_shapes(inputs))
        return entries

    def opened(self, file: NetFile) -> Net:
        net = self.build(file)
        for name in net.unshaped_inputs:
            raise InputError(
                f'the input "{name}" has no shape', help=f"give one, as in --input-shape {name}=1x3x224x224"
            )
        if self.request.weights:
            net.copy_from(self.request.weights)
            require_all(net, self.request.weights)
        return net

    def check_deployed(self, file: NetFile) -> list[str]:
        try:
            net = self.opened(file)
        except FieldError as error:
            self.note(f"warning: the result could not be checked: {error.message}")
            return []
        return [
            f"{role} {name}: {'x'.join(map(str, net.blobs[name].shape)) or 'scalar'}"
            for role, names in (("input", net.inputs), ("output", net.outputs))
            for name in names
        ]

    def fold(self, entries: Sequence[Entry], output: Path, weights_out: Path) -> list[str]:
        file = drafts.with_layers(self.file, entries)
        before = self.opened(file)
        folded = folding.fold(file, entries, before)
        text = nettext.net_text(drafts.with_layers(file, folded.entries))
        after = self.build(netfile.parse_net(text, str(output)))
        for layer, arrays in zip((layer for layer in after.layers if layer.blobs), folded.weights, strict=True):
            for blob, values in zip(layer.blobs, arrays, strict=True):
                blob.storage.assign(values.reshape(blob.shape))
        gap = fold_check.difference(before, after, folded.changed_tops)
        with files.write_atomically(output) as stream:  # Neither file is replaced until both are written.
            stream.write(files.to_bytes(text))
            stream.flush()
            _save(after, weights_out)
        left = sum(entry.spec.type in ("BatchNorm", "BN") for entry in folded.entries)
        counts = {"folded into weights": folded.absorbed, "merged into Scale layers": folded.merged, "left": left}
        summary = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
        return [
            f"normalisation layers: {summary or 'none to fold'}",
            f"checked on random input: the largest relative difference is {gap:.1g}",
        ]


def _save(net: Net, path: Path) -> None:
    if weightsfile.container_named_by(path) in (None, weightsfile.CAFFEMODEL):
        net.save(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        net.save(Path(folder, "folded"))
        weightsfile.read(Path(folder, "folded")).write(path)


def convert(source: Path, output: Path, request: Request, note: Callable[[str], None]) -> list[str]:
    """Returns lines about the result."""
    weights = [path for path in (request.weights, request.weights_out) if path]
    if clashes := [path for path in weights if files.same_file(path, output) or files.same_file(path, source)]:
        raise InputError(f"{clashes[0]} cannot be both a net and its weights")
    files.check_text_output(output)
    if request.weights_out:
        files.check_output(request.weights_out, *weightsfile.CONTAINERS)
    conversion = _Conversion(source, request, note)
    file, lines = conversion.file, []
    if request.deploy or request.weights_out:
        entries = conversion.chosen_layers()
        file = drafts.with_layers(file, entries)
        if request.weights_out:
            return conversion.fold(entries, output, request.weights_out)
        lines = conversion.check_deployed(file)
    files.write_text(output, nettext.net_text(file))
    return lines
