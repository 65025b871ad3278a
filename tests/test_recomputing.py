"""The GPU's pass that works formulas out again in their readers. It needs no GPU."""

import random

import numpy as np
import pytest

from caffepy.backends.cuda.recomputing import recompute
from caffepy.graph import expr, ops, passes
from caffepy.graph.core import evaluate, topological
from caffepy.graph.gradients import backpropagate

FORMULAS = [lambda a, b: a + b, lambda a, b: a * b, expr.maximum, lambda a, b: expr.rectify(a - b)]


def gradients_of_a_tangle(seed):
    chance = random.Random(seed)
    inputs = [ops.Input(at, shape)() for at, shape in enumerate([(3, 4), (3, 4), (3, 4), (1, 4)])]
    values = inputs[:2]
    for _ in range(chance.randint(3, 8)):
        values.append(
            ops.apply(chance.choice(FORMULAS), chance.choice(values[-3:]), chance.choice([*values, inputs[3]]))
        )
    found = backpropagate([(values[-1], inputs[2])], inputs)
    return inputs, [values[-1], *filter(None, found)]


@pytest.mark.parametrize("first", range(0, 400, 100))
def test_results_stay_the_same_and_fewer_are_stored(first):
    spared = 0
    for seed in range(first, first + 100):
        inputs, outputs = gradients_of_a_tangle(seed)
        given = {x: np.random.default_rng([seed, at]).standard_normal(x.shape) for at, x in enumerate(inputs)}
        fused = passes.optimise(outputs, lambda value: value, lambda value: False)
        leaner = recompute(fused)
        for got, want in zip(*(evaluate(own, given, np, np.float64) for own in (leaner, outputs)), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-9, atol=1e-12, err_msg=str(seed))
        spared += len(topological(fused)) - len(topological(leaner))
    assert spared > 0
