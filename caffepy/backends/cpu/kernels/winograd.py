"""Winograd's transforms, which turn a small convolution into far fewer multiplications.

Along each axis, a patch of n inputs gives m outputs, where n = m + kernel - 1. Transformed data is kept
as one plane for each place in the patch, each a matrix of patches by channels. The planes are multiplied separately.
"""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cache, reduce
from math import prod
from typing import NamedTuple

from caffepy.backends.cpu.jit.builder import Builder
from caffepy.backends.cpu.jit.compiler import Kernel
from caffepy.backends.cpu.jit.values import Int, Pointer, Vector
from caffepy.backends.cpu.kernels.output import Epilogue, Writer
from caffepy.backends.cpu.kernels.source import Source

Matrix = list[list[Fraction]]

# With 0, their negatives and infinity, these are the interpolation points. Near-reciprocal pairs
# round less than the usual 1 and 2, and these are exact in binary.
_POINTS = {4: [Fraction(1)], 6: [Fraction(5, 8), Fraction(3, 2)], 8: [Fraction(1, 2), Fraction(1), Fraction(2)]}


class Scheme(NamedTuple):
    outputs: int
    kernel: int

    @property
    def inputs(self) -> int:
        return self.outputs + self.kernel - 1


class Tiling(NamedTuple):
    rows: Scheme
    columns: Scheme

    @property
    def planes(self) -> int:
        return self.rows.inputs * self.columns.inputs

    @property
    def taps(self) -> int:
        return self.rows.kernel * self.columns.kernel


def _with_roots(roots: Sequence[Fraction], length: int) -> list[Fraction]:
    """The coefficients of the polynomial, from the constant term up."""
    coefficients = [Fraction(1)] + [Fraction(0)] * (length - 1)
    for root in roots:
        coefficients = [
            lower - root * same for lower, same in zip([Fraction(0), *coefficients], coefficients, strict=False)
        ]
    return coefficients


@cache
def _matrices(scheme: Scheme) -> tuple[Matrix, Matrix, Matrix]:
    """For the input, the weights and the output, by Lagrange interpolation."""
    if scheme.inputs == 1:
        return [[Fraction(1)]], [[Fraction(1)]], [[Fraction(1)]]
    points = [Fraction(0), *(sign * point for point in _POINTS[scheme.inputs] for sign in (1, -1))]
    others = [[other for other in points if other != point] for point in points]
    for_input = [_with_roots(roots, scheme.inputs) for roots in (*others, points)]
    for_weights = [
        [point**power / prod(point - other for other in rest) for power in range(scheme.kernel)]
        for point, rest in zip(points, others, strict=True)
    ] + [[Fraction(power == scheme.kernel - 1) for power in range(scheme.kernel)]]
    for_output = [
        [*(point**power for point in points), Fraction(power == scheme.outputs - 1)] for power in range(scheme.outputs)
    ]
    return for_input, for_weights, for_output


def _transposed(matrix: Matrix) -> Matrix:
    return [list(column) for column in zip(*matrix, strict=True)]


def _combination(row: Sequence[Fraction], values: Sequence[Vector]) -> Vector:
    terms = sorted(((c, x) for c, x in zip(row, values, strict=True) if c), key=lambda term: term[0] != 1)
    return reduce(Vector.__add__, [x if c == 1 else x * float(c) for c, x in terms])


def _to_points(matrix: Matrix, values: Sequence[Vector]) -> list[Vector]:
    """The rows of opposite points differ only in signs, so they share their even and their odd terms."""
    if len(matrix) == 1:
        return list(values)
    results = [_combination(matrix[0], values)]
    for row, mirror in zip(matrix[1:-1:2], matrix[2:-1:2], strict=True):
        same = _combination([(a + b) / 2 for a, b in zip(row, mirror, strict=True)], values)
        differing = [(a - b) / 2 for a, b in zip(row, mirror, strict=True)]
        scale = next(filter(None, differing))
        opposite = _combination([c / scale for c in differing], values)
        results += [_combination([Fraction(1), sign * scale], [same, opposite]) for sign in (1, -1)]
    return [*results, _combination(matrix[-1], values)]


def _from_points(matrix: Matrix, values: Sequence[Vector]) -> list[Vector]:
    """Even rows need only the sums of opposite points, and odd rows only their differences."""
    if len(values) == 1:
        return list(values)
    pairs = list(zip(values[1:-1:2], values[2:-1:2], strict=True))
    merged = [a + b for a, b in pairs], [a - b for a, b in pairs]
    return [
        _combination([row[0], *row[1:-1:2], row[-1]], [values[0], *merged[power % 2], values[-1]])
        for power, row in enumerate(matrix)
    ]


def _to_planes(
    k: Builder, matrices: Sequence[Matrix], patch: Iterable[Sequence[Vector]], first: Pointer, plane: Int
) -> None:
    down, across = matrices
    rows = [_to_points(across, row) for row in patch]
    for j, column in enumerate(zip(*rows, strict=True)):
        for i, value in enumerate(_to_points(down, column)):
            k.store(first + plane * (i * len(across) + j), value)


def _from_planes(
    k: Builder, matrices: Sequence[Matrix], first: Pointer, plane: Int
) -> Iterator[tuple[int, int, Vector]]:
    (down, across), (height, width) = matrices, (len(matrix[0]) for matrix in matrices)
    rows = [
        _from_points(across, [k.load(first + plane * (i * width + j)) for j in range(width)]) for i in range(height)
    ]
    for j, column in enumerate(zip(*rows, strict=True)):
        for i, value in enumerate(_from_points(down, column)):
            yield i, j, value


def _start(patch: Int, gap: Int, span: Int | int) -> Int:
    """With a dilation, that many patches are interleaved."""
    run, phase = divmod(patch, gap)
    return run * gap * span + phase


@Kernel
def winograd_weights(k: Builder, taps: Pointer, width: Int, planes: Pointer, plane: Int, *, tiling: Tiling) -> None:
    """One input of one panel: from (taps, width) to `width` floats in every plane."""
    matrices, size = [_matrices(scheme)[1] for scheme in tiling], tiling.columns.kernel
    taps += k.item * width * tiling.taps
    for at in k.range(0, width, k.lanes):
        patch = ([k.load(taps + width * (row + j) + at) for j in range(size)] for row in range(0, tiling.taps, size))
        _to_planes(k, matrices, patch, planes + k.item * width + at, plane)


@Kernel
def winograd_input(
    k: Builder,
    channels: Int,
    planes: Pointer,
    plane: Int,
    stride: Int,
    block: Int,
    gap: Int,
    *,
    tiling: Tiling,
    of_gradient: bool,
    ragged: bool,
) -> None:
    """One patch of the input, or of the outputs' gradient. The planes hold a `block` of patches, `stride` apart."""
    source, matrices = Source(k), [_transposed(_matrices(x)[2]) if of_gradient else _matrices(x)[0] for x in tiling]
    height, width = (len(matrix[0]) for matrix in matrices)
    patch_row, patch_column = divmod(k.item, source.out_width)
    first = _start(patch_column, gap, source.stride) - source.pad
    columns = [source.column(first + source.dilation * j) for j in range(width)]
    pixels = [[source.pixel(source.row(patch_row, i), column) for column in columns] for i in range(height)]
    out = planes + divmod(k.item, block)[1] * stride
    with k.denormals_flushed():
        for channel in k.range(0, channels, k.lanes):
            room = channels - channel if ragged else None
            patch = ([k.load(pixel + channel, room) for pixel in row] for row in pixels)
            _to_planes(k, matrices, patch, out + channel, plane)


@Kernel
def winograd_output(
    k: Builder, channels: Int, planes: Pointer, plane: Int, stride: Int, block: Int, junk: Pointer,
    *, tiling: Tiling, epilogue: Epilogue,
) -> None:  # fmt: skip
    """One patch. The arguments end with the pixels, the patches and the dilation of the columns and the rows."""
    writer, matrices = Writer(k, epilogue), [_matrices(scheme)[2] for scheme in tiling]
    image, axes = k.item, []
    for scheme in tiling[::-1]:
        size, count, gap = (k.next_int() for _ in range(3))
        image, patch = divmod(image, count)
        first = _start(patch, gap, scheme.outputs)
        axes.append((size, [first + gap * at for at in range(scheme.outputs)]))
    (width, xs), (height, ys) = axes
    places = [
        [writer.pixel_or((image * height + y) * width + x, (y < height) & (x < width), junk) for x in xs] for y in ys
    ]
    products = planes + divmod(k.item, block)[1] * stride
    with k.denormals_flushed():
        for channel in k.range(0, channels, k.lanes):
            room = writer.room(channels - channel)
            for i, j, value in _from_planes(k, matrices, products + channel, plane):
                pixel, out = places[i][j]
                k.store(out + channel, writer.finish(value, pixel, channel, room), room)


@Kernel
def winograd_taps(k: Builder, planes: Pointer, plane: Int, taps: Pointer, width: Int, *, tiling: Tiling) -> None:
    """The transpose of `winograd_weights`, for the weights' gradient."""
    matrices = [_transposed(_matrices(scheme)[1]) for scheme in tiling]
    taps += k.item * width * tiling.taps
    with k.denormals_flushed():
        for at in k.range(0, width, k.lanes):
            for i, j, value in _from_planes(k, matrices, planes + k.item * width + at, plane):
                k.store(taps + width * (i * tiling.columns.kernel + j) + at, value)
