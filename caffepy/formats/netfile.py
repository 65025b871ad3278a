"""A net's prototxt, in the current format, with the place of each layer in the user's file."""

import copy
import os
import re
from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

from google.protobuf.message import Message

from caffepy import limits
from caffepy.blob import Shape
from caffepy.errors import Error, FieldError, FormatError, LimitError, NetError, Place
from caffepy.formats import files, paths, upgrade
from caffepy.formats.prototxt import Prototxt
from caffepy.schema import messages as pb


class Origin(NamedTuple):
    """Where a layer was written."""

    source: Prototxt
    block: range

    def place(self, field: str = "", value: str | None = None) -> Place:
        return self.source.locate(self.block, field, value)

    def blame(self, name: str, error: Error) -> Error:
        """Add to an error from inside a layer which layer that was."""
        if error.place is None:
            error.message = f'layer "{name}": {error.message}'
            error.place = self.place(error.field, error.value) if isinstance(error, FieldError) else self.place()
        return error


class NetFile(NamedTuple):
    path: str
    net: pb.NetParameter
    origins: list[Origin]
    """One for each of `net.layer`."""
    from_v1: bool = False
    solver: str = ""
    """The file that names it."""

    @property
    def folders(self) -> paths.Folders:
        return paths.folders_of(self.path, self.solver)


def input_layer(name: str, shapes: Mapping[str, Shape]) -> pb.LayerParameter:
    options = pb.InputParameter(shape=[pb.BlobShape(dim=shape) for shape in shapes.values()])
    return pb.LayerParameter(name=name, type="Input", top=shapes, input_param=options)


def _check_count(layers: int, path: str) -> None:
    if layers > limits.MOST_LAYERS:
        raise LimitError(f"{path} has more than the {limits.MOST_LAYERS:,} layers that a net may have")


def _count_roughly(text: str) -> int:
    """Never too many, and far sooner than the parser. V0 has a `layer` inside each `layers`."""
    if text.count("layer") <= limits.MOST_LAYERS:
        return 0
    code = re.sub(r"#.*", "", text)
    starts = (re.finditer(rf"{name}\s*+:?\s*+[{{<]", code) for name in ("layer", "layers"))
    return max(sum(1 for _ in islice(found, limits.MOST_LAYERS + 1)) for found in starts)


def read_net(path: files.PathLike) -> NetFile:
    return parse_net(files.read_prototxt(path), os.fspath(path))


def parse_net(text: str, path: str, reader: type[Prototxt] = Prototxt) -> NetFile:
    if files.was_binary(text):
        raise FormatError(f"{path} is a binary file, not a prototxt", help="the net comes first and the weights second")
    _check_count(_count_roughly(text), path)
    net = pb.NetParameter()
    try:
        source = reader(text, path, net)
    except FormatError:
        if parses_as(text, pb.SolverParameter()):
            raise FormatError(f"{path} is a solver, not a net", help="give the file that its `net` names") from None
        raise
    return _upgraded(net, source, source.blocks)


def inline_net(given: pb.NetParameter, source: Prototxt, field: str, index: int) -> NetFile:
    """A net that is written inside a solver."""
    return _upgraded(copy.deepcopy(given), source, source.inner_blocks.get((field, index), {}))


def _upgraded(net: pb.NetParameter, source: Prototxt, blocks: dict[str, list[range]]) -> NetFile:
    _check_count(len(net.layer) + len(net.layers), source.path)
    origins = [Origin(source, block) for block in blocks.get("layer", [])]
    if from_v1 := bool(net.layers):
        if origins:
            raise NetError(
                "the net mixes the old `layers` with the new `layer`",
                place=origins[0].place("layer"),
                help="write all layers in one format",
            )
        origins = _upgrade_layers(net, source, blocks["layers"])
    if net.input:
        inputs = [block for name in blocks if name.startswith("input") for block in blocks[name]]
        origins.insert(0, Origin(source, range(min(b.start for b in inputs), max(b.stop for b in inputs))))
        try:
            net.layer.insert(0, upgrade.from_input_fields(net))
        except FieldError as error:
            error.place = origins[0].place(error.field)
            raise
    for name in ("layers", "input", "input_dim", "input_shape"):
        net.ClearField(name)
    for layer in net.layer:
        upgrade.freeze_statistics(layer)
    if not net.layer:
        raise NetError(f"{source.path} defines no layers")
    return NetFile(source.path, net, origins, from_v1)


def parses_as(text: str, message: Message) -> bool:
    try:
        Prototxt(text, "", message)
    except FormatError:
        return False
    return True


def _upgrade_layers(net: pb.NetParameter, source: Prototxt, blocks: list[range]) -> list[Origin]:
    origins = []
    padded: dict[str, pb.V1LayerParameter] = {}
    for old, block in zip(net.layers, blocks, strict=True):
        origin = Origin(source, block)
        if upgrade.note_padding(old, padded):
            continue
        try:
            net.layer.append(upgrade.from_old(old, padded))
        except FieldError as error:
            raise origin.blame(old.name or old.layer.name, error) from None
        origins.append(origin)
    return origins
