"""BlobProto, in all its encodings, to and from arrays."""

import math
from typing import NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from caffepy.blob import Shape
from caffepy.errors import FormatError
from caffepy.formats import files, reals, wire
from caffepy.formats.reals import Reals
from caffepy.schema import messages as pb


class _Fields(NamedTuple):
    """The numbers under which values may lie. Of those that hold any, the first counts."""

    double: int
    single: int
    raw: int
    raw_type: int


_DATA, _DIFF = _Fields(8, 5, 12, 10), _Fields(9, 6, 13, 11)
_PAYLOADS = {*_DATA[:3], *_DIFF[:3]}
_RAW_TYPES: dict[int, str] = {pb.DOUBLE: "<f8", pb.FLOAT: "<f4", pb.FLOAT16: "<f2"}
_LEGACY_AXES = {1: "num", 2: "channels", 3: "height", 4: "width"}
_EMPTY = memoryview(b"")
_SHAPE = 7
_REAL_AXES = 31000
"""caffepy's own field, which other readers skip."""


class StoredBlob(NamedTuple):
    data: Reals
    diff: Reals | None = None
    legacy: bool = False
    """Whether the shape is stored as num, channels, height and width."""
    raw: bool = False
    """Whether the values are stored as `raw_data`. float16 always is."""
    axes: int | None = None
    """How many of a legacy shape's four axes are real, if the file says."""

    def fits(self, shape: Shape) -> bool:
        return self.data.shape == (four_axes(shape) if self.legacy else shape)

    def reshaped(self, shape: Shape) -> "StoredBlob":
        if shape == self.data.shape:
            return self
        return self._replace(
            data=self.data.reshape(shape), diff=None if self.diff is None else self.diff.reshape(shape)
        )

    def as_legacy(self, implied_axes: int | None) -> "StoredBlob":
        """It notes its number of axes, unless a reader can tell without."""
        shape = self.data.shape
        if self.legacy or len(shape) > 4:
            return self
        evident = len(shape) == (4 if four_axes(shape)[0] != 1 else implied_axes)
        return self.reshaped(four_axes(shape))._replace(legacy=True, axes=None if evident else len(shape))

    def as_nd(self, implied_axes: int | None) -> "StoredBlob":
        """Without the 1s that pad a legacy shape. It stays as it is if nothing tells how many those are."""
        shape = self.data.shape
        if not self.legacy:
            return self
        for axes in (self.axes, implied_axes, 4 if shape[0] != 1 else None):
            if axes is not None and four_axes(shape[4 - axes :]) == shape:
                return self.reshaped(shape[4 - axes :])._replace(legacy=False, axes=None)
        return self


def four_axes(shape: Shape) -> Shape:
    return (1,) * (4 - len(shape)) + shape


class Parts(NamedTuple):
    """A BlobProto whose values have not been looked at."""

    header: pb.BlobProto
    payloads: dict[int, memoryview]
    shape: Shape
    legacy: bool
    axes: int | None

    @property
    def raw(self) -> bool:
        return self._holder(_DATA) == _DATA.raw

    def _holder(self, fields: _Fields) -> int | None:
        present = [number for number in fields[:3] if number in self.payloads]
        return min(present, key=lambda number: not self.payloads[number], default=None)

    def values(self, fields: _Fields) -> Reals | None:
        number = self._holder(fields)
        if number is None or (not self.payloads[number] and 0 not in self.shape):
            return None
        if number != fields.raw:
            return _array(self.payloads[number], "<f8" if number == fields.double else "<f4", self.shape)
        name = "raw_data_type" if fields is _DATA else "raw_diff_type"
        if getattr(self.header, name) not in _RAW_TYPES or name not in (x.name for x, _ in self.header.ListFields()):
            raise FormatError(f"a blob's {name} is not one of DOUBLE, FLOAT and FLOAT16")
        return _array(self.payloads[number], _RAW_TYPES[getattr(self.header, name)], self.shape)


def take_apart(buffer: memoryview) -> Parts:
    header, axes = bytearray(), None
    payloads: dict[int, memoryview] = {}
    for number, kind, payload, whole in wire.spans(buffer):
        if number == _DATA.single and kind == wire.VARINT:
            raise FormatError("its blobs have the five-axis layout of C3D 1.0, which caffepy does not read")
        if number == _REAL_AXES and kind == wire.VARINT:
            axes = min(payload[0], 4)
        elif number not in _PAYLOADS:
            header += whole
        elif kind == wire.BYTES and number not in payloads:
            payloads[number] = payload
        else:  # The values come one by one or in pieces: protobuf packs them.
            return take_apart(_serialised(_parse(buffer)))
    blob = _parse(header)
    legacy = any(field.number in _LEGACY_AXES for field, _ in blob.ListFields())
    shape = tuple(getattr(blob, axis) for axis in _LEGACY_AXES.values()) if legacy else tuple(blob.shape.dim)
    return Parts(blob, payloads, shape, legacy, axes if legacy else None)


def decode(buffer: memoryview) -> StoredBlob:
    """The arrays are views of the buffer."""
    parts = take_apart(buffer)
    data = parts.values(_DATA)
    if data is None:
        data = _array(_EMPTY, "<f4", parts.shape)
    return StoredBlob(data, parts.values(_DIFF), parts.legacy, parts.raw, parts.axes)


def _parse(buffer: memoryview | bytearray) -> pb.BlobProto:
    try:
        return pb.BlobProto.FromString(bytes(buffer))
    except DecodeError:
        raise FormatError("a blob is damaged") from None


def _array(payload: memoryview, dtype: str, shape: Shape) -> Reals:
    stored = len(payload) / np.dtype(dtype).itemsize
    if stored != math.prod(shape) or min(shape, default=0) < 0 or max(shape, default=0) >= 2**31 or len(shape) > 32:
        raise FormatError(f"a blob of shape {shape} holds {stored:.12g} values")
    return np.frombuffer(payload, dtype).reshape(shape)


def _serialised(blob: pb.BlobProto) -> memoryview:
    blob.DiscardUnknownFields()
    return memoryview(blob.SerializeToString())


def from_message(blob: pb.BlobProto) -> StoredBlob:
    return decode(_serialised(blob))


def _shape_fields(blob: StoredBlob) -> dict[int, list[wire.Pieces]]:
    new: dict[int, list[wire.Pieces]] = {number: [] for number in (*_LEGACY_AXES, _SHAPE, _REAL_AXES)}
    if not blob.legacy:
        return new | {_SHAPE: [wire.nested(_SHAPE, pb.BlobShape(dim=blob.data.shape).SerializeToString())]}
    numbers = dict(zip(_LEGACY_AXES, blob.data.shape, strict=True)) | {_REAL_AXES: blob.axes}
    return new | {number: [wire.integer(number, value)] for number, value in numbers.items() if value is not None}


def _value_fields(fields: _Fields, values: Reals | None, raw: bool, hollow: bool) -> dict[int, list[wire.Pieces]]:
    new: dict[int, list[wire.Pieces]] = {number: [] for number in fields}
    if values is None:
        return new
    number = fields.double if values.itemsize == 8 else fields.single
    if raw or values.itemsize == 2:
        number = fields.raw
        (code,) = (code for code, dtype in _RAW_TYPES.items() if np.dtype(dtype).itemsize == values.itemsize)
        new[fields.raw_type] = [wire.integer(fields.raw_type, code)]
    return new | {number: [wire.nested(number, b"" if hollow else reals.to_bytes(values))]}


def rewrite(
    blob: StoredBlob, message: memoryview = _EMPTY, held: StoredBlob | None = None, *, hollow: bool = False
) -> wire.Pieces:
    """Store a blob in a message that holds `held`, changing only what differs. `hollow` leaves the values out."""
    old = take_apart(message)
    same_shape = message and (old.shape, old.legacy, old.axes) == (blob.data.shape, blob.legacy, blob.axes)
    changes = {} if same_shape else _shape_fields(blob)
    for fields, name in ((_DATA, "data"), (_DIFF, "diff")):
        if held is None or held.raw != blob.raw or getattr(held, name) is not getattr(blob, name):
            changes |= _value_fields(fields, getattr(blob, name), blob.raw, hollow)
    return wire.edit(message, changes)


def encode(data: Reals, diff: Reals | None = None) -> wire.Pieces:
    """As BVLC Caffe does, in float32."""
    return rewrite(StoredBlob(np.asarray(data, np.float32), None if diff is None else np.asarray(diff, np.float32)))


def to_message(data: Reals, diff: Reals | None = None) -> pb.BlobProto:
    return pb.BlobProto.FromString(b"".join(encode(data, diff)))


def write_blob(path: files.PathLike, data: Reals) -> None:
    """With the old four-axis shape too, which scripts read from mean files."""
    legacy = pb.BlobProto(num=data.shape[0], channels=data.shape[1], height=data.shape[2], width=data.shape[3])
    files.write(path, legacy.SerializeToString(), *encode(data))


def read_stored(path: files.PathLike) -> tuple[StoredBlob, memoryview]:
    """A file of one blob, such as mean.binaryproto, and its bytes."""
    files.check_message_size(path, files.size_of(path), "read", "a .npy file holds an array of any size")
    content = files.read(path)
    try:
        return decode(content), content
    except FormatError as error:
        raise FormatError(f"{path} is not a binaryproto file: {error.message}") from None


def read_blob(path: files.PathLike) -> Reals:
    return read_stored(path)[0].data
