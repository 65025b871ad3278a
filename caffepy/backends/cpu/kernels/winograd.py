"""Winograd's transforms, which turn a small convolution into far fewer multiplications.

A patch of n x n inputs gives m x m outputs, where n = m + kernel - 1. Transformed data is kept
as n * n planes, each a matrix of patches by channels, and the planes are multiplied separately.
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
    pairs = list(zip(values[1:-1:2], values[2:-1:2], strict=True))
    merged = [a + b for a, b in pairs], [a - b for a, b in pairs]
    return [
        _combination([row[0], *row[1:-1:2], row[-1]], [values[0], *merged[power % 2], values[-1]])
        for power, row in enumerate(matrix)
    ]


def _to_planes(k: Builder, matrix: Matrix, patch: Iterable[Sequence[Vector]], first: Pointer, plane: Int) -> None:
    rows = [_to_points(matrix, row) for row in patch]
    for j, column in enumerate(zip(*rows, strict=True)):
        for i, value in enumerate(_to_points(matrix, column)):
            k.store(first + plane * (i * len(matrix) + j), value)


def _from_planes(k: Builder, matrix: Matrix, first: Pointer, plane: Int) -> Iterator[tuple[int, int, Vector]]:
    size = len(matrix[0])
    rows = [_from_points(matrix, [k.load(first + plane * (i * size + j)) for j in range(size)]) for i in range(size)]
    for j, column in enumerate(zip(*rows, strict=True)):
        for i, value in enumerate(_from_points(matrix, column)):
            yield i, j, value


@Kernel
def winograd_weights(k: Builder, taps: Pointer, width: Int, planes: Pointer, plane: Int, *, scheme: Scheme) -> None:
    """One input of one panel: from (taps, width) to `width` floats in every plane."""
    matrix, size = _matrices(scheme)[1], scheme.kernel
    taps += k.item * width * size**2
    for at in k.range(0, width, k.lanes):
        patch = ([k.load(taps + width * (i * size + j) + at) for j in range(size)] for i in range(size))
        _to_planes(k, matrix, patch, planes + k.item * width + at, plane)


@Kernel
def winograd_input(
    k: Builder,
    channels: Int,
    planes: Pointer,
    plane: Int,
    stride: Int,
    block: Int,
    *,
    scheme: Scheme,
    size: int,
    ragged: bool,
) -> None:
    """One patch of the input or, if `size` is the outputs', of their gradient.

    The planes hold a `block` of patches, `stride` apart.
    """
    source, (for_input, _, for_output) = Source(k), _matrices(scheme)
    matrix = for_input if size == scheme.inputs else _transposed(for_output)
    patch_row, patch_column = divmod(k.item, source.out_width)
    columns = [source.column(source.first_column(patch_column) + j) for j in range(size)]
    pixels = [[source.pixel(source.row(patch_row, i), column) for column in columns] for i in range(size)]
    out = planes + divmod(k.item, block)[1] * stride
    with k.denormals_flushed():
        for channel in k.range(0, channels, k.lanes):
            room = channels - channel if ragged else None
            patch = ([k.load(pixel + channel, room) for pixel in row] for row in pixels)
            _to_planes(k, matrix, patch, out + channel, plane)


@Kernel
def winograd_output(
    k: Builder,
    channels: Int,
    planes: Pointer,
    plane: Int,
    stride: Int,
    block: Int,
    height: Int,
    width: Int,
    junk: Pointer,
    *,
    scheme: Scheme,
    epilogue: Epilogue,
) -> None:
    """One patch."""
    writer, matrix, count = Writer(k, epilogue), _matrices(scheme)[2], scheme.outputs
    rest, patch_column = divmod(k.item, (width + (count - 1)) // count)
    image, patch_row = divmod(rest, (height + (count - 1)) // count)
    ys, xs = ([patch * count + at for at in range(count)] for patch in (patch_row, patch_column))
    places = [
        [writer.pixel_or((image * height + y) * width + x, (y < height) & (x < width), junk) for x in xs] for y in ys
    ]
    products = planes + divmod(k.item, block)[1] * stride
    with k.denormals_flushed():
        for channel in k.range(0, channels, k.lanes):
            room = writer.room(channels - channel)
            for i, j, value in _from_planes(k, matrix, products + channel, plane):
                pixel, out = places[i][j]
                k.store(out + channel, writer.finish(value, pixel, channel, room), room)


@Kernel
def winograd_taps(k: Builder, planes: Pointer, plane: Int, taps: Pointer, width: Int, *, scheme: Scheme) -> None:
    """The transpose of `winograd_weights`, for the weights' gradient."""
    taps += k.item * width * scheme.kernel**2
    with k.denormals_flushed():
        for at in k.range(0, width, k.lanes):
            for i, j, value in _from_planes(k, _transposed(_matrices(scheme)[1]), planes + k.item * width + at, plane):
                k.store(taps + width * (i * scheme.kernel + j) + at, value)
