"""Ops that move elements, and the small rest."""

import numpy as np

from caffepy.export.model import Tensor
from caffepy.export.sizes import is_fixed, same
from caffepy.export.tracing import Counted
from caffepy.export.translation import Result, Translator, inexpressible, rule
from caffepy.graph import ops
from caffepy.graph.core import Op, Shape, Value

_END = 2**63 - 1


@rule(Counted)
def counted(g: Translator, op: Op, y: Value, x: Value) -> Result:
    return g.tensor(x)


@rule(ops.WithSlopes)
def first(g: Translator, op: Op, y: Value, x: Value, *slopes: Value) -> Result:
    return x


@rule(ops.Composite)
def composite(g: Translator, op: ops.Composite, y: Value, *inputs: Value) -> Result:
    return op.expand(*inputs)


@rule(ops.Softmax)
def softmax(g: Translator, op: ops.Softmax, y: Value, x: Value) -> Result:
    return g("Softmax", x, axis=op.axis)


@rule(ops.ResponseNorm)
def response_norm(g: Translator, op: ops.ResponseNorm, y: Value, x: Value) -> Result:
    if op.alpha <= 0 or op.beta <= 0 or x.rank != 4:  # ONNX Runtime refuses these.
        return op.expand(x)
    return g("LRN", x, size=op.size, alpha=float(op.alpha), beta=float(op.beta), bias=float(op.bias))


@rule(ops.Reduce)
def reduction(g: Translator, op: ops.Reduce, y: Value, x: Value) -> Result:
    if not op.axes:
        return x
    return g("ReduceSum", x, list(op.axes)) if op.kind == "sum" else g("ReduceMax", x, axes=op.axes)


@rule(ops.ZerosLike)
def zeros(g: Translator, op: Op, y: Value, x: Value) -> Result:
    return g("ConstantOfShape", list(y.shape))


@rule(ops.Positions)
def positions(g: Translator, op: ops.Positions, y: Value, x: Value) -> Result:
    sizes = [-1 if axis == op.axis else 1 for axis in range(x.rank)]
    return g("Reshape", g.count_to(x.shape[op.axis]).floats(), sizes)


@rule(ops.Uniform)
def uniform(g: Translator, op: Op, y: Value, seed: Value, like: Value) -> Result:
    return g("RandomUniformLike", like)


def _widened(g: Translator, x: Tensor, old: Shape, new: Shape) -> Tensor:
    sizes = [1 if same(was, size) else size for was, size in zip((1,) * (len(new) - len(old)) + old, new, strict=True)]
    return x if len(old) == len(new) and all(same(size, 1) for size in sizes) else g("Expand", x, sizes)


@rule(ops.Broadcast)
def broadcast(g: Translator, op: Op, y: Value, x: Value) -> Result:
    return _widened(g, g.tensor(x), x.shape, y.shape)


def _unreshaped(x: Value) -> Value:
    while isinstance(x.op, ops.Reshape):
        (x,) = x.inputs
    return x


def _same_shape(first: Shape, second: Shape) -> bool:
    return len(first) == len(second) and all(map(same, first, second))


def _repeated_pixels(g: Translator, y: Value, spread: Value) -> Tensor | None:
    """A reshape of a broadcast of a reshape, if it is nearest-neighbour upsampling."""
    if not (isinstance(spread.op, ops.Broadcast) and spread.rank == 6 and is_fixed(scales := spread.shape[3::2])):
        return None
    x = _unreshaped(narrow := spread.inputs[0])
    if x.rank != 4 or not _same_shape(narrow.shape, (*x.shape[:3], 1, x.shape[3], 1)):
        return None
    if not _same_shape(spread.shape[:3] + spread.shape[4:5], x.shape) or y.rank != 4:
        return None
    if y.shape != (*x.shape[:2], x.shape[2] * scales[0], x.shape[3] * scales[1]):
        return None
    mode = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return g("Resize", x, None, np.array([1.0, 1, *scales]), **mode)


@rule(ops.Reshape)
def reshape(g: Translator, op: ops.Reshape, y: Value, x: Value) -> Result:
    """In ONNX too, 0 keeps a size and -1 takes the rest, which mostly spares computing any."""
    source = _unreshaped(x)
    if _same_shape(source.shape, y.shape):
        return source
    if resized := _repeated_pixels(g, y, source):
        return resized
    if (op.start, op.stop, op.sizes) == (1, x.rank, (-1,)):
        return g("Flatten", x, axis=1)
    if op.start == op.stop and all(size is not None and same(size, 1) for size in op.sizes):
        return g("Unsqueeze", x, [*range(op.start, op.start + len(op.sizes))])
    if y.rank == 1:
        return g("Reshape", source, [-1])
    kept = [axis < source.rank and same(size, source.shape[axis]) for axis, size in enumerate(y.shape)]
    sizes = [0 if keep and not is_fixed(size) else size for size, keep in zip(y.shape, kept, strict=True)]
    if any(same(size, 0) for size in y.shape) or sum(not is_fixed(size) for size in sizes) > 1:
        return g("Reshape", source, list(y.shape), allowzero=1)
    return g("Reshape", source, [size if is_fixed(size) else -1 for size in sizes])


@rule(ops.Interpolate)
def interpolate(g: Translator, op: ops.Interpolate, y: Value, x: Value) -> Result:
    if isinstance(x.op, ops.Interpolate) and x.op.axis != op.axis:
        (x,) = x.inputs
    return g("Resize", x, None, None, list(y.shape), mode="linear", coordinate_transformation_mode="align_corners")


@rule(ops.Transpose)
def transpose(g: Translator, op: ops.Transpose, y: Value, x: Value) -> Result:
    return g("Transpose", x, perm=op.order)


@rule(ops.Concat)
def concat(g: Translator, op: ops.Concat, y: Value, *parts: Value) -> Result:
    return g("Concat", *parts, axis=op.axis)


@rule(ops.Slice)
def slice_(g: Translator, op: ops.Slice, y: Value, x: Value) -> Result:
    cuts = []
    for axis, (start, stop, step) in enumerate(op.spans):
        first, last = (0, _END) if step > 0 else (-1, -_END)
        if start is not None or stop is not None or step != 1:
            cuts.append((first if start is None else start, last if stop is None else stop, axis, step))
    return g("Slice", x, *map(list, zip(*cuts, strict=True))) if cuts else x


@rule(ops.Paste)
def paste(g: Translator, op: ops.Paste, y: Value, x: Value) -> Result:
    if any(step != 1 for _, _, step in op.part.spans):
        raise inexpressible("spreading values apart")
    before = [cut.start for cut in op.part.cuts(y.shape)]
    return g("Pad", x, before + [new - old - start for new, old, start in zip(y.shape, x.shape, before, strict=True)])


@rule(ops.CheckedIndex)
def index(g: Translator, op: Op, y: Value, x: Value) -> Result:
    return g.tensor(x).integers().floats()


@rule(ops.Gather)
def gather(g: Translator, op: ops.Gather, y: Value, x: Value, indices: Value) -> Result:
    places = g.tensor(indices).integers()
    if all(same(size, 1) for axis, size in enumerate(indices.shape) if axis != op.axis):
        return g("Gather", x, g("Reshape", places, [-1]), axis=op.axis)
    return g("GatherElements", x, _widened(g, places, indices.shape, y.shape), axis=op.axis)


@rule(ops.ScatterAdd)
def scatter(g: Translator, op: ops.ScatterAdd, y: Value, x: Value, indices: Value) -> Result:
    places = _widened(g, g.tensor(indices).integers(), indices.shape, x.shape)
    return g("ScatterElements", g("ConstantOfShape", list(y.shape)), places, x, axis=op.axis, reduction="add")


@rule(ops.Scatter)
def overwrite(g: Translator, op: ops.Scatter, y: Value, x: Value, indices: Value) -> Result:
    """An index of -1 lands in one more place at the end."""
    zeros = g("ConstantOfShape", [size + int(axis == op.axis) for axis, size in enumerate(y.shape)])
    return g.part(g("ScatterElements", zeros, g.tensor(indices).integers(), x, axis=op.axis), op.axis, 0, -1)


@rule(ops.TopIndices)
def top_indices(g: Translator, op: ops.TopIndices, y: Value, x: Value) -> Result:
    if op.count == 1:
        return g("ArgMax", x, axis=op.axis, select_last_index=1).floats()
    _, from_the_end = g.several(2, "TopK", g("Slice", x, [-1], [-_END], [op.axis], [-1]), [op.count], axis=op.axis)
    return g("Sub", x.shape[op.axis] - 1, from_the_end).floats()


@rule(ops.KeepRows)
def keep_rows(g: Translator, op: Op, y: Value, x: Value, selector: Value) -> Result:
    return g("Compress", x, g("Not", g("Equal", g("Reshape", selector, [-1]), 0.0)), axis=0)
