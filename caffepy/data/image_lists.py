"""Batches of the pictures that a text file lists."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from caffepy.data.batches import AUGMENTATION, Batch, in_parallel, shuffled, skipped
from caffepy.data.pictures import SUFFIXES, read_planes
from caffepy.data.transformer import Planes, Transformer
from caffepy.errors import FieldError, FormatError, Place
from caffepy.formats.files import read_text
from caffepy.schema import messages as pb


class Listed(NamedTuple):
    name: str
    label: int

    def path(self, root: str) -> Path:
        """Caffe puts the root in front as it is, so it may be a part of the file's name, or end in a slash."""
        return Path(root, self.name.lstrip("/")) if os.path.isdir(root) and root else Path(root + self.name)


def read_list(path: str | Path, *, may_lack_labels: bool = False) -> list[Listed]:
    """Each line is a path, which may hold spaces, and then a label. A list with no labels at all may stand for 0s."""
    entries, lines = [], read_text(path).split("\n")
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
    def __init__(self, options: pb.ImageDataParameter, transformer: Transformer) -> None:
        if bool(options.new_height) != bool(options.new_width):
            raise FieldError("new_height", "and new_width must be given together")
        self._options = options
        self._transformer = transformer
        self._entries = read_list(options.source)

    def _read(self, entry: Listed) -> Planes:
        options = self._options
        size = (options.new_height, options.new_width) if options.new_height else None
        return read_planes(entry.path(options.root_folder), not options.is_color, size)

    def __call__(self, seed: int, number: int) -> Batch:
        options, count = self._options, len(self._entries)
        first = skipped(seed, options.rand_skip) + number * options.batch_size
        places = [divmod(at, count) for at in range(first, first + options.batch_size)]
        entries = [self._entries[shuffled(count, seed, epoch)[at] if options.shuffle else at] for epoch, at in places]
        names = [f"{entry.name} in {options.source}" for entry in entries]
        images = self._transformer(in_parallel(self._read, entries), names, [seed, AUGMENTATION, number])
        return Batch([images, np.array([entry.label for entry in entries], np.float32)], names)
