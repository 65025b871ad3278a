"""Convolutions as plain sums over strided views, for whatever the libraries refuse, such as four spatial axes."""

from caffepy.backends.cuda.kernels import reductions, strided
from caffepy.backends.cuda.program import Program
from caffepy.backends.tensors import Tensor, channels_last
from caffepy.graph import expr, ops
from caffepy.graph.core import Shape

_PRODUCT = expr.operand(0) * expr.operand(1)


def _framed(program: Program, x: Tensor, space: Shape, cuts: list[ops.Cut]) -> Tensor:
    """Zeros of these spatial sizes, around x."""
    if space == x.shape[2:]:
        return x
    out = program.temporary((*x.shape[:2], *space), channels_last(len(x.shape)), x.buffer.number_type)
    strided.paste(program, x, out, [ops.Cut(0, x.shape[0]), ops.Cut(0, x.shape[1]), *cuts])
    return out


def _padded(program: Program, window: ops.Window, x: Tensor) -> Tensor:
    cuts = [ops.Cut(pad, size) for pad, size in zip(window.pad, x.shape[2:], strict=True)]
    return _framed(program, x, tuple(2 * cut.start + cut.length for cut in cuts), cuts)


def _views(window: ops.Window, groups: int, x: Tensor, w: Tensor, y: Tensor) -> list[Tensor]:
    """All three on the axes (images, groups, outputs, inputs, *pixels, *taps). x is padded already."""
    outputs, inputs, ones = y.shape[1] // groups, x.shape[1] // groups, (1,) * len(window.kernel)
    moves = [
        step * stride
        for steps in (window.stride, window.dilation)
        for step, stride in zip(steps, x.strides[2:], strict=True)
    ]
    x_strides = (x.strides[0], inputs * x.strides[1], 0, x.strides[1], *moves)
    w_strides = (0, outputs * w.strides[0], *w.strides[:2], *ones, *w.strides[2:])
    y_strides = (y.strides[0], outputs * y.strides[1], y.strides[1], 0, *y.strides[2:], *ones)
    return [
        Tensor(x.buffer, x.offset, (x.shape[0], groups, 1, inputs, *y.shape[2:], *window.kernel), x_strides),
        Tensor(w.buffer, w.offset, (1, groups, outputs, inputs, *ones, *window.kernel), w_strides),
        Tensor(y.buffer, y.offset, (y.shape[0], groups, outputs, 1, *y.shape[2:], *ones), y_strides),
    ]


def _sum(program: Program, first: Tensor, second: Tensor, out: Tensor) -> None:
    axes = tuple(axis for axis, size in enumerate(out.shape) if size == 1)
    reductions.reduce(program, "sum", _PRODUCT, [first, second], axes, reductions.Results.plain([out]))


def forward(program: Program, window: ops.Window, groups: int, x: Tensor, w: Tensor, y: Tensor) -> None:
    _sum(program, *_views(window, groups, _padded(program, window, x), w, y))


def weight_gradient(program: Program, window: ops.Window, groups: int, x: Tensor, w: Tensor, y: Tensor) -> None:
    x, w, y = _views(window, groups, _padded(program, window, x), w, y)
    _sum(program, y, x, w)


def input_gradient(program: Program, window: ops.Window, groups: int, x: Tensor, w: Tensor, y: Tensor) -> None:
    """y, spread out by the stride, meets the kernel backwards."""
    axes = list(zip(x.shape[2:], y.shape[2:], window.extent, window.stride, window.pad, strict=True))
    space = tuple(size + 2 * pad + extent - 1 for size, _, extent, _, pad in axes)
    spread = _framed(program, y, space, [ops.Cut(extent - 1, count, step) for _, count, extent, step, _ in axes])
    spread = spread.sliced([ops.Cut(pad + extent - 1, size) for size, _, extent, _, pad in axes], 2)
    backwards = window._replace(stride=(1,) * len(axes), dilation=tuple(-gap for gap in window.dilation))
    source, _, target = _views(backwards, groups, spread, w, x)
    _, weights, _ = _views(window, groups, x, w, y)
    _sum(program, source, weights.permuted([0, 1, 3, 2, *range(4, len(weights.shape))]), target)
