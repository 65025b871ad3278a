"""Launches for pooling, depthwise convolution and LRN."""

import math

import numpy as np

from caffepy.backends.cpu.jit.compiler import Call
from caffepy.backends.cpu.kernels import channelwise as kernels
from caffepy.backends.cpu.lowering import windows
from caffepy.backends.cpu.lowering.context import Lowering, Output, filled
from caffepy.backends.cpu.lowering.panels import Panels
from caffepy.backends.cpu.memory import round_up
from caffepy.backends.rewrites import is_depthwise
from caffepy.backends.tensors import Tensor, channels_last, dense_strides, natural
from caffepy.graph import ops
from caffepy.graph.core import Shape, Value

_MOST_UNROLLED_TAPS = 49
_MOST_MIXING_TAPS = 27
_NORM_BLOCK = 8


def small_window(window: ops.Window) -> kernels.SmallWindow | None:
    """None if it is too large to unroll."""
    taps, width = math.prod(window.kernel), window.kernel[-1]
    if taps > _MOST_UNROLLED_TAPS:
        return None
    return kernels.SmallWindow(taps // width, width, window.stride[-1], window.dilation[-1], 4 if taps <= 9 else 2)


def suits(op: ops.Convolution | ops.ConvolutionWeightGradient, weights: Shape) -> bool:
    """A lone channel would leave all lanes but one idle."""
    return op.groups > 1 and is_depthwise(op, weights)


def mixes_within_vectors(op: ops.Convolution, weights: Shape, lanes: int) -> bool:
    """Whether its groups are so small that it is best run like a depthwise one."""
    outputs, group, *kernel = weights
    fits = op.groups > 1 and group < lanes and not lanes % group
    return fits and outputs == op.groups * group and math.prod(kernel) <= _MOST_MIXING_TAPS


def pixel_cost(window: ops.Window, channels: int, lanes: int) -> float:
    return (math.prod(window.kernel) + 3) * (1 + -(-channels // lanes))


def slide_call(
    lowering: Lowering, kind: str, window: ops.Window, x: Tensor, weights: Value | None, output: Output, rows: int
) -> Call:
    """An item is a row if the window is small, and the output then holds so many `rows`. Otherwise it is a pixel."""
    program, channels, space = lowering.program, x.shape[1], output.tensor.shape[2:]
    blank = filled(kernels.NEUTRAL[kind], channels + program.lanes)
    packed = Panels.of(weights, 1, program.lanes).fill(lowering, weights) if weights else blank
    further = [*output.arguments(), *windows.source(lowering.with_adjacent_channels(x), window, space, blank)]
    common = {"channels": channels, "weights": packed, "kind": kind}
    common["epilogue"] = output.epilogue(channels % program.lanes != 0)
    if not (small := small_window(window)):
        return kernels.slide_large(*further, **common)
    junk = program.scratch(channels + program.lanes)
    group = weights.shape[1] if weights else 1
    return kernels.slide_small(*further, junk=junk, rows=rows, window=small, group=group, **common)


def slide(lowering: Lowering, kind: str, window: ops.Window, x: Tensor, weights: Value | None, output: Output) -> None:
    program, width = lowering.program, output.tensor.shape[-1]
    rows, cost = output.pixels // width, pixel_cost(window, x.shape[1], program.lanes)
    cost *= weights.shape[1] if weights else 1
    call = slide_call(lowering, kind, window, x, weights, output, rows)
    program.run_items(call, *((rows, width * cost) if small_window(window) else (output.pixels, 4 * cost)))


def winners(lowering: Lowering, op: ops.PoolWinner, value: Value) -> Tensor:
    program, x = lowering.program, lowering.with_adjacent_channels(lowering.tensor(value.inputs[0]))
    window, channels, out = (
        op.pool.window_on(x.shape),
        x.shape[1],
        program.temporary(value.shape, channels_last(value.rank)),
    )
    places = x._replace(strides=(0, 0, *dense_strides(x.shape[2:], natural(value.rank - 2))))
    blank = filled(kernels.NEUTRAL[kernels.MAX], channels)
    further = [word for source in (x, places) for word in windows.source(source, window, value.shape[2:], blank)]
    cost = 20 + 3 * math.prod(window.kernel) * (1 + channels / program.lanes)
    program.run_items(kernels.winners(*further, channels=channels, out=out), value.size // channels, cost)
    return out


def response_norm(lowering: Lowering, op: ops.ResponseNorm | ops.ChannelSum, x: Tensor, output: Output) -> None:
    program, channels = lowering.program, x.shape[1]
    x = lowering.as_matrix(x)
    factors, beta = ([op.bias, op.alpha / op.size], op.beta) if isinstance(op, ops.ResponseNorm) else ([0, 0], None)
    stride = round_up(channels, program.lanes) + 2 * round_up(op.size // 2, program.lanes)
    call = kernels.response_norm(
        *output.arguments(), x=x, x_stride=x.pixel_stride, pixels=output.pixels, channels=channels,
        factors=Tensor.of(np.array(factors, np.float32)),
        squares=program.scratch(stride * _NORM_BLOCK), squares_stride=stride, size=op.size, beta=beta,
        block=_NORM_BLOCK, epilogue=output.epilogue(channels % program.lanes != 0),
    )  # fmt: skip
    program.run_items(call, -(-output.pixels // _NORM_BLOCK), _NORM_BLOCK * 20 * stride / program.lanes)
