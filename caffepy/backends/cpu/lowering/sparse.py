"""Launches for the products and convolutions that skip zero weights, and what they cost."""

from typing import NamedTuple

from caffepy.backends.cpu.jit.target import Target
from caffepy.backends.cpu.kernels import sparse as kernels
from caffepy.backends.cpu.kernels.nonzeros import ROWS, chunk_slices, tile_vectors
from caffepy.backends.cpu.kernels.product import MATRIX
from caffepy.backends.cpu.lowering import nonzeros, product
from caffepy.backends.cpu.lowering.context import Lowering, Output
from caffepy.backends.cpu.lowering.nonzeros import Bundles, Columns
from caffepy.backends.cpu.memory import round_up
from caffepy.backends.cpu.program import Machine, Part
from caffepy.backends.tensors import Tensor
from caffepy.graph import ops
from caffepy.graph.core import Value
from caffepy.graph.sizes import nth, opaque

_MOST_TASK_OUTPUTS = 1024  # Their sums have to stay in the second-level cache.
_PLENTY = 16  # Tiles for each thread.
_SHARED_INPUT = 1.2  # Threads that share a tile read what other cores wrote.
_USUAL_DENSITY = 0.1  # Launches do not depend on the true one, so that they outlive a change of weights.


class Split(NamedTuple):
    """A task has one tile of the pixels, and one share of the bands of one group."""

    tiles: int
    shares: int


@opaque
def thread_cycles(target: Target, threads: int, bundles: Bundles, pixels: int, density: float, split: Split) -> float:
    """For the thread that has the most to do."""
    lanes, rows = target.lanes, -(-bundles.bands // split.shares) * bundles.band
    tasks = -(-split.tiles * split.shares * bundles.groups // threads)
    vectors = -(-tasks * -(-pixels // lanes) // split.tiles)
    steps, heads = rows / ROWS * bundles.taps * bundles.depth * density, rows / ROWS * bundles.chunks
    transposing = (bundles.chunks * bundles.slices + rows / lanes) * max(11, lanes**2 / 5)
    finding_pixels = max(bundles.taps, bundles.chunks) * 6 * lanes
    cycles = tasks * 2 * steps + vectors * (2.3 * steps + 8 * heads + transposing + finding_pixels)
    return cycles * (_SHARED_INPUT if split.tiles * bundles.groups < threads and split.shares > 1 else 1)


def row_cycles(machine: Machine, outputs: int, depth: int, density: float) -> float:
    """For all threads together, if no input is zero."""
    return depth * (1.35 * density * outputs + 11 * -(-outputs // product.row_panel_width(machine, outputs)))


@opaque
def best_split(target: Target, threads: int, bundles: Bundles, pixels: int) -> Split:
    """More tiles reuse each weight less often, and more shares transpose the same inputs again."""
    vectors = -(-pixels // target.lanes)
    tiles, shares = -(-vectors // tile_vectors(target)), -(-bundles.outputs // _MOST_TASK_OUTPUTS)
    if threads == 1 or tiles >= _PLENTY * threads:
        return Split(tiles, shares)
    splits = [
        Split(min(more_tiles, vectors), min(more_shares, bundles.bands))
        for more_tiles in (tiles, round_up(tiles, threads))
        for more_shares in (shares, round_up(shares, threads), round_up(shares, -(-threads // more_tiles)))
    ]
    return min(
        dict.fromkeys(splits), key=lambda split: thread_cycles(target, threads, bundles, pixels, _USUAL_DENSITY, split)
    )


def _multiply(lowering: Lowering, op: ops.Convolution, x: Tensor, weights: Value, output: Output) -> None:
    if product.is_pointwise(op.window):
        x = lowering.as_matrix(x)
        reads, source, depth = MATRIX, list[object]([x, x.pixel_stride]), weights.shape[1]
    else:
        x, reads, source, depth = product.window_source(lowering, op, x, output)
    program, target, threads = lowering.program, lowering.program.target, lowering.program.machine.threads
    bundles, width = Bundles.of(target, weights.shape, op.groups, depth), tile_vectors(target) * target.lanes
    split = best_split(target, threads, bundles, output.pixels)
    tiles, shares = nth(split, 0), nth(split, 1)
    inputs = program.scratch(chunk_slices(target) * target.lanes * width)
    places = program.scratch(4 * width, inputs.size)
    sums = program.scratch((1 + -(-bundles.bands // shares) * bundles.band) * width, inputs.size + places.size)
    task = [output.pixels, tiles, op.groups, shares, bundles.bands, bundles.band, sums]
    first = kernels.sparse_sums(
        *task, *bundles.chunking, *source, streams=nonzeros.packed(lowering, weights, bundles),
        group_step=weights.shape[1], inputs=inputs, places=places, reads=reads, ragged=depth % target.lanes != 0,
    )  # fmt: skip
    epilogue = output.epilogue(bundles.outputs % target.lanes != 0)
    second = kernels.sparse_results(*task, *output.arguments(), outputs=bundles.outputs, epilogue=epilogue)
    lowering.allow_in_place(output.tensor, output.operands, [x])
    tasks = tiles * op.groups * shares
    cost = threads * thread_cycles(target, threads, bundles, output.pixels, _USUAL_DENSITY, split)
    program.launch([Part(first, tasks, 1), Part(second, tasks, 1)], tasks, cost)


def _multiply_row(lowering: Lowering, x: Tensor, weights: Value, output: Output) -> None:
    program, (outputs, depth, *_) = lowering.program, weights.shape
    columns = Columns(outputs, depth, product.row_panel_width(program.machine, outputs))
    call = kernels.sparse_row(
        *output.arguments(), x=lowering.as_matrix(x), depth=depth, columns=nonzeros.packed(lowering, weights, columns),
        width=columns.width, outputs=outputs, sums=program.scratch(columns.width),
        live=program.scratch(2 * depth, columns.width), epilogue=output.epilogue(outputs % program.lanes != 0),
    )  # fmt: skip
    program.run_items(
        call, columns.panels, row_cycles(program.machine, outputs, depth, _USUAL_DENSITY) / columns.panels
    )


def is_one_row(op: ops.Convolution, pixels: int) -> bool:
    return product.is_pointwise(op.window) and pixels == op.groups == 1


def convolve(lowering: Lowering, op: ops.Convolution, x: Tensor, weights: Value, output: Output) -> None:
    if is_one_row(op, output.pixels):
        _multiply_row(lowering, x, weights, output)
    else:
        _multiply(lowering, op, x, weights, output)
