"""Pooling over regions."""

import numpy as np
import onnx

from caffepy.export.model import Tensor
from caffepy.export.translation import Result, Translator, inexpressible, rule
from caffepy.graph import ops
from caffepy.graph.core import Value


def _edges(g: Translator, op: ops.Bins, corners: Tensor, side: int, size: int) -> list[Tensor]:
    """Where the bins start and end along x (side 0) or y, by the op's own steps in float32."""
    first, last = (g.part(corners, 1, at, at + 1) for at in (side, side + 2))
    count, scale = op.grid[1 - side], float(op.scale)
    steps = np.arange(count + 1.0)
    if op.rounds_first:
        edges = g("Max", (last + 1.0) * scale - first * scale, 0.1) / float(count) * steps + first * scale
    else:
        edges = g("Max", last - first + 1.0, 1.0) / float(count) * steps
    ends = g("Floor", g.part(edges, 1, 0, count)), g("Ceil", g.part(edges, 1, 1, count + 1))
    return [g("Clip", end if op.rounds_first else end + first, 0.0, g.real(size)) for end in ends]


@rule(ops.Bins)
def bins(g: Translator, op: ops.Bins, y: Value, corners: Value, maps: Value) -> Result:
    exact = g.tensor(corners) if op.rounds_first else g.tensor(corners) * float(op.scale)
    whole = g("Sign", exact) * g("Floor", g("Abs", exact) + 0.5)  # Round would take halves to even.
    columns = [
        g("Unsqueeze", g("Gather", end, places.ravel(), axis=1), [2])
        for side, size, places in zip((1, 0), maps.shape[-2:], np.indices(op.grid), strict=True)
        for end in _edges(g, op, whole, side, size)
    ]
    return g("Concat", *columns, axis=2)


def _averages(g: Translator, maps: Value, images: Value, bins: Value) -> Tensor:
    """From four corners of a table of running sums. Those cancel, so they are in float64."""
    table = g("Cast", g("Transpose", maps, perm=(0, 1, 3, 4, 2)), to=onnx.TensorProto.DOUBLE)
    table = g("CumSum", g("CumSum", g("Pad", table, [0, 0, 1, 1, 0, 0, 0, 0, 0, 0]), 2), 3)
    top, bottom, left, right = (g.part(g.tensor(bins).integers(), 2, at, at + 1) for at in range(4))
    image = g("Unsqueeze", g.tensor(images).integers(), [1, 2])
    own_map = (np.arange(bins.shape[1]) % maps.shape[1])[:, None]
    leading = [g("Expand", index, g("Shape", top)) for index in (image, own_map)]

    def corner(row: Tensor, column: Tensor) -> Tensor:
        return g("GatherND", table, g("Concat", *leading, row, column, axis=2))

    sums = (corner(bottom, right) - corner(bottom, left)) - (corner(top, right) - corner(top, left))
    return g("Transpose", sums.floats() / g("Max", (bottom - top) * (right - left), 1).floats(), perm=(0, 2, 1))


@rule(ops.RegionPool)
def region_pool(g: Translator, op: ops.RegionPool, y: Value, maps: Value, images: Value, bins: Value) -> Result:
    if op.kind == "average":
        return _averages(g, maps, images, bins)
    if not isinstance(bins.op, ops.Bins) or bins.op.rounds_first or maps.shape[1] != 1:
        raise inexpressible("a maximum over other bins than Fast R-CNN's")
    regions = g("Concat", g("Unsqueeze", images, [1]), bins.inputs[0], axis=1)
    grid = {"pooled_shape": bins.op.grid, "spatial_scale": float(bins.op.scale)}
    return g("Reshape", g("MaxRoiPool", ops.flatten(maps, 1, 3), regions, **grid), [0, *y.shape[1:]])
