"""The first values of parameters."""

import math
from collections.abc import Callable

import numpy as np

from caffepy import settings
from caffepy.blob import Floats, Shape
from caffepy.errors import FieldError, suggestion
from caffepy.graph.core import Array
from caffepy.schema import messages as pb

Filler = pb.FillerParameter | float | Callable[[Floats], None]
"""A function gets the values as one row."""


def _fan(spec: pb.FillerParameter, shape: Shape) -> float:
    fan_in, fan_out = math.prod(shape[1:]), math.prod(shape[:1] + shape[2:])
    fans = {spec.FAN_IN: fan_in, spec.FAN_OUT: fan_out, spec.AVERAGE: (fan_in + fan_out) / 2}
    return fans[spec.variance_norm] or 1


def _uniform(random: "np.random.Generator", shape: Shape, low: float, high: float) -> Array:
    return random.random(shape, np.float32) * np.float32(high - low) + np.float32(low)


def _gaussian(spec: pb.FillerParameter, shape: Shape, random: "np.random.Generator") -> Array:
    values = random.standard_normal(shape, np.float32) * np.float32(spec.std) + np.float32(spec.mean)
    return values if spec.sparse < 0 else values * (random.random(shape, np.float32) * (*shape, 1)[0] < spec.sparse)


def _xavier(spec: pb.FillerParameter, shape: Shape, random: "np.random.Generator") -> Array:
    reach = math.sqrt(3 / _fan(spec, shape))
    return _uniform(random, shape, -reach, reach)


def _positive_unitball(spec: pb.FillerParameter, shape: Shape, random: "np.random.Generator") -> Array:
    values = 1 - _uniform(random, shape, 0, 1)
    return values / values.sum(tuple(range(1, len(shape))), keepdims=True)


def _bilinear(spec: pb.FillerParameter, shape: Shape, random: "np.random.Generator") -> Array:
    size = shape[-1]
    ramp = 1 - abs(np.arange(size) - (size - 1) / 2) / math.ceil(size / 2)
    return np.outer(ramp, ramp)


_MAKERS: dict[str, Callable[[pb.FillerParameter, Shape, "np.random.Generator"], Array]] = {
    "bilinear": _bilinear,
    "gaussian": _gaussian,
    "msra": lambda spec, shape, random: random.standard_normal(shape, np.float32) * math.sqrt(2 / _fan(spec, shape)),
    "positive_unitball": _positive_unitball,
    "uniform": lambda spec, shape, random: _uniform(random, shape, spec.min, spec.max),
    "xavier": _xavier,
}


def filler(spec: Filler, shape: Shape, seed: list[int] | None = None) -> Callable[[Floats], None]:
    """Checks the definition and draws the seed now, so that it does not matter when, or whether, it fills."""
    if callable(spec):
        return spec
    if not isinstance(spec, pb.FillerParameter) or spec.type == "constant":
        number = spec.value if isinstance(spec, pb.FillerParameter) else spec
        return lambda out: out.fill(number)
    if spec.type not in _MAKERS:
        help = suggestion(spec.type, ["constant", *_MAKERS])
        raise FieldError("type", f'"{spec.type}" is not a known filler', value=spec.type, help=help)
    if spec.type == "bilinear" and (len(shape) != 4 or shape[2] != shape[3]):
        raise FieldError("type", f'"bilinear" fills only square 2-D kernels, not {shape}', value=spec.type)
    seed = seed or [settings.next_seed()]
    return lambda out: np.copyto(out.reshape(shape), _MAKERS[spec.type](spec, shape, np.random.default_rng(seed)))
