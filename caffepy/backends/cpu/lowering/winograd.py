"""When a convolution goes through Winograd's transforms, and the launches for that.

They cover the last two axes. Each tap along any axes before those counts as further input channels.
"""

import itertools
import math
from functools import partial

from caffepy.backends.cpu.jit.compiler import Call
from caffepy.backends.cpu.kernels import winograd as kernels
from caffepy.backends.cpu.kernels.product import MATRIX
from caffepy.backends.cpu.kernels.winograd import Scheme
from caffepy.backends.cpu.lowering import pairs, strided, windows
from caffepy.backends.cpu.lowering.context import Lowering, Output, filled
from caffepy.backends.cpu.lowering.panels import Panels, choose_tile, panel_vectors
from caffepy.backends.cpu.lowering.product import multiply_call
from caffepy.backends.cpu.memory import LINE, round_up
from caffepy.backends.cpu.program import Part, Program
from caffepy.backends.tensors import Tensor, channels_last
from caffepy.graph import ops
from caffepy.graph.core import Shape, Value
from caffepy.graph.sizes import most, opaque

_SCHEMES: dict[Shape, tuple[Scheme, ...]] = {(3, 3): (Scheme(4, 3), Scheme(2, 3)), (5, 5): (Scheme(4, 5), Scheme(2, 5))}
_PAIRABLE = Scheme(2, 3)
"""The others would magnify the rounding of bfloat16 too much."""
_MOST_GROUPS = 4
_DEEP = 128
_FEW_PATCHES = 32  # For each thread.
_BLOCK_FOR_LARGE_WEIGHTS = 64
_STREAMING = 12  # Fetching a weight from memory takes as long as using it on this many pixels.
# In floats.
_CACHED_WEIGHTS = 2**19 + 2**17
_BLOCK_FOOTPRINT = 2**16 + 2**15


def patch_grid(scheme: Scheme, shape: Shape) -> Shape:
    return shape[0], *shape[2:-2], -(-shape[-2] // scheme.outputs), -(-shape[-1] // scheme.outputs)


def transform_cost(scheme: Scheme, channels: int, lanes: int) -> float:
    return 30 + 0.55 * scheme.inputs**3 * -(-channels // lanes)


def _product_cost(op: ops.Convolution, weights: Shape, lanes: int) -> float:
    """For one tap, pixel and group."""
    return weights[1] * -(-weights[0] // op.groups // lanes) / 2


def _cost(
    op: ops.Convolution, weights: Shape, out: Shape, lanes: int, prepared: bool, paired: bool, scheme: Scheme
) -> float:
    """For one group."""
    patches, slices = math.prod(patch_grid(scheme, out)), math.prod(weights[2:-2])
    transforms = slices * transform_cost(scheme, weights[1], lanes)
    product = 1.1 * scheme.inputs**2 * slices * _product_cost(op, weights, lanes)
    if paired and scheme == _PAIRABLE:
        transforms, product = 1.5 * transforms, product / 2
    uses = max(patches, _STREAMING) if prepared else patches + 3 * _STREAMING
    return product * uses + patches * (transforms + transform_cost(scheme, weights[0] // op.groups, lanes))


@opaque
def choose_scheme(
    op: ops.Convolution, weights: Shape, out: Shape, lanes: int, prepared: bool, paired: bool = False
) -> Scheme | None:
    """Unless the weights are `prepared` ahead of time, each pass has to transform them too."""
    kernel, stride, _, dilation = op.window
    if kernel[-2:] not in _SCHEMES or max(*stride[-2:], *dilation[-2:]) > 1 or op.groups > _MOST_GROUPS:
        return None
    if weights[1] < lanes // 2:  # The transforms would work on mostly empty vectors.
        return None
    cost = partial(_cost, op, weights, out, lanes, prepared, paired)
    best, pixels = min(_SCHEMES[kernel[-2:]], key=cost), max(math.prod(out) // out[1], _STREAMING)
    return best if cost(best) < math.prod(kernel) * _product_cost(op, weights, lanes) * pixels / (1 + paired) else None


def least_cycles(op: ops.Convolution, weights: Shape, out: Shape, lanes: int) -> float:
    """What a convolution with prepared dense weights takes, by the transforms or without them."""
    if scheme := choose_scheme(op, weights, out, lanes, True):
        return op.groups * _cost(op, weights, out, lanes, True, False, scheme)
    return op.groups * math.prod(op.window.kernel) * _product_cost(op, weights, lanes) * math.prod(out) / out[1]


def plane_size(floats: int) -> int:
    """An odd number of lines, which spreads the planes over the cache's sets."""
    return round_up(floats, 2 * LINE) + LINE


def transform_call(
    program: Program, scheme: Scheme, x: Tensor, patch: ops.Window, grid: Shape, planes: Tensor, block: int
) -> Call:
    """The planes are (planes, patches, channels), with room for whole vectors."""
    channels = x.shape[1]
    return kernels.winograd_input(
        *windows.source(x, patch, grid[1:], filled(0, channels)), channels=channels, planes=planes,
        plane=planes.strides[0], stride=planes.strides[1], block=block, scheme=scheme, size=patch.kernel[-1],
        ragged=channels % program.lanes != 0,
    )  # fmt: skip


def _pack(scheme: Scheme, taps: Panels, program: Program, weights: Tensor, out: Tensor) -> None:
    """To (groups, planes, panels, inputs, width)."""
    packed, rank = program.temporary((taps.groups, taps.size // taps.groups)), len(weights.shape)
    taps.pack(program, weights.permuted((0, *range(2, rank - 2), 1, rank - 2, rank - 1)), packed, taps_last=True)
    rows = taps.per_group * math.prod(weights.shape[1:-2])
    for group in range(taps.groups):
        call = kernels.winograd_weights(
            taps=packed.sliced([ops.Cut(group, 1)]), width=taps.width,
            planes=out._replace(offset=group * out.size // taps.groups), plane=rows * taps.width, scheme=scheme,
        )  # fmt: skip
        program.run_items(call, rows, taps.width * 16)


def _pack_in_pairs(scheme: Scheme, taps: Panels, program: Program, weights: Tensor, out: Tensor) -> None:
    shape = taps.groups * scheme.inputs**2 * taps.per_group, math.prod(weights.shape[1:-2]), taps.width
    _pack(scheme, taps, program, weights, floats := program.temporary(shape))
    words = pairs.paired_copy(program, strided.copied(program, floats, channels_last(3)))
    strided.copy(program, words, Tensor.dense(out.buffer, words.shape))


def _patches(scheme: Scheme, window: ops.Window) -> list[ops.Window]:
    """One for each tap along the axes before the last two."""
    kernel, stride, pad, dilation = window
    patch = (*[1] * (len(kernel) - 2), scheme.inputs, scheme.inputs), (*stride[:-2], scheme.outputs, scheme.outputs)
    starts = [range(pad[at], pad[at] - size * dilation[at], -dilation[at]) for at, size in enumerate(kernel[:-2])]
    return [ops.Window(*patch, (*start, *pad[-2:]), dilation) for start in itertools.product(*starts)]


def convolve(
    lowering: Lowering, scheme: Scheme, op: ops.Convolution, x: Tensor, weights: Value, output: Output
) -> None:
    program, inputs, depth = lowering.program, weights.shape[1], math.prod(weights.shape[1:-2])
    paired = scheme == _PAIRABLE and pairs.suits(lowering, weights, op.groups)
    vectors = panel_vectors(program.target, weights.shape[0] // op.groups, depth >= _DEEP)
    taps = Panels.of(weights, op.groups, vectors * program.lanes)
    planes = Panels(scheme.inputs**2, taps.per_group * taps.width, -(-depth // (1 + paired)), taps.width)
    pack = partial(_pack_in_pairs if paired else _pack, scheme, taps)
    packed = lowering.packed(weights, (scheme, taps, paired), planes.size * op.groups, pack)
    x = lowering.with_adjacent_channels(x)
    for group in range(op.groups):
        _convolve_group(
            program,
            scheme,
            _patches(scheme, op.window),
            x.sliced([ops.Cut(group * inputs, inputs)], 1),
            planes,
            packed._replace(offset=group * planes.size),
            output.channels(ops.Cut(group * taps.outputs, taps.outputs)),
            paired,
        )


def _block_size(program: Program, panels: Panels, patches: int, per_patch: int) -> int | None:
    """How many patches a thread takes through all three stages at once; None if threads divide the planes instead."""
    threads = program.machine.threads
    if panels.size <= _CACHED_WEIGHTS:
        wanted = max(_BLOCK_FOOTPRINT // per_patch, 12)
    elif patches <= _FEW_PATCHES * threads:
        return None
    else:
        wanted = _BLOCK_FOR_LARGE_WEIGHTS
    return -(-patches // round_up(-(-patches // wanted), threads))


def _areas(program: Program, sizes: list[int], first_free: int | None) -> list[Tensor]:
    """In each thread's scratch memory from `first_free` on, or else in memory that they share."""
    if first_free is None:
        return [program.temporary((size,)) for size in sizes]
    return list(map(program.scratch, sizes, itertools.accumulate(sizes, initial=round_up(first_free, LINE))))


def _convolve_group(
    program: Program,
    scheme: Scheme,
    slices: list[ops.Window],
    x: Tensor,
    panels: Panels,
    weights: Tensor,
    output: Output,
    paired: bool,
) -> None:
    lanes, (_, outputs, *_, height, width), inputs = program.lanes, output.tensor.shape, x.shape[1]
    grid, planes = patch_grid(scheme, output.tensor.shape), panels.groups
    # Each slice writes whole vectors, and the next one overwrites what it wrote too much.
    in_stride = round_up((len(slices) - 1) * inputs + round_up(inputs, lanes), lanes)
    patches, vectors = math.prod(grid), panels.width // lanes
    private = _block_size(program, panels, patches, planes * (in_stride + panels.outputs))
    tile = choose_tile(program.target, vectors, private or patches)
    block = round_up(private, tile.pixels) if private else patches
    in_plane, out_plane = plane_size(block * in_stride), plane_size(block * panels.outputs)
    junk, sizes = program.scratch(panels.outputs), [planes * in_plane, planes * out_plane, planes * in_plane // 2]
    transformed, products, *words = _areas(program, sizes[: 2 + paired], junk.size if private else None)
    blocks, columns = -(-patches // block), planes * panels.per_group

    stages = []  # Each with the cost of an item.
    for at, patch in enumerate(slices):
        place = Tensor(transformed.buffer, transformed.offset + at * inputs, (planes, block), (in_plane, in_stride))
        call = transform_call(program, scheme, x, patch, grid, place, block)
        stages.append((Part(call, patches, block), transform_cost(scheme, inputs, lanes)))
    if paired:
        at_once = planes if private else 1
        call = pairs.pair_call(transformed, in_plane, words[0], in_plane, blocks * planes, at_once, moves=not private)
        stages.append((Part(call, blocks * planes // at_once, 1), at_once * in_plane / lanes))
    call = multiply_call(
        program, panels, weights, Output(products._replace(shape=(block, panels.outputs), strides=(panels.outputs, 1))),
        [words[0] if paired else transformed, in_stride // (1 + paired)], reads=MATRIX, tile=tile, pixels=patches,
        block=block, depth=panels.depth, group_steps=(in_plane // (1 + paired), out_plane), per_block=True,
        paired=paired,
    )  # fmt: skip
    stages.append((Part(call, blocks * columns, columns), most(block, _STREAMING) * vectors * panels.depth / 2))
    call = kernels.winograd_output(
        *output.arguments(), channels=outputs, planes=products, plane=out_plane, stride=panels.outputs, block=block,
        height=height, width=width, junk=junk, scheme=scheme, epilogue=output.epilogue(outputs % lanes != 0),
    )  # fmt: skip
    stages.append((Part(call, patches, block), transform_cost(scheme, outputs, lanes)))
    if private:
        program.launch([part for part, _ in stages], blocks, sum(part.items * cost for part, cost in stages))
    else:
        for part, cost in stages:
            program.run_items(part.call, part.items, cost)
