"""Launches for matrix products and direct convolutions."""

from collections.abc import Sequence

from caffepy.backends.cpu.jit.compiler import Call
from caffepy.backends.cpu.kernels import product as kernels
from caffepy.backends.cpu.lowering import strided, windows
from caffepy.backends.cpu.lowering.context import Lowering, Output, filled
from caffepy.backends.cpu.lowering.panels import Panels, choose_tile, panel_vectors
from caffepy.backends.cpu.memory import round_up
from caffepy.backends.cpu.program import Machine, Program
from caffepy.backends.tensors import Tensor, channels_last
from caffepy.graph import ops
from caffepy.graph.core import Value
from caffepy.graph.sizes import most, opaque

# In floats. A block's input and output should stay in the second-level cache while the panels pass by.
_BLOCK_FOOTPRINT = 2**16
_LARGEST_REREAD_INPUT = 2**17
_WIDEST_ROW_PANEL = 2048
_FEW_CHANNELS = 8


def multiply_call(
    program: Program,
    panels: Panels,
    weights: Tensor,
    output: Output,
    source: Sequence[object],
    *,
    reads: str,
    tile: kernels.Tile,
    pixels: int,
    block: int,
    depth: int,
    group_steps: tuple[int, int],
    per_block: bool = False,
) -> Call:
    return kernels.multiply(
        *output.arguments(),
        *source,
        weights=weights,
        panel_size=panels.depth * panels.width,
        panels=panels.per_group,
        groups=panels.groups,
        pixels=pixels,
        block=block,
        depth=depth,
        outputs=panels.outputs,
        in_group_step=group_steps[0],
        out_group_step=group_steps[1],
        prefetch_step=-(-panels.width // -(-block // tile.pixels)),
        tile=tile,
        reads=reads,
        per_block=per_block,
        epilogue=output.epilogue(panels.ragged),
    )


@opaque
def _block_size(threads: int, panels: Panels, pixels: int, inputs: int, tile: kernels.Tile) -> int:
    """Threads divide the larger of the weights and the input between them, and all read the other."""
    outputs = panels.outputs * panels.groups
    columns = panels.per_group * panels.groups
    divides_well = columns % threads == 0 or columns >= 4 * threads
    if panels.size > pixels * inputs and pixels * inputs <= _LARGEST_REREAD_INPUT and divides_well:
        return pixels
    wanted = max(_BLOCK_FOOTPRINT // (inputs + 2 * outputs), min(96, panels.size // 2**11), tile.pixels)
    return round_up(-(-pixels // round_up(-(-pixels // wanted), threads)), tile.pixels)


def _multiply(
    lowering: Lowering,
    x: Tensor,
    weights: Value,
    groups: int,
    output: Output,
    reads: str,
    source: list[object],
    depth: int,
) -> None:
    program, pixels = lowering.program, output.pixels
    vectors = panel_vectors(program.target, weights.shape[0] // groups, weights.size >= 256 * weights.shape[0])
    panels, tile = Panels.of(weights, groups, vectors * program.lanes), choose_tile(program.target, vectors, pixels)
    block = _block_size(program.machine.threads, panels, pixels, x.shape[1], tile)
    call = multiply_call(
        program, panels, panels.fill(lowering, weights), output, source, reads=reads, tile=tile, pixels=pixels,
        block=block, depth=depth, group_steps=(weights.shape[1], panels.outputs),
    )  # fmt: skip
    lowering.allow_in_place(output.tensor, output.operands, [x])
    program.run_items(
        call, -(-pixels // block) * groups * panels.per_group, most(block, 8) * vectors * (panels.depth / 2 + 4)
    )


def row_panel_width(machine: Machine, outputs: int) -> int:
    """Long runs of weights are what lets the processor fetch them ahead."""
    count = round_up(-(-outputs // _WIDEST_ROW_PANEL), machine.threads)
    return round_up(-(-outputs // count), 64 if outputs > 64 else machine.target.lanes)


def _multiply_row(lowering: Lowering, x: Tensor, weights: Value, output: Output) -> None:
    program, (outputs, depth, *_) = lowering.program, weights.shape
    panels = Panels.of(weights, 1, row_panel_width(program.machine, outputs))
    call = kernels.multiply_row(
        *output.arguments(), x=x, depth=depth, weights=panels.fill(lowering, weights), width=panels.width,
        outputs=outputs, sums=program.scratch(panels.width), live=program.scratch(2 * depth, panels.width),
        epilogue=output.epilogue(outputs % program.lanes != 0),
    )  # fmt: skip
    program.run_items(call, panels.per_group, depth * (2 + 2 * panels.width / program.lanes))


def is_pointwise(window: ops.Window) -> bool:
    return max(*window.kernel, *window.stride) == 1 and not any(window.pad)


def pointwise(lowering: Lowering, x: Tensor, weights: Value, groups: int, output: Output) -> None:
    x = lowering.as_matrix(x)
    if output.pixels == groups == 1:
        _multiply_row(lowering, x, weights, output)
    else:
        _multiply(lowering, x, weights, groups, output, kernels.MATRIX, [x, x.pixel_stride], weights.shape[1])


def _can_join_rows(op: ops.Convolution, channels: int) -> bool:
    """With few channels, a padded copy costs less than looking up every tap."""
    return op.groups == 1 and op.window.dilation[-1] == 1 and (channels < _FEW_CHANNELS or not op.window.pad[-1])


def tap_depth(op: ops.Convolution, channels: int) -> int:
    """What `joined_rows` gives for a dense input with that many channels in a group."""
    return channels * op.window.kernel[-1] if _can_join_rows(op, channels) else channels


def joined_rows(lowering: Lowering, op: ops.Convolution, x: Tensor) -> tuple[Tensor, ops.Window, int]:
    """The input, the window and the floats of one tap, with a whole row of the window as one tap where possible."""
    window, depth, order = op.window, x.shape[1] // op.groups, channels_last(len(x.shape))
    rows_join = _can_join_rows(op, depth)
    if rows_join and depth < _FEW_CHANNELS and any(window.pad):
        margins = list(zip(x.shape, (0, 0, *window.pad), strict=True))
        padded = lowering.program.temporary(tuple(size + 2 * pad for size, pad in margins), order)
        strided.paste(lowering.program, x, padded, [ops.Cut(pad, size) for size, pad in margins])
        x, window = padded, window._replace(pad=(0,) * len(window.pad))
    x = lowering.with_adjacent_channels(x)
    if rows_join and x.strides[-1] == depth:  # A row of the window is one run of floats.
        window, depth = window._replace(kernel=(*window.kernel[:-1], 1)), depth * window.kernel[-1]
    return x, window, depth


def window_source(
    lowering: Lowering, op: ops.Convolution, x: Tensor, output: Output
) -> tuple[Tensor, str, list[object], int]:
    """The input, how a kernel reads it and the arguments for that, and the floats of one tap."""
    x, window, depth = joined_rows(lowering, op, x)
    reads = kernels.PADDED_WINDOWS if any(window.pad) else kernels.WINDOWS
    return x, reads, windows.source(x, window, output.tensor.shape[2:], filled(0, depth)), depth


def direct(lowering: Lowering, op: ops.Convolution, x: Tensor, weights: Value, output: Output) -> None:
    x, reads, source, depth = window_source(lowering, op, x, output)
    _multiply(lowering, x, weights, op.groups, output, reads, source, depth)
