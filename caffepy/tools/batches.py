"""From the files that a user names to batches for a net."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import compress, count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from caffepy.blob import UNSHAPED, Shape
from caffepy.data.pictures import SUFFIXES as PICTURE_SUFFIXES
from caffepy.errors import Error, FileError, InputError, suggestion
from caffepy.tools import weights
from caffepy.tools.arrays import Array, read_npy, read_npz
from caffepy.tools.pictures import Preparation, Recipe


class Sample(NamedTuple):
    name: str
    picture: Path | None = None
    size: tuple[int, int] | None = None
    """The picture's width and height."""


class Batch(NamedTuple):
    inputs: dict[str, Array]
    samples: list[Sample]
    first: int = 0
    """The place of its first sample among all."""


class _Row(NamedTuple):
    number: int
    values: dict[str, Array]
    sample: Sample


def _pictures_in(folder: Path) -> list[Path]:
    try:
        found = [path for path in folder.iterdir() if path.suffix.lower() in PICTURE_SUFFIXES and path.name[0] != "."]
    except OSError as error:
        raise FileError(f"cannot read {folder}: {error.strerror}") from None
    if not found:
        raise InputError(f"the folder {folder} holds no pictures")
    return sorted(found)


def _with_batch_axis(array: Array, name: str, declared: Shape, path: Path) -> Array:
    if array.ndim == len(declared) - 1 and declared != UNSHAPED:
        grey_stack = len(declared) == 4 and declared[1] == 1 != len(array) and array.shape[1:] == declared[2:]
        array = array[:, None] if grey_stack else array[None]
    if declared != UNSHAPED and array.ndim != len(declared):
        raise InputError(f'the input "{name}" has shape {declared}, but {path} has {array.shape}')
    if len(declared) == 4 and array.shape[1] != declared[1] == array.shape[3]:
        help = "the net takes (batch, channels, height, width); transpose the array with (0, 3, 1, 2)"
        raise InputError(f'the input "{name}" has shape {declared}, but {path} has {array.shape}', help=help)
    if not array.size:
        raise InputError(f"{path} holds no values")
    return array


class Inputs:
    """What each input of a net is fed from: pictures, or the rows of arrays."""

    def __init__(self, arguments: Sequence[str], shapes: dict[str, Shape], recipe: Recipe, info: str = "") -> None:
        """`info` names Faster R-CNN's input for the picture's height, width and scale, which may be left out."""
        self._shapes = shapes
        self._pictures: dict[str, list[Path]] = {}
        self._arrays: dict[str, list[tuple[Path, Array]]] = {}
        for argument in arguments:
            self._add(argument)
        self.derived_info = info if self._pictures and info not in self._arrays else ""
        shapes = {name: shape for name, shape in shapes.items() if name != self.derived_info}
        for name in shapes:
            if (name in self._pictures) == (name in self._arrays):
                problem = "both pictures and arrays" if name in self._arrays else "nothing"
                raise InputError(f'the input "{name}" was given {problem}', help=f"write {name}=FILE")
        self.preparations = {
            name: Preparation(recipe, name, shapes[name], fit=bool(self.derived_info)) for name in self._pictures
        }
        self.pictures = [path for paths in self._pictures.values() for path in paths]
        counts = {name: len(paths) for name, paths in self._pictures.items()}
        counts |= {name: sum(len(np.atleast_1d(x)) for _, x in parts) for name, parts in self._arrays.items()}
        self.count = max(counts.values())
        self.row_by_row = len(set(counts.values())) == len({shape[:1] for shape in shapes.values()}) == 1 and all(
            shapes.values()
        )
        if not self.row_by_row and max([*map(len, self._pictures.values()), *map(len, self._arrays.values())]) > 1:
            raise InputError(f"the inputs need equally many samples, got {counts}")

    @property
    def array_files(self) -> list[Path]:
        return [path for parts in self._arrays.values() for path, _ in parts]

    def _add(self, argument: str) -> None:
        name, equals, rest = argument.partition("=")
        named = bool(equals) and (name in self._shapes or not os.path.exists(argument))
        path = Path(rest if named else argument)
        suffix = path.suffix.lower()
        if not os.path.exists(path):
            raise FileError(f"cannot read {path}: No such file or directory")
        if path.name.endswith(weights.SUFFIXES):
            raise InputError(f"{path} is a weights file, not an input", help=f"write -w {path}")
        if suffix == ".npz":
            for key, array in read_npz(path, [self._known(name)] if named else self._shapes).items():
                self._add_array(key, path, array)
            return
        name = self._known(name) if named else next(iter(self._shapes))
        if suffix == ".npy":
            self._add_array(name, path, read_npy(path))
        else:
            self._pictures.setdefault(name, []).extend(_pictures_in(path) if path.is_dir() else [path])

    def _known(self, name: str) -> str:
        if name not in self._shapes:
            help = suggestion(name, list(self._shapes)) or f"its inputs are {', '.join(self._shapes)}"
            raise InputError(f'the net has no input "{name}"', help=help)
        return name

    def _add_array(self, name: str, path: Path, array: Array) -> None:
        self._arrays.setdefault(name, []).append((path, _with_batch_axis(array, name, self._shapes[name], path)))

    def batches(
        self, size: int, threads: int, on_error: Callable[[Error], None], rank: int = 0, ranks: int = 1
    ) -> Iterator[Batch]:
        """A picture that cannot be read is reported and left out. A change of size starts a new batch.

        Ranks take `size` samples in turn.
        """
        if not self.row_by_row:
            whole = {name: parts[0][1] for name, parts in self._arrays.items()}
            if not rank:
                rows, sample = self._prepare({name: paths[0] for name, paths in self._pictures.items()})
                yield Batch(whole | {name: row[None] for name, row in rows.items()}, [sample or Sample("input")])
            return
        held: list[_Row] = []
        for row in self._samples(lambda number: number // size % ranks == rank, size, threads, on_error):
            turn_ends = bool(held) and ranks > 1 and row.number // size != held[0].number // size
            if held and (turn_ends or any(row.values[name].shape != x.shape for name, x in held[0].values.items())):
                yield _stacked(held)
                held = []
            held.append(row)
            if len(held) == size:
                yield _stacked(held)
                held = []
        if held:
            yield _stacked(held)

    def _prepare(self, paths: dict[str, Path]) -> tuple[dict[str, Array], Sample | None]:
        rows, sample = {}, None
        for name, path in paths.items():
            rows[name], size = self.preparations[name](path)
            sample = sample or Sample(str(path), path, size)
            if self.derived_info:
                space = rows[name].shape[1:]
                rows.setdefault(self.derived_info, np.array([*space, space[0] / size[1]], np.float32))
        return rows, sample

    def _decoded(
        self, is_own: Callable[[int], bool], ahead: int, threads: int
    ) -> Iterator["Future[tuple[dict[str, Array], Sample | None]]"]:
        with ThreadPoolExecutor(threads) as pool:
            queue: deque[Future[tuple[dict[str, Array], Sample | None]]] = deque()
            for paths in compress(zip(*self._pictures.values(), strict=True), map(is_own, count())):
                queue.append(pool.submit(self._prepare, dict(zip(self._pictures, paths, strict=True))))
                if len(queue) > ahead:
                    yield queue.popleft()
            yield from queue

    def _samples(
        self, is_own: Callable[[int], bool], size: int, threads: int, on_error: Callable[[Error], None]
    ) -> Iterator[_Row]:
        decoded = self._decoded(is_own, size + 2 * threads, threads)
        array_rows = {name: _rows(parts) for name, parts in self._arrays.items()}
        for number in range(self.count):
            named = {name: next(rows) for name, rows in array_rows.items()}
            if not is_own(number):
                continue
            try:
                rows, sample = next(decoded).result() if self._pictures else ({}, None)
            except FileError as error:
                on_error(error)
                continue
            yield _Row(
                number,
                rows | {name: row for name, (_, row) in named.items()},
                sample or Sample(next(iter(named.values()))[0]),
            )


def _rows(parts: list[tuple[Path, Array]]) -> Iterator[tuple[str, Array]]:
    for path, array in parts:
        for number, row in enumerate(np.asarray(array)):
            yield f"{path}[{number}]" if len(array) > 1 else str(path), row


def _stacked(held: list[_Row]) -> Batch:
    inputs = {name: np.array([row.values[name] for row in held], np.float32) for name in held[0].values}
    return Batch(inputs, [row.sample for row in held], held[0].number)
