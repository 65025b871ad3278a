"""LMDB and LevelDB, read in key order and round and round."""

import os
import shutil
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

from caffepy import locks
from caffepy.errors import FileError
from caffepy.formats.files import partial_name

Record = tuple[bytes, bytes]
_MOST_MAPPED = 2**24
_RECORDS_PER_COMMIT = 1000


def _plyvel() -> Any:
    try:
        import plyvel
    except ImportError:
        raise FileError("LevelDB needs the plyvel package", help="pip install plyvel, or use backend: LMDB") from None
    return plyvel


@contextmanager
def _failing_as(action: str, path: Path, library: Any) -> Iterator[None]:
    try:
        yield
    except (library.Error, OSError) as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        help = "close your own handle on it first" if "already" in reason else ""
        raise FileError(f"cannot {action} the database {path}: {reason}", help=help) from None


class Database:
    """Both libraries allow a process one handle on each, so readers share it."""

    _open: ClassVar["weakref.WeakValueDictionary[Path, Database]"] = weakref.WeakValueDictionary()

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = locks.new()

    @staticmethod
    def open(source: str | Path, backend: str | None = None) -> "Database":
        path = Path(source)
        if not os.path.exists(path):
            raise FileError(f"cannot read the database {path}: No such directory")
        found = "LMDB" if (path / "data.mdb").is_file() else "LEVELDB" if (path / "CURRENT").is_file() else None
        if found is None:
            raise FileError(f"{path} is neither an LMDB nor a LevelDB folder")
        if found != (backend or found):
            raise FileError(f"{path} is not a {backend} database", help=f"set backend: {found}")
        database = Database._open.get(path.resolve()) or (_Lmdb if found == "LMDB" else _LevelDb)(path.resolve())
        return Database._open.setdefault(path.resolve(), database)

    def read(self, start: bytes, count: int, values: bool = True) -> list[Record]:
        """Up to `count` records, from the first whose key is at least `start`."""
        raise NotImplementedError

    def __iter__(self) -> Iterator[Record]:
        start = b""
        while records := self.read(start, 256):
            yield from records
            start = records[-1][0] + b"\0"

    def count(self) -> int:
        total, start = 0, b""
        while records := self.read(start, 2**14, values=False):
            total, start = total + len(records), records[-1][0] + b"\0"
        return total


class _Lmdb(Database):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._environment: Any = None
        self._mapped = 0

    def read(self, start: bytes, count: int, values: bool = True) -> list[Record]:
        import lmdb

        with self._lock, _failing_as("read", self.path, lmdb):
            if self._environment is None or self._mapped > _MOST_MAPPED:
                self._reopen(lmdb)
            with self._environment.begin() as transaction:
                cursor = transaction.cursor()
                items = islice(cursor.iternext(values=values), count) if cursor.set_range(start) else ()
                records = list(items) if values else [(key, b"") for key in items]
            self._mapped += sum([len(value) + 256 for _, value in records])
            return records

    def _reopen(self, lmdb: Any) -> None:
        """Pages that were read count as the process's memory until they are unmapped."""
        if self._environment is not None:
            self._environment.close()
        self._environment, self._mapped = None, 0
        environment = lmdb.open(str(self.path), readonly=True, lock=False)
        # Reading a page that the file lacks would kill the process.
        if (self.path / "data.mdb").stat().st_size <= environment.info()["last_pgno"] * environment.stat()["psize"]:
            environment.close()
            raise FileError(f"the database {self.path} is truncated")
        self._environment = environment


class _LevelDb(Database):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with _failing_as("read", path, _plyvel()):
            # Opening writes new files into the folder, and the library would follow a link that has such a name.
            for link in filter(Path.is_symlink, path.iterdir()):
                help = "copy the folder with `cp -rL`, if you trust it"
                raise FileError(f"{link} is a link, through which LevelDB could overwrite another file", help=help)
            self._handle = _plyvel().DB(str(path), max_open_files=74)  # The fewest; it maps each one.

    def read(self, start: bytes, count: int, values: bool = True) -> list[Record]:
        with (
            self._lock,
            _failing_as("read", self.path, _plyvel()),
            self._handle.iterator(start=start, fill_cache=False) as items,
        ):
            return [(key, value if values else b"") for key, value in islice(items, count)]


_NEAR = 2**17
"""Up to so many records ahead, a cursor walks on rather than start again."""


class Cursor:
    """Records by their running number, which goes on past the end. Reading in order costs no search."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._number = 0
        self._key = b""

    def read(self, number: int, count: int) -> list[Record]:
        if number != self._number:
            left = number - self._number  # Other ranks read the records in between.
            if self._number < 0 or not 0 < left <= _NEAR:
                self._key, left = b"", number % max(1, self._database.count())
            self._number = -1
            while left:
                left -= len(self._take(min(left, 2**14), values=False))
        self._number = -1
        records = self._take(count, values=True)
        self._number = number + count
        return records

    def _take(self, count: int, values: bool) -> list[Record]:
        records: list[Record] = []
        while len(records) < count:
            part = self._database.read(self._key, count - len(records), values)
            if not part and not self._key:
                raise FileError(f"the database {self._database.path} is empty")
            records += part
            self._key = part[-1][0] + b"\0" if part else b""
        return records


def _write_lmdb(folder: Path, records: Iterator[Record]) -> None:
    import lmdb

    with _failing_as("write", folder, lmdb), lmdb.open(str(folder), sync=False) as environment:
        while part := list(islice(records, _RECORDS_PER_COMMIT)):
            used = (environment.info()["last_pgno"] + 64) * environment.stat()["psize"]
            environment.set_mapsize(used + sum(2 * len(value) + 2**14 for _, value in part))
            with environment.begin(write=True) as transaction:
                transaction.cursor().putmulti(part)
        environment.sync(True)


def _write_leveldb(folder: Path, records: Iterator[Record]) -> None:
    with _failing_as("write", folder, _plyvel()), _plyvel().DB(str(folder), create_if_missing=True) as database:
        while part := list(islice(records, _RECORDS_PER_COMMIT)):
            with database.write_batch(sync=True) as batch:
                for key, value in part:
                    batch.put(key, value)


def write_database(path: Path, backend: str, records: Iterable[Record]) -> None:
    """It appears only once it is whole, and never replaces anything."""
    if os.path.lexists(path):
        raise FileError(f"{path} already exists", help="remove it first, or choose another name")
    partial = partial_name(path)
    try:
        partial.mkdir()
        (_write_lmdb if backend == "LMDB" else _write_leveldb)(partial, iter(records))
        partial.rename(path)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)
