"""Launches for matrix products and direct convolutions."""

from collections.abc import Sequence

from caffepy.backends.cpu.jit.compiler import Call
from caffepy.backends.cpu.kernels import product as kernels
from caffepy.backends.cpu.kernels.skipping import SLAB, multiply_live
from caffepy.backends.cpu.kernels.strided import interleave
from caffepy.backends.cpu.lowering import pairs, skipping, strided, windows
from caffepy.backends.cpu.lowering.context import Lowering, Output, filled
from caffepy.backends.cpu.lowering.panels import Panels, choose_tile, panel_vectors
from caffepy.backends.cpu.memory import LINE, round_up
from caffepy.backends.cpu.program import Machine, Part, Program
from caffepy.backends.tensors import Tensor, channels_last
from caffepy.graph import ops
from caffepy.graph.core import Shape, Value
from caffepy.graph.sizes import decided, least, most, opaque

# In floats. A block's input and output should stay in the second-level cache while the panels pass by.
_BLOCK_FOOTPRINT = 2**16
_LARGEST_REREAD_INPUT = 2**17
_WIDEST_ROW_PANEL = 2048
_FEW_CHANNELS = 8


def multiply_call(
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
    done: Tensor | None = None,
    paired: bool = False,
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
        done=done or filled(0, 2),
        tile=tile,
        reads=reads,
        per_block=per_block,
        paired=paired,
        epilogue=output.epilogue(panels.ragged),
    )


@opaque
def _block_size(threads: int, panels: Panels, pixels: int, inputs: int, tile: kernels.Tile, skips: bool) -> int:
    """Threads divide the larger of the weights and the input between them, and all read the other."""
    outputs = panels.outputs * panels.groups
    columns = panels.per_group * panels.groups
    by_weights = panels.size > pixels * inputs and pixels * inputs <= _LARGEST_REREAD_INPUT
    largest = skipping.MOST_PIXELS - tile.pixels if skips else pixels
    if by_weights and (columns % threads == 0 or columns >= 4 * threads) and pixels <= largest:
        return pixels
    wanted = max(_BLOCK_FOOTPRINT // (inputs + 2 * outputs), min(96, panels.size // 2**11), tile.pixels)
    return round_up(-(-pixels // round_up(-(-pixels // (largest if skips else wanted)), threads)), tile.pixels)


class Product:
    """A convolution's weights in panels, and the kernels that multiply a block of pixels by them."""

    def __init__(
        self, lowering: Lowering, x: Value, weights: Value, groups: int, output: Output, depth: int | None = None
    ) -> None:
        """`depth` is that of one tap."""
        target, lanes = lowering.program.target, lowering.program.lanes
        self._lowering, self._weights, self._output, self._depth = lowering, weights, output, depth or weights.shape[1]
        self.vectors = panel_vectors(target, weights.shape[0] // groups, weights.size >= 256 * weights.shape[0])
        self._panels = Panels.of(weights, groups, self.vectors * lanes)
        self._paired = isinstance(weights.op, pairs.Paired)
        may_skip = not self._paired and skipping.is_rectified(x) and output.pixels >= skipping.FEWEST_PIXELS
        self.band = skipping.choose_band(target, self._panels, self._depth) if may_skip else None
        self._together = self.band.panels if self.band else 1
        self.bands = self._panels._replace(width=self._panels.width * self._together)

    def cost(self, block: int) -> float:
        """Of one band on one block."""
        return most(block, 8) * self.vectors * self._together * (self._panels.depth / 2 + 4)

    def parts(
        self, reads: str, source: list[object], tile: kernels.Tile, block: int, bands: int, first_free: int = 0
    ) -> list[Part]:
        """A task gets so many bands of one block. It may use the scratch memory from `first_free` on."""
        program, panels, output = self._lowering.program, self._panels, self._output
        packed, done = panels.fill(self._lowering, self._weights), self.band and program.scratch(2, first_free)
        items = -(-output.pixels // block) * panels.groups * self.bands.per_group
        call = multiply_call(
            panels, packed, output, source, reads=reads, tile=tile, pixels=output.pixels, block=block,
            depth=self._depth, group_steps=(self._weights.shape[1], panels.outputs), done=done, paired=self._paired,
        )  # fmt: skip
        whole = Part(call, items * self._together, bands * self._together)
        if not self.band:
            return [whole]
        starts = program.scratch(2 * skipping.MOST_PIXELS, first_free + LINE)
        attempt = multiply_live(
            *output.arguments(), *source, weights=packed, panel_size=panels.depth * panels.width,
            bands=self.bands.per_group, pixels=output.pixels, block=block, depth=self._depth, outputs=panels.outputs,
            percent=self.band.percent, done=done, starts=starts, vectors=self.vectors, panels=self._together,
            sums=program.scratch(block * self.bands.width, starts.offset + starts.size), reads=reads,
            whole_slabs=not self._depth % SLAB, epilogue=output.epilogue(panels.ragged),
        )  # fmt: skip
        return [Part(attempt, items, bands), whole]

    def run(self, x: Tensor, reads: str, source: list[object]) -> None:
        program, output = self._lowering.program, self._output
        tile = choose_tile(program.target, self.vectors, output.pixels)
        block = _block_size(program.machine.threads, self.bands, output.pixels, x.shape[1], tile, bool(self.band))
        self._lowering.allow_in_place(output.tensor, output.operands, [x])
        parts = self.parts(reads, source, tile, block, 1)
        if self.band:
            program.launch(parts, parts[0].items, parts[0].items * self.cost(block))
        else:
            program.run_items(parts[0].call, parts[0].items, self.cost(block))


def row_panel_width(machine: Machine, outputs: int) -> int:
    """Long runs of weights are what lets the processor fetch them ahead."""
    count = round_up(-(-outputs // _WIDEST_ROW_PANEL), machine.threads)
    return round_up(-(-outputs // count), 64 if outputs > 64 else machine.target.lanes)


def _multiply_row(lowering: Lowering, x: Tensor, weights: Value, output: Output) -> None:
    program, (outputs, depth, *_) = lowering.program, weights.shape
    width, halves = row_panel_width(program.machine, outputs), pairs.suits(lowering, weights, 1)
    stored = pairs.Paired(0)(weights) if halves else weights
    panels = Panels.of(stored, 1, width >> halves)
    call = kernels.multiply_row(
        *output.arguments(), x=x, depth=depth, weights=panels.fill(lowering, stored), width=width, outputs=outputs,
        sums=program.scratch(width), live=program.scratch(2 * depth, width), halves=halves,
        epilogue=output.epilogue(outputs % program.lanes != 0),
    )  # fmt: skip
    program.run_items(call, panels.per_group, depth * (2 + 2 * width / program.lanes))


def _factors(lowering: Lowering, source: Value, weights: Value, groups: int) -> tuple[Tensor, Value]:
    if pairs.suits(lowering, weights, groups):
        return pairs.paired(lowering, source), pairs.Paired(1)(weights)
    return lowering.tensor(source), weights


def is_pointwise(window: ops.Window) -> bool:
    return max(*window.kernel, *window.stride) == 1 and not any(window.pad)


def pointwise(lowering: Lowering, source: Value, weights: Value, groups: int, output: Output) -> None:
    if output.pixels == groups == 1:
        _multiply_row(lowering, lowering.as_matrix(lowering.tensor(source)), weights, output)
        return
    x, weights = _factors(lowering, source, weights, groups)
    x = lowering.as_matrix(x)
    Product(lowering, source, weights, groups, output).run(x, kernels.MATRIX, [x, x.pixel_stride])


def _can_join_rows(op: ops.Convolution, channels: int) -> bool:
    """With few channels, a padded copy costs less than looking up every tap."""
    return op.groups == 1 and op.window.dilation[-1] == 1 and (channels < _FEW_CHANNELS or not op.window.pad[-1])


def tap_depth(op: ops.Convolution, channels: int) -> int:
    """What `joined_rows` gives for a dense input with that many channels in a group."""
    return channels * op.window.kernel[-1] if _can_join_rows(op, channels) else channels


def padded(program: Program, x: Tensor, pad: Shape, multiple: int = 1) -> Tensor:
    """A channels-last copy, whose rows are filled up to a multiple of so many pixels."""
    margins, ones = list(zip(x.shape, (0, 0, *pad), strict=True)), (1,) * len(pad)
    *sizes, width = (size + 2 * margin for size, margin in margins)
    out = program.temporary((*sizes, round_up(width, multiple)), channels_last(len(x.shape)))
    if x.strides[-1] == 1 and min(x.strides) >= 0 and x.shape[1] <= 4:
        source = windows.source(x, ops.Window(ones, ones, pad, ones), out.shape[2:], x)
        call = interleave(*source, plane=x.strides[1], out=out, channels=decided(least(x.shape[1], 4)))
        program.run_items(call, out.size // out.shape[1] // out.shape[-1], 30 + out.shape[-1] * x.shape[1] / 4)
    else:
        strided.paste(program, x, out, [ops.Cut(margin, size) for size, margin in margins])
    return out


def joined_rows(lowering: Lowering, op: ops.Convolution, x: Tensor) -> tuple[Tensor, ops.Window, int]:
    """The input, the window and the floats of one tap, with a whole row of the window as one tap where possible."""
    window, depth = op.window, x.shape[1] // op.groups
    rows_join = _can_join_rows(op, depth)
    if rows_join and depth < _FEW_CHANNELS and (any(window.pad) or not x.channels_adjacent):
        x, window = padded(lowering.program, x, window.pad), window._replace(pad=(0,) * len(window.pad))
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


def _in_paired_rows(lowering: Lowering, op: ops.Convolution, source: Value, weights: Value, output: Output) -> bool:
    """A picture has too few channels to pair, so the values along its rows are. Gives whether it did so."""
    (outputs, channels, *rows, width), window, rank = weights.shape, op.window, weights.rank
    if not _can_join_rows(op, channels) or channels >= _FEW_CHANNELS or window.stride[-1] * channels % 2:
        return False
    joined = ops.transpose(weights, (0, rank - 1, *range(1, rank - 1)))
    joined = ops.reshape(joined, (outputs, width * channels, *rows, 1))
    if width * channels < 2 * _FEW_CHANNELS or not pairs.suits(lowering, joined, 1):
        return False
    x, depth = padded(lowering.program, lowering.tensor(source), window.pad), -(-width * channels // 2)
    length = x.shape[-1] * channels
    lines = Tensor.dense(x.buffer, (x.shape[0], length, *x.shape[2:-1], 1), channels_last(rank))
    words = pairs.paired_copy(lowering.program, lines)
    step = window.stride[-1] * channels // 2
    x = words._replace(shape=(*words.shape[:-1], output.tensor.shape[-1]), strides=(*words.strides[:-1], step))
    window = window._replace(kernel=(*rows, 1), stride=(*window.stride[:-1], 1), pad=(0,) * (rank - 2))
    arguments = windows.source(x, window, output.tensor.shape[2:], x)
    picture = x._replace(shape=(x.shape[0], depth, *x.shape[2:]))
    Product(lowering, source, pairs.Paired(1)(joined), 1, output, depth).run(picture, kernels.WINDOWS, arguments)
    return True


def direct(lowering: Lowering, op: ops.Convolution, source: Value, weights: Value, output: Output) -> None:
    if lowering.program.machine.bf16 and _in_paired_rows(lowering, op, source, weights, output):
        return
    x, weights = _factors(lowering, source, weights, op.groups)
    x, reads, arguments, depth = window_source(lowering, op, x, output)
    Product(lowering, source, weights, op.groups, output, depth).run(x, reads, arguments)
