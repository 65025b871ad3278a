"""Batches of rows from a list of HDF5 files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import h5py
import numpy as np

from caffepy import limits
from caffepy.blob import Floats
from caffepy.data.batches import Batch, shuffled
from caffepy.data.sizes import check_batch
from caffepy.errors import Error, FileError, FormatError
from caffepy.formats import paths
from caffepy.formats.files import read_text
from caffepy.schema import messages as pb

_LARGEST_HELD = 2**24  # Values. A larger file is read a batch at a time.


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except (OSError, RuntimeError, KeyError, ValueError, TypeError) as error:
        raise FileError(f"cannot read {path}: {error}") from None


def _rows(dataset: Any, rows: Sequence[int]) -> Floats:
    if isinstance(dataset, np.ndarray):
        return dataset[rows]
    if list(rows) == list(range(rows[0], rows[0] + len(rows))):
        return np.asarray(dataset[rows[0] : rows[0] + len(rows)], np.float32)
    return np.array([dataset[row] for row in rows], np.float32)


class Hdf5Rows:
    """Batches run on across files. Shuffling reorders the files, and the rows within each."""

    def __init__(self, options: pb.HDF5DataParameter, names: Sequence[str], folders: paths.Folders = ()) -> None:
        self._options = options
        self._names = names
        source = paths.find(options.source, folders)
        folders += paths.folders_of(source)
        listed = (line.strip() for line in read_text(source, exact=True).split("\n"))
        self._paths = [paths.find(name, folders) for name in listed if name]
        self._current: tuple[str, list[Any]] = ("", [])
        shapes = [[dataset.shape for dataset in self._open(path)] for path in self._paths]
        self._lengths = np.array([own[0][0] for own in shapes], np.int64)
        for path, own in zip(self._paths, shapes, strict=True):
            if own != [(own[0][0], *shape[1:]) for shape in shapes[0]]:
                raise FormatError(f"the datasets of {path} have shapes {own}, which differ in rows or from {shapes[0]}")
        if not self._lengths.sum():
            raise FormatError(f"the files that {options.source} lists hold no rows")
        for shape in shapes[0]:
            check_batch(options.batch_size, shape[1:])
        limits.require_memory(8 * options.shuffle * int(self._lengths.max()), "shuffling the rows of one file", help="")

    def _open(self, path: str) -> list[Any]:
        with _reading(path):
            file = h5py.File(path, "r")
            datasets = [file.get(name) for name in self._names]
            for name, dataset in zip(self._names, datasets, strict=True):
                if not isinstance(dataset, h5py.Dataset) or not dataset.shape or dataset.dtype.kind not in "biuf":
                    help = f"it holds {', '.join(map(str, file))}"
                    raise FormatError(f'{path} has no array of numbers named "{name}"', help=help)
        return datasets

    def _datasets(self, path: str) -> list[Any]:
        if self._current[0] != path:
            datasets = self._open(path)
            if sum(dataset.size for dataset in datasets) <= _LARGEST_HELD:
                with _reading(path):
                    datasets = [np.asarray(dataset[()], np.float32) for dataset in datasets]
            self._current = path, datasets
        return self._current[1]

    def __call__(self, seed: int, number: int) -> Batch:
        size, shuffle = self._options.batch_size, self._options.shuffle
        parts: list[list[Floats]] = []
        names: list[str] = []
        while len(names) < size:
            epoch, at = divmod(number * size + len(names), int(self._lengths.sum()))
            files = shuffled(len(self._paths), seed, epoch) if shuffle else np.arange(len(self._paths))
            ends = self._lengths[files].cumsum()
            turn = int(ends.searchsorted(at, "right"))
            path, length = self._paths[files[turn]], int(self._lengths[files[turn]])
            first = at - int(ends[turn]) + length
            order = shuffled(length, seed, epoch, turn + 1) if shuffle else range(length)
            rows = [*map(int, order[first : first + size - len(names)])]
            datasets = self._datasets(path)
            with _reading(path):
                parts.append([_rows(dataset, rows) for dataset in datasets])
            names += [f"row {row} of {path}" for row in rows]
        return Batch([np.concatenate(pieces) for pieces in zip(*parts, strict=True)], names)
