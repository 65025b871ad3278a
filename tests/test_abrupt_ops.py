"""Ops whose results are choices, on each device against their array definitions. They have to agree exactly."""

import numpy as np
import pytest
from support import build, layer, source

import caffepy
from caffepy.graph import ops

pytestmark = pytest.mark.usefixtures("each_device")


def assert_as_defined(op, *given):
    arrays = {f"x{at}": x.astype(np.float32) for at, x in enumerate(given)}
    caffepy.register_layer("Bare", bottoms=len(arrays))(lambda layer, *values: op(*values))
    net = build(*(source(name, *x.shape) for name, x in arrays.items()), layer("Bare", "y", " ".join(arrays)))
    with np.errstate(all="ignore"):
        expected = op.compute(np, *arrays.values())
    np.testing.assert_array_equal(net.forward(**arrays)["y"], expected)
    return expected


@pytest.mark.parametrize(
    ("least", "top_k", "overlap", "decay", "most"),
    [(-1, None, 0.41, 1, None), (40, 700, 0.23, 1, None), (-1, 512, 0.93, 0.997, None), (-1, 900, 0.41, 1, 300)],
)
def test_suppression_among_many_boxes(least, top_k, overlap, decay, most):
    """Many scores are equal, and some boxes are inverted."""
    random = np.random.default_rng(0)
    low, scores = random.integers(0, 150, (2, 2, 2, 1001)), random.integers(0, 99, (2, 2, 1001))
    boxes = np.concatenate([low, low + random.integers(-1, 30, low.shape)], 2)
    survivors = assert_as_defined(ops.Suppress(least, top_k, overlap, decay, most), boxes, scores)
    counts = (survivors >= 0).sum(2)
    assert (counts == most).all() if most else (100 < counts.min() <= counts.max() < survivors.shape[2])


@pytest.mark.parametrize(("shape", "axis", "count"), [((3, 1000), 1, 5), ((2, 17, 5), 1, 17), ((33, 4), 0, 2)])
def test_largest_values_with_ties(shape, axis, count):
    x = np.random.default_rng(0).integers(0, 12, shape).astype(float)
    x[x == 11] = np.nan
    assert_as_defined(ops.TopIndices(axis, count), x)


@pytest.mark.parametrize("rounds_first", [False, True])
@pytest.mark.parametrize(("grid", "scale"), [((7, 7), 0.0625), ((3, 6), 0.1), ((1, 5), 1 / 3)])
def test_edges_of_bins(grid, scale, rounds_first):
    corners = np.random.default_rng(0).integers(-60, 1200, (500, 4)) / 2
    corners[:2] = [[np.nan, -np.inf, np.inf, 1e30], [0.49999997, -0.5, 8, 24]]
    assert_as_defined(ops.Bins(grid, scale, rounds_first), corners, np.zeros((1, 1, 38, 50)))


@pytest.mark.parametrize("size", [9, 11])
@pytest.mark.parametrize("fields", ["kernel_size: 2 stride: 3", "kernel_size: 3 stride: 3 pad: 1", "kernel_size: 3"])
def test_unpooling_other_values_than_the_maxima(fields, size):
    """Where windows overlap, two values may meet. A larger map moves the pixels that the mask names."""
    text = source("x", 2, 8, 9, 9) + layer("Pooling", "p", "x", f"pooling_param {{ {fields} }}", "p mask")
    text += layer("Eltwise", "other", "p mask")
    text += layer("Upsample", "y", "other mask", f"upsample_param {{ upsample_h: 9 upsample_w: {size} }}")
    x = np.random.default_rng(0).integers(0, 4, (2, 8, 9, 9)).astype(float)
    x[0, 0, :4] = np.nan
    ours, exact = (
        build(text, **options).infer({"x": x})["y"] for options in ({}, {"precision": "fp64", "device": "cpu"})
    )
    np.testing.assert_array_equal(ours, exact)
