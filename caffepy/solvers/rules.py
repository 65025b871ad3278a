"""The six update rules, and the policies for the learning rate."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from caffepy.errors import FieldError, suggestion
from caffepy.graph.expr import Expr, sqrt
from caffepy.schema import messages as pb

Options = pb.SolverParameter


def _sgd(options: Options, rate: Expr, gradient: Expr, velocity: Expr) -> list[Expr]:
    """The rate is inside the history, so a change of it takes effect gradually."""
    velocity = velocity * options.momentum + rate * gradient
    return [velocity, velocity]


def _nesterov(options: Options, rate: Expr, gradient: Expr, velocity: Expr) -> list[Expr]:
    _, new = _sgd(options, rate, gradient, velocity)
    return [new * (1 + options.momentum) - velocity * options.momentum, new]


def _average(old: Expr, new: Expr, keep: float) -> Expr:
    return old * keep + new * (1 - keep)


def _adagrad(options: Options, rate: Expr, gradient: Expr, squares: Expr) -> list[Expr]:
    squares += gradient**2
    return [rate * (gradient / (sqrt(squares) + options.delta)), squares]


def _rmsprop(options: Options, rate: Expr, gradient: Expr, squares: Expr) -> list[Expr]:
    squares = _average(squares, gradient**2, options.rms_decay)
    return [rate * (gradient / (sqrt(squares) + options.delta)), squares]


def _adadelta(options: Options, rate: Expr, gradient: Expr, squares: Expr, past_steps: Expr) -> list[Expr]:
    squares = _average(squares, gradient**2, options.momentum)
    step = gradient * sqrt((past_steps + options.delta) / (squares + options.delta))
    return [rate * step, squares, _average(past_steps, step**2, options.momentum)]


def _adam(options: Options, rate: Expr, gradient: Expr, mean: Expr, squares: Expr) -> list[Expr]:
    """The rate comes with the bias correction in it."""
    mean, squares = _average(mean, gradient, options.momentum), _average(squares, gradient**2, options.momentum2)
    return [rate * (mean / (sqrt(squares) + options.delta)), mean, squares]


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


def steps_down(options: Options, iteration: int, before: int) -> int:
    """`multistep` passes at most one `stepvalue` in an iteration."""
    if options.lr_policy == "step":
        return iteration // options.stepsize
    upcoming = options.stepvalue[before : before + 1] if options.lr_policy == "multistep" else []
    return before + sum(iteration >= value for value in upcoming)


def learning_rate(options: Options, iteration: int, steps: int) -> float:
    with np.errstate(all="ignore"):
        return float(options.base_lr * _POLICIES[options.lr_policy](options, np.float64(iteration), steps))


def bias_correction(options: Options, iteration: int) -> float:
    if options.type != "Adam":
        return 1
    return float((1 - options.momentum2 ** (iteration + 1)) ** 0.5 / (1 - options.momentum ** (iteration + 1)))


def check(options: Options) -> None:
    for field, known in (("type", RULES), ("lr_policy", _POLICIES), ("regularization_type", ("L1", "L2"))):
        if (value := getattr(options, field)) not in known:
            help = suggestion(value, list(known)) or f"choose one of {', '.join(known)}"
            raise FieldError(field, f'"{value}" is not known' if value else "is missing", help=help)
    if options.type in ("AdaGrad", "RMSProp") and options.momentum:
        raise FieldError("momentum", f"cannot be used with {options.type}")
    for field in {"RMSProp": ["rms_decay"], "Adam": ["momentum", "momentum2"]}.get(options.type, []):
        if not 0 <= getattr(options, field) < 1:
            raise FieldError(field, f"must be at least 0 and below 1, got {getattr(options, field):g}")
    for field in (
        "iter_size",
        "average_loss",
        *{"step": ["stepsize"], "poly": ["max_iter"]}.get(options.lr_policy, []),
    ):
        if getattr(options, field) < 1:
            raise FieldError(field, f"must be at least 1, got {getattr(options, field)}")
