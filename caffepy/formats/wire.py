"""protobuf's binary encoding, one field at a time and without copying.

Weights cannot be decoded with a schema, because forks reuse each other's field numbers.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from caffepy.errors import FormatError

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5

Pieces = list[bytes | memoryview]


class Span(NamedTuple):
    number: int
    kind: int
    payload: memoryview
    whole: memoryview
    """With its key and length, as the file spells them."""


def read_varint(buffer: memoryview, at: int) -> tuple[int, int]:
    if at < len(buffer) and buffer[at] < 0x80:
        return buffer[at], at + 1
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
    return (span[:3] for span in spans(buffer))


def spans(buffer: memoryview) -> Iterator[Span]:
    at = 0
    while at < len(buffer):
        start = at
        key, at = read_varint(buffer, at)
        number, kind = key >> 3, key & 7
        if not number or kind not in (VARINT, FIXED64, BYTES, FIXED32):
            raise FormatError("it holds bytes that are not protobuf")
        if kind == VARINT:
            size = read_varint(buffer, at)[1] - at
        elif kind == BYTES:
            size, at = read_varint(buffer, at)
        else:
            size = 8 if kind == FIXED64 else 4
        if at + size > len(buffer):
            raise FormatError(f"it ends {at + size - len(buffer)} bytes too early")
        yield Span(number, kind, buffer[at : at + size], buffer[start : at + size])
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


def integer(number: int, value: int) -> Pieces:
    return [varint(number << 3 | VARINT) + varint(value)]


def nested(number: int, *pieces: bytes | memoryview) -> Pieces:
    """The pieces of a length-delimited field, given those of its payload."""
    return [varint(number << 3 | BYTES) + varint(sum(map(len, pieces))), *pieces]


def joined(pieces: Pieces) -> memoryview:
    return memoryview(b"".join(pieces))


def edit(message: memoryview, changes: Mapping[int, Sequence[Pieces]]) -> Pieces:
    """The message with the fields of some numbers replaced, one for one, and all its other bytes as they were.

    Further fields follow the last of their number. A new number goes where protobuf would put it.
    """
    found = list(spans(message))
    last = {span.number: span for span in found}
    waiting = {number: deque(new) for number, new in changes.items()}
    absent = deque(sorted(changes.keys() - last.keys()))
    edited: list[Pieces] = []
    for span in found:
        while absent and absent[0] < span.number:
            edited += waiting[absent.popleft()]
        if span.number not in changes:
            edited.append([span.whole])
        elif span is last[span.number]:
            edited += waiting[span.number]
        elif waiting[span.number]:
            edited.append(waiting[span.number].popleft())
    edited += (new for number in absent for new in waiting[number])
    return [piece for pieces in edited for piece in pieces]
