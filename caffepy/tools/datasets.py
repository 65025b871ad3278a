"""Making a database of pictures, and its mean."""

import io
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from caffepy.data.batches import in_parallel
from caffepy.data.databases import Database, Record
from caffepy.data.image_lists import Listed
from caffepy.data.pictures import read_planes
from caffepy.data.records import datum_planes, parse_datum, record_name
from caffepy.errors import Error, FileError, InputError
from caffepy.formats.blobproto import Reals
from caffepy.schema import messages as pb

_AT_ONCE = 64


def _datum(path: Path, label: int, grey: bool, size: tuple[int, int] | None, encoding: str | None) -> bytes:
    planes = read_planes(path, grey, size).astype(np.uint8)
    if not encoding:
        channels, height, width = planes.shape
        return pb.Datum(
            channels=channels, height=height, width=width, data=planes.tobytes(), label=label
        ).SerializeToString()
    content = io.BytesIO()
    Image.fromarray(planes[0] if grey else planes[::-1].transpose(1, 2, 0)).save(content, encoding, quality=95)
    return pb.Datum(data=content.getvalue(), label=label, encoded=True).SerializeToString()


def picture_records(
    root: Path,
    entries: Sequence[Listed],
    advance: Callable[[], None],
    on_error: Callable[[Error], None],
    *,
    grey: bool = False,
    size: tuple[int, int] | None = None,
    encoding: str | None = None,
) -> Iterator[Record]:
    """With the keys of Caffe's convert_imageset. A picture that cannot be read is reported and left out."""

    def attempt(entry: Listed) -> bytes | FileError:
        try:
            return _datum(entry.path(str(root)), entry.label, grey, size, encoding)
        except FileError as error:
            return error

    written = 0
    for first in range(0, len(entries), _AT_ONCE):
        for number, result in enumerate(in_parallel(attempt, entries[first : first + _AT_ONCE]), first):
            advance()
            if isinstance(result, FileError):
                on_error(result)
            else:
                written += 1
                yield f"{number:08}_{entries[number].name}".encode()[:511], result
        if not written:
            raise InputError(
                f"none of the first pictures could be read from {root}", help="the list's paths start there"
            )


def mean_picture(database: Database, advance: Callable[[], object]) -> Reals:
    """(1, channels, height, width)"""
    total, count = None, 0
    for count, (key, content) in enumerate(database, 1):  # noqa: B007 (it is the divisor)
        name = record_name(database, key)
        planes = datum_planes(parse_datum(content, name), name)
        total = np.zeros(planes.shape) if total is None else total
        if planes.shape != total.shape:
            help = "make the database with --size"
            raise InputError(f"{name} has shape {planes.shape}, but those before it have {total.shape}", help=help)
        total += planes
        advance()
    if total is None:
        raise FileError(f"the database {database.path} is empty")
    return total[None] / count
