"""The shapes that a data layer gives, from its data if that is there and else from its definition."""

import copy
import shlex
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from caffepy.blob import Shape
from caffepy.errors import Error
from caffepy.formats.blobproto import read_blob
from caffepy.formats.netfile import NetFile
from caffepy.layers.context import Permissions
from caffepy.net import Net
from caffepy.net.wiring import Entry
from caffepy.schema import messages as pb


def _values(message: Any) -> dict[str, Any]:
    """The fields that a layer sets, at any depth. The forks' data layers mostly agree on their names."""
    found: dict[str, Any] = {}
    for field, value in message.ListFields():
        if field.message_type is None:
            found[field.name] = value
        for block in () if field.message_type is None else value if hasattr(value, "append") else [value]:
            found |= _values(block)
    return found


def _by_reading(entry: Entry, permissions: Permissions) -> dict[str, Shape]:
    spec = copy.deepcopy(entry.spec)
    if spec.transform_param.HasField("mean_file"):  # It changes no shape, and need not be there.
        spec.transform_param.ClearField("mean_file")
    alone = NetFile(entry.origin.source.path, pb.NetParameter(layer=[spec]), [entry.origin])
    return {name: blob.shape for name, blob in Net(alone, permissions=permissions, device="cpu").blobs.items()}


def _by_definition(spec: pb.LayerParameter, note: Callable[[str], None]) -> Shape | None:
    values, mean = _values(spec), list[int]()
    with suppress(Error):
        mean = list(read_blob(values["mean_file"]).shape[-3:]) if "mean_file" in values else []
    sizes: list[list[Any]] = [
        *([values.get(name) for name in pair] for pair in (("crop_h", "crop_w"), ("crop_height", "crop_width"))),
        [values.get("crop_size")] * 2,
        *([values.get(name) for name in pair] for pair in (("height", "width"), ("new_height", "new_width"))),
        mean[1:],
    ]
    size = next((pair for pair in sizes if len(pair) == 2 and all(pair)), None)
    if size is None or "video" in spec.type.lower():
        return None
    if values.get("force_gray") or values.get("is_color") is False:
        channels = 1
    elif len(mean) == 3 or len(values.get("mean_value", ())) > 1:
        channels = mean[0] if len(mean) == 3 else len(values["mean_value"])
    else:
        channels = 3
        if "Image" not in spec.type and not values.get("force_color"):
            note(f'the data of layer "{spec.name}" cannot be read, so "{spec.top[0]}" is taken to have 3 channels')
    return (values.get("batch_size", 1), channels, *size)


def top_shape(entry: Entry, top: str, permissions: Permissions, note: Callable[[str], None]) -> Shape:
    try:
        return _by_reading(entry, permissions)[top]
    except Error as error:
        if top == entry.spec.top[0] and (shape := _by_definition(entry.spec, note)):
            return shape
        error.message = f'the shape of "{top}" is unknown: {error.message}'
        error.help = f"give it, as in --input-shape {top}=1x3x224x224"
        raise


def preparation(spec: pb.LayerParameter) -> str:
    """What the layer did to its data, as the options of `caffepy run`."""
    options = spec.transform_param
    mean = options.mean_file or ",".join(f"{value:g}" for value in options.mean_value)
    return " ".join(
        [f"--mean {shlex.quote(mean)}"] * bool(mean) + [f"--scale {options.scale:.7g}"] * (options.scale != 1)
    )
