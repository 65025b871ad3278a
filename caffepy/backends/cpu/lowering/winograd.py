"""The launches for a convolution that goes through Winograd's transforms."""

import itertools
import math
from functools import partial

from caffepy.backends.cpu.jit.compiler import Call
from caffepy.backends.cpu.kernels import winograd as kernels
from caffepy.backends.cpu.kernels.product import MATRIX
from caffepy.backends.cpu.kernels.winograd import Tiling
from caffepy.backends.cpu.lowering import pairs, strided, tilings, windows
from caffepy.backends.cpu.lowering.context import Lowering, Output, filled
from caffepy.backends.cpu.lowering.panels import Panels, choose_tile, panel_vectors
from caffepy.backends.cpu.lowering.product import multiply_call, padded
from caffepy.backends.cpu.lowering.tilings import STREAMING, transform_cost
from caffepy.backends.cpu.memory import LINE, round_up
from caffepy.backends.cpu.program import Part, Program
from caffepy.backends.tensors import Tensor, channels_last
from caffepy.graph import ops
from caffepy.graph.core import Shape, Value
from caffepy.graph.sizes import most

_DEEP = 128
_FEW_PATCHES = 32  # For each thread.
_BLOCK_FOR_LARGE_WEIGHTS = 64
# In floats.
_CACHED_WEIGHTS = 2**19 + 2**17
_BLOCK_FOOTPRINT = 2**16 + 2**15


def plane_size(floats: int) -> int:
    """An odd number of lines, which spreads the planes over the cache's sets."""
    return round_up(floats, 2 * LINE) + LINE


def transform_call(
    program: Program, tiling: Tiling, x: Tensor, patch: ops.Window, gaps: Shape, grid: Shape, planes: Tensor
) -> Call:
    """The planes are (planes, a block of patches), with room for whole vectors. `gaps` is the dilation."""
    channels = x.shape[1]
    return kernels.winograd_input(
        *windows.source(x, patch, grid[1:], filled(0, channels), gaps[-2]), channels=channels, planes=planes,
        plane=planes.strides[0], stride=planes.strides[1], block=planes.shape[1], gap=gaps[-1], tiling=tiling,
        of_gradient=math.prod(patch.kernel) < tiling.planes, ragged=channels % program.lanes != 0,
    )  # fmt: skip


def _by_slice(program: Program, tiling: Tiling, window: ops.Window, weights: Tensor) -> Tensor:
    """As (outputs, *slices, inputs, rows, columns). Zeros fill up the slices that have fewer taps."""
    *_, down, across = slices = tilings.phases(window)
    rows, columns = (scheme.kernel for scheme in tiling)
    if (shape := (*weights.shape[:-2], rows * down, columns * across)) != weights.shape:
        whole = program.temporary(shape)
        strided.paste(program, weights, whole, [ops.Cut(0, size) for size in weights.shape])
        weights = whole
    output, channel, *steps, row, column = weights.strides
    strides = output, *steps, row, column, channel, row * down, column * across
    return weights._replace(shape=(shape[0], *slices, shape[1], rows, columns), strides=strides)


def _pack(tiling: Tiling, window: ops.Window, taps: Panels, program: Program, weights: Tensor, out: Tensor) -> None:
    """To (groups, planes, panels, inputs, width)."""
    packed, rows = (
        program.temporary((taps.groups, taps.size // taps.groups)),
        taps.per_group * taps.depth // tiling.taps,
    )
    taps.pack(program, _by_slice(program, tiling, window, weights), packed, taps_last=True)
    for group in range(taps.groups):
        call = kernels.winograd_weights(
            taps=packed.sliced([ops.Cut(group, 1)]), width=taps.width,
            planes=out._replace(offset=group * out.size // taps.groups), plane=rows * taps.width, tiling=tiling,
        )  # fmt: skip
        program.run_items(call, rows, taps.width * 16)


def _pack_in_pairs(
    tiling: Tiling, window: ops.Window, taps: Panels, program: Program, weights: Tensor, out: Tensor
) -> None:
    floats = program.temporary((taps.groups * tiling.planes * taps.per_group, taps.depth // tiling.taps, taps.width))
    _pack(tiling, window, taps, program, weights, floats)
    words = pairs.paired_copy(program, strided.copied(program, floats, channels_last(3)))
    strided.copy(program, words, Tensor.dense(out.buffer, words.shape))


def _with_joined_columns(program: Program, x: Tensor, window: ops.Window) -> tuple[Tensor, ops.Window]:
    """Each stride of pixels along a row becomes one."""
    (*kernel, width), (*stride, step), pad, gaps = window
    x = padded(program, x, pad, step)
    shape = x.shape[0], x.shape[1] * step, *x.shape[2:-1], x.shape[-1] // step
    joined = ops.Window((*kernel, -(-width // step)), (*stride, 1), (0,) * len(pad), gaps)
    return Tensor.dense(x.buffer, shape, channels_last(len(shape))), joined


def convolve(
    lowering: Lowering, tiling: Tiling, op: ops.Convolution, x: Tensor, weights: Value, output: Output
) -> None:
    program, window = lowering.program, op.window
    depth, outputs = weights.shape[1] * math.prod(tilings.phases(window)), weights.shape[0] // op.groups
    paired = tiling == tilings.PAIRABLE and pairs.suits(lowering, weights, op.groups)
    width = panel_vectors(program.target, outputs, depth >= _DEEP) * program.lanes
    taps = Panels(op.groups, outputs, depth * tiling.taps, width)
    planes = Panels(tiling.planes, taps.per_group * width, -(-depth // (1 + paired)), width)
    pack = partial(_pack_in_pairs if paired else _pack, tiling, window, taps)
    packed = lowering.packed(weights, (tiling, window.stride, taps, paired), planes.size * op.groups, pack)
    if tilings.joins_columns(op, weights.shape[1], program.lanes):
        x, window = _with_joined_columns(program, x, window)
    x, inputs = lowering.with_adjacent_channels(x), x.shape[1] // op.groups
    for group in range(op.groups):
        _convolve_group(
            program,
            tiling,
            window,
            x.sliced([ops.Cut(group * inputs, inputs)], 1),
            planes,
            packed._replace(offset=group * planes.size),
            output.channels(ops.Cut(group * outputs, outputs)),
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
    tiling: Tiling,
    window: ops.Window,
    x: Tensor,
    panels: Panels,
    weights: Tensor,
    output: Output,
    paired: bool,
) -> None:
    lanes, (_, outputs, *space), inputs, gaps = program.lanes, output.tensor.shape, x.shape[1], window.dilation
    grid, planes = tilings.grid(tiling, window, output.tensor.shape), panels.groups
    slices = tilings.patches(tiling, window)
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
        call = transform_call(program, tiling, x, patch, gaps, grid, place)
        stages.append((Part(call, patches, block), transform_cost(tiling, inputs, lanes)))
    if paired:
        at_once = planes if private else 1
        call = pairs.pair_call(transformed, in_plane, words[0], in_plane, blocks * planes, at_once, moves=not private)
        stages.append((Part(call, blocks * planes // at_once, 1), at_once * in_plane / lanes))
    call = multiply_call(
        panels, weights, Output(products._replace(shape=(block, panels.outputs), strides=(panels.outputs, 1))),
        [words[0] if paired else transformed, in_stride // (1 + paired)], reads=MATRIX, tile=tile, pixels=patches,
        block=block, depth=panels.depth, group_steps=(in_plane // (1 + paired), out_plane), per_block=True,
        paired=paired,
    )  # fmt: skip
    stages.append((Part(call, blocks * columns, columns), most(block, STREAMING) * vectors * panels.depth / 2))
    call = kernels.winograd_output(
        *output.arguments(), *[sizes[axis] for axis in (-1, -2) for sizes in (space, grid, gaps)],
        channels=outputs, planes=products, plane=out_plane, stride=panels.outputs, block=block, junk=junk,
        tiling=tiling, epilogue=output.epilogue(outputs % lanes != 0),
    )  # fmt: skip
    stages.append((Part(call, patches, block), transform_cost(tiling, outputs, lanes)))
    if private:
        program.launch([part for part, _ in stages], blocks, sum(part.items * cost for part, cost in stages))
    else:
        for part, cost in stages:
            program.run_items(part.call, part.items, cost)
