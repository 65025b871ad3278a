"""Layers that pick elements by their data."""

from caffepy.errors import FieldError, ShapeError
from caffepy.graph import ops
from caffepy.graph.core import Value
from caffepy.layers.context import LayerContext, canonical_axis, positive, require_rank
from caffepy.layers.registry import register


def checked_indices(layer: LayerContext, what: str, x: Value, limit: int, exempt: int | None = None) -> Value:
    return ops.CheckedIndex(limit, layer.spec.name, what, exempt)(x)


def rows_at(table: Value, indices: Value) -> Value:
    return ops.Gather(0)(table, ops.align(ops.flatten(indices, 0, indices.rank), 0, table.rank))


@register("ArgMax")
def argmax(layer: LayerContext, x: Value) -> Value:
    """Of equal values the last wins. With no axis it covers each whole sample, and can give indices and values."""
    options = layer.spec.argmax_param
    require_rank(x, 1)
    x, whole_samples = ops.stop_gradient(x), not options.HasField("axis")
    source, axis = (ops.flatten(x, 1, x.rank), 1) if whole_samples else (x, canonical_axis(options.axis, x))
    if not 1 <= options.top_k <= source.shape[axis]:
        raise FieldError("top_k", f"must be from 1 to {source.shape[axis]}, got {options.top_k}")
    indices = ops.TopIndices(axis, options.top_k)(source)
    if not whole_samples:
        return ops.Gather(axis)(source, indices) if options.out_max_val else indices
    parts = [indices, ops.Gather(1)(source, indices)] if options.out_max_val else [indices]
    return ops.Reshape(1, 2, (len(parts), options.top_k, *[1] * (x.rank - 3)))(ops.concat(parts, 1))


@register("Embed")
def embed(layer: LayerContext, ids: Value) -> Value:
    options = layer.spec.embed_param
    count, outputs = positive("input_dim", options.input_dim), positive("num_output", options.num_output)
    y = rows_at(layer.param((count, outputs), options.weight_filler), checked_indices(layer, "id", ids, count))
    if options.bias_term:
        y = ops.add(y, layer.param((outputs,), options.bias_filler))
    return ops.reshape(y, (*ids.shape, outputs))


@register("BatchReindex", bottoms=2)
def batch_reindex(layer: LayerContext, x: Value, indices: Value) -> Value:
    require_rank(x, 1)
    require_rank(indices, 1, 1)
    return rows_at(x, checked_indices(layer, "index", indices, x.shape[0]))


@register("Filter", bottoms=(2, None), tops=(1, None), dynamic=True)
def filter_(layer: LayerContext, *bottoms: Value) -> list[Value]:
    """Keeps the samples for which the last bottom is not zero."""
    *sources, selector = bottoms
    require_rank(selector, 1)
    if any(x.shape[:1] != (selector.size,) for x in bottoms):
        raise ShapeError(f"needs one selector for each sample, got shapes {[x.shape for x in bottoms]}")
    return [ops.KeepRows()(x, selector) for x in sources]
