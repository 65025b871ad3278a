"""Whether Winograd's transforms win on a convolution, and how they then cut up its last two axes.

A kernel is taken apart into slices that each have stride 1 in those axes: one for each tap along any axes before
them, and for each phase of the stride. Slices count as further input channels. A dilation interleaves the patches.
"""

import itertools
import math
from functools import lru_cache, partial

from caffepy.backends.cpu.kernels.winograd import Scheme, Tiling
from caffepy.graph import ops
from caffepy.graph.core import Shape
from caffepy.graph.sizes import least, opaque

_OUTPUTS = {1: (1, 1), 2: (5, 3), 3: (4, 2), 4: (5, 3), 5: (4, 2), 6: (3, 3), 7: (2, 2)}
"""By the size of a slice's kernel: those of a large patch and of a small one."""
PAIRABLE = Tiling(Scheme(2, 3), Scheme(2, 3))
"""The others would magnify the rounding of bfloat16 too much."""
_MOST_GROUPS = 4
_MOST_FILLING = 1.6
"""Slices are filled up with zeros to one size. Beyond this ratio, as at 3x3 with stride 2, nothing is gained."""
STREAMING = 12  # Fetching a weight from memory takes as long as using it on this many pixels.


def phases(window: ops.Window) -> Shape:
    """The slices along each axis."""
    return *window.kernel[:-2], *map(min, window.kernel[-2:], window.stride[-2:])


def joins_columns(op: ops.Convolution, channels: int, lanes: int) -> bool:
    """With few channels, the phases along a row fill the transform's vectors together."""
    return op.groups == 1 and channels < lanes // 2 and op.window.kernel[-1] >= op.window.stride[-1] > 1


def patches(tiling: Tiling, window: ops.Window) -> list[ops.Window]:
    """Where each slice finds its patches."""
    _, stride, pad, gaps = window
    ones, sizes = (1,) * (len(pad) - 2), [scheme.inputs for scheme in tiling]
    steps = [scheme.outputs * step for scheme, step in zip(tiling, stride[-2:], strict=True)]
    spread = (*ones, *map(max, stride[-2:], gaps[-2:]))
    pads = [range(own, own - count * gap, -gap) for own, count, gap in zip(pad, phases(window), gaps, strict=True)]
    return [ops.Window((*ones, *sizes), (*stride[:-2], *steps), own, spread) for own in itertools.product(*pads)]


def _count(size: int, scheme: Scheme, gap: int) -> int:
    span = scheme.outputs * gap
    return -(-size // span) if gap == 1 else size // span * gap + least(size % span, gap)


def grid(tiling: Tiling, window: ops.Window, out: Shape) -> Shape:
    """The images, and the patches along each axis."""
    return out[0], *out[2:-2], *map(_count, out[-2:], tiling, window.dilation[-2:])


def transform_cost(tiling: Tiling, channels: int, lanes: int) -> float:
    return 30 + 0.275 * tiling.planes * (tiling.rows.inputs + tiling.columns.inputs) * -(-channels // lanes)


def _product_cost(op: ops.Convolution, outputs: int, depth: int, lanes: int) -> float:
    """For one pixel and group. Storing a sum costs as much as a few of its terms."""
    return (depth + 6) * -(-outputs // op.groups // lanes) / 2


def _direct_cost(op: ops.Convolution, weights: Shape, pixels: int, lanes: int) -> float:
    return _product_cost(op, weights[0], math.prod(weights[1:]), lanes) * pixels


def _cost(
    op: ops.Convolution, weights: Shape, out: Shape, lanes: int, prepared: bool, paired: bool, tiling: Tiling
) -> float:
    """For one group."""
    count, slices = math.prod(grid(tiling, op.window, out)), math.prod(phases(op.window))
    joined = op.window.stride[-1] if joins_columns(op, weights[1], lanes) else 1
    transforms = slices // joined * transform_cost(tiling, joined * weights[1], lanes)
    product = 1.1 * tiling.planes * _product_cost(op, weights[0], slices * weights[1], lanes)
    if paired and tiling == PAIRABLE:
        transforms, product = 1.5 * transforms, product / 2
    uses = max(count, STREAMING) if prepared else count + 3 * STREAMING
    return product * uses + count * (transforms + transform_cost(tiling, weights[0] // op.groups, lanes))


@lru_cache(maxsize=256)
def _candidates(op: ops.Convolution, inputs: int, lanes: int) -> list[Tiling]:
    kernel, stride, _, gaps = (sizes[-2:] for sizes in op.window)
    sizes = [-(-size // step) for size, step in zip(kernel, stride, strict=True)]
    if len(sizes) < 2 or not 1 < max(sizes) <= max(_OUTPUTS) or min(max(stride), max(gaps)) > 1:
        return []
    if op.groups > _MOST_GROUPS or inputs * math.prod(phases(op.window)) < lanes // 2:
        return []
    if math.prod([*sizes, *phases(op.window)[-2:]]) > _MOST_FILLING * math.prod(kernel):
        return []
    return [Tiling(*[Scheme(_OUTPUTS[size][small], size) for size in sizes]) for small in (0, 1)]


@opaque
def choose(
    op: ops.Convolution, weights: Shape, out: Shape, lanes: int, prepared: bool, paired: bool = False
) -> Tiling | None:
    """Unless the weights are `prepared` ahead of time, each pass has to transform them too."""
    if not prepared and max(op.window.stride[-2:]) > 1:  # Training would magnify a first layer's rounding.
        return None
    cost = partial(_cost, op, weights, out, lanes, prepared, paired)
    if (best := min(_candidates(op, weights[1], lanes), key=cost, default=None)) is None:
        return None
    pixels = max(math.prod(out) // out[1], STREAMING)
    return best if cost(best) < _direct_cost(op, weights, pixels, lanes) / (1 + paired) else None


def least_cycles(op: ops.Convolution, weights: Shape, out: Shape, lanes: int) -> float:
    """What a convolution with prepared dense weights takes, by the transforms or without them."""
    if tiling := choose(op, weights, out, lanes, True):
        return op.groups * _cost(op, weights, out, lanes, True, False, tiling)
    return op.groups * _direct_cost(op, weights, math.prod(out) // out[1], lanes)
