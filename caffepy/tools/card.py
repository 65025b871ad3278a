"""What a net needs beside its weights: how to prepare pictures, and the names of its classes."""

import json
import os
import re
import tomllib
from pathlib import Path
from typing import NamedTuple

from caffepy import limits
from caffepy.errors import FormatError, suggestion
from caffepy.formats import paths
from caffepy.formats.files import read_text, was_binary
from caffepy.formats.prototxt import Prototxt
from caffepy.schema import messages as pb
from caffepy.tools.pictures import Recipe, parse_numbers, parse_scale

_SETTINGS = {
    "labels": list | str,
    "mean": list | str | float | int,
    "scale": str | float | int,
    "rgb": bool,
    "size": str,
}


class Card(NamedTuple):
    recipe: Recipe = Recipe()
    labels: list[str] | None = None
    path: Path | None = None


def path_for(net_path: Path) -> Path:
    return net_path.with_suffix(".caffepy.toml")


def _names_file(key: str, value: object) -> bool:
    """A mean may also be spelt as the option is, "104,117,123"."""
    return isinstance(value, str) and (key == "labels" or (key == "mean" and parse_numbers(value) is None))


def read_card(net_path: Path) -> Card:
    """From NAME.caffepy.toml beside NAME.prototxt, if that exists. Files that it names lie beside it too."""
    path = path_for(net_path)
    if not path.is_file():
        return Card()
    try:
        settings = tomllib.loads(read_text(path, limits.LARGEST_PROTOTXT))
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{path} is not valid TOML: {error}") from None
    for key, value in settings.items():
        if key not in _SETTINGS:
            raise FormatError(f'{path} has an unknown setting "{key}"', help=suggestion(key, list(_SETTINGS)))
        if not isinstance(value, _SETTINGS[key]) or (value == "" and key in ("labels", "mean")):
            raise FormatError(f"{path}: {key} cannot be {value!r}")
    mean, scale, labels = (settings.get(key) for key in ("mean", "scale", "labels"))
    if mean is not None:
        mean = str(path.parent / paths.as_path(mean)) if _names_file("mean", mean) else str(mean).strip("[]")
    recipe = Recipe(mean, None if scale is None else parse_scale(str(scale)), settings.get("rgb"), settings.get("size"))
    if isinstance(labels, str):
        labels = read_labels(path.parent / paths.as_path(labels))
    return Card(recipe, labels and list(map(str, labels)), path)


def text_for_copy(net_path: Path, copy_path: Path) -> str:
    """The net's card as a copy of the net needs it, with the files that it names still found."""
    lines = []
    for key, value in tomllib.loads(read_text(path_for(net_path))).items():
        if _names_file(key, value):
            value = os.path.relpath(net_path.parent.resolve() / value, copy_path.parent.resolve())
        lines.append(f"{key} = {json.dumps(value, ensure_ascii=False)}\n")
    return "".join(lines)


def read_labels(path: Path) -> list[str]:
    """One name a line, or SSD's labelmap.prototxt."""
    text = read_text(path, limits.LARGEST_PROTOTXT)
    if was_binary(text):
        raise FormatError(f"{path} is a binary file, not a list of labels")
    if not re.search(r"^[ \t]*item\s*:?\s*\{", text, re.MULTILINE):
        return [line.strip().replace("\t", " ") for line in text.split("\n") if line.strip()]
    label_map = pb.LabelMap()
    Prototxt(text, str(path), label_map)
    names = {item.label: item.display_name or item.name for item in label_map.item}
    return [names.get(label, str(label)) for label in range(min(max(names, default=-1), 2**20) + 1)]
