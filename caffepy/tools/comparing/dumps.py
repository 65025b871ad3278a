"""What another runtime's dump means: whose values each key holds, and in which order."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from caffepy.blob import Blob, Floats, Shape
from caffepy.net import Net
from caffepy.net.node import Node
from caffepy.tools.arrays import Array

CHANNELS_LAST = "channels last"
TOLERANCES = {"float32": 1e-4, "float16": 1e-2, "bfloat16": 5e-2}
_FEW_VALUES = 64


class Version(NamedTuple):
    """A blob as one layer leaves it. Layers that work in place make several."""

    node: Node
    blob: Blob
    name: str


class Meanings(NamedTuple):
    """The versions that a key may stand for, as a blob's name and as a layer's."""

    as_blob: list[Version]
    as_layer: list[Version]
    """The layer's own first, and then those of the in-place layers that a runtime may have fused into it."""


def _spellings(key: str) -> list[str]:
    """Without what runtimes and scripts add: "out/conv1", "conv1:0", "/conv1_output_0"."""
    bare = re.sub(r"^(in|out|blobs?)/|^/|(:0|_output(_0)?|_out)$", "", key)
    return [key, bare, _plain(key), _plain(bare)]


def _plain(name: str) -> str:
    """As it must be written where it is an identifier or a file's name."""
    return re.sub(r"[\W_]+", "_", name).strip("_")


def meanings(net: Net, keys: Sequence[str]) -> dict[str, Meanings]:
    """For the keys that name something in the net."""
    by_blob: dict[str, list[Version]] = {}
    for node in net.structure.nodes:
        for name, blob in zip(node.top_names, node.tops, strict=True):
            by_blob.setdefault(name, []).append(Version(node, blob, name))
    by_layer: dict[str, list[Version]] = {}
    for node in net.structure.nodes:
        for position, name in enumerate(node.top_names):
            own = by_blob[name][[version.node for version in by_blob[name]].index(node) :]
            for label in (f"{node.name}.{position}", f"{node.name}:{position}", *[node.name] * (not position)):
                by_layer.setdefault(label, own)
    exact = {name: Meanings(by_blob.get(name, []), by_layer.get(name, [])) for name in by_blob | by_layer}
    known = {_plain(name): found for name, found in reversed(exact.items())} | exact
    named = {key: next((known[text] for text in _spellings(key) if text in known), None) for key in keys}
    return {key: found for key, found in named.items() if found}


def precision(arrays: Sequence[Array]) -> str:
    """The coarsest that any of the arrays shows, even if it was widened for saving."""
    found = "float32"
    for array in arrays:
        values = array.reshape(-1)[:: max(1, array.size // 4096)].astype(np.float32)
        fractions = np.unique(values[np.isfinite(values) & (values != np.rint(values))])
        if len(fractions) > _FEW_VALUES and not (fractions.view(np.uint32) & 0xFFFF).any():
            return "bfloat16"
        if array.dtype == np.float16 or (
            len(fractions) > _FEW_VALUES and not (fractions.view(np.uint32) & 0x1FFF).any()
        ):
            found = "float16"
    return found


def as_input(array: Array, declared: Shape, layout: str | None) -> Floats:
    """With the batch axis that some runtimes lack, and with its channels where the net has them."""
    if array.ndim == len(declared) - 1:
        array = array[..., None] if array.shape == (declared[0], *declared[2:]) and array.ndim > 2 else array[None]
    if array.ndim == len(declared) > 2:
        only_last_fits = array.shape[-1] == declared[1] != array.shape[1]
        array = np.moveaxis(array, -1, 1) if layout == "nhwc" or (not layout and only_last_fits) else array
    elif array.size == np.prod(declared) and declared:
        array = array.reshape(declared)
    return np.array(array, np.float32)


def _squeezed(shape: Shape) -> list[int]:
    return [size for size in shape if size != 1]


def _detections(rows: Array) -> Array:
    """Runtimes pad them with empty rows, and order them differently."""
    rows = rows.reshape(-1, 7)
    rows = rows[(rows[:, 0] >= 0) & (rows[:, 2] > 0)]
    return rows[np.lexsort((*rows.T[:2:-1], -rows[:, 2], rows[:, 1], rows[:, 0]))]


def readings(theirs: Array, version: Version, layout: str | None) -> Iterator[tuple[str, Array, Array]]:
    """Each way in which the dump's shape can be the blob's: its name, their values in our order, and ours."""
    ours, node = version.blob.read(), version.node
    if node.layer.type.endswith("DetectionOutput") and theirs.shape[-1:] == (7,):
        if len(found := _detections(theirs)) == len(ours := _detections(ours)):
            yield "sorted detections", found, ours
        return
    grid = node.bottoms[0].shape if node.layer.kind.view and ours.ndim < 3 else ours.shape

    def fits(shape: Shape) -> bool:
        return _squeezed(theirs.shape) in (_squeezed(shape), _squeezed((len(ours), ours[:1].size)), [ours.size])

    if theirs.size != ours.size:
        return
    if not ours.ndim or fits(ours.shape):
        yield "", theirs.reshape(ours.shape), ours
    if len(grid) > 2 and layout != "nchw" and fits(last := (grid[0], *grid[2:], grid[1])):
        yield CHANNELS_LAST, np.moveaxis(theirs.reshape(last), -1, 1).reshape(ours.shape), ours


def input_keys(named: Mapping[str, Meanings]) -> dict[str, str]:
    """By input, the key that holds it."""
    return {
        first.name: key
        for key, (as_blob, as_layer) in reversed([*named.items()])
        if (first := (as_blob or as_layer)[0]).node.is_input
    }
