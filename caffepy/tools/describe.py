"""What a net or a weights file holds, as data for JSON."""

from pathlib import Path
from typing import Any

from caffepy.errors import FormatError
from caffepy.formats import blobproto, caffemodel, files
from caffepy.net import Net


def is_text(path: Path) -> bool:
    return files.is_text(files.read(path, 4096))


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
        stored = [layer for layer in caffemodel.read_weights(path) if layer.blobs]
    except FormatError as error:
        try:
            blob = blobproto.read_blob(path)
        except FormatError:
            raise error from None
        return {"kind": "blob", "shape": list(blob.shape)}
    arrays = [[layer.blobs[at].data for at in sorted(layer.blobs)] for layer in stored]
    layers = [
        {"name": layer.name, "type": blobs[0].dtype.name, "weights": [list(blob.shape) for blob in blobs]}
        for layer, blobs in zip(stored, arrays, strict=True)
    ]
    return {"kind": "weights", "parameters": sum(blob.size for blobs in arrays for blob in blobs), "layers": layers}
