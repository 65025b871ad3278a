"""Launches for the gradients of weights and of pooling."""

import math
from typing import NamedTuple

from caffepy.backends.cpu.kernels import gradients as kernels
from caffepy.backends.cpu.kernels import winograd as transforms
from caffepy.backends.cpu.kernels.channelwise import MAX, NEUTRAL
from caffepy.backends.cpu.kernels.winograd import Tiling
from caffepy.backends.cpu.lowering import reductions, strided, tilings, windows, winograd
from caffepy.backends.cpu.lowering.channelwise import small_window, suits
from caffepy.backends.cpu.lowering.context import Lowering, filled
from caffepy.backends.cpu.lowering.panels import exact_tile, panel_vectors
from caffepy.backends.cpu.lowering.product import joined_rows
from caffepy.backends.cpu.memory import LINE, round_up
from caffepy.backends.cpu.program import Program
from caffepy.backends.tensors import Tensor, channels_last, dense_strides
from caffepy.graph import ops
from caffepy.graph.core import Shape, Value

_CACHED_SUMS = 2**16
_PRIVATE_SUMS = 2**18
_FEW_PIXELS = 512
_LEAST_SHARE = 16
_PLANES_PER_THREAD = 2**19


class _Groups(NamedTuple):
    """How many there are, and the step from one to the next in the input, the upstream and the result."""

    number: int
    input_step: int
    upstream_step: int
    out_step: int


def _sum_products(
    program: Program,
    x: Tensor,
    window: ops.Window,
    depth: int,
    upstream: Tensor,
    groups: _Groups,
    stride: int,
    size: int,
    earlier: Tensor | None = None,
) -> Tensor:
    """Partial sums of `size` floats each, in rows of that stride, or added to `earlier` ones from no fewer pixels.

    The upstream has one group's channels.
    """
    threads, outputs, taps = program.machine.threads, upstream.shape[1], math.prod(window.kernel)
    pixels, vectors = upstream.size // outputs, panel_vectors(program.target, outputs, True)
    width, tile = vectors * program.lanes, exact_tile(program.target, vectors, depth)
    # Threads divide the pixels, unless each would then have too many sums; else the groups, or the outputs.
    shares, span = threads * (4 if size <= _CACHED_SUMS and groups.number == 1 else 1), round_up(outputs, width)
    if groups.number >= 4 * threads:
        shares = threads if size <= _PRIVATE_SUMS else 1
    elif size > _CACHED_SUMS and pixels < _FEW_PIXELS * threads:
        shares, span = 1, round_up(-(-outputs // (2 * threads)), width)
    share = max(-(-pixels // (earlier.shape[0] if earlier else shares)), _LEAST_SHARE)
    shares, columns = -(-pixels // share), groups.number * -(-outputs // span)
    visits = span // width * taps * -(-depth // tile.pixels)
    out = earlier or program.temporary((shares, size))
    panel = program.scratch(kernels.CHUNK * width)
    call = kernels.sum_products(
        *windows.source(x, window, upstream.shape[2:], filled(0, depth)), upstream=upstream,
        upstream_stride=upstream.pixel_stride, out=out, out_stride=stride, pixels=pixels, share=share, share_step=size,
        groups=groups.number, depth=depth, outputs=outputs, span=span, in_group_step=groups.input_step,
        upstream_group_step=groups.upstream_step, out_group_step=groups.out_step,
        in_prefetch_step=min(LINE, max(1, x.strides[-1] * math.prod(window.stride) // visits)),
        upstream_prefetch_step=min(LINE, max(1, (upstream.pixel_stride or 0) // visits)),
        table=program.scratch(2 * kernels.CHUNK, panel.size), panel=panel, tile=tile, ragged=outputs % width != 0,
        short_tile=depth % tile.pixels != 0, adds=bool(earlier),
    )  # fmt: skip
    program.run_items(call, shares * columns, share * taps * depth * span / program.lanes / 2)
    return out


def _by_tap(sums: Tensor, shape: Shape, stride: int) -> Tensor:
    """The view as (outputs, inputs, *kernel) of sums that lie as (*kernel, inputs, stride)."""
    strides = dense_strides((stride, *shape[1:]), (*range(2, len(shape)), 1, 0))
    return Tensor(sums.buffer, sums.offset, shape, strides)


def _to_planes(program: Program, tiling: Tiling, x: Tensor, patch: ops.Window, grid: Shape) -> tuple[Tensor, int]:
    """The first plane, as one row of pixels, and the step to the next."""
    patches, stride = math.prod(grid), round_up(x.shape[1], program.lanes)
    out = program.temporary((tiling.planes, winograd.plane_size(patches * stride)))
    planes = out._replace(shape=(tiling.planes, patches), strides=(out.shape[1], stride))
    call = winograd.transform_call(program, tiling, x, patch, patch.dilation, grid, planes)
    program.run_items(call, patches, tilings.transform_cost(tiling, x.shape[1], program.lanes))
    return Tensor(out.buffer, 0, (1, x.shape[1], patches), (0, 1, stride)), out.shape[1]


def _by_winograd(program: Program, tiling: Tiling, window: ops.Window, x: Tensor, upstream: Tensor) -> Tensor:
    """The transpose of the forward pass: both go to the planes, and the planes' products come back as taps.

    It takes a few images at a time, so that the planes stay in cache.
    """
    (images, *space), planes, lanes = tilings.grid(tiling, window, upstream.shape), tiling.planes, program.lanes
    (patch,) = tilings.patches(tiling, window)
    inputs, stride, threads = x.shape[1], round_up(upstream.shape[1], lanes), program.machine.threads
    plane, partial = winograd.plane_size(inputs * stride), None
    per_image = planes * math.prod(space) * (inputs + stride)
    at_once = threads * max(1, max(_PLANES_PER_THREAD, planes * plane) // per_image)
    for first in range(0, images, at_once):
        part = [ops.Cut(first, min(at_once, images - first))]
        grid, outputs = (part[0].length, *space), patch._replace(kernel=patch.stride, pad=(0, 0))
        left, left_plane = _to_planes(program, tiling, x.sliced(part), patch, grid)
        right, right_plane = _to_planes(program, tiling, upstream.sliced(part), outputs, grid)
        groups = _Groups(planes, left_plane, right_plane, plane)
        partial = _sum_products(program, left, ops.ONE_TAP, inputs, right, groups, stride, planes * plane, partial)
    assert partial
    sums = reductions.reduce(program, "sum", partial, [0])
    taps = program.temporary((stride, inputs, *window.kernel), (1, 2, 3, 0))
    call = transforms.winograd_taps(planes=sums, plane=plane, taps=taps, width=stride, tiling=tiling)
    program.run_items(call, inputs, tilings.transform_cost(tiling, stride, lanes))
    return taps.sliced([ops.Cut(0, upstream.shape[1])])


def _depthwise(
    program: Program, op: ops.ConvolutionWeightGradient, x: Tensor, upstream: Tensor, shape: Shape
) -> Tensor:
    channels, space, taps = x.shape[1], upstream.shape[2:], math.prod(op.window.kernel)
    rows, stride = upstream.size // channels // space[-1], round_up(channels, LINE)
    share, zeros = -(-rows // (4 * program.machine.threads)), filled(0, stride)
    out = program.temporary((-(-rows // share), taps * stride))
    call = kernels.sum_channelwise_products(
        *windows.source(x, op.window, space, zeros), upstream=upstream, upstream_stride=upstream.pixel_stride,
        rows=rows, share=share, channels=channels, out=out, out_stride=stride, zeros=zeros,
        window=small_window(op.window), ragged=channels % program.lanes != 0,
    )  # fmt: skip
    program.run_items(call, out.shape[0], share * space[-1] * taps * stride / program.lanes)
    return _by_tap(reductions.reduce(program, "sum", out, [0]), shape, stride)


def weight_gradient(lowering: Lowering, op: ops.ConvolutionWeightGradient, value: Value) -> Tensor:
    program, (outputs, inputs, *_) = lowering.program, value.shape
    x, upstream = lowering.tensor(value.inputs[0]), lowering.as_matrix(lowering.tensor(value.inputs[1]))
    if suits(op, value.shape) and small_window(op.window):
        return _depthwise(program, op, lowering.with_adjacent_channels(x), upstream, value.shape)
    forward = ops.Convolution(op.window, op.groups)
    is_one_slice = op.groups == 1 and op.window.stride == (1, 1)
    if is_one_slice and (tiling := tilings.choose(forward, value.shape, upstream.shape, program.lanes, False)):
        return _by_winograd(program, tiling, op.window, lowering.with_adjacent_channels(x), upstream)
    x, window, depth = joined_rows(lowering, forward, x)
    groups = _Groups(op.groups, inputs, outputs // op.groups, outputs // op.groups)
    first_group = upstream.sliced([ops.Cut(0, outputs // op.groups)], 1)
    partial = _sum_products(program, x, window, depth, first_group, groups, outputs, value.size)
    return _by_tap(reductions.reduce(program, "sum", partial, [0]), value.shape, outputs)


def pool_gradient(lowering: Lowering, op: ops.PoolGradient, value: Value) -> Tensor:
    program, (images, channels, *space) = lowering.program, value.shape
    order, window = channels_last(value.rank), op.pool.window_on(value.shape)
    upstream, out = lowering.as_matrix(lowering.tensor(value.inputs[1])), program.temporary(value.shape, order)
    x = strided.dense(program, lowering.tensor(value.inputs[0]), order) if op.pool.kind == "max" else out
    span = round_up(-(-channels // -(-2 * program.machine.threads // images)), LINE)
    taps, out_space = math.prod(window.kernel), upstream.shape[2:]
    call = kernels.unpool(
        *windows.source(x, window, out_space, filled(NEUTRAL[MAX], channels)), upstream=upstream,
        upstream_stride=upstream.pixel_stride, out=out, in_pixels=math.prod(space), out_rows=math.prod(out_space[:-1]),
        channels=channels, span=span, unused=program.scratch(channels), window=small_window(window),
        kind=op.pool.kind, all_ties=op.pool.all_ties, ragged=channels % program.lanes != 0,
    )  # fmt: skip
    program.run_items(call, images * -(-channels // span), math.prod(out_space) * taps * (2 + 4 * span / program.lanes))
    return out
