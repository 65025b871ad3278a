"""A depthwise convolution and the 1x1 one after it, a few rows at a time. What passes between them stays in cache."""

import math
from collections import Counter
from collections.abc import Sequence

from caffepy.backends.cpu.kernels.channelwise import WEIGHTED
from caffepy.backends.cpu.kernels.product import BLOCK
from caffepy.backends.cpu.lowering import channelwise, choices, pairs, skipping, strided
from caffepy.backends.cpu.lowering.context import Lowering, Output
from caffepy.backends.cpu.lowering.panels import choose_tile
from caffepy.backends.cpu.lowering.product import Product, is_pointwise
from caffepy.backends.cpu.memory import LINE, round_up
from caffepy.backends.cpu.program import Part
from caffepy.backends.tensors import Tensor, channels_last
from caffepy.graph import ops
from caffepy.graph.core import Shape, Value
from caffepy.graph.passes.fusion import WithEpilogue
from caffepy.graph.sizes import decided, opaque

_LEAST_PIXELS = 64
_LEAST_BLOCK = 96
"""In pixels, since each block reads all the weights."""
_FOOTPRINT = 2**15
"""In floats, of the rows in between."""


def _fused(value: Value) -> WithEpilogue:
    return value.op if isinstance(value.op, WithEpilogue) else WithEpilogue(value.op, len(value.inputs), strided.COPY)


def _is_alike_for_all_pixels(operand: Value, like: Value) -> bool:
    return operand.size == ((1,) * (like.rank - operand.rank) + operand.shape)[1]


def _suits(lowering: Lowering, first: Value, second: Value) -> bool:
    one, two = _fused(first), _fused(second).core
    if not (isinstance(one.core, ops.Convolution) and isinstance(two, ops.Convolution)):
        return False
    return (
        0 not in (*first.shape, *first.inputs[0].shape, *second.shape)
        and channelwise.suits(one.core, first.inputs[1].shape)
        and channelwise.small_window(one.core.window) is not None
        and all(_is_alike_for_all_pixels(operand, first) for operand in first.inputs[one.arity :])
        and is_pointwise(two.window)
        and two.groups == 1
        and decided(_divides_well(lowering.program.machine.threads, first.shape))
        and not choices.wants_sparse(lowering, two, second.inputs[1], second.shape)
    )


@opaque
def _divides_well(threads: int, shape: Shape) -> bool:
    """Threads get whole rows, and each reads all the weights."""
    rows, width = shape[0] * math.prod(shape[2:-1]), shape[-1]
    evenly = rows % threads == 0 or rows >= 8 * threads
    return evenly and rows * width >= _LEAST_PIXELS * threads and width <= skipping.MOST_PIXELS


def inlined(lowering: Lowering, order: Sequence[Value], outputs: Sequence[Value]) -> set[Value]:
    readings = Counter([*outputs, *(source for value in order for source in value.inputs)])
    chained = [(value.inputs[0], value) for value in order if value.inputs and readings[value.inputs[0]] == 1]
    return {first for first, second in chained if _suits(lowering, first, second)}


@opaque
def _rows_at_once(threads: int, rows: int, width: int, channels: int, skips: bool) -> int:
    pixels = skipping.MOST_PIXELS if skips else max(_FOOTPRINT // channels, _LEAST_BLOCK)
    return -(-rows // round_up(-(-rows // max(1, pixels // width)), threads))


def convolve(lowering: Lowering, first: Value, weights: Value, output: Output) -> None:
    program, op, channels, width = lowering.program, _fused(first), first.shape[1], first.shape[-1]
    assert isinstance(op.core, ops.Convolution)
    in_pairs = pairs.suits(lowering, weights, 1)
    weights = pairs.Paired(1)(weights) if in_pairs else weights
    product, rows = Product(lowering, first, weights, 1, output), output.pixels // width
    step = _rows_at_once(program.machine.threads, rows, width, channels, bool(product.band))
    block, x = step * width, lowering.tensor(first.inputs[0])
    between = program.scratch(block * channels, round_up(channels + program.lanes, LINE))
    as_map = Tensor.dense(between.buffer, first.shape, channels_last(first.rank))._replace(offset=between.offset)
    inner = lowering.output_to(as_map, first, op.formula, first.inputs[op.arity :])
    slide = channelwise.slide_call(lowering, WEIGHTED, op.core.window, x, first.inputs[1], inner, step)
    tile, bands = choose_tile(program.target, product.vectors, block), product.bands.per_group
    parts, ready = [Part(slide, rows, step)], between
    if in_pairs:
        ready = program.scratch(block * weights.shape[1], round_up(between.offset + between.size, LINE))
        call = pairs.pair_call(between, channels, ready, channels, output.pixels, block, moves=False)
        parts.append(Part(call, -(-rows // step), 1))
    parts += product.parts(
        BLOCK, [ready, weights.shape[1]], tile, block, bands, round_up(ready.offset + ready.size, LINE)
    )
    lowering.allow_in_place(output.tensor, output.operands, [x])
    cost = block * channelwise.pixel_cost(op.core.window, channels, program.lanes) + bands * product.cost(block)
    program.launch(parts, -(-rows // step), -(-rows // step) * cost)
