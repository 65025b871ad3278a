"""Caffe's text format.

protobuf's `text_format` is not used: it cannot say where a field stands, it refuses `- 2.0`,
and it takes `1_0` for ten, which Caffe does not.
"""

import copy
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import cycle, islice
from typing import Any, NoReturn

from google.protobuf import text_encoding
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from caffepy.errors import FormatError, Place, suggestion
from caffepy.formats.files import to_bytes

_TOKEN = re.compile(
    r"""(?:\s+|\#[^\n]*)*+
    ( [A-Za-z_]\w* | \.?\d(?:[eE][+-]|[\w.])* | "(?:[^"\\\n]|\\.)*+" | '(?:[^'\\\n]|\\.)*+' | . | \Z )""",
    re.VERBOSE,
)
_INTEGER = re.compile(r"0[xX][0-9a-fA-F]{1,16}|0[0-7]{0,22}|[1-9][0-9]{0,19}")
_FLOAT = re.compile(r"(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]+)?(?=f?$)|(?:inf|infinity|nan)$", re.I)
_REST_OF_LINE = re.compile(r"[ \t]*[,;]?[ \t]*\n*")
_BOOLS = {"true": True, "True": True, "t": True, "1": True, "false": False, "False": False, "f": False, "0": False}
_CLOSERS = {"{": "}", "<": ">"}
_END = ""
_DEEPEST = 50
_LONG = 2**20


class Prototxt:
    """A text file parsed into `message`. It remembers enough to point at a field later."""

    def __init__(self, text: str, path: str, message: Message) -> None:
        self.path = path
        self.blocks: dict[str, list[range]] = {}
        """For each top-level field, the tokens of each of its values, starting with the field's name."""
        self.inner_blocks: dict[tuple[str, int], dict[str, list[range]]] = {}
        """Likewise for the fields inside a top-level field's first, second, ... value."""
        self.statements: dict[range, str] = {}
        """The tokens of each top-level field as it is written, so that a [list] is one, and its name."""
        self._outermost = ("", 0)
        self._text = text
        self._at = 0
        self._open: list[tuple[Any, int]] = []
        if len(text) > _LONG:
            copy.deepcopy(self)._try_start(type(message)())
        self._tokens: list[str] = [*_TOKEN.findall(text), _END, _END]
        self._fields(message, _END)

    def _try_start(self, scratch: Message) -> None:
        """A large file of the wrong kind fails at its start, and to split all of it into tokens would take long."""
        self._tokens = [match[1] for match in islice(_TOKEN.finditer(self._text), 4096)]
        with suppress(IndexError):
            self._fields(scratch, _END)

    def locate(self, block: range, field: str = "", value: str | None = None) -> Place:
        """Where a field of the block stands, with that value if one is given; else the block's name or start."""
        tokens = self._tokens
        for wanted, wanted_value in ((field, value), (field, None), ("name", None)):
            for at in block:
                if tokens[at] == wanted and tokens[at + 1] in (":", *_CLOSERS):
                    last = at + 2 if tokens[at + 1] == ":" else at
                    if wanted_value in (None, tokens[last].strip("\"'")):
                        return self._place(at, last)
        return self._place(block.start)

    def with_numbers(self, changes: Iterable[tuple[range, str, Sequence[int]]]) -> str:
        """The text, comments and all, with other numbers for some fields, each given with its block."""
        new = {
            at: str(number)
            for block, field, numbers in changes
            for at, number in zip(self._numbers_of(block, field), cycle(numbers), strict=False)
        }
        pieces, done = [], 0
        for at, match in enumerate(_TOKEN.finditer(self._text)):
            if at in new:
                pieces += [self._text[done : match.start(1)], new[at]]
                done = match.end(1)
        return "".join(pieces) + self._text[done:]

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        return [match.span(1) for match in _TOKEN.finditer(self._text)]

    def _stretch(self, block: range) -> slice:
        return slice(self._spans[block.start][0], self._spans[block.stop - 1][1])

    def text_of(self, block: range) -> str:
        return self._text[self._stretch(block)]

    def with_blocks(self, changes: Mapping[range, str]) -> str:
        """The text, with other text for some statements. One that becomes empty takes its line along."""
        pieces, done = [], 0
        for block in sorted(changes, key=lambda block: block.start):
            stretch = self._stretch(block)
            pieces += [self._text[done : stretch.start], changes[block]]
            rest = None if changes[block] else _REST_OF_LINE.match(self._text, stretch.stop)
            done = rest.end() if rest else stretch.stop
        return "".join(pieces) + self._text[done:]

    def _numbers_of(self, block: range, field: str) -> Iterator[int]:
        tokens = self._tokens
        for at in block:
            if tokens[at : at + 3] == [field, ":", "["]:
                yield from range(at + 3, tokens.index("]", at), 2)
            elif tokens[at : at + 2] == [field, ":"]:
                yield at + 2

    def _place(self, first: int, last: int | None = None) -> Place:
        spans = [match.span(1) for match in islice(_TOKEN.finditer(self._text), (last or first) + 1)]
        start, stop = spans[min(first, len(spans) - 1)][0], spans[-1][1]
        line_start = self._text.rfind("\n", 0, start) + 1
        line = self._text[line_start:].partition("\n")[0].rstrip()
        line = re.sub("[\udc80-\udcff]", "\ufffd", line)
        length = max(1, min(stop, line_start + len(line)) - start)
        return Place(self.path, self._text.count("\n", 0, start) + 1, start - line_start + 1, length, line)

    def _fail(self, message: str, at: int, help: str = "") -> NoReturn:
        names = [block.name for block, _ in self._open if "top" in block.DESCRIPTOR.fields_by_name and block.name]
        if self._tokens[at] == "$":
            help = "this file is a template: fill in its ${...} placeholders first"
        context = f'layer "{names[0]}": ' if names else ""
        raise FormatError(context + message, place=self._place(at), help=help)

    def _expected(self, what: str, at: int, help: str = "") -> NoReturn:
        token = self._tokens[at]
        self._fail(f"expected {what}, but found {f'`{token[:40]}`' if token else 'the end of the file'}", at, help)

    def _next(self) -> str:
        self._at += 1
        return self._tokens[self._at - 1]

    def _skip(self, token: str) -> bool:
        found = self._tokens[self._at] == token
        self._at += found
        return found

    def _fields(self, message: Any, closer: str) -> None:
        known = message.DESCRIPTOR.fields_by_name
        while (name := self._next()) != closer:
            start = self._at - 1
            if not name.isascii() or name not in known:  # protobuf cannot look up a surrogate.
                self._unknown_field(message, start)
                continue
            field = known[name]
            current = getattr(message, name)
            repeated = hasattr(current, "append")
            if not repeated and message.HasField(name):
                self._fail(f"{name} is given twice", start, "remove one of them")
            if not self._skip(":") and field.message_type is None:
                self._expected(f"`:` after {name}", self._at)
            if repeated and self._skip("["):
                while not self._skip("]"):
                    if self._tokens[self._at - 1] != "[" and not self._skip(","):
                        self._expected("`,` or `]`", self._at)
                    self._value(message, field, current, self._at)
            else:
                self._value(message, field, current if repeated else None, start)
            if not self._open:
                self.statements[range(start, self._at)] = name
            if self._tokens[self._at] in (",", ";"):
                self._at += 1

    def _unknown_field(self, message: Message, at: int) -> None:
        """A lenient subclass reads past the field instead."""
        name = self._tokens[at]
        if name == _END:
            self._fail("this block is never closed", self._open[-1][1], "add the `}`; the file may have been cut short")
        if not name.isidentifier():
            self._expected("a field name", at, "comments start with #" if name == "/" else "")
        help = suggestion(name, list(message.DESCRIPTOR.fields_by_name))
        if not help and name in ("layer", "layers"):
            help = "a `}` is missing above this line"
        if not help and name.endswith("_param"):
            help = "it may come from a fork of Caffe that caffepy does not know"
        self._fail(f'{message.DESCRIPTOR.name} has no field "{name}"', at, help)

    def _value(self, message: Any, field: FieldDescriptor, collection: Any, start: int) -> None:
        if not self._open:
            self._outermost = field.name, len(self.blocks.get(field.name, ()))
        if field.message_type is not None:
            self._block(getattr(message, field.name) if collection is None else collection.add(), field)
        else:
            at = self._at
            try:
                value = self._scalar(field)
                if collection is None:
                    setattr(message, field.name, value)
                else:
                    collection.append(value)
            except ValueError:
                self._fail(f"{field.name} cannot be {''.join(self._tokens[at : self._at])[:40]}", at)
        if len(self._open) < 2:
            blocks = self.inner_blocks.setdefault(self._outermost, {}) if self._open else self.blocks
            blocks.setdefault(field.name, []).append(range(start, self._at))

    def _block(self, message: Any, field: FieldDescriptor) -> None:
        closer = _CLOSERS.get(self._next())
        if closer is None:
            self._expected(f"`{{` after {field.name}", self._at - 1)
        if len(self._open) == _DEEPEST:
            self._fail(f"blocks are nested more than {_DEEPEST} deep", self._at - 1)
        message.SetInParent()
        self._open.append((message, self._at - 1))
        self._fields(message, closer)
        self._open.pop()

    def _scalar(self, field: FieldDescriptor) -> object:
        at, kind = self._at, field.cpp_type
        if kind == FieldDescriptor.CPPTYPE_STRING:
            return self._string(field)
        sign = -1 if self._skip("-") else 1
        token = self._next()
        if kind in (FieldDescriptor.CPPTYPE_FLOAT, FieldDescriptor.CPPTYPE_DOUBLE):
            number = _FLOAT.match(token)
            return sign * float(number[0]) if number else self._expected(f"a number for {field.name}", at)
        if kind == FieldDescriptor.CPPTYPE_BOOL:
            known = sign > 0 and token in _BOOLS
            return _BOOLS[token] if known else self._expected(f"true or false for {field.name}", at)
        if _INTEGER.fullmatch(token):
            return sign * int(token, 8 if token.isdigit() and token[0] == "0" else 0)
        if field.enum_type is None:
            self._expected(f"a whole number for {field.name}", at)
        names = list(field.enum_type.values_by_name)
        if token not in names or sign < 0:
            help = suggestion(token.strip("\"'"), names).replace('"', "")
            self._expected(f"one of {', '.join(names)}" if len(names) < 8 else f"a known {field.name}", at, help)
        return field.enum_type.values_by_name[token].number

    def _string(self, field: FieldDescriptor) -> str | bytes:
        pieces = []
        while len(token := self._tokens[self._at]) > 1 and token[0] in "\"'":
            self._at += 1
            piece = to_bytes(token[1:-1])
            pieces.append(text_encoding.CUnescape(piece.decode(errors="replace")) if "\\" in token else piece)
        if not pieces:
            help = f'write "{token}"' if token.isidentifier() else ""
            self._expected(f"text in straight quotes, on one line, for {field.name}", self._at, help)
        content = b"".join(pieces)
        return content if field.type == FieldDescriptor.TYPE_BYTES else content.decode(errors="replace")
