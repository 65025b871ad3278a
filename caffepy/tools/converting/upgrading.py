"""Caffe's upgrades of old files, written out. Each function returns whether the file needed any."""

from collections.abc import Callable
from pathlib import Path

from caffepy.errors import FormatError
from caffepy.formats import files, generations, netfile, netproto, nettext, upgrade, weightsfile, wire
from caffepy.formats.coordinates import spell_crops
from caffepy.formats.netproto import CURRENT
from caffepy.formats.prototxt import Prototxt
from caffepy.schema import messages as pb
from caffepy.solvers import rules

Warn = Callable[[str], None]
_INPUT_FIELDS = [pb.NetParameter.DESCRIPTOR.fields_by_name[x].number for x in ("input", "input_dim", "input_shape")]
_PARAM = pb.LayerParameter.DESCRIPTOR.fields_by_name["param"].number


def spelt_out(file: netfile.NetFile, warn: Warn) -> netfile.NetFile:
    """With the offsets that its fork derived for Crop, which other readers would take to be 0."""
    layers = list(file.net.layer)
    for index, offsets in spell_crops(layers, file.origins, from_v1=file.from_v1).items():
        layers[index].crop_param.axis = 2
        warn(f'the Crop "{layers[index].name}" had no crop_param, and gets the offsets {offsets} that its fork derives')
    return file._replace(from_v1=False)


def upgrade_net_text(source: Path, output: Path, warn: Warn) -> bool:
    files.check_text_output(output)
    old = files.read_prototxt(source)
    new = nettext.net_text(spelt_out(netfile.parse_net(old, str(source)), warn))
    files.write_text(output, new)
    return new != old


def upgrade_solver_text(source: Path, output: Path, warn: Warn) -> bool:
    files.check_text_output(output)
    text, options = files.read_prototxt(source), pb.SolverParameter()
    parsed = Prototxt(text, str(source), options)
    for block in parsed.blocks.get("solver_type", ()):
        if options.HasField("type"):
            raise FormatError("solver_type cannot be given together with type", place=parsed.locate(block))
        text = parsed.with_blocks({block: f'type: "{rules.upgraded_type(options)}"'})
    files.write_text(output, text)
    return options.HasField("solver_type")


def _with_frozen_statistics(entry: netproto.Entry) -> wire.Pieces:
    if entry.layer.type != "BatchNorm":
        return [entry.span.whole]
    given = (span.payload for span in wire.spans(entry.body) if span.number == _PARAM)
    spec = pb.LayerParameter(type="BatchNorm", param=[pb.ParamSpec.FromString(bytes(x)) for x in given])
    upgrade.freeze_statistics(spec)
    params = [wire.nested(_PARAM, param.SerializeToString()) for param in spec.param]
    return wire.nested(CURRENT.layers, *wire.edit(entry.body, {_PARAM: params}))


def _input_layers(net: memoryview) -> list[wire.Pieces]:
    """Old weights files name their inputs without shapes, and Caffe makes no layer of those."""
    header = pb.NetParameter.FromString(netproto.without_layers(net))
    if header.input and (header.input_dim or header.input_shape):
        return [wire.nested(CURRENT.layers, upgrade.from_input_fields(header).SerializeToString())]
    return []


def upgrade_net_binary(source: Path, output: Path, warn: Warn) -> bool:
    """The blobs pass as bytes."""
    files.check_output(output, ".caffemodel", source.suffix.lower())
    weights = weightsfile.read(source)
    if weights.container != weightsfile.CAFFEMODEL:
        help = "`caffepy convert weights` makes one of it"
        raise FormatError(f"{source} holds {weights.container} weights, not a binary NetParameter", help=help)
    net = weights.net
    if any(entry.schema is not CURRENT for entry in netproto.entries(net)):
        net, reduced = generations.translate(net, CURRENT)
        for name in reduced:
            warn(f'layer "{name}" has fields of a fork of Caffe, which are left out; its weights are kept')
    layers = [*_input_layers(net), *map(_with_frozen_statistics, netproto.entries(net))]
    pieces = wire.edit(net, {CURRENT.layers: layers} | {number: [] for number in _INPUT_FIELDS})
    files.write(output, *pieces)
    return wire.joined(pieces) != weights.net
