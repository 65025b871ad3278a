"""The layer definitions that a weights file holds beside its blobs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from google.protobuf.message import DecodeError

from caffepy.errors import Error
from caffepy.formats import netproto, upgrade, wire
from caffepy.schema import messages as pb

Sizes = Mapping[str, Sequence[int]]
"""New values for a layer's `num_output`, `group` or `slice_point`."""


def read(hollow: memoryview) -> list[pb.LayerParameter]:
    """In today's format, with an Input layer for the net's `input`. Of a fork's layer only the name may be left."""
    specs = [_definition(entry) for entry in netproto.entries(hollow)]
    header = netproto.without_layers(hollow)
    with suppress(DecodeError, Error):
        if (net := pb.NetParameter.FromString(header)).input:
            specs.insert(0, upgrade.from_input_fields(net))
    return specs


def _definition(entry: netproto.Entry) -> pb.LayerParameter:
    spec, message = pb.LayerParameter(), bytes(entry.span.payload)
    kept = [bytes(span.payload) for span in wire.spans(entry.body) if span.number == netproto.DEFINITION]
    with suppress(DecodeError, Error, ValueError):
        if entry.schema is netproto.CURRENT or kept:
            spec = pb.LayerParameter.FromString(message if entry.schema is netproto.CURRENT else kept[-1])
        else:
            spec = upgrade.from_old(pb.V1LayerParameter.FromString(message), {})
    spec.name, spec.type = entry.layer.name, entry.layer.type
    spec.ClearField("blobs")
    return spec


def resized(net: memoryview, sizes: Mapping[str, Sizes]) -> memoryview:
    """With other sizes in the layers of these names, and all other bytes as they were."""
    fields = []
    for entry in netproto.entries(net):
        kind = pb.LayerParameter if entry.schema is netproto.CURRENT else pb.V1LayerParameter
        body = _resized(entry.span.payload, kind.DESCRIPTOR.name, sizes.get(entry.layer.name, {}))
        fields.append((entry, wire.nested(entry.span.number, *body)))
    return wire.joined(netproto.with_entries(net, fields))


def _resized(message: memoryview, kind: str, sizes: Sizes) -> wire.Pieces:
    known = getattr(pb, kind).DESCRIPTOR.fields_by_name
    values = {known[name].number: new for name, new in sizes.items() if name in known}
    blocks = {
        known[name].number: known[name].message_type.name
        for name in ("convolution_param", "convolution3d_param", "inner_product_param", "slice_param", "layer")
        if name in known
    }
    if kind in ("V1LayerParameter", "V0LayerParameter"):
        blocks[netproto.DEFINITION] = "LayerParameter"
    changes: dict[int, list[wire.Pieces]] = {}
    for number, wire_type, payload in wire.fields(message):
        if number in values:
            changes[number] = [wire.integer(number, value) for value in values[number]]
        elif number in blocks and wire_type == wire.BYTES:
            changes.setdefault(number, []).append(wire.nested(number, *_resized(payload, blocks[number], sizes)))
    return wire.edit(message, changes)
