"""The layers and blobs of a binary NetParameter of any age or fork."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from caffepy.errors import FormatError
from caffepy.formats import blobproto, upgrade, wire
from caffepy.formats.blobproto import StoredBlob

LARGER_FORMATS = "HDF5 (.h5), .npz and .safetensors files hold weights of any size"


class Schema(NamedTuple):
    """The field numbers of one generation of layers."""

    layers: int
    name: int
    type: int
    blobs: int


CURRENT, V1, V0 = Schema(100, 1, 2, 7), Schema(2, 4, 5, 6), Schema(2, 1, 2, 50)
SCHEMAS = {"current": CURRENT, "v1": V1, "v0": V0}
V0_LAYER = 1
"""The field of a V1 layer that wraps a V0 layer."""
DEFINITION = 31000
"""caffepy's own field in a V1 or V0 layer. It holds the current definition, most of which those have no place for."""
_NVCAFFE_FORWARD_TYPE = 145
_LAST_V1_TYPE = 42  # Beyond it, forks disagree about the numbers.
_V1_TYPES = {name: number for number, name in upgrade.TYPE_OF_V1.items() if name and number <= _LAST_V1_TYPE}
_V0_TYPES = {name: old for old, name in upgrade.TYPE_OF_V0.items()}

# The number of axes of each blob, in the types that existed when shapes had four.
_AXES = {"Convolution": (4, 1), "Deconvolution": (4, 1), "InnerProduct": (2, 1), "BatchNorm": (1, 1, 1)}


class StoredLayer(NamedTuple):
    name: str
    blobs: dict[int, StoredBlob]
    """By position. HDF5 leaves gaps where a layer borrows a shared parameter."""
    from_nvcaffe: bool = False
    may_omit_shared: bool = False
    type: str = ""
    """In today's spelling, or empty if the file does not say."""

    def implied_axes(self, position: int) -> int | None:
        return dict(enumerate(_AXES.get(self.type, ()))).get(position)


class Entry(NamedTuple):
    """One layer's place in the message."""

    span: wire.Span
    schema: Schema
    body: memoryview
    """The message that has the name and the blobs."""
    blobs: list[wire.Span]
    layer: StoredLayer
    """Without its blobs."""


def entries(net: memoryview) -> Iterator[Entry]:
    for span in wire.spans(net):
        if span.number == 1 and span.kind == wire.VARINT:
            raise FormatError("it starts with a number, not a name", help="is it a solverstate or a mean file?")
        if span.kind == wire.BYTES and span.number in (CURRENT.layers, V1.layers):
            yield _entry(span, span.payload, CURRENT if span.number == CURRENT.layers else V1)


def _entry(outer: wire.Span, body: memoryview, schema: Schema) -> Entry:
    name, kind, from_nvcaffe, blobs = "", "", False, []
    for span in wire.spans(body):
        if span.kind == wire.VARINT:
            from_nvcaffe |= span.number == _NVCAFFE_FORWARD_TYPE
            if schema is V1 and span.number == V1.type:
                kind = upgrade.TYPE_OF_V1.get(wire.read_varint(span.payload, 0)[0], "")
        elif span.kind != wire.BYTES:
            continue
        elif schema is V1 and span.number == V0_LAYER:
            return _entry(outer, span.payload, V0)
        elif span.number == schema.name:
            name = str(span.payload, "utf-8", "replace")
        elif span.number == schema.type:
            kind = str(span.payload, "utf-8", "replace")
            kind = upgrade.TYPE_OF_V0.get(kind, kind) if schema is V0 else kind
        elif span.number == schema.blobs:
            blobs.append(span)
        elif span.number == DEFINITION and schema is not CURRENT:
            current = _entry(outer, span.payload, CURRENT).layer
            kind, from_nvcaffe = current.type, current.from_nvcaffe
    return Entry(outer, schema, body, blobs, StoredLayer(name, {}, from_nvcaffe, type=kind))


def without_layers(net: memoryview) -> bytes:
    return b"".join(wire.edit(net, {CURRENT.layers: [], V1.layers: []}))


def read(net: memoryview) -> list[StoredLayer]:
    """The arrays are views of the message."""
    return [
        entry.layer._replace(blobs={at: blobproto.decode(span.payload) for at, span in enumerate(entry.blobs)})
        for entry in entries(net)
    ]


def with_entries(net: memoryview, fields: Sequence[tuple[Entry, wire.Pieces]]) -> wire.Pieces:
    """The net with another field in the place of each layer."""
    numbers = {entry.span.number for entry, _ in fields}
    return wire.edit(net, {number: [new for x, new in fields if x.span.number == number] for number in numbers})


def rewrite(
    net: memoryview, layers: Sequence[StoredLayer], held: Sequence[StoredLayer] | None = None, *, hollow: bool = False
) -> wire.Pieces:
    """Store the layers' blobs in a message that holds `held`, changing only what differs.

    A `hollow` message lacks the values, and says all else about the net.
    """
    fields: list[tuple[Entry, wire.Pieces]] = []
    for index, (entry, layer) in enumerate(zip(entries(net), layers, strict=True)):
        before = held[index].blobs if held else {}
        blobs = [_blob(entry, at, layer, before.get(at), hollow) for at in range(max(layer.blobs, default=-1) + 1)]
        changes = {entry.schema.blobs: blobs} if blobs or entry.blobs else {}
        if layer.type != entry.layer.type:
            changes |= type_field(entry.schema, layer.type)
        elif len(blobs) == len(entry.blobs) and all(x is before.get(at) for at, x in layer.blobs.items()):
            fields.append((entry, [entry.span.whole]))
            continue
        body = wire.edit(entry.body, changes)
        if entry.schema is V0:
            body = wire.edit(entry.span.payload, {V0_LAYER: [wire.nested(V0_LAYER, *body)]})
        fields.append((entry, wire.nested(entry.span.number, *body)))
    return with_entries(net, fields)


def _blob(entry: Entry, at: int, layer: StoredLayer, held: StoredBlob | None, hollow: bool) -> wire.Pieces:
    if at not in layer.blobs:
        return wire.nested(entry.schema.blobs)
    if layer.blobs[at] is held:
        return [entry.blobs[at].whole]
    message = entry.blobs[at].payload if at < len(entry.blobs) else memoryview(b"")
    return wire.nested(entry.schema.blobs, *blobproto.rewrite(layer.blobs[at], message, held, hollow=hollow))


def type_field(schema: Schema, kind: str) -> dict[int, list[wire.Pieces]]:
    """Nothing if the schema lacks the type. Caffe aborts on an unknown one, and loads a layer that has none."""
    if schema is V1:
        return {V1.type: [wire.integer(V1.type, _V1_TYPES[kind])]} if kind in _V1_TYPES else {}
    name = _V0_TYPES.get(kind) if schema is V0 else kind
    return {schema.type: [wire.nested(schema.type, name.encode())]} if name else {}


def layer_field(schema: Schema, body: wire.Pieces) -> wire.Pieces:
    return wire.nested(schema.layers, *(wire.nested(V0_LAYER, *body) if schema is V0 else body))
