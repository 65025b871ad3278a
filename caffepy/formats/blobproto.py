"""BlobProto, in all its encodings, to and from arrays."""

import math
from typing import NamedTuple

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from caffepy.blob import Shape
from caffepy.errors import FormatError
from caffepy.formats import files, wire
from caffepy.schema import messages as pb

Reals = NDArray[np.floating]

_DATA, _DIFF, _DOUBLE_DATA, _DOUBLE_DIFF, _RAW_DATA, _RAW_DIFF = _PAYLOADS = 5, 6, 8, 9, 12, 13
_RAW_TYPES: dict[int, str] = {pb.DOUBLE: "<f8", pb.FLOAT: "<f4", pb.FLOAT16: "<f2"}
_LEGACY_AXES = ("num", "channels", "height", "width")


class StoredBlob(NamedTuple):
    data: Reals
    diff: Reals | None = None
    legacy: bool = False
    """Whether the shape was stored as num, channels, height and width."""

    def fits(self, shape: Shape) -> bool:
        return self.data.shape == ((1,) * (4 - len(shape)) + shape if self.legacy else shape)


def decode(buffer: memoryview) -> StoredBlob:
    """The arrays are views of the buffer."""
    header = bytearray()
    payloads: dict[int, memoryview] = {}
    for number, kind, payload in wire.fields(buffer):
        if number == _DATA and kind == wire.VARINT:
            raise FormatError("its blobs have the five-axis layout of C3D 1.0, which caffepy does not read")
        if number not in _PAYLOADS:
            header += wire.field(number, kind, payload)
        elif kind == wire.BYTES and number not in payloads:
            payloads[number] = payload
        else:  # The values come one by one or in pieces: protobuf packs them.
            return from_message(_parse(buffer))
    blob = _parse(header)
    legacy = any(map(blob.HasField, _LEGACY_AXES))
    shape = tuple(getattr(blob, axis) for axis in _LEGACY_AXES) if legacy else tuple(blob.shape.dim)

    def values(double: int, single: int, raw: int, raw_type: str) -> Reals | None:
        if payloads.get(double):
            return _array(payloads[double], "<f8", shape)
        if payloads.get(single):
            return _array(payloads[single], "<f4", shape)
        if not payloads.get(raw):
            return None
        if not blob.HasField(raw_type) or getattr(blob, raw_type) not in _RAW_TYPES:
            raise FormatError(f"a blob's {raw_type} is not one of DOUBLE, FLOAT and FLOAT16")
        return _array(payloads[raw], _RAW_TYPES[getattr(blob, raw_type)], shape)

    data = values(_DOUBLE_DATA, _DATA, _RAW_DATA, "raw_data_type")
    diff = values(_DOUBLE_DIFF, _DIFF, _RAW_DIFF, "raw_diff_type")
    return StoredBlob(_array(memoryview(b""), "<f4", shape) if data is None else data, diff, legacy)


def _parse(buffer: memoryview | bytearray) -> pb.BlobProto:
    try:
        return pb.BlobProto.FromString(bytes(buffer))
    except DecodeError:
        raise FormatError("a blob is damaged") from None


def _array(payload: memoryview, dtype: str, shape: Shape) -> Reals:
    stored = len(payload) / np.dtype(dtype).itemsize
    if stored != math.prod(shape) or min(shape, default=0) < 0 or len(shape) > 32:
        raise FormatError(f"a blob of shape {shape} holds {stored:.12g} values")
    return np.frombuffer(payload, dtype).reshape(shape)


def from_message(blob: pb.BlobProto) -> StoredBlob:
    blob.DiscardUnknownFields()
    return decode(memoryview(blob.SerializeToString()))


def encode(data: Reals, diff: Reals | None = None) -> list[bytes | memoryview]:
    pieces: list[bytes | memoryview] = []
    for number, values in ((_DATA, data), (_DIFF, diff)):
        if values is not None:
            pieces += wire.nested(number, np.ascontiguousarray(values, "<f4").reshape(-1).view(np.uint8).data)
    return [*pieces, pb.BlobProto(shape=pb.BlobShape(dim=data.shape)).SerializeToString()]


def write_blob(path: files.PathLike, data: Reals) -> None:
    """With the old four-axis shape too, which scripts read from mean files."""
    legacy = pb.BlobProto(num=data.shape[0], channels=data.shape[1], height=data.shape[2], width=data.shape[3])
    with files.write_atomically(path) as file:
        file.writelines([legacy.SerializeToString(), *encode(data)])


def read_blob(path: files.PathLike) -> Reals:
    """A file of one blob, such as mean.binaryproto."""
    content = files.read(path)
    try:
        return decode(content).data
    except FormatError as error:
        raise FormatError(f"{path} is not a binaryproto file: {error.message}") from None
