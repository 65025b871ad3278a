"""What a net or a weights file holds, as data for JSON."""

from pathlib import Path
from typing import Any

from caffepy.errors import FormatError
from caffepy.formats import blobproto, files, netproto, reals, weightsfile
from caffepy.net import Net
from caffepy.tools.arrays import read_npy


def is_text(path: Path) -> bool:
    return files.is_text(files.read(path, 4096))


def is_npy(path: Path) -> bool:
    return bytes(files.read(path, 6)) == b"\x93NUMPY"


def describe_net(net: Net) -> dict[str, Any]:
    net.reshape()
    parameters = {blob.storage: blob.count for layer in net.layers for blob in layer.blobs}
    layers = [
        {
            "name": node.name,
            "type": node.layer.type,
            "bottoms": list(node.layer.spec.bottom),
            "tops": {name: list(blob.shape) for name, blob in zip(node.top_names, node.tops, strict=True)},
            "weights": [list(blob.shape) for blob in node.layer.blobs],
        }
        for node in net.structure.nodes
    ]
    return {
        "kind": "net",
        "name": net.name,
        "inputs": {name: list(net.blobs[name].shape) for name in net.inputs},
        "outputs": {name: list(net.blobs[name].shape) for name in net.outputs},
        "parameters": sum(parameters.values()),
        "layers": layers,
    }


def describe_binary(path: Path) -> dict[str, Any]:
    """A weights file, or a single blob such as a mean."""
    try:
        weights = weightsfile.read(path)
    except FormatError as error:
        try:
            blob = read_npy(path) if is_npy(path) else blobproto.read_blob(path)
        except FormatError:
            raise error from None
        return {"kind": "blob", "shape": list(blob.shape)}
    layers, parameters = [], 0
    for layer in (layer for layer in weights.layers if layer.blobs):
        as_stored = weights.container == weightsfile.CAFFEMODEL
        arrays = [(x if as_stored else x.as_nd(layer.implied_axes(at))).data for at, x in layer.blobs.items()]
        parameters += sum(array.size for array in arrays)
        layers.append(
            {
                "name": layer.name,
                "type": arrays[0].dtype.name,
                "layer_type": layer.type or None,
                "weights": [list(array.shape) for array in arrays],
                "zeros": sum(map(reals.count_zeros, arrays)),
            }
        )
    form = format_of(weights, weights.container)
    return {"kind": "weights", "format": form, "parameters": parameters, "layers": layers}


def format_of(weights: weightsfile.WeightsFile, container: str) -> list[str]:
    """The container, and how the blobs are stored in it, in the words of `convert weights`."""
    blobs = [blob for layer in weights.layers for blob in layer.blobs.values()]
    words = [container, *["compact"] * weights.compact, *sorted({blob.data.dtype.name for blob in blobs})]
    if container == weightsfile.CAFFEMODEL:
        words += sorted({"raw" if blob.raw else "packed" for blob in blobs})
        words += ["legacy shapes"] * any(blob.legacy for blob in blobs)
        schemas = {entry.schema for entry in netproto.entries(weights.net)} - {netproto.CURRENT}
        words += [name for name, schema in netproto.SCHEMAS.items() if schema in schemas]
    return words
