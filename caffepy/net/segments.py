"""The stretches of a net that run as one plan, and the host layers between them."""

from collections.abc import Sequence
from typing import NamedTuple

from caffepy.blob import Blob, Shape, Storage
from caffepy.net.node import Node
from caffepy.net.traces import boundary


class Segment(NamedTuple):
    layers: range
    host: Node | None
    """If it is just one host layer."""
    boundary: list[Blob]
    always_kept: frozenset[Storage]
    """What it changes in place, what later segments read, and tops whose shapes depend on the data."""

    @property
    def shapes(self) -> tuple[Shape, ...]:
        return tuple([blob.shape for blob in self.boundary])


def split(nodes: Sequence[Node], layers: range) -> list[Segment]:
    """A plan ends before a host layer, and after a layer whose tops' shapes depend on the data."""
    cuts = [at for at in layers[1:] if nodes[at].host or nodes[at - 1].host or nodes[at - 1].layer.kind.dynamic]
    last_read = {blob: at for at in layers for blob in nodes[at].bottoms}
    segments = []
    for start, stop in zip([layers.start, *cuts], [*cuts, layers.stop], strict=True):
        own = nodes[start:stop]
        given = boundary(own)
        tops = [top for node in own for top in node.tops if node.layer.kind.dynamic or last_read.get(top, 0) >= stop]
        kept = frozenset(blob.storage for blob in (*given, *tops))
        segments.append(Segment(range(start, stop), own[0] if own and own[0].host else None, given, kept))
    return segments
