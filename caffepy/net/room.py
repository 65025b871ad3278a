"""Whether a forward pass fits in memory, for those who are about to make up its inputs or its weights."""

from collections.abc import Sequence

from caffepy import limits
from caffepy.net.net import Net


def require_room(net: Net, blobs: Sequence[str] = ()) -> None:
    """For computing `blobs`, by default the outputs, at the present shapes."""
    net.reshape()
    engine, nodes = net.engine, net.structure.nodes
    weights = sum({blob.storage: blob.count for node in nodes for blob in node.layer.blobs}.values())
    limits.require_memory(4 * weights, f"the weights of {net.structure.path}", help="")
    inputs = sum(net.blobs[name].count for name in net.inputs)
    limits.require_memory(4 * (weights + 2 * inputs), "the weights, the input and a copy of that")
    everything = weights + sum(top.count for node in nodes for top in node.tops)
    if engine.settings[1:] != ("fp32", "cpu") or limits.fits(2 * 4 * everything):
        return
    # Most blobs never exist, or share their memory. Only a plan knows, and it refuses itself if it is too large.
    wanted = {net.blob_named(name).storage for name in blobs or net.outputs}
    for segment in engine.segments(engine.everything):
        writes, kept = engine.trace(segment.layers, segment.shapes).writes, wanted | segment.always_kept
        engine.compile({storage: value for storage, value in writes.items() if storage in kept})
