"""Prototxts as OpenCV reads them: it keeps the fields that its schema lacks, for custom layers."""

from typing import NamedTuple

from google.protobuf.message import Message

from caffepy.formats.prototxt import Prototxt

_OPENERS, _CLOSERS = ("{", "<", "["), ("}", ">", "]")


class Stray(NamedTuple):
    name: str
    text: str
    token: int


class LenientPrototxt(Prototxt):
    def __init__(self, text: str, path: str, message: Message) -> None:
        self.strays: list[Stray] = []
        """The unknown fields that have a plain value, however deep in unknown blocks they are."""
        super().__init__(text, path, message)

    def _unknown_field(self, message: Message, at: int) -> None:
        name = self._tokens[at]
        # A layer inside a layer means a missing brace.
        if not name.isidentifier() or name in ("layer", "layers") or self._tokens[at + 1] not in (":", "{", "<"):
            super()._unknown_field(message, at)
        depth = 0
        while True:
            self._skip(":")
            token, after = self._next(), self._tokens[self._at]
            if not token or (not depth and token in _CLOSERS):
                self._expected(f"the rest of {self._tokens[at]}", self._at - 1)
            if token in _OPENERS or token in _CLOSERS:
                depth += 1 if token in _OPENERS else -1
            elif depth and after in (":", "{", "<"):
                name = token
            elif token not in (",", ";"):
                token += self._next() if token == "-" else ""
                self.strays.append(Stray(name, token[1:-1] if token[0] in "\"'" else token, at))
            if not depth:
                break
        if self._tokens[self._at] in (",", ";"):
            self._at += 1
