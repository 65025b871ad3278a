"""Batches of Datum records from a database."""

import io

import numpy as np
from google.protobuf.message import DecodeError

from caffepy.data.batches import AUGMENTATION, Batch, in_parallel, skipped
from caffepy.data.databases import Cursor, Database
from caffepy.data.sizes import check_batch
from caffepy.data.transformer import Planes, Transformer
from caffepy.errors import FormatError
from caffepy.formats import paths
from caffepy.schema import messages as pb


def record_name(database: Database, key: bytes) -> str:
    return f'the record "{key.decode(errors="replace")}" of {database.path.name}'


def parse_datum(content: bytes, name: str) -> pb.Datum:
    try:
        return pb.Datum.FromString(content)
    except DecodeError:
        raise FormatError(f"{name} is not a Datum") from None


def datum_planes(datum: pb.Datum, name: str, mode: str | None = None) -> Planes:
    """An encoded picture keeps its own channels unless a mode, "L" or "RGB", is given."""
    if datum.encoded:
        from caffepy.data.pictures import bgr_planes, decode_picture

        return bgr_planes(decode_picture(io.BytesIO(datum.data), name, mode))
    content, shape = datum.data, (datum.channels, datum.height, datum.width)
    values = np.frombuffer(content, np.uint8) if content else np.array(datum.float_data, np.float32)
    if min(shape) < 1 or values.size != shape[0] * shape[1] * shape[2]:
        raise FormatError(f"{name} has shape {shape}, but holds {values.size} values")
    return values.reshape(shape)


class Records:
    def __init__(self, options: pb.DataParameter, transformer: Transformer, folders: paths.Folders = ()) -> None:
        self._options = options
        self._transformer = transformer
        self._database = Database.open(paths.find(options.source, folders), options.DB.Name(options.backend))
        self._cursor = Cursor(self._database)
        forced = transformer.options
        self._mode = "L" if forced.force_gray else "RGB" if forced.force_color or options.force_encoded_color else None
        self._checked = False

    def _check_size(self, number: int) -> None:
        ((key, content),) = Cursor(self._database).read(number, 1)
        name = record_name(self._database, key)
        first = datum_planes(parse_datum(content, name), name, self._mode)
        check_batch(self._options.batch_size, self._transformer.shape_of(first.shape))
        self._checked = True

    def __call__(self, seed: int, number: int) -> Batch:
        size = self._options.batch_size
        first = skipped(seed, self._options.rand_skip) + number * size
        if not self._checked:
            self._check_size(first)
        records = self._cursor.read(first, size)
        names = [record_name(self._database, key) for key, _ in records]
        datums = [parse_datum(content, name) for (_, content), name in zip(records, names, strict=True)]

        def planes(at: int) -> Planes:
            return datum_planes(datums[at], names[at], self._mode)

        samples = in_parallel(planes, range(size)) if datums[0].encoded else [*map(planes, range(size))]
        labels = np.array([datum.label for datum in datums], np.float32)
        return Batch([self._transformer(samples, names, [seed, AUGMENTATION, number]), labels], names)
