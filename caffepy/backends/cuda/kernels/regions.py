"""Pooling over the bins of regions."""

from collections.abc import Iterator
from contextlib import contextmanager

from caffepy.backends.cuda.kernels import strided
from caffepy.backends.cuda.kernels.source import LOWEST, Access, Source
from caffepy.backends.cuda.program import Program
from caffepy.backends.tensors import Tensor
from caffepy.graph import expr, ops
from caffepy.graph.core import Shape
from caffepy.graph.ops.regions import FARTHEST


def locate_bins(program: Program, op: ops.Bins, sizes: Shape, corners: Tensor, out: Tensor) -> None:
    """Each product is rounded by itself, as in the definition. Fused with a sum, it could move an edge."""
    k = Source()
    column, row, region = k.unravel(k.thread(out.size // 4), [*op.grid[::-1], out.shape[0]])
    source, target, scale = k.access(corners), k.access(out, written=True), k.number(float(op.scale))
    number = f"{row} * {k.number(op.grid[1])} + {column}"
    for axis, step in enumerate((row, column)):
        given = (f"widen(*({source.at([region, str(at - axis)])}))" for at in (1, 3))
        rounded = (f"roundf({x} * {1 if op.rounds_first else scale})" for x in given)
        first, last = (k.let("const float", f"fminf(fmaxf({x}, -{FARTHEST}f), {FARTHEST}f)") for x in rounded)
        start, shift, extent = "0", first, f"fmaxf({last} - {first} + 1, 1)"
        if op.rounds_first:
            start, shift = k.let("const float", f"__fmul_rn({first}, {scale})"), "0"
            extent = f"fmaxf(__fmul_rn({last} + 1, {scale}) - {start}, 0.1f)"
        side = k.let("const float", f"{extent} / {k.number(op.grid[axis])}")
        for end, rounding in enumerate(("floorf", "ceilf")):
            edge = f"{rounding}(__fmul_rn({step} + {end}, {side}) + {start}) + {shift}"
            place = target.at([region, number, str(2 * axis + end)])
            k.line(f"*({place}) = fminf(fmaxf({edge}, 0), {k.number(sizes[axis])});")
    k.launch(program, out.size // 4)


class _Bin:
    def __init__(self, k: Source, images: Access, bins: Access, region: str, number: str) -> None:
        self.image = k.let("const int", f"int(*({images.at([region])}))")
        self.top, self.bottom, self.left, self.right = (
            k.let("const int", f"int(*({bins.at([region, number, str(at)])}))") for at in range(4)
        )
        self.filled = f"{self.top} < {self.bottom} && {self.left} < {self.right}"
        self.area = f"(({self.bottom} - {self.top}) * ({self.right} - {self.left}))"

    @contextmanager
    def columns(self, k: Source) -> Iterator[None]:
        with k.block(f"for (int column = {self.left}; column < {self.right}; ++column)"):
            yield


def pool(program: Program, kind: str, x: Tensor, images: Tensor, bins: Tensor, out: Tensor) -> None:
    """A thread has one channel of one bin. The kind "winner" gives the bits of the first maximum's place, or of -1."""
    k = Source()
    channel, number, region = k.unravel(k.thread(out.size), [out.shape[1], out.shape[2], out.shape[0]])
    own, source = _Bin(k, k.access(images), k.access(bins), region, number), k.access(x)
    k.line(f"float total = {0 if kind == 'average' else LOWEST};", "int winner = -1;")
    with k.block(f"for (int row = {own.top}; row < {own.bottom}; ++row)"), own.columns(k):
        value = k.let("const float", f"widen(*({source.at([own.image, number, channel, 'row', 'column'])}))")
        if kind == "average":
            k.line(f"total += {value} / {own.area};")
        else:
            k.line(f"if ({value} > total) total = {value}, winner = row * {k.number(x.shape[4])} + column;")
    result = "__uint_as_float(winner)" if kind == "winner" else f"{own.filled} ? total : 0.f"
    k.line(f"narrow(*({k.access(out, written=True).at([region, channel, number])}), {result});")
    k.launch(program, out.size)


def unpool(program: Program, kind: str, x: Tensor, images: Tensor, bins: Tensor, upstream: Tensor, out: Tensor) -> None:
    """A thread has one row of one map, and goes through the bins in turn. So there are no atomics."""
    winners = program.temporary(upstream.shape, (0, 2, 1))
    if kind == "max":
        pool(program, "winner", x, images, bins, winners)
    strided.elementwise(program, expr.ZERO, [], out)
    k, (count, groups, channels, height, width) = Source(), out.shape
    channel, group, row, image = k.unravel(k.thread(out.size // width), [channels, groups, height, count])
    target, gradients, accesses = k.access(out, written=True), k.access(upstream), (k.access(images), k.access(bins))
    k.access(out)
    with (
        k.block(f"for (int region = 0; region < {k.number(bins.shape[0])}; ++region)"),
        k.block(f"for (int at = {group}; at < {k.number(bins.shape[1])}; at += {k.number(groups)})"),
    ):
        own, place = _Bin(k, *accesses, "region", "at"), ["region", channel, "at"]
        k.line(f"if ({own.image} != {image} || {row} < {own.top} || {row} >= {own.bottom}) continue;")
        share = k.let("const float", f"widen(*({gradients.at(place)}))")
        addition = f"*({target.at([image, group, channel, row, 'column'])}) += {share}"
        if kind == "max":
            winner = f"int(__float_as_uint(*({k.access(winners).at(place)})))"
            k.line(f"const int column = {winner} - {row} * {k.number(width)};")
            k.line(f"if (column >= {own.left} && column < {own.right}) {addition};")
        else:
            with own.columns(k):
                k.line(f"{addition} / {own.area};")
    k.launch(program, out.size // width)
