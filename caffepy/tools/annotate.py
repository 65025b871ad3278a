"""Drawing a net's findings onto its pictures."""

import colorsys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from caffepy.blob import Floats
from caffepy.data.pictures import read_picture
from caffepy.errors import FileError, InputError
from caffepy.formats.files import write_atomically
from caffepy.graph.core import Array
from caffepy.layers import LayerContext
from caffepy.tools.meaning import Box, Class, Finding, Interpreter


def _colour(number: int) -> tuple[int, ...]:
    """Steps of the golden ratio keep the hues of neighbouring classes apart."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(number * 0.618034 % 1, 0.8, 1))


def _caption(picture: Image.Image, x: float, y: float, found: Box | Class) -> None:
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(max(11, min(picture.size) // 32))
    text = f"{found.label or f'class {found.number}'}: {found.score:.2f}"
    _, _, width, height = draw.textbbox((0, 0), text, font)
    x, y = max(0, min(x, picture.width - width - 4)), max(0, y - height - 3)
    draw.rectangle((x, y, x + width + 4, y + height + 3), _colour(found.number))
    draw.text((x + 2, y), text, "black", font)


def _draw_box(picture: Image.Image, box: Box) -> None:
    corners = np.nan_to_num(box.corners).clip(0, np.array(picture.size * 2) - 1)
    (left, top), (right, bottom) = np.sort(corners.reshape(2, 2), axis=0).tolist()
    thickness = max(2, min(picture.size) // 200)
    ImageDraw.Draw(picture).rectangle((left, top, right, bottom), outline=_colour(box.number), width=thickness)
    _caption(picture, left, top, box)


def _class_axis(layer: LayerContext | None) -> int:
    if layer and layer.type == "ArgMax":
        return layer.spec.argmax_param.axis if layer.spec.argmax_param.HasField("axis") else 1
    return layer.spec.softmax_param.axis if layer and layer.type == "Softmax" else 1


def _is_map(values: Floats, layer: LayerContext | None) -> bool:
    return values.ndim == 4 and min(np.moveaxis(values, _class_axis(layer), 1).shape[2:]) > 1


def _class_numbers(values: Floats, layer: LayerContext | None) -> Array:
    """The best class at each pixel of a sample. Where each plane is a chance of its own, they count from 1."""
    planes: Array = np.moveaxis(values, _class_axis(layer), 1)[0]
    if layer and layer.type == "ArgMax":
        if layer.spec.argmax_param.out_max_val:
            raise InputError(f'"{layer.spec.name}" gives scores, not classes', help="draw its bottom, with --blob")
        return planes[0]
    if len(planes) == 1 or (layer and layer.type == "Sigmoid"):
        return np.where(planes.max(0) > 0.5, planes.argmax(0) + 1, 0)
    return planes.argmax(0)


def _tint(picture: Image.Image, numbers: Array) -> None:
    """Class 0 counts as background."""
    classes = Image.fromarray(numbers.astype(np.int32)).resize(picture.size, Image.Resampling.NEAREST)
    per_pixel = np.asarray(classes)
    colours = np.array([_colour(number) for number in range(256)], np.uint8)[per_pixel % 256]
    picture.paste(Image.fromarray(colours), mask=Image.fromarray((per_pixel > 0).astype(np.uint8) * 140))


class Annotator:
    def __init__(self, folder: Path, interpreter: Interpreter, sources: list[Path]) -> None:
        self._folder = folder
        self._interpreter = interpreter
        self._taken = {path.resolve() for path in sources}
        self._destinations = {source: self._destination(source) for source in dict.fromkeys(sources)}
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FileError(f"cannot make the folder {folder}: {error.strerror}") from None

    def _destination(self, source: Path) -> Path:
        """Never an input, nor the result for another picture of the same name."""
        path, number = self._folder / f"{source.stem}.png", 1
        while path.resolve() in self._taken:
            number += 1
            path = self._folder / f"{source.stem}-{number}.png"
        self._taken.add(path.resolve())
        return path

    def _class_maps(self, findings: Mapping[str, Finding]) -> list[str]:
        maps = [name for name, found in findings.items() if _is_map(found.values, self._interpreter.makers.get(name))]
        certain = [name for name in maps if self._interpreter.made_by(name) in ("ArgMax", "Sigmoid", "Softmax")]
        maps = certain or [name for name in maps if findings[name].values.shape[1] > 1]
        if len(maps) > 1:
            raise InputError(f"there are several maps to draw: {', '.join(maps)}", help="choose one with --blob")
        return maps

    def __call__(self, source: Path, findings: Mapping[str, Finding]) -> None:
        picture = read_picture(source)
        maps = self._class_maps(findings)
        if not maps and all(found.boxes is None and found.classes is None for found in findings.values()):
            raise InputError("there is nothing to draw: the outputs hold no boxes, classes or maps of classes")
        for name in maps:
            _tint(picture, _class_numbers(findings[name].values, self._interpreter.makers[name]))
        for found in findings.values():
            for box in reversed(found.boxes or ()):
                _draw_box(picture, box)
            for best in (found.classes or ())[:1]:
                _caption(picture, 0, 0, best)
        with write_atomically(self._destinations[source]) as file:
            picture.save(file, "PNG", compress_level=1)
