"""Making databases of pictures and of features, and a database's mean."""

import io
import math
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image

from caffepy.blob import Floats, Shape
from caffepy.data.batches import in_parallel
from caffepy.data.databases import Database, Record, write_database
from caffepy.data.image_lists import Listed
from caffepy.data.pictures import Pixels, orientation, read_planes
from caffepy.data.records import datum_planes, parse_datum, record_name
from caffepy.errors import Error, FileError, InputError
from caffepy.formats import files
from caffepy.formats.reals import Reals
from caffepy.schema import messages as pb

_AT_ONCE = 64
_UNPACKED_FLOAT = np.dtype([("tag", np.uint8), ("value", "<f4")])
_FLOAT_DATA_TAG = 6 << 3 | 5
OWN_ENCODING = "own"
"""Each picture's own format. A file that needs no change is stored as it is."""


def _encoded(path: Path, planes: Pixels, encoding: str, resized: bool) -> bytes:
    if encoding == OWN_ENCODING:
        with Image.open(path) as file:
            encoding = file.format if file.format in ("JPEG", "BMP") else "PNG"
            upright = orientation(file) == 1
            plain = file.mode == ("L" if len(planes) == 1 else "RGB") and not file.has_transparency_data
            if upright and plain and not resized and file.format == encoding:
                return bytes(files.read(path))
    content = io.BytesIO()
    picture = Image.fromarray(planes[0] if len(planes) == 1 else planes[::-1].transpose(1, 2, 0))
    picture.save(content, encoding, quality=95)
    return content.getvalue()


def _datum(
    path: Path, label: int, grey: bool, size: tuple[int, int] | None, encoding: str | None
) -> tuple[bytes, Shape]:
    planes = read_planes(path, grey, size).astype(np.uint8, copy=False)
    datum = pb.Datum(label=label, encoded=bool(encoding))
    if encoding:
        datum.data = _encoded(path, planes, encoding, size is not None)
    else:
        (datum.channels, datum.height, datum.width), datum.data = planes.shape, planes.tobytes()
    return datum.SerializeToString(), planes.shape


def picture_records(
    root: Path | str,
    entries: Sequence[Listed],
    advance: Callable[[], None],
    on_error: Callable[[Error], None],
    *,
    grey: bool = False,
    size: tuple[int, int] | None = None,
    encoding: str | None = None,
    one_size: bool = False,
) -> Iterator[Record]:
    """With the keys of Caffe's convert_imageset. A picture that cannot be read is reported and left out."""

    def attempt(entry: Listed) -> tuple[bytes, Shape] | FileError:
        try:
            return _datum(entry.path(str(root)), entry.label, grey, size, encoding)
        except FileError as error:
            return error

    first_shape: Shape = ()
    for first in range(0, len(entries), _AT_ONCE):
        for number, result in enumerate(in_parallel(attempt, entries[first : first + _AT_ONCE]), first):
            advance()
            if isinstance(result, FileError):
                on_error(result)
                continue
            name, (content, shape) = entries[number].name, result
            first_shape = first_shape or shape
            if one_size and shape != first_shape:
                raise InputError(f"{name} has shape {shape}, but the pictures before it have {first_shape}")
            yield files.to_bytes(f"{number:08}_{name}")[:511], content
        if not first_shape:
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
            help = "resize the pictures when you make the database"
            raise InputError(f"{name} has shape {planes.shape}, but those before it have {total.shape}", help=help)
        total += planes
        advance()
    if total is None:
        raise FileError(f"the database {database.path} is empty")
    return total[None] / count


def _feature_datum(values: Floats) -> bytes:
    shape: list[int] = [*values.shape, 1, 1]
    header = pb.Datum(channels=shape[0], height=shape[1], width=math.prod(shape[2:]))
    fields = np.empty(values.size, _UNPACKED_FLOAT)  # protobuf would make a Python float of each.
    fields["tag"], fields["value"] = _FLOAT_DATA_TAG, values.ravel()
    return header.SerializeToString() + fields.tobytes()


def write_features(paths: Sequence[Path], backend: str, batches: Iterable[Sequence[Floats]]) -> list[int]:
    """Each batch has an array for each database, and each row of that is a record. Returns their counts."""
    for path in paths:
        if os.path.lexists(path) or paths.count(path) > 1:
            fault = "already exists" if os.path.lexists(path) else "is named twice"
            raise FileError(f"{path} {fault}", help="each blob needs a new database")
        files.check_writable(path)
    sizes: list[list[int]] = [[] for _ in paths]
    with ExitStack() as stack:
        spools = [stack.enter_context(tempfile.TemporaryFile(dir=path.parent)) for path in paths]
        for batch in batches:
            for spool, written, values in zip(spools, sizes, batch, strict=True):
                written += [spool.write(_feature_datum(row)) for row in np.atleast_1d(values)]
        for path, spool, written in zip(paths, spools, sizes, strict=True):
            spool.seek(0)
            write_database(path, backend, ((b"%010d" % at, spool.read(size)) for at, size in enumerate(written)))
    return list(map(len, sizes))
