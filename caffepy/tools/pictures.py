"""From a picture file to a net's input."""

from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np

from caffepy.blob import Floats, Shape
from caffepy.data.pictures import read_picture, resize
from caffepy.data.sizes import check_batch
from caffepy.errors import InputError
from caffepy.formats.blobproto import read_blob
from caffepy.tools.arrays import read_npy
from caffepy.tools.two_stage import LONGEST_SIDE, SHORTER_SIDE, fitted


class Recipe(NamedTuple):
    """How pictures are prepared, as the user spells it. None leaves a setting open."""

    mean: str | None = None
    """One number, three as B,G,R, or a file in the net's own channel order."""
    scale: float | None = None
    rgb: bool | None = None
    size: str | None = None
    """HxW, or "keep"."""

    def over(self, defaults: "Recipe") -> "Recipe":
        return Recipe._make(default if own is None else own for own, default in zip(self, defaults, strict=True))


def parse_scale(text: str) -> float:
    try:
        return float(Fraction(text))
    except (ValueError, ZeroDivisionError, OverflowError):
        raise InputError(f'the scale must be a number such as 0.017 or 1/255, got "{text}"') from None


def parse_size(text: str) -> tuple[int, int] | None:
    if text == "keep":
        return None
    height, _, width = text.lower().partition("x")
    if not (height.isdecimal() and width.isdecimal() and int(height) and int(width)):
        raise InputError(f'the size must be HxW, such as 224x224, or keep, got "{text}"')
    return int(height), int(width)


def parse_numbers(text: str) -> list[float] | None:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        return None


class Preparation:
    """A recipe, applied to one input of a net."""

    def __init__(self, recipe: Recipe, name: str, shape: Shape, *, fit: bool = False) -> None:
        """With `fit`, the default size is the one that Faster R-CNN gives each picture."""
        if len(shape) != 4 or shape[1] not in (1, 3):
            raise InputError(
                f'the input "{name}" has shape {shape}, so it cannot take pictures', help="give a .npy file"
            )
        self._channels, self._rgb = shape[1], bool(recipe.rgb)
        self._scale = 1 if recipe.scale is None else recipe.scale
        self._fit = fit and not recipe.size
        self.size = parse_size(recipe.size) if recipe.size else None if fit else (shape[2], shape[3])
        self._mean, self._mean_text = self._read_mean(recipe.mean or "0")

    def _read_mean(self, text: str) -> tuple[Floats, str]:
        numbers, source = parse_numbers(text), ""
        if numbers is not None:
            mean = np.array(numbers[::-1] if self._rgb else numbers, np.float32).reshape(-1, 1, 1)
        else:
            stored = np.array(read_npy(Path(text)) if text.lower().endswith(".npy") else read_blob(text), np.float32)
            mean = stored.reshape(-1, *stored.shape[-2:]) if stored.ndim > 1 else stored
            if stored.size == self._channels:
                mean = stored.reshape(-1, 1, 1)
            elif stored.ndim == 3 and stored.shape[2] == self._channels != stored.shape[0]:
                mean = stored.transpose(2, 0, 1)
            mean = mean if mean.ndim == 3 else mean.reshape(-1, 1, 1)
            source = f", the channel averages of {text}"
        if len(mean) not in (1, self._channels) or not mean.size or not np.isfinite(mean).all():
            wanted = "one finite value" + " or 3, one for each channel" * (self._channels == 3)
            raise InputError(f"the mean needs {wanted}, but {text} has {len(mean)}")
        if source and mean.shape[1:] == self.size:
            return mean, text
        mean = mean.mean((1, 2), np.float64, keepdims=True).astype(np.float32)
        return mean, ",".join(f"{value:g}" for value in mean.flat) + source

    def check_batch(self, pictures: int) -> None:
        if self.size:
            check_batch(pictures, (self._channels, *self.size))

    def __call__(self, path: Path) -> tuple[Floats, tuple[int, int]]:
        """The input, and the picture's own width and height."""
        picture = read_picture(path, grey=self._channels == 1)
        pixels = np.asarray(picture).reshape(picture.height, picture.width, self._channels)
        own = picture.height, picture.width
        planes = resize(pixels, *(self.size or (fitted(*own) if self._fit else own)))
        return ((planes if self._rgb else planes[::-1]) - self._mean) * np.float32(self._scale), picture.size

    def __str__(self) -> str:
        colours = "grey" if self._channels == 1 else "RGB" if self._rgb else "BGR"
        size = f"resized to {self.size[0]}x{self.size[1]}" if self.size else "at their own size"
        size = f"scaled to a shorter side of {SHORTER_SIDE} or a longer of {LONGEST_SIDE}" if self._fit else size
        return f"pictures: {colours} in 0..255, {size}, minus {self._mean_text}, times {self._scale:g}"
