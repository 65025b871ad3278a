"""Putting stored weights into a net's parameters."""

import math
import warnings
from collections.abc import Sequence

import numpy as np

from caffepy import limits
from caffepy.blob import Parameter
from caffepy.errors import Error, WeightsError
from caffepy.formats import blobproto, nvcaffe
from caffepy.formats.blobproto import StoredBlob
from caffepy.formats.caffemodel import StoredLayer
from caffepy.net.node import Node

Pairs = list[tuple[Parameter, StoredBlob]]

_RENAME = "to start this layer afresh, rename it; to use the stored weights, use the prototxt that they came with"


def _as_layers_want_them(nodes: Sequence[Node], layers: Sequence[StoredLayer]) -> list[tuple[Node, StoredLayer]]:
    """Those that the net has. NVCaffe's vectors may have four axes."""
    by_name = {node.name: node for node in reversed(nodes)}
    typed = [x._replace(type=by_name[x.name].layer.type) for x in layers if x.name in by_name]
    found = []
    for stored in map(nvcaffe.with_true_weight, nvcaffe.in_current_order(typed)):
        if nvcaffe.has_five_blobs(stored):
            flat = {at: StoredBlob(blob.data.ravel(), blob.diff) for at, blob in stored.blobs.items()}
            stored = stored._replace(blobs=flat)
        found.append((by_name[stored.name], stored))
    return found


def _check_count(node: Node, stored: StoredLayer, source: str) -> None:
    blobs, specs = node.layer.blobs, node.layer.spec.param
    may_lack = {at for at, spec in enumerate(specs) if spec.name} if stored.may_omit_shared else set()
    if not set(range(len(blobs))) - may_lack <= stored.blobs.keys() <= set(range(len(blobs))):
        error = WeightsError(f"has {len(blobs)} blobs of weights, but {source} has {len(stored.blobs)}", help=_RENAME)
        error.place = node.origin.place("bias_term")
        raise _named(node, error)


def _pairs(node: Node, stored: StoredLayer, source: str) -> Pairs:
    _check_count(node, stored, source)
    blobs = node.layer.blobs
    for at, blob in stored.blobs.items():
        if not blob.fits(blobs[at].shape):
            error = WeightsError(
                f"needs weights of shape {blobs[at].shape}, but {source} has {blob.data.shape}", help=_RENAME
            )
            error.place = node.origin.place("num_output")
            raise _named(node, error)
    return [(blobs[at], blob) for at, blob in stored.blobs.items()]


def _lenient_pairs(node: Node, stored: StoredLayer, source: str) -> Pairs:
    """caffe-jacinto's: only the number of values counts, and a blob with another number is skipped."""
    blobs, found = node.layer.blobs, stored.blobs
    batch_norm = node.layer.type == "BatchNorm" and found.keys() in ({*range(3)}, {*range(5)})
    if batch_norm and len(found) != len(blobs):
        if len(found) > len(blobs):
            warnings.warn(f'layer "{node.name}" has no place for the gain and the offset in {source}', stacklevel=1)
        weight = float(found[nvcaffe.WEIGHT].data.sum()) if len(found) == 3 else 1
        found = {at: StoredBlob(found[at].data / (weight or math.inf)) for at in range(2)}
        found[nvcaffe.WEIGHT] = StoredBlob(np.ones(1, np.float32))
    else:
        _check_count(node, stored, source)
    fitting = {at: blob for at, blob in found.items() if blob.data.size == blobs[at].count}
    if len(fitting) < len(found):
        at = min(found.keys() - fitting.keys())
        sizes = f"needs weights of shape {blobs[at].shape}, but {source} has {found[at].data.shape}"
        warnings.warn(f'layer "{node.name}" {sizes}: skipped, by ignore_shape_mismatch', stacklevel=1)
        if batch_norm:  # The weight of the sums would be wrong without them.
            return []
    return [(blobs[at], blob) for at, blob in fitting.items()]


def _named(node: Node, error: Error) -> Error:
    error.message = f'layer "{node.name}" {error.message}'
    return error


def _assign(pairs: Pairs) -> None:
    size = sum({parameter.storage: 4 * parameter.count + blob.data.nbytes for parameter, blob in pairs}.values())
    limits.require_memory(size, "the weights, as stored and as loaded,", help="")
    for parameter, blob in pairs:
        parameter.storage.assign(blob.data.reshape(parameter.shape))
        if blob.diff is not None:
            parameter.diff[...] = blob.diff.reshape(parameter.shape)


def load(nodes: Sequence[Node], layers: Sequence[StoredLayer], source: str, *, lenient: bool = False) -> None:
    """By layer name, and the last copy wins. If anything does not fit, nothing changes."""
    _assign(match(nodes, layers, source, lenient=lenient))


def match(nodes: Sequence[Node], layers: Sequence[StoredLayer], source: str, *, lenient: bool = False) -> Pairs:
    known = _as_layers_want_them(nodes, layers)
    pairs = [pair for node, stored in known for pair in (_lenient_pairs if lenient else _pairs)(node, stored, source)]
    wanted = [node.name for node in nodes if node.layer.blobs]
    if wanted and not any(stored.blobs for _, stored in known):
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
            load([node], [stored], "the prototxt")
            node.layer.spec.ClearField("blobs")
