"""Convolutions and matrix products, in all three directions."""

from caffepy.backends.cuda.epilogues import Fused
from caffepy.backends.cuda.kernels import depthwise_weights, direct, strided, windows
from caffepy.backends.cuda.kernels.pixels import Output
from caffepy.backends.cuda.libraries.choice import chooser
from caffepy.backends.cuda.libraries.problem import FORWARD, INPUT_GRADIENT, WEIGHT_GRADIENT, Engine, Problem, stored_as
from caffepy.backends.cuda.lowering import Lowering, is_aligned
from caffepy.backends.cuda.program import VECTOR_BYTES, Launch, width
from caffepy.backends.rewrites import RowProduct, is_depthwise
from caffepy.backends.tensors import Tensor, channels_last
from caffepy.graph import expr, ops
from caffepy.graph.core import Op, Value

_DIRECT = {FORWARD: direct.forward, INPUT_GRADIENT: direct.input_gradient, WEIGHT_GRADIENT: direct.weight_gradient}
_MOST_GROUPS_APART = 8
_Tensors = dict[str, Tensor]
"""By their names in a Problem."""


def _roles(op: Op, value: Value) -> tuple[str, dict[str, Value]]:
    """The direction, and which inputs are which of the forward convolution's x, w and y."""
    first, second = value.inputs[:2]
    if isinstance(op, ops.Convolution | RowProduct):
        return FORWARD, {"x": first, "w": second}
    if isinstance(op, ops.ConvolutionWeightGradient):
        return WEIGHT_GRADIENT, {"x": first, "y": second}
    if isinstance(op, ops.MatMul) and first.op == ops.Transpose((1, 0)) and not first.constant:
        return WEIGHT_GRADIENT, {"x": second, "y": first.inputs[0]}
    return INPUT_GRADIENT, {"y": first, "w": second}


def _with_pixels(x: Tensor) -> Tensor:
    return x if len(x.shape) > 2 else Tensor(x.buffer, x.offset, (*x.shape, 1), (*x.strides, 1))


def depthwise(lowering: Lowering, op: Op, value: Value, output: Output) -> None:
    """Our own kernels are several times as fast as cuDNN's."""
    assert isinstance(op, ops.Convolution | ops.TransposedConvolution)
    x = lowering.tensor(value.inputs[0])
    weights = lowering.arranged(value.inputs[1], (*range(1, value.rank), 0), stored_as(lowering.precision))
    if isinstance(op, ops.Convolution):
        windows.slide(lowering.program, "sum", op.window, x, weights, output)
    elif max(op.window.stride) == 1:  # Then it is a convolution by the mirrored weights, which has the faster kernel.
        pad = tuple(extent - 1 - pad for extent, pad in zip(op.window.extent, op.window.pad, strict=True))
        mirrored = weights.sliced([ops.Cut(size - 1, size, -1) for size in op.window.kernel], 2)
        windows.slide(lowering.program, "sum", op.window._replace(pad=pad), x, mirrored, output)
    else:
        windows.spread(lowering.program, op.window, x, output, weights, None)


def product(lowering: Lowering, op: Op, value: Value) -> Tensor:
    core, order = op.core if isinstance(op, Fused) else op, channels_last(value.rank)
    direction, roles = _roles(core, value)
    window, groups = getattr(core, "window", ops.ONE_TAP), getattr(core, "groups", 1)
    out = lowering.place(value, order)
    if not is_depthwise(core, roles.get("w", value).shape):
        roles |= zip("bz", value.inputs[2:], strict=False)
        tensors = {name: lowering.arranged(x, order, stored_as(lowering.precision)) for name, x in roles.items()}
        tensors = {name: _with_pixels(x) for name, x in (tensors | {direction: out}).items()}
        _convolve(lowering, direction, window, groups, isinstance(op, Fused) and op.relu, tensors)
    elif direction == WEIGHT_GRADIENT:
        x, y = map(lowering.tensor, value.inputs)
        depthwise_weights.gradient(lowering.program, window, x, out, y)
    else:
        depthwise(lowering, core, value, Output(out))
    return out


def _group(lowering: Lowering, tensors: _Tensors, written: str, number: int, groups: int) -> _Tensors:
    parts = {}
    for name, x in tensors.items():
        axis = 0 if name == "w" else 1
        part = x.sliced([ops.Cut(number * x.shape[axis] // groups, x.shape[axis] // groups)], axis)
        order = channels_last(len(x.shape))
        parts[name] = part if name == written else lowering.as_dense(part, order, x.buffer.number_type)
    return parts


def _convolve(lowering: Lowering, direction: str, window: ops.Window, groups: int, relu: bool, own: _Tensors) -> None:
    """In the best way that the libraries have."""
    find, target = chooser(lowering.device).find, own[direction]
    x, w, y = (own[name].shape for name in "xwy")
    bare = Problem(direction, lowering.precision, x, w, y, window, groups, y[1])
    whole = in_place = bare._replace(bias="b" in own, residual="z" in own, relu=relu)
    number_type, pitch = target.buffer.number_type, target.pixel_stride or 0
    has_gaps = pitch > y[1] and not pitch * width(number_type) % VECTOR_BYTES
    if has_gaps and direction == FORWARD and bare.is_matrix_product and "z" not in own:
        in_place = whole._replace(pitch=pitch)
    fits = is_aligned(target) and target.has_strides(in_place.strides(direction))
    engine = (find(in_place) if fits else None) or find(whole)
    if 1 < groups <= _MOST_GROUPS_APART and not (engine and engine.is_fast):  # As with AlexNet's two.
        for number in range(groups):
            _convolve(lowering, direction, window, 1, relu, _group(lowering, own, direction, number, groups))
        return
    if engine and fits and engine.problem == in_place:
        _launch(lowering, engine, own)
        return

    # Make it apart, with its epilogue if a library will, and then finish it on its way into place.
    apart = lowering.program.temporary(target.shape, channels_last(len(target.shape)), number_type)
    formula, operands, own = strided.COPY, [apart], own | {direction: apart}
    if not engine:
        operands += [own[name] for name in "zb" if name in own]
        formula = sum(map(expr.operand, range(len(operands))), expr.ZERO)
        formula = expr.rectify(formula) if relu else formula
    if engine := engine or find(bare):
        _launch(lowering, engine, own)
    else:
        _DIRECT[direction](lowering.program, window, groups, *(own[name] for name in "xwy"))
    strided.elementwise(lowering.program, formula, operands, target)


def _launch(lowering: Lowering, engine: Engine, tensors: _Tensors) -> None:
    written, *read = (tensors[name] for name in engine.problem.names)
    workspace = lowering.program.temporary((engine.workspace // 4 + 1,))
    lowering.program.launches.append(Launch(engine, [written, workspace, *read], 2))
