"""Every exception that caffepy raises on purpose."""

from typing import NamedTuple

_WIDEST_EXCERPT = 120

FORK_OPTION = "is an option of a fork of Caffe, which caffepy does not run yet"


class Place(NamedTuple):
    """A stretch of one line of a user's file. Lines and columns count from 1."""

    path: str
    line: int
    column: int
    length: int
    text: str

    def __str__(self) -> str:
        gutter = " " * len(str(self.line))
        skipped = max(0, self.column - _WIDEST_EXCERPT + 40)
        excerpt = self.text[skipped : skipped + _WIDEST_EXCERPT].replace("\t", " ")
        marker = " " * (self.column - 1 - skipped) + "^" * self.length
        return (
            f"{gutter}--> {self.path}:{self.line}:{self.column}\n"
            f"{gutter} |\n"
            f"{self.line} | {excerpt}\n"
            f"{gutter} | {marker[:_WIDEST_EXCERPT]}"
        )


class Error(RuntimeError):
    """The base class. It is a RuntimeError because pycaffe scripts catch that."""

    def __init__(self, message: str, *, place: Place | None = None, help: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.place = place
        self.help = help

    def __str__(self) -> str:
        parts = [self.message, self.place, self.help and f"help: {self.help}"]
        return "\n".join(str(part) for part in parts if part)


class FileError(Error):
    """A file cannot be read or written."""


class FormatError(Error):
    """A file is damaged, or is not the kind of file that was asked for."""


class NetError(Error):
    """The net's definition is wrong, or does not fit its input."""


class FieldError(NetError):
    """One field of a layer is at fault. The net adds the file, the line and the layer's name."""

    def __init__(self, field: str, message: str, *, value: str | None = None, help: str = "") -> None:
        super().__init__(f"{field} {message}", help=help)
        self.field = field
        self.value = value
        """Tells the field from others of its name."""

    def __reduce__(self) -> tuple[object, ...]:
        return FieldError, (self.field, ""), self.__dict__


class ShapeError(NetError):
    """Shapes do not fit together."""


class WeightsError(Error):
    """Stored weights do not fit the net."""


class InputError(Error, ValueError):
    """An argument, a setting or the data given to a net is wrong."""


class IndexRangeError(InputError):
    """A label or an id is out of range."""

    layer = ""
    place_in_batch = 0.0
    """From 0 up to 1."""


class TrainingError(Error):
    """The loss or the weights are no longer finite."""


class LimitError(Error):
    """A file or a net is beyond one of the stated limits, or cannot fit in memory."""


class DeviceError(Error):
    """A GPU is missing, lacks a library, has run out of memory or has failed."""


def suggestion(word: str, known: "list[str] | tuple[str, ...]") -> str:
    """A help line that names the nearest known word, or nothing if none is near."""
    import difflib

    by_lower_case = {name.lower(): name for name in known}
    near = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.75)
    return f'did you mean "{by_lower_case[near[0]]}"?' if near else ""
