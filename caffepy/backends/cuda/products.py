"""Convolutions and matrix products, in all three directions."""

from collections.abc import Mapping

from caffepy.backends.cuda.epilogues import Fused
from caffepy.backends.cuda.kernels import direct, strided, windows
from caffepy.backends.cuda.libraries.choice import chooser
from caffepy.backends.cuda.libraries.problem import FORWARD, INPUT_GRADIENT, WEIGHT_GRADIENT, Problem, stored_as
from caffepy.backends.cuda.lowering import Lowering, is_aligned
from caffepy.backends.cuda.program import VECTOR_BYTES, Launch, width
from caffepy.backends.cuda.rewrites import is_depthwise
from caffepy.backends.rewrites import RowProduct
from caffepy.backends.tensors import Tensor, channels_last
from caffepy.graph import expr, ops
from caffepy.graph.core import Op, Value

_ONE_TAP = ops.Window((1,), (1,), (0,), (1,))
_DIRECT = {FORWARD: direct.forward, INPUT_GRADIENT: direct.input_gradient, WEIGHT_GRADIENT: direct.weight_gradient}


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


def depthwise(lowering: Lowering, op: Op, value: Value, output: windows.Output) -> None:
    assert isinstance(op, ops.Convolution | ops.TransposedConvolution)
    x = lowering.tensor(value.inputs[0])
    weights = lowering.arranged(value.inputs[1], (*range(1, value.rank), 0), stored_as(lowering.precision))
    if isinstance(op, ops.Convolution):
        windows.slide(lowering.program, "sum", op.window, x, weights, output)
    else:
        windows.spread(lowering.program, op.window, x, output, weights, None)


def product(lowering: Lowering, op: Op, value: Value) -> Tensor:
    core, order = op.core if isinstance(op, Fused) else op, channels_last(value.rank)
    direction, roles = _roles(core, value)
    window, groups = getattr(core, "window", _ONE_TAP), getattr(core, "groups", 1)
    if is_depthwise(core, roles.get("w", value).shape):
        out = lowering.place(value, order)
        if direction == WEIGHT_GRADIENT:
            x, y = map(lowering.tensor, value.inputs)
            direct.weight_gradient(lowering.program, window, groups, x, out, y)
        else:
            depthwise(lowering, core, value, windows.Output(out))
        return out

    number_type = stored_as(lowering.precision)
    roles |= zip("bz", value.inputs[2:], strict=False)
    tensors = {name: _with_pixels(lowering.arranged(x, order, number_type)) for name, x in roles.items()}
    out = lowering.place(value, order)
    tensors[direction] = target = _with_pixels(out)
    x_shape, w_shape, y_shape = (tensors[name].shape for name in "xwy")
    bare = Problem(direction, lowering.precision, x_shape, w_shape, y_shape, window, groups, y_shape[1])
    whole = bare._replace(bias="b" in roles, residual="z" in roles, relu=isinstance(op, Fused) and op.relu)
    pitch = target.pixel_stride or 0
    if (
        direction == FORWARD
        and not whole.residual
        and pitch > bare.pitch
        and not pitch * width(number_type) % VECTOR_BYTES
    ):
        whole = whole._replace(pitch=pitch)
    fits = is_aligned(target) and target.has_strides(whole.strides(direction))
    if fits and _by_library(lowering, whole, tensors):
        return out

    # Make it apart, with its epilogue if a library will, and then finish it on its way into place.
    tensors[direction] = apart = lowering.program.temporary(target.shape, channels_last(len(target.shape)), number_type)
    whole, formula, operands = whole._replace(pitch=bare.pitch), strided.COPY, [apart]
    if not _by_library(lowering, whole, tensors):
        if not _by_library(lowering, bare, tensors):
            _DIRECT[direction](lowering.program, window, groups, *(tensors[name] for name in "xwy"))
        operands += [tensors[name] for name in "zb" if name in roles]
        formula = sum(map(expr.operand, range(len(operands))), expr.ZERO)
        formula = expr.rectify(formula) if whole.relu else formula
    strided.elementwise(lowering.program, formula, operands, target)
    return out


def _by_library(lowering: Lowering, problem: Problem, tensors: Mapping[str, Tensor]) -> bool:
    engine = chooser(lowering.device).find(problem)
    if engine:
        written, *read = (tensors[name] for name in problem.names)
        workspace = lowering.program.temporary((engine.workspace // 4 + 1,))
        lowering.program.launches.append(Launch(engine, [written, workspace, *read], 2))
    return engine is not None
