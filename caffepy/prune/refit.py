"""Least squares for one layer: the sparse weights that best give the wanted outputs from the inputs that it now gets.

All arrays start with an axis of groups. The solver is ADMM, on inputs scaled to unit mean square.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from caffepy.blob import Floats
from caffepy.formats.reals import Reals
from caffepy.prune.masks import Mask
from caffepy.prune.products import Multiply

Chooser = Callable[[Floats, float], Mask]
"""Which weights stay, given what each is worth and how much of the pruning is due, from 0 to 1."""

MOST_COUPLED = 2048
"""Outputs or unknowns. Beyond that the eigenvectors take too long, and each output is fitted by itself."""
_STEPS = 40
_PRUNING_STEPS = 25
_PENALTY = 0.3
"""Against the mean curvature."""
_LEAST_RIDGE = 0.003
_RIDGE_PER_UNKNOWN = 0.1
"""The fewer the equations for each unknown, the harder the weights are pulled towards the trained ones."""
_QUIETEST = 1e-3
"""An input that is all but silent on these samples counts as this loud, against the mean: others may wake it."""
_SMALLEST_HALF = 128
_CHUNK = 2**23


class Metric(NamedTuple):
    """An error e in the outputs costs (gains * e).T @ coupling @ (gains * e)."""

    gains: Floats
    coupling: Floats | None = None
    """With ones on its diagonal."""


class Equations:
    """Collects rows of inputs, with the outputs that are wanted for them. At most `expected` rows may come."""

    def __init__(self, weights: Floats, expected: int, multiply: Multiply = np.matmul) -> None:
        self._multiply = multiply
        self.weights = weights
        """(groups, outputs, unknowns), from which the fit starts."""
        self.count = 0
        groups, _, unknowns = weights.shape
        self._gram = np.zeros((groups, unknowns, unknowns), np.float32) if 2 * expected > unknowns else None
        """With few rows it is cheaper to keep them all."""
        self._pull = np.zeros_like(weights)
        self._waiting: list[tuple[Floats, Floats]] = []
        self._waiting_size = 0
        self._rows: list[Floats] = []

    def add(self, inputs: Floats, outputs: Floats) -> None:
        self._waiting.append((inputs, outputs))
        self._waiting_size += inputs.size
        self.count += inputs.shape[1]
        if self._waiting_size > _CHUNK:
            self._absorb()

    def _absorb(self) -> None:
        if self._waiting:
            inputs, outputs = (np.concatenate(parts, 1) for parts in zip(*self._waiting, strict=True))
            self._waiting, self._waiting_size = [], 0
            self._pull += self._multiply((outputs - self._multiply(inputs, self.weights.mT)).mT, inputs)
            if self._gram is None:
                self._rows.append(inputs)
            else:
                self._gram += self._multiply(inputs.mT, inputs)

    def is_finite(self) -> bool:
        self._absorb()
        return bool(np.isfinite(self._pull).all() and np.isfinite(self._scales()).all())

    def _scales(self) -> Floats:
        squares = sum(np.square(x).sum(1) for x in self._rows) if self._gram is None else self._gram.diagonal(0, 1, 2)
        squares = np.asarray(squares)[:, None] / self.count
        scales: Floats = np.sqrt(squares + (_QUIETEST * squares.mean() or 1))
        return scales

    def _divider(self, scales: Floats, ridge: float) -> Callable[[Floats], Floats]:
        """Multiplies by the inverse of the scaled Gram matrix plus the ridge."""
        lengths = scales * self.count**0.5
        if self._gram is not None:
            inverse = _inverse(self._gram / lengths / lengths.mT, ridge)
            return lambda x: self._multiply(x, inverse)
        rows = np.concatenate(self._rows, 1) / lengths
        mixed = _inverse(rows @ rows.mT, ridge) @ rows
        return lambda x: (x - self._multiply(self._multiply(x, rows.mT), mixed)) / np.float32(ridge)

    def _coupled_divider(
        self, scales: Floats, ridge: float, penalty: float, coupling: Floats
    ) -> Callable[[Floats], Floats]:
        """Solves coupling @ result @ (gram + ridge) + penalty * result = x, in the eigenvectors of both."""
        assert self._gram is not None
        outer, left = np.linalg.eigh(coupling)
        inner, right = np.linalg.eigh(self._gram / scales / scales.mT / self.count)
        factors = 1 / (outer[:, :, None] * (inner[:, None] + ridge) + penalty)
        times = self._multiply
        return lambda x: times(left, times(times(left.mT, times(x, right)) * factors, right.mT))

    def solve(self, choose: Chooser | None, metric: Metric | None = None) -> Reals:
        """With no chooser every weight stays, and the metric makes no difference."""
        self._absorb()
        scales = self._scales()
        start, pull = self.weights * scales, self._pull / (scales * np.float32(self.count))
        ridge = _LEAST_RIDGE + _RIDGE_PER_UNKNOWN * start.shape[2] / self.count
        if choose is None:
            return (start + self._divider(scales, ridge)(pull)) / scales
        gains, coupling = metric or Metric(np.ones(1, np.float32))
        start, pull, penalty = start * gains, pull * gains, _PENALTY * (1 + ridge)
        if coupling is None or self._gram is None or start.shape[2] > MOST_COUPLED:
            divide = self._divider(scales, ridge + penalty)
        else:
            divide, pull = self._coupled_divider(scales, ridge, penalty, coupling), coupling @ pull
        pull -= penalty * start
        sparse, removed = start, np.zeros_like(start)
        for step in range(1, _STEPS + 1):
            free = divide(pull + penalty * (sparse - removed))
            free += start
            free += removed
            if step <= _PRUNING_STEPS:
                mask = choose(free, 1 - (1 - step / _PRUNING_STEPS) ** 3)
            sparse = free * mask
            removed = free - sparse
        return sparse / scales / gains + np.float32(0)  # Which turns -0.0 into 0.


def _inverse(gram: Reals, ridge: float) -> Floats:
    np.einsum("gii->gi", gram)[...] += ridge
    root = _inverse_root(gram)
    return root.mT @ root


def _inverse_root(matrix: Reals) -> Floats:
    """The inverse of the Cholesky factor, by halves. `linalg.inv` on the whole takes four times as long."""
    half = matrix.shape[1] // 2
    if half < _SMALLEST_HALF:
        return np.linalg.inv(np.linalg.cholesky(matrix)).astype(np.float32, copy=False)
    first = _inverse_root(matrix[:, :half, :half])
    below = matrix[:, half:, :half] @ first.mT
    second = _inverse_root(matrix[:, half:, half:] - below @ below.mT)
    return np.block([[first, np.zeros_like(below.mT)], [-second @ below @ first, second]])
