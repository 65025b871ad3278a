"""What a net or a weights file holds, as data for JSON."""

from pathlib import Path
from typing import Any

from caffepy.errors import FormatError
from caffepy.formats import blobproto, netproto, reals, weightsfile
from caffepy.net import Net
from caffepy.prune import costs
from caffepy.tools.arrays import is_npy, read_npy


def describe_net(net: Net, *, has_weights: bool = False) -> dict[str, Any]:
    """Multiply-adds are for one sample. Zeros are counted only if the net has weights, and shared ones once."""
    traced, samples = {layer.node: layer for layer in costs.traced_layers(net)}, costs.batch_size(net)
    parameters = {blob.storage: blob for layer in net.layers for blob in layer.blobs}
    zeros = {storage: reals.count_zeros(blob.read()) for storage, blob in parameters.items()} if has_weights else None
    layers: list[dict[str, Any]] = []
    for node in net.structure.nodes:
        shapes = [top.shape for top in traced[node].graph.tops] if node in traced else [top.shape for top in node.tops]
        layers.append(
            {
                "name": node.name,
                "type": node.layer.type,
                "bottoms": list(node.layer.spec.bottom),
                "tops": dict(zip(node.top_names, map(list, shapes), strict=True)),
                "weights": [list(blob.shape) for blob in node.layer.blobs],
                "parameters": sum(blob.count for blob in node.layer.blobs),
                "multiply_adds": round(costs.multiply_adds(traced[node]) / samples) if node in traced else 0,
                "zeros": None if zeros is None else sum(zeros[blob.storage] for blob in node.layer.blobs),
            }
        )
    return {
        "kind": "net",
        "name": net.name,
        "inputs": {name: list(net.blobs[name].shape) for name in net.inputs},
        "outputs": {name: list(net.blobs[name].shape) for name in net.outputs},
        "parameters": sum(blob.count for blob in parameters.values()),
        "multiply_adds": sum(layer["multiply_adds"] for layer in layers),
        "zeros": None if zeros is None else sum(zeros.values()),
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
        if not blob.size:  # So a solver's state parses.
            raise FormatError(
                f"{path} holds no weights, net or mean", help="a snapshot's weights are in its caffemodel"
            ) from None
        return {"kind": "blob", "shape": list(blob.shape)}
    layers: list[dict[str, Any]] = []
    parameters = 0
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
    totals = {"parameters": parameters, "zeros": sum(layer["zeros"] for layer in layers)}
    return {"kind": "weights", "format": format_of(weights, weights.container), **totals, "layers": layers}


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
