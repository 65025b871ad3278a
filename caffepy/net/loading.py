"""Putting stored weights into a net's parameters."""

from collections.abc import Sequence

import numpy as np

from caffepy.blob import Parameter
from caffepy.errors import Error, WeightsError
from caffepy.formats import blobproto
from caffepy.formats.blobproto import StoredBlob
from caffepy.formats.caffemodel import StoredLayer
from caffepy.net.node import Node

_RENAME = "to start this layer afresh, rename it; to use the stored weights, use the prototxt that they came with"


def _as_nvcaffe_has_them(node: Node, stored: StoredLayer) -> StoredLayer:
    """A five-blob BatchNorm. Before 0.16 the gain and the offset came first, and vectors had four axes."""
    if node.layer.type != "BatchNorm" or not len(node.layer.blobs) == len(stored.blobs) == max(stored.blobs) + 1 == 5:
        return stored
    old_order = stored.blobs[4].data.size < stored.blobs[2].data.size
    blobs = [stored.blobs[at] for at in ((2, 3, 4, 0, 1) if old_order else range(5))]
    return stored._replace(blobs={at: StoredBlob(blob.data.ravel(), blob.diff) for at, blob in enumerate(blobs)})


def _pairs(node: Node, stored: StoredLayer, source: str) -> list[tuple[Parameter, StoredBlob]]:
    stored = _as_nvcaffe_has_them(node, stored)
    blobs, specs = node.layer.blobs, node.layer.spec.param
    may_lack = {at for at, spec in enumerate(specs) if spec.name} if stored.may_omit_shared else set()
    if not set(range(len(blobs))) - may_lack <= stored.blobs.keys() <= set(range(len(blobs))):
        error = WeightsError(f"has {len(blobs)} blobs of weights, but {source} has {len(stored.blobs)}", help=_RENAME)
        error.place = node.origin.place("bias_term")
        raise _named(node, error)
    for at, blob in stored.blobs.items():
        if not blob.fits(blobs[at].shape):
            error = WeightsError(
                f"needs weights of shape {blobs[at].shape}, but {source} has {blob.data.shape}", help=_RENAME
            )
            error.place = node.origin.place("num_output")
            raise _named(node, error)
    found = dict(stored.blobs)
    # NVCaffe stores finished statistics beside a stale weight.
    if stored.from_nvcaffe and node.layer.type == "BatchNorm":
        found[2] = StoredBlob(np.ones(1, np.float32))
    return [(blobs[at], blob) for at, blob in found.items()]


def _named(node: Node, error: Error) -> Error:
    error.message = f'layer "{node.name}" {error.message}'
    return error


def _assign(pairs: Sequence[tuple[Parameter, StoredBlob]]) -> None:
    for parameter, blob in pairs:
        parameter.storage.assign(blob.data.reshape(parameter.shape))
        if blob.diff is not None:
            parameter.diff[...] = blob.diff.reshape(parameter.shape)


def load(nodes: Sequence[Node], layers: Sequence[StoredLayer], source: str) -> None:
    """By layer name, and the last copy wins. If anything does not fit, nothing changes."""
    _assign(match(nodes, layers, source))


def match(nodes: Sequence[Node], layers: Sequence[StoredLayer], source: str) -> list[tuple[Parameter, StoredBlob]]:
    by_name = {node.name: node for node in reversed(nodes)}
    pairs = [
        pair for stored in layers if stored.name in by_name for pair in _pairs(by_name[stored.name], stored, source)
    ]
    wanted = [node.name for node in nodes if node.layer.blobs]
    if wanted and not pairs:
        offered = [stored.name for stored in layers if stored.blobs]
        raise WeightsError(
            f"{source} has weights for none of the net's layers",
            help=f"the net has {some(wanted)}; the file has {some(offered) or 'no weights at all'}",
        )
    return pairs


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")


def load_inline(nodes: Sequence[Node]) -> None:
    """The weights that are written in the prototxt itself."""
    for node in nodes:
        if spec_blobs := node.layer.spec.blobs:
            try:
                stored = StoredLayer(node.name, dict(enumerate(map(blobproto.from_message, spec_blobs))))
            except Error as error:
                raise node.blame(error) from None
            _assign(_pairs(node, stored, "the prototxt"))
            node.layer.spec.ClearField("blobs")
