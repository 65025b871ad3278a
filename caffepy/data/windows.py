"""Batches of windows cut from pictures, as R-CNN trains on."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from caffepy.blob import Floats
from caffepy.data.batches import AUGMENTATION, Batch, in_parallel
from caffepy.data.image_lists import Listed
from caffepy.data.pictures import SUFFIXES, read_planes, resize
from caffepy.data.sizes import check_batch
from caffepy.data.transformer import Transformer
from caffepy.errors import FieldError, FormatError, InputError, Place
from caffepy.formats import paths
from caffepy.formats.files import read_text
from caffepy.schema import messages as pb


class _Window(NamedTuple):
    picture: Listed
    corners: tuple[int, ...]
    """x1, y1, x2, y2, all inside the window."""


class _Span(NamedTuple):
    """Along one axis: the pixels [start, stop) become `length` pixels after `before` of padding."""

    start: int
    stop: int
    before: int
    length: int


class _Words:
    """A picture's path may hold spaces if it has a line of its own."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.number, self.line = 1, ""
        """Where the latest word stood."""

    def __iter__(self) -> Iterator[str]:
        for number, line in enumerate(self._text.split("\n"), 1):
            if line := line.strip():
                self.number, self.line = number, line
                yield from [line] if line.lower().endswith(SUFFIXES) and line[0] != "#" else line.split()


def _rounded(number: float) -> int:
    return int(math.copysign(math.floor(abs(number) + 0.5), number))


def _span(centre: float, half: float, size: int, crop: int, mirrored: bool) -> _Span:
    low, high = _rounded(centre - half), _rounded(centre + half) + 1
    start, stop, scale = max(low, 0), min(high, size), crop / (high - low)
    before = _rounded((high - stop if mirrored else start - low) * scale)
    return _Span(start, stop, before, min(_rounded((stop - start) * scale), crop - before))


class Windows:
    """Each batch is background windows, with label 0, and then `fg_fraction` of foreground ones, drawn at random."""

    def __init__(self, options: pb.WindowDataParameter, transformer: Transformer, folders: paths.Folders = ()) -> None:
        self._options = options
        self._transformer = transformer
        self._crop = transformer.options.crop_size
        if self._crop <= 2 * options.context_pad:
            raise FieldError("crop_size", f"must be given, and exceed twice context_pad, got {self._crop}")
        if not 0 <= options.fg_fraction <= 1:
            raise FieldError("fg_fraction", f"must be between 0 and 1, got {options.fg_fraction:g}")
        foreground = int(np.float32(options.batch_size) * np.float32(options.fg_fraction))
        self._counts = options.batch_size - foreground, foreground
        self._kinds: tuple[list[_Window], list[_Window]] = [], []
        check_batch(options.batch_size, (3, self._crop, self._crop))
        source = paths.find(options.source, folders)
        self._root, self._folders = paths.as_path(options.root_folder), folders + paths.folders_of(source)
        words = _Words(read_text(source, exact=True))
        try:
            self._parse(iter(words))
        except (ValueError, StopIteration):
            place = Place(source, words.number, 1, len(words.line), words.line)
            help = "a picture has `# number`, path, channels, height, width and count; a window, 6 numbers"
            raise FormatError(f"{source} is not a whole window file", place=place, help=help) from None
        for name, count, windows in zip(("background", "foreground"), self._counts, self._kinds, strict=True):
            if count and not windows:
                raise FormatError(f"a batch needs {count} {name} windows, but {options.source} has {len(windows)}")

    def _parse(self, words: Iterator[str]) -> None:
        """For each picture: # number, path, channels, height, width, count; then label, overlap and corners."""
        for mark in words:
            _, name, _, _, _, count = [next(words) for _ in range(6)]
            if mark != "#":
                raise ValueError
            for _ in range(int(count)):
                label, overlap, *corners = [next(words) for _ in range(6)]
                is_foreground = bool(np.float32(overlap) >= self._options.fg_threshold)
                if is_foreground or np.float32(overlap) < self._options.bg_threshold:
                    window = _Window(Listed(name, int(label) * is_foreground), tuple(map(int, corners)))
                    self._kinds[is_foreground].append(window)

    def _spans(self, corners: tuple[int, ...], height: int, width: int, mirrored: bool) -> tuple[_Span, _Span]:
        (x1, y1, x2, y2), crop, square = corners, self._crop, self._options.crop_mode == "square"
        if not (self._options.context_pad or square):
            return _Span(y1, y2 + 1, 0, crop), _Span(x1, x2 + 1, 0, crop)
        growth, halves = crop / (crop - 2 * self._options.context_pad), ((y2 - y1 + 1) / 2, (x2 - x1 + 1) / 2)
        reach = [growth * (max(halves) if square else half) for half in halves]
        return _span(y1 + halves[0], reach[0], height, crop, False), _span(
            x1 + halves[1], reach[1], width, crop, mirrored
        )

    def _cut(self, draw: tuple[_Window, bool]) -> Floats:
        (picture, corners), mirrored = draw
        planes, crop = read_planes(picture.path(self._root, self._folders)), self._crop
        x1, y1, x2, y2 = corners
        rows, columns = spans = self._spans(
            (x1, y1, max(x1, x2), max(y1, y2)), planes.shape[1], planes.shape[2], mirrored
        )
        fits = (
            0 <= span.start < span.stop <= size and span.length > 0
            for span, size in zip(spans, planes.shape[1:], strict=True)
        )
        if x2 < x1 or y2 < y1 or not all(fits):
            raise InputError(f"the window {corners} does not lie in {picture.name}")
        part = planes[:, rows.start : rows.stop, columns.start : columns.stop].transpose(1, 2, 0)
        part = resize(part, rows.length, columns.length)[..., :: -1 if mirrored else 1]
        mean = self._transformer.mean_picture
        if mean is None:
            mean = np.broadcast_to(self._transformer.channel_means(3), (3, crop, crop))
        if len(mean) != 3 or not crop <= mean.shape[2] <= mean.shape[1]:
            raise FieldError("mean_file", f"has shape {mean.shape}, which does not cover windows of {crop}")
        margin, out = (mean.shape[2] - crop) // 2, np.zeros((3, crop, crop), np.float32)
        place = np.s_[:, rows.before : rows.before + rows.length, columns.before : columns.before + columns.length]
        out[place] = (part - mean[:, margin:, margin:][place]) * self._options.scale  # Not transform_param's.
        return out

    def __call__(self, seed: int, number: int) -> Batch:
        random = np.random.default_rng([seed, AUGMENTATION, number])
        draws = [
            (windows[random.integers(len(windows))], self._transformer.options.mirror and random.random() < 0.5)
            for count, windows in zip(self._counts, self._kinds, strict=True)
            for _ in range(count)
        ]
        labels = np.array([window.picture.label for window, _ in draws], np.float32)
        names = [f"the window {window.corners} of {window.picture.name}" for window, _ in draws]
        return Batch([np.array(in_parallel(self._cut, draws)), labels], names)
