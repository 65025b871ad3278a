"""The layers of a binary NetParameter, moved between the V0, V1 and current schemas.

Loading needs only names and blobs, and those pass as bytes. Definitions follow as far as the other schema allows.
"""

from google.protobuf.message import DecodeError

from caffepy.errors import FieldError
from caffepy.formats import netproto, upgrade, wire
from caffepy.formats.netproto import CURRENT, DEFINITION, V0, V0_LAYER, V1, Entry, Schema
from caffepy.schema import messages as pb

_LAST_V1_BLOCK = 129  # Beyond it, forks disagree about the numbers.
_V1_FIELDS = {
    field.number: old.number
    for field in pb.LayerParameter.DESCRIPTOR.fields
    for old in pb.V1LayerParameter.DESCRIPTOR.fields
    if old.name == field.name and old.name not in ("type", "param") and field.number <= _LAST_V1_BLOCK
}


def translate(net: memoryview, schema: Schema) -> tuple[memoryview, list[str]]:
    """The new message, and the layers that lost some of their definition to a fork's fields."""
    fields, reduced = [], []
    padded: dict[str, pb.V1LayerParameter] = {}
    for entry in netproto.entries(net):
        definition, whole = _definition(entry, padded)
        if definition is None:
            continue
        reduced += [entry.layer.name] * (not whole)
        body = definition if schema is CURRENT else _downgraded(definition, entry.layer.type, schema)
        blobs = [wire.nested(schema.blobs, blob.payload) for blob in entry.blobs]
        fields.append(netproto.layer_field(schema, wire.edit(body, {schema.blobs: blobs})))
    return wire.joined(wire.edit(net, {CURRENT.layers: [], V1.layers: []} | {schema.layers: fields})), reduced


def _without(message: memoryview, *numbers: int) -> memoryview:
    return wire.joined(wire.edit(message, {number: [] for number in numbers}))


def _last(message: memoryview, number: int) -> memoryview | None:
    found = [span.payload for span in wire.spans(message) if span.number == number and span.kind == wire.BYTES]
    return found[-1] if found else None


def _definition(entry: Entry, padded: dict[str, pb.V1LayerParameter]) -> tuple[memoryview | None, bool]:
    """As a current layer without blobs, and whether that is all of it. V0's padding layers become part of others."""
    if entry.schema is CURRENT:
        return _without(entry.body, CURRENT.blobs), True
    name = {CURRENT.name: [wire.nested(CURRENT.name, _last(entry.body, entry.schema.name) or b"")]}
    if (kept := _last(entry.body, DEFINITION)) is not None:
        return wire.joined(wire.edit(kept, name)), True
    message = _without(entry.body, entry.schema.name, entry.schema.blobs)
    if entry.schema is V0:
        message = wire.joined(wire.edit(entry.span.payload, {V0_LAYER: [wire.nested(V0_LAYER, message)]}))
    try:
        old = pb.V1LayerParameter.FromString(bytes(message))
        size = old.ByteSize()
        old.DiscardUnknownFields()
        whole = old.ByteSize() == size
        if not entry.blobs and upgrade.note_padding(old, padded):
            return None, True
        layer = upgrade.from_old(old, padded)
    except (DecodeError, FieldError, ValueError):
        layer, whole = pb.LayerParameter(type=entry.layer.type), False
    return wire.joined(wire.edit(memoryview(layer.SerializePartialToString()), name)), whole


def _downgraded(definition: memoryview, kind: str, schema: Schema) -> memoryview:
    changes = netproto.type_field(schema, kind) | {DEFINITION: [wire.nested(DEFINITION, definition)]}
    if schema is V0:
        changes[V0.name] = [wire.nested(V0.name, _last(definition, CURRENT.name) or b"")]
    else:
        for number, wire_type, payload in wire.fields(definition):
            if old := _V1_FIELDS.get(number):
                changes.setdefault(old, []).append([wire.field(old, wire_type, payload)])
    return wire.joined(wire.edit(memoryview(b""), changes))
