"""Paths that are written in files. They start at the working directory as in Caffe, or else at the file's folder."""

import os
from collections.abc import Iterable

from caffepy.errors import FileError
from caffepy.formats.files import to_bytes

Folders = tuple[str, ...]
"""Where to look after the working directory."""


def folders_of(*files: str) -> Folders:
    """A pipe, or a text that came from no file, has none."""
    return tuple(os.path.dirname(file) for file in files if os.path.isfile(file))


def as_path(text: str) -> str:
    """As in Caffe, the bytes in the file are the name on disk, whatever the locale."""
    return os.fsdecode(to_bytes(text))


def as_text(path: str) -> str:
    """For a field of a message."""
    return os.fsencode(path).decode(errors="replace")


def places(name: str, folders: Folders) -> list[str]:
    return [os.path.join(folder, as_path(name)) for folder in ("", *folders)]


def tried(candidates: Iterable[str]) -> str:
    """For an error."""
    return "looked for " + " and for ".join(dict.fromkeys(map(os.path.abspath, candidates)))


def first_existing(candidates: Iterable[str]) -> str:
    missing = []
    for path in candidates:
        try:
            os.stat(path)
            return path
        except (OSError, ValueError) as error:
            missing.append((path, getattr(error, "strerror", error)))
    (name, reason), searched = missing[0], [path for path, _ in missing]
    raise FileError(f"cannot read {name}: {reason}", help="" if os.path.isabs(name) else tried(searched))


def find(name: str, folders: Folders, field: str = "source") -> str:
    if not name:
        raise FileError(f"{field} names no file")
    return first_existing(places(name, folders))
