"""The six update rules, and the policies for the learning rate, the momentum and the weight decay."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from caffepy.errors import FieldError, suggestion
from caffepy.graph.expr import Expr, Term, minimum, sqrt, where
from caffepy.schema import messages as pb

Options = pb.SolverParameter


class Pace(NamedTuple):
    """Of one blob at one iteration."""

    rate: Expr
    momentum: Term
    """A number, unless it has a policy. Only SGD and Nesterov take one."""


def _sgd(options: Options, pace: Pace, gradient: Expr, velocity: Expr) -> list[Expr]:
    """The rate is inside the history, so a change of it takes effect gradually."""
    velocity = velocity * pace.momentum + pace.rate * gradient
    return [velocity, velocity]


def _nesterov(options: Options, pace: Pace, gradient: Expr, velocity: Expr) -> list[Expr]:
    _, new = _sgd(options, pace, gradient, velocity)
    return [new * (1 + pace.momentum) - velocity * pace.momentum, new]


def _average(old: Expr, new: Expr, keep: float) -> Expr:
    return old * keep + new * (1 - keep)


def _adagrad(options: Options, pace: Pace, gradient: Expr, squares: Expr) -> list[Expr]:
    squares += gradient**2
    return [pace.rate * (gradient / (sqrt(squares) + options.delta)), squares]


def _rmsprop(options: Options, pace: Pace, gradient: Expr, squares: Expr) -> list[Expr]:
    squares = _average(squares, gradient**2, options.rms_decay)
    return [pace.rate * (gradient / (sqrt(squares) + options.delta)), squares]


def _adadelta(options: Options, pace: Pace, gradient: Expr, squares: Expr, past_steps: Expr) -> list[Expr]:
    squares = _average(squares, gradient**2, options.momentum)
    step = gradient * sqrt((past_steps + options.delta) / (squares + options.delta))
    return [pace.rate * step, squares, _average(past_steps, step**2, options.momentum)]


def _adam(options: Options, pace: Pace, gradient: Expr, mean: Expr, squares: Expr) -> list[Expr]:
    """The rate comes with the bias correction in it."""
    mean, squares = _average(mean, gradient, options.momentum), _average(squares, gradient**2, options.momentum2)
    return [pace.rate * (mean / (sqrt(squares) + options.delta)), mean, squares]


class Rule(NamedTuple):
    histories: int
    function: Callable[..., list[Expr]]
    """Gives what to subtract from the weights, and then the new histories."""


RULES = {
    "SGD": Rule(1, _sgd),
    "Nesterov": Rule(1, _nesterov),
    "AdaGrad": Rule(1, _adagrad),
    "RMSProp": Rule(1, _rmsprop),
    "AdaDelta": Rule(2, _adadelta),
    "Adam": Rule(2, _adam),
}

# What `base_lr` is multiplied by, given the iteration and the number of steps down so far.
_POLICIES: dict[str, Callable[[Options, np.float64, int], float]] = {
    "fixed": lambda options, at, steps: 1,
    "step": lambda options, at, steps: np.float64(options.gamma) ** steps,
    "multistep": lambda options, at, steps: np.float64(options.gamma) ** steps,
    "exp": lambda options, at, steps: options.gamma**at,
    "inv": lambda options, at, steps: (1 + options.gamma * at) ** -options.power,
    "poly": lambda options, at, steps: np.maximum(0, 1 - at / options.max_iter) ** options.power,
    "sigmoid": lambda options, at, steps: 1 / (1 + np.exp(-options.gamma * (at - options.stepsize))),
}


def upgraded_type(options: Options) -> str:
    """The `type` that the older `solver_type` stands for."""
    old_name = options.SolverType.Name(options.solver_type)
    return next((name for name in RULES if name.upper() == old_name), old_name)


def steps_down(options: Options, iteration: int, before: int) -> int:
    """`multistep` passes at most one `stepvalue` in an iteration."""
    if options.lr_policy == "step":
        return iteration // options.stepsize
    upcoming = options.stepvalue[before : before + 1] if options.lr_policy == "multistep" else []
    return before + sum(iteration >= value for value in upcoming)


def learning_rate(options: Options, iteration: int, steps: int) -> float:
    if iteration < options.rampup_interval:
        start, factor = options.rampup_lr, (iteration / options.rampup_interval) ** 2
    else:
        start = options.min_lr if options.lr_policy == "poly" else 0
        with np.errstate(all="ignore"):
            factor = float(_POLICIES[options.lr_policy](options, np.float64(iteration), steps))
    rate = start + (options.base_lr - start) * factor
    return max(rate, options.min_lr) if options.min_lr else rate


def _progress(options: Options, iteration: int, power: float) -> float:
    return math.pow(min(1, iteration / options.max_iter), power)


def momentum(options: Options, iteration: int, rate: float) -> float:
    if options.momentum_policy == "poly":
        rise = (options.max_momentum - options.momentum) * _progress(options, iteration, options.momentum_power)
        return options.momentum + rise
    if options.momentum_policy == "opt":
        most = options.max_momentum if options.HasField("max_momentum") else math.inf
        return min(most, (1 - math.sqrt(max(0, rate)) / 2) ** 2)
    return options.momentum


def weight_decay(options: Options, iteration: int) -> float:
    if options.weight_decay_policy == "poly":
        return options.weight_decay * _progress(options, iteration, options.weight_decay_power)
    return options.weight_decay


def adapted_rate(options: Options, rate: Expr, correction: Expr, weights: Expr, gradient: Expr) -> Expr:
    """LARC, or its forerunner, from the norms of one blob. The rate has Adam's correction in it already."""
    if options.larc:
        ratio = options.larc_eta * weights / gradient
    else:
        ratio = options.local_gw_ratio * weights / (gradient + options.weight_decay * weights)
    ratio = where(minimum(weights, gradient) > 0, ratio, 1)
    return minimum(rate, ratio * correction) if options.larc and options.larc_policy == "clip" else rate * ratio


def bias_correction(options: Options, iteration: int) -> float:
    if options.type != "Adam":
        return 1
    return float((1 - options.momentum2 ** (iteration + 1)) ** 0.5 / (1 - options.momentum ** (iteration + 1)))


_CHOICES = {
    "type": tuple(RULES),
    "lr_policy": tuple(_POLICIES),
    "regularization_type": ("L1", "L2"),
    "momentum_policy": ("fixed", "poly", "opt"),
    "weight_decay_policy": ("fixed", "poly"),
    "larc_policy": ("scale", "clip"),
}


def check(options: Options) -> None:
    for field, known in _CHOICES.items():
        if (value := getattr(options, field)) not in known:
            help = suggestion(value, list(known)) or f"choose one of {', '.join(known)}"
            raise FieldError(field, f'"{value}" is not known' if value else "is missing", help=help)
    if options.type in ("AdaGrad", "RMSProp") and options.momentum:
        raise FieldError("momentum", f"cannot be used with {options.type}")
    for field in {"RMSProp": ["rms_decay"], "Adam": ["momentum", "momentum2"]}.get(options.type, []):
        if not 0 <= getattr(options, field) < 1:
            raise FieldError(field, f"must be at least 0 and below 1, got {getattr(options, field):g}")
    if options.momentum_policy != "fixed" and options.type not in ("SGD", "Nesterov"):
        raise FieldError("momentum_policy", f"cannot be used with {options.type}")
    if options.larc and options.local_lr_auto:
        raise FieldError("local_lr_auto", "cannot be given together with larc")
    if options.lr_policy == "poly" and options.min_lr > max(0, options.base_lr):
        raise FieldError("min_lr", f"must be at most base_lr, got {options.min_lr:g}")
    for field in ("min_lr", "rampup_lr", "momentum_power", "weight_decay_power", "larc_eta", "local_gw_ratio"):
        if not getattr(options, field) >= 0:
            raise FieldError(field, f"must be at least 0, got {getattr(options, field):g}")
    counts = ["iter_size", "average_loss", *["stepsize"] * (options.lr_policy == "step")]
    counts += ["max_iter"] * ("poly" in (options.lr_policy, options.momentum_policy, options.weight_decay_policy))
    for field in counts:
        if getattr(options, field) < 1:
            raise FieldError(field, f"must be at least 1, got {getattr(options, field)}")
