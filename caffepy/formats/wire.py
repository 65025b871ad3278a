"""protobuf's binary encoding, one field at a time and without copying.

Weights cannot be decoded with a schema, because forks reuse each other's field numbers.
"""

from collections.abc import Iterator

from caffepy.errors import FormatError

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5


def _read_varint(buffer: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        if at == len(buffer):
            raise FormatError("it ends in the middle of a number")
        byte = buffer[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
    raise FormatError("a number has more than 64 bits")


def fields(buffer: memoryview) -> Iterator[tuple[int, int, memoryview]]:
    """The number, the wire type and the payload of each field of a message."""
    at = 0
    while at < len(buffer):
        key, at = _read_varint(buffer, at)
        number, kind = key >> 3, key & 7
        if not number or kind not in (VARINT, FIXED64, BYTES, FIXED32):
            raise FormatError("it holds bytes that are not protobuf")
        if kind == VARINT:
            size = _read_varint(buffer, at)[1] - at
        elif kind == BYTES:
            size, at = _read_varint(buffer, at)
        else:
            size = 8 if kind == FIXED64 else 4
        if at + size > len(buffer):
            raise FormatError(f"it ends {at + size - len(buffer)} bytes too early")
        yield number, kind, buffer[at : at + size]
        at += size


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def field(number: int, kind: int, payload: memoryview) -> bytes:
    """What `fields` took apart."""
    return varint(number << 3 | kind) + (varint(len(payload)) if kind == BYTES else b"") + payload


def nested(number: int, *pieces: bytes | memoryview) -> list[bytes | memoryview]:
    """The pieces of a length-delimited field, given those of its payload."""
    return [varint(number << 3 | BYTES) + varint(sum(map(len, pieces))), *pieces]
