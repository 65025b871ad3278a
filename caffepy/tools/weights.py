"""Finding a net's weights, noticing what is missing, and making some up for timing."""

import math
from pathlib import Path

import numpy as np

from caffepy.errors import WeightsError
from caffepy.formats import weightsfile
from caffepy.layers import LayerContext
from caffepy.net import Net

SUFFIXES = (".caffemodel", ".caffemodel.h5")
_ARRAY_SUFFIXES = (".safetensors", ".npz")
_GAINS = {"BatchNorm": (1, 2, 3), "BN": (0, 3), "Normalize": (0,), "Scale": (0,)}
"""The blobs that should be near 1."""


def _holds_weights(path: Path) -> bool:
    """Inputs, outputs and training data are kept in .npz and .h5 files too."""
    if not path.is_file():
        return False
    if path.suffix in _ARRAY_SUFFIXES:
        return weightsfile.is_noted(path)
    return path.name.endswith(SUFFIXES) or not weightsfile.is_other_hdf5(path)


def beside(net_path: Path) -> list[Path]:
    """The weights file of the same stem if there is one, or else all that lie in the net's folder."""
    stem = net_path.name.removesuffix(".txt").removesuffix(".prototxt")
    suffixes = (*SUFFIXES, ".h5", *_ARRAY_SUFFIXES)
    for path in (net_path.with_name(stem + suffix) for stem in (stem, net_path.stem) for suffix in suffixes):
        if _holds_weights(path):
            return [path]
    found = (path for suffix in (*SUFFIXES, *_ARRAY_SUFFIXES) for path in net_path.parent.glob(f"[!.]*{suffix}"))
    return sorted(filter(_holds_weights, found))


def _defines_own_weights(layer: LayerContext) -> bool:
    """Fixed upsampling, scales and CRFs are often left out of the weights file."""
    spec = layer.spec
    frozen = len(spec.param) == len(layer.blobs) and not any(param.lr_mult for param in spec.param)
    fixed_scale = spec.scale_param.HasField("filler") and spec.scale_param.filler.type == "constant"
    fixed_crf = layer.type == "MultiStageMeanfield"
    return frozen and (spec.convolution_param.weight_filler.type == "bilinear" or fixed_scale or fixed_crf)


def _unloaded(net: Net) -> list[LayerContext]:
    never_assigned = (
        node.layer
        for node in net.structure.nodes
        if node.in_graph and any(not x.storage.version for x in node.layer.blobs)
    )
    return [layer for layer in never_assigned if not _defines_own_weights(layer)]


def require_all(net: Net, source: Path | None) -> None:
    if names := [layer.spec.name for layer in _unloaded(net)]:
        listed = ", ".join(names[:12]) + (f" and {len(names) - 12} more" if len(names) > 12 else "")
        if source:
            help = "weights go by layer name; the file may belong to another net, or be truncated"
            raise WeightsError(f"{source} has no weights for these layers: {listed}", help=help)
        others = ", ".join(path.name for path in beside(Path(net.structure.path)))
        help = f"choose one of {others} with -w" if others else "name the caffemodel with -w"
        raise WeightsError(f"these layers have no weights: {listed}", help=help)


def invent_missing(net: Net, seed: int) -> None:
    """Weights that keep activations in a realistic range. A deploy net's own fillers mostly give zeros."""
    random = np.random.default_rng(seed)
    for layer in _unloaded(net):
        for position, blob in enumerate(layer.blobs):
            values = random.random(blob.shape, np.float32)
            is_gain = position in _GAINS.get(layer.type, ())
            if len(blob.shape) > 1 and not is_gain:
                blob.storage.assign((values - 0.5) * math.sqrt(16 / max(1, math.prod(blob.shape[1:]))))
            else:
                blob.storage.assign(values * 0.2 + (0.9 if is_gain else -0.1))
