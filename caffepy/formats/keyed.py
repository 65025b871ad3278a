"""Layers as named arrays, which is how HDF5, .npz and .safetensors hold them.

Blob 0 of the layer "conv1" is `conv1/0`, and its diff `conv1/0.diff`. A note beside the arrays has all else that the
caffemodel said, so that converting back gives the same bytes. Users edit the arrays, so those have the last word.
"""

import base64
import json
import re
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from caffepy.errors import FormatError
from caffepy.formats import blobproto, compact, netproto, nvcaffe, reals, wire
from caffepy.formats.blobproto import StoredBlob
from caffepy.formats.netproto import StoredLayer

Arrays = dict[str, NDArray[Any]]

NOTE = "__caffepy__"
DIFF = ".diff"
_VERSION = 1
_KEY = re.compile(r"(.*)/(0|[1-9][0-9]{0,4})", re.DOTALL)


class Contents(NamedTuple):
    net: memoryview
    """A hollow NetParameter."""
    layers: list[StoredLayer]
    compact: bool


def is_plain(name: str) -> bool:
    """Whether HDF5 and zip files can use it as a path."""
    parts = name.split("/")
    return not {"", ".", ".."} & {*parts} and not {"\0", "\\"} & {*name} and len(name) < 10_000


def prefixes(layers: Sequence[StoredLayer]) -> list[str | None]:
    """A layer's name, or a stand-in. Of layers that share a name the last keeps it, as it is the last that loads."""
    last = {layer.name: layer for layer in layers if layer.blobs}
    blobs = {f"{name}/{at}" for name, layer in last.items() for at in layer.blobs}
    folders = {name.partition("/")[0] for name in last}
    found: list[str | None] = []
    for index, layer in enumerate(layers):
        name, parts = layer.name, layer.name.split("/")
        inside_a_blob = any("/".join(parts[: count + 1]) in blobs for count in range(len(parts)))
        if layer is not last.get(name) or inside_a_blob or not is_plain(name):
            name = re.sub(r"\W", "_", name[:100]) + f"~{index}"
            while name in folders:
                name += "~"
        found.append(name if layer.blobs else None)
    return found


def named_arrays(layers: Sequence[StoredLayer]) -> Arrays:
    arrays = Arrays()
    for prefix, layer in zip(prefixes(layers), layers, strict=True):
        for at, blob in sorted(layer.blobs.items()):
            blob = blob.as_nd(layer.implied_axes(at))
            arrays[f"{prefix}/{at}"] = blob.data
            if blob.diff is not None:
                arrays[f"{prefix}/{at}{DIFF}"] = blob.diff
    return arrays


def needs_stand_in(layers: Sequence[StoredLayer]) -> list[str]:
    return [x.name for x, prefix in zip(layers, prefixes(layers), strict=True) if prefix not in (x.name, None)]


def flatten(contents: Contents) -> tuple[Arrays, str]:
    """The arrays and the note."""
    arrays = named_arrays([nvcaffe.with_true_weight(layer) for layer in contents.layers])
    note: dict[str, Any] = {"version": _VERSION, "prefixes": prefixes(contents.layers)}
    note["net"] = base64.b64encode(zlib.compress(contents.net)).decode()
    for prefix, layer in zip(note["prefixes"], contents.layers, strict=True):
        if nvcaffe.has_stale_weight(layer):
            note.setdefault("stale", {})[prefix] = reals.to_bytes(layer.blobs[nvcaffe.WEIGHT].data).hex()
    if contents.compact:
        arrays, note["compact"] = compact.pack(arrays)
    return arrays, json.dumps(note, separators=(",", ":"))


def gather(arrays: Arrays, text: str | None) -> Contents:
    """The inverse of `flatten`. Arrays from elsewhere come without a note."""
    note: dict[str, Any] = json.loads(text) if text else {"version": _VERSION, "prefixes": []}
    if note["version"] != _VERSION:
        raise FormatError(f"it has version {note['version']} of caffepy's layout", help="upgrade caffepy")
    if "compact" in note:
        arrays = compact.unpack(arrays, note["compact"])
    groups = _groups(arrays | _stale_weights(arrays, note))
    net = memoryview(zlib.decompress(base64.b64decode(note["net"])) if text else b"")
    fields: list[tuple[netproto.Entry, wire.Pieces]] = []
    layers, schema, claimed = [], netproto.CURRENT, set(note["prefixes"])
    for entry, prefix in zip(netproto.entries(net), note["prefixes"], strict=True):
        key = entry.layer.name if prefix is None and entry.layer.name not in claimed else prefix
        blobs, schema = groups.pop(key, {}), entry.schema
        removed = prefix is not None and not blobs
        fields.append((entry, [] if removed else [entry.span.whole]))
        if not removed:
            blobs = {at: _as_noted(blob, entry.blobs[at:]) for at, blob in blobs.items()}
            layers.append(entry.layer._replace(blobs=blobs, may_omit_shared=True))
    pieces = netproto.with_entries(net, fields)
    for name, blobs in groups.items():
        pieces += netproto.layer_field(schema, wire.nested(schema.name, name.encode()))
        layers.append(StoredLayer(name, blobs, may_omit_shared=True))
    return Contents(wire.joined(pieces), layers, "compact" in note)


def _stale_weights(arrays: Arrays, note: dict[str, Any]) -> Arrays:
    """Other readers skip the note, so the arrays have NVCaffe's BatchNorm as they need it."""
    found = Arrays()
    for prefix, digits in dict(note.get("stale", {})).items():
        one = arrays.get(key := f"{prefix}/{nvcaffe.WEIGHT}")
        if one is not None and 2 * one.nbytes == len(digits) and (one == 1).all():
            found[key] = np.frombuffer(bytes.fromhex(digits), one.dtype).reshape(one.shape)
    return found


def _groups(arrays: Arrays) -> dict[str, dict[int, StoredBlob]]:
    groups: dict[str, dict[int, StoredBlob]] = {}
    for key, array in arrays.items():
        match = _KEY.fullmatch(key.removesuffix(DIFF))
        if not match:
            raise FormatError(
                f'"{key}" does not name a blob', help='name each array by its layer and position, as in "conv1/0"'
            )
        if match[0] not in arrays or arrays[match[0]].shape != array.shape:
            raise FormatError(f'"{key}" is the diff of no array of its shape')
        if key == match[0]:
            diff = arrays.get(key + DIFF)
            blob = StoredBlob(_frozen(array), None if diff is None else _frozen(diff))
            groups.setdefault(match[1], {})[int(match[2])] = blob
    return {name: dict(sorted(blobs.items())) for name, blobs in groups.items()}


def _frozen(array: NDArray[Any]) -> reals.Reals:
    values = reals.from_numbers(array)
    values.flags.writeable = False
    return values


def _as_noted(blob: StoredBlob, messages: Sequence[wire.Span]) -> StoredBlob:
    if not messages:
        return blob
    noted = blobproto.take_apart(messages[0].payload)
    blob = blob._replace(raw=noted.raw)
    if noted.legacy and blobproto.four_axes(blob.data.shape) == noted.shape:
        return blob.reshaped(noted.shape)._replace(legacy=True, axes=noted.axes)
    return blob.as_legacy(None) if noted.legacy else blob
