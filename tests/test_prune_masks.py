"""The rules that choose weights, against their definitions."""

import numpy as np
import pytest

from caffepy.prune import masks

CHANNEL = np.float32([0.5, -0.01, 0.02, -0.03, 0.03, 0.08, -0.1, 0.2, -0.3])


@pytest.mark.parametrize(
    ("fraction", "zeroed"),
    [
        (0, []),
        (0.2, [-0.01]),
        (0.35, [-0.01, 0.02]),
        (0.45, [-0.01, 0.02, -0.03, 0.03]),
        (0.95, [-0.01, 0.02, -0.03, 0.03, 0.08]),
        (1, [-0.01, 0.02, -0.03, 0.03, 0.08]),
    ],
)
def test_jacinto_rule_on_its_documented_channel(fraction, zeroed):
    weights = np.stack([CHANNEL, CHANNEL[::-1] / 64]).reshape(2, 1, 3, 3)
    mask = masks.by_channel(weights, fraction).reshape(2, 9)
    np.testing.assert_array_equal(CHANNEL[~mask[0]], np.float32(zeroed))
    np.testing.assert_array_equal(mask[1], mask[0, ::-1])


def test_jacinto_caps_bind_and_existing_zeros_count():
    assert masks.by_channel(CHANNEL[None] * 100, 0.95).all()
    assert (~masks.by_channel(CHANNEL[None] * 100, 0.95, 1, np.inf)).sum() == 8
    assert masks.by_channel(np.float32([[0, 0, 0, 0.01, 1]]), 0.4).tolist() == [[False] * 3 + [True] * 2]
    gaussian = np.random.default_rng(0).normal(0, 0.05, (256, 32, 3, 3)).astype(np.float32)
    assert 1 - masks.by_channel(gaussian, 0.8).mean() == pytest.approx(0.45, abs=0.015)


@pytest.mark.parametrize(
    ("shape", "group", "expected"),
    [
        pytest.param((32, 32, 3, 3), 1, 0.8, id="wide"),
        pytest.param((32, 8, 3, 3), 4, 0.8, id="inputs-of-all-groups-count"),
        pytest.param((32, 3, 5, 5), 1, 0.4, id="one-side-wide"),
        pytest.param((31, 31, 3, 3), 1, 0, id="narrow"),
        pytest.param((64, 1, 3, 3), 64, 0, id="depthwise"),
        pytest.param((64, 64, 1, 3), 1, 0, id="thin-kernel"),
        pytest.param((64, 64), 1, 0, id="no-kernel"),
    ],
)
def test_which_layers_jacinto_prunes(shape, group, expected):
    assert masks.jacinto_fraction(shape, group, 0.8) == expected


def test_threshold_includes_its_bound_and_spares_nan():
    weights = np.float32([0.1, -0.1, 0.10001, 0, np.nan, -np.inf])
    assert masks.by_threshold(weights, 0.1).tolist() == [False, False, True, False, True, True]
    assert masks.by_threshold(np.float16([1, 60000]), 1e300).tolist() == [False, False]


@pytest.mark.parametrize("seed", range(20))
def test_a_fraction_is_hit_exactly_with_the_smallest_weights(seed):
    random = np.random.default_rng(seed)
    arrays = [
        random.normal(size=random.integers(1, 12, 3)).round(seed % 4).astype(random.choice(["f2", "f4", "f8"]))
        for _ in range(3)
    ]
    fraction = [0, 1, *random.random(18)][seed]
    kept = np.concatenate([mask.ravel() for mask in masks.by_fraction(arrays, fraction)])
    magnitudes = np.abs(np.concatenate([array.ravel() for array in arrays]))
    assert (~kept).sum() == max(round(fraction * len(kept)), (magnitudes == 0).sum())
    assert magnitudes[~kept].max(initial=0) <= magnitudes[kept].min(initial=np.inf)


def test_equal_weights_go_evenly():
    assert [mask.mean() for mask in masks.by_fraction([np.ones(40), -np.ones((4, 20))], 0.75)] == [0.25, 0.25]


@pytest.mark.parametrize(("kept", "group", "axis"), [(2, 4, 1), (2, 4, 0), (1, 2, 1), (3, 8, 1)])
def test_a_pattern_keeps_the_largest_of_each_group(kept, group, axis):
    weights = np.random.default_rng(0).integers(1, 5, (11, 18, 2)) * np.float32([1, -1])
    mask = masks.by_pattern(weights, kept, group, axis)
    for rows, chosen in zip(
        *(np.moveaxis(x, axis, -1).reshape(-1, x.shape[axis]) for x in (weights, mask)), strict=True
    ):
        for start in range(0, len(rows), group):
            part = np.abs(rows[start : start + group])
            assert sorted(part[chosen[start : start + group]]) == sorted(part)[-kept:]
