"""When a convolution goes through Winograd's transforms, and the launches for that."""

import math
from functools import partial

from caffepy.backends.cpu.jit.compiler import Call
from caffepy.backends.cpu.kernels import winograd as kernels
from caffepy.backends.cpu.kernels.product import MATRIX
from caffepy.backends.cpu.kernels.winograd import Scheme
from caffepy.backends.cpu.lowering import windows
from caffepy.backends.cpu.lowering.context import Lowering, Output, filled
from caffepy.backends.cpu.lowering.panels import Panels, choose_tile, panel_vectors
from caffepy.backends.cpu.lowering.product import multiply_call
from caffepy.backends.cpu.memory import LINE, round_up
from caffepy.backends.cpu.program import Part, Program
from caffepy.backends.tensors import Tensor
from caffepy.graph import ops
from caffepy.graph.core import Shape, Value
from caffepy.graph.sizes import most, opaque

_SCHEMES: dict[Shape, tuple[Scheme, ...]] = {(3, 3): (Scheme(4, 3), Scheme(2, 3)), (5, 5): (Scheme(4, 5), Scheme(2, 5))}
_MOST_GROUPS = 4
_DEEP = 128
_FEW_PATCHES = 32  # For each thread.
_BLOCK_FOR_LARGE_WEIGHTS = 64
_STREAMING = 12  # Fetching a weight from memory takes as long as using it on this many pixels.
# In floats.
_CACHED_WEIGHTS = 2**19 + 2**17
_BLOCK_FOOTPRINT = 2**16 + 2**15


def patch_grid(scheme: Scheme, shape: Shape) -> tuple[int, int, int]:
    return shape[0], -(-shape[2] // scheme.outputs), -(-shape[3] // scheme.outputs)


def transform_cost(scheme: Scheme, channels: int, lanes: int) -> float:
    return 30 + 0.55 * scheme.inputs**3 * -(-channels // lanes)


def _product_cost(op: ops.Convolution, weights: Shape, lanes: int) -> float:
    """For one tap, pixel and group."""
    return weights[1] * -(-weights[0] // op.groups // lanes) / 2


def _cost(op: ops.Convolution, weights: Shape, out: Shape, lanes: int, prepared: bool, scheme: Scheme) -> float:
    """For one group."""
    patches = math.prod(patch_grid(scheme, out))
    transforms = transform_cost(scheme, weights[1], lanes) + transform_cost(scheme, weights[0] // op.groups, lanes)
    uses = max(patches, _STREAMING) if prepared else patches + 3 * _STREAMING
    return 1.1 * scheme.inputs**2 * _product_cost(op, weights, lanes) * uses + patches * transforms


@opaque
def choose_scheme(
    op: ops.Convolution, weights: Shape, out: Shape, lanes: int, prepared: bool, paired: bool = False
) -> Scheme | None:
    """Unless the weights are `prepared` ahead of time, each pass has to transform them too.

    The transforms would magnify the rounding of bfloat16, so only the direct way can be `paired`.
    """
    window = op.window
    if window.kernel not in _SCHEMES or max(*window.stride, *window.dilation) > 1 or op.groups > _MOST_GROUPS:
        return None
    if weights[1] < lanes // 2:  # The transforms would work on mostly empty vectors.
        return None
    cost = partial(_cost, op, weights, out, lanes, prepared)
    best, pixels = min(_SCHEMES[window.kernel], key=cost), max(math.prod(out) // out[1], _STREAMING)
    return best if cost(best) < best.kernel**2 * _product_cost(op, weights, lanes) * pixels / (1 + paired) else None


def least_cycles(op: ops.Convolution, weights: Shape, out: Shape, lanes: int) -> float:
    """What a convolution with prepared dense weights takes, by the transforms or without them."""
    if scheme := choose_scheme(op, weights, out, lanes, True):
        return op.groups * _cost(op, weights, out, lanes, True, scheme)
    return op.groups * math.prod(op.window.kernel) * _product_cost(op, weights, lanes) * math.prod(out) / out[1]


def plane_size(floats: int) -> int:
    """An odd number of lines, which spreads the planes over the cache's sets."""
    return round_up(floats, 2 * LINE) + LINE


def transform_call(
    program: Program, scheme: Scheme, x: Tensor, patch: ops.Window, grid: Shape, planes: Tensor, plane: int, block: int
) -> Call:
    channels = x.shape[1]
    return kernels.winograd_input(
        *windows.source(x, patch, grid[1:], filled(0, channels)), channels=channels, planes=planes, plane=plane,
        stride=round_up(channels, program.lanes), block=block, scheme=scheme, size=patch.kernel[0],
        ragged=channels % program.lanes != 0,
    )  # fmt: skip


def _pack(scheme: Scheme, taps: Panels, program: Program, weights: Tensor, out: Tensor) -> None:
    """To (groups, planes, panels, inputs, width)."""
    packed = program.temporary((taps.groups, taps.size // taps.groups))
    taps.pack(program, weights, packed, taps_last=True)
    rows = taps.per_group * weights.shape[1]
    for group in range(taps.groups):
        call = kernels.winograd_weights(
            taps=packed.sliced([ops.Cut(group, 1)]), width=taps.width,
            planes=out._replace(offset=group * out.size // taps.groups), plane=rows * taps.width, scheme=scheme,
        )  # fmt: skip
        program.run_items(call, rows, taps.width * 16)


def convolve(
    lowering: Lowering, scheme: Scheme, op: ops.Convolution, x: Tensor, weights: Value, output: Output
) -> None:
    lanes, inputs = lowering.program.lanes, weights.shape[1]
    vectors = panel_vectors(lowering.program.target, weights.shape[0] // op.groups, inputs >= _DEEP)
    taps = Panels.of(weights, op.groups, vectors * lanes)
    planes = Panels(scheme.inputs**2, taps.outputs, inputs, taps.width)
    packed = lowering.packed(weights, (scheme, taps), planes.size * op.groups, partial(_pack, scheme, taps))
    x = lowering.with_adjacent_channels(x)
    for group in range(op.groups):
        _convolve_group(
            lowering.program,
            scheme,
            op.window._replace(kernel=(scheme.inputs,) * 2, stride=(scheme.outputs,) * 2),
            x.sliced([ops.Cut(group * inputs, inputs)], 1),
            planes._replace(outputs=taps.per_group * taps.width),
            packed._replace(offset=group * planes.size),
            output.channels(ops.Cut(group * taps.outputs, taps.outputs)),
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


def _convolve_group(
    program: Program, scheme: Scheme, window: ops.Window, x: Tensor, panels: Panels, weights: Tensor, output: Output
) -> None:
    lanes, (_, outputs, height, width), inputs = program.lanes, output.tensor.shape, x.shape[1]
    grid = patch_grid(scheme, output.tensor.shape)
    patches, in_stride, vectors = math.prod(grid), round_up(inputs, lanes), panels.width // lanes
    private = _block_size(program, panels, patches, panels.groups * (in_stride + panels.outputs))
    tile = choose_tile(program.target, vectors, private or patches)
    block = round_up(private, tile.pixels) if private else patches
    in_plane, out_plane = plane_size(block * in_stride), plane_size(block * panels.outputs)
    junk, sizes = program.scratch(panels.outputs), (panels.groups * in_plane, panels.groups * out_plane)
    if private:
        transformed = program.scratch(sizes[0], round_up(junk.size, LINE))
        products = program.scratch(sizes[1], transformed.offset + sizes[0])
    else:
        transformed, products = (program.temporary((size,)) for size in sizes)
    first = transform_call(program, scheme, x, window, grid, transformed, in_plane, block)
    second = multiply_call(
        program, panels, weights, Output(products._replace(shape=(block, panels.outputs), strides=(panels.outputs, 1))),
        [transformed, in_stride], reads=MATRIX, tile=tile, pixels=patches, block=block, depth=inputs,
        group_steps=(in_plane, out_plane), per_block=True,
    )  # fmt: skip
    third = kernels.winograd_output(
        *output.arguments(), channels=outputs, planes=products, plane=out_plane, stride=panels.outputs, block=block,
        height=height, width=width, junk=junk, scheme=scheme, epilogue=output.epilogue(outputs % lanes != 0),
    )  # fmt: skip
    blocks, columns = -(-patches // block), panels.groups * panels.per_group
    parts = [Part(first, patches, block), Part(second, blocks * columns, columns), Part(third, patches, block)]
    product_cost = most(block, _STREAMING) * vectors * inputs / 2
    costs = [transform_cost(scheme, inputs, lanes), product_cost, transform_cost(scheme, outputs, lanes)]
    if private:
        program.launch(parts, blocks, sum(part.items * cost for part, cost in zip(parts, costs, strict=True)))
    else:
        for part, cost in zip(parts, costs, strict=True):
            program.run_items(part.call, part.items, cost)
