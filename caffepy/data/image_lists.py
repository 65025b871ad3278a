"""Batches of the pictures that a text file lists."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from caffepy.data.batches import AUGMENTATION, Batch, in_parallel, shuffled, skipped
from caffepy.data.pictures import SUFFIXES, read_planes
from caffepy.data.sizes import check_batch
from caffepy.data.transformer import Planes, Transformer
from caffepy.errors import FieldError, FormatError, Place
from caffepy.formats import paths
from caffepy.formats.files import read_text
from caffepy.schema import messages as pb


class Listed(NamedTuple):
    name: str
    label: int

    def _place(self, root: str, folder: str) -> str:
        """Caffe puts the root in front as it is, so it may be a part of the file's name, or end in a slash."""
        name = paths.as_path(self.name)
        is_folder = root and os.path.isdir(os.path.join(folder, root))
        return os.path.join(folder, os.path.join(root, name.lstrip("/")) if is_folder else root + name)

    def path(self, root: str, folders: paths.Folders = ()) -> Path:
        return Path(paths.first_existing(self._place(root, folder) for folder in ("", *folders)))


def read_list(path: str | Path, *, may_lack_labels: bool = False) -> list[Listed]:
    """Each line is a path, which may hold spaces, and then a label. A list with no labels at all may stand for 0s."""
    entries, lines = [], read_text(path, exact=True).split("\n")
    if may_lack_labels and all(line.strip().lower().endswith(SUFFIXES) for line in lines if line.strip()):
        lines = [f"{line} 0" for line in lines if line.strip()]
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                name, label = line.strip().rsplit(None, 1)
                entries.append(Listed(name, int(np.int32(label))))
        except (ValueError, OverflowError):
            place = Place(str(path), number, 1, len(line), line)
            raise FormatError("expected a picture's path, a space and a whole number", place=place) from None
    if not entries:
        raise FormatError(f"{path} lists no pictures")
    return entries


class ImageList:
    def __init__(self, options: pb.ImageDataParameter, transformer: Transformer, folders: paths.Folders = ()) -> None:
        if bool(options.new_height) != bool(options.new_width):
            raise FieldError("new_height", "and new_width must be given together")
        self._options = options
        self._transformer = transformer
        self._size = (options.new_height, options.new_width) if options.new_height else None
        source = paths.find(options.source, folders)
        self._entries = read_list(source)
        self._root, self._folders = paths.as_path(options.root_folder), folders + paths.folders_of(source)
        self._checked = False

    def _read(self, entry: Listed) -> Planes:
        return read_planes(entry.path(self._root, self._folders), not self._options.is_color, self._size)

    def _entry(self, seed: int, number: int) -> Listed:
        epoch, at = divmod(number, count := len(self._entries))
        return self._entries[shuffled(count, seed, epoch)[at] if self._options.shuffle else at]

    def __call__(self, seed: int, number: int) -> Batch:
        options = self._options
        first = skipped(seed, options.rand_skip) + number * options.batch_size
        if not self._checked:
            check_batch(options.batch_size, self._transformer.shape_of(self._read(self._entry(seed, first)).shape))
            self._checked = True
        entries = [self._entry(seed, at) for at in range(first, first + options.batch_size)]
        names = [f"{entry.name} in {options.source}" for entry in entries]
        images = self._transformer(in_parallel(self._read, entries), names, [seed, AUGMENTATION, number])
        return Batch([images, np.array([entry.label for entry in entries], np.float32)], names)
