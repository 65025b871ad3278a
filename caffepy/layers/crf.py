"""Conditional random fields as recurrent networks (Zheng et al., 2015)."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

from caffepy.errors import FieldError, ShapeError
from caffepy.formats.files import read_text
from caffepy.graph import ops
from caffepy.graph.core import Array, Value
from caffepy.layers.context import LayerContext, positive, require_rank, same_shape
from caffepy.layers.registry import register
from caffepy.schema import messages as pb

_POINTWISE = ops.Convolution(ops.Window((1, 1), (1, 1), (0, 0), (1, 1)), 1)
_MOST_ITERATIONS = 1000


def _numbers(text: str, field: str) -> list[float]:
    try:
        return [float(word) for word in text.split()]
    except ValueError as error:
        raise FieldError(field, f"must hold only numbers: {error}") from None


def _first_weights(options: pb.MultiStageMeanfieldParameter, kernel: str, labels: int) -> list[float]:
    """From the prototxt's list, or else a file in the working directory, or else the prototxt's one number."""
    field, file = f"{kernel}_filter_weights_str", Path(f"{kernel}.par")
    if text := getattr(options, field):
        if len(numbers := _numbers(text, field)) < labels:
            raise FieldError(field, f"needs a number for each of {labels} labels, got {len(numbers)}")
        return numbers[:labels]
    if file.is_file():
        return [*_numbers(read_text(file), file.name), *[0.0] * labels][:labels]
    return [getattr(options, f"{kernel}_filter_weight")] * labels


def _diagonal(numbers: list[float], out: Array) -> None:
    out[:] = 0
    out[:: len(numbers) + 1] = numbers


def _messenger(
    compatibility: Value, weights: Value, points: Value, scales: tuple[float, ...]
) -> Callable[[Value], Value]:
    """What one kernel adds to the scores, given the chances.

    Mixing labels commutes with filtering. It comes first, so that the backward pass needs only the chances.
    """
    labels, blur = weights.shape[-1], ops.LatticeFilter(scales)
    products = ops.apply(lambda m, w: -m * w, ops.reshape(compatibility, (labels, labels, 1)), weights)
    mix = ops.reshape(ops.reduce("sum", products, [2]), (labels, labels, 1, 1))
    ones = ops.apply(lambda zero: zero + 1, ops.zeros_like(ops.take(points, [(0, 1, 1)], 1)))
    share = ops.apply(lambda total: 1 / total, blur(ones, points))
    return lambda chances: ops.multiply(blur(_POINTWISE(chances, mix), points), share)


@register("MultiStageMeanfield", bottoms=3, origin="CRF-RNN")
def meanfield(layer: LayerContext, unary: Value, start: Value, image: Value) -> Value:
    """Mean-field steps on a dense CRF. The blobs weigh its spatial and its bilateral kernel, and pairs of labels."""
    options = layer.spec.multi_stage_meanfield_param
    require_rank(unary, 4, 4)
    same_shape(unary, start)
    images, labels, *space = unary.shape
    if image.shape != (images, 3, *space):
        raise ShapeError(
            f"scores of shape {unary.shape} need a picture of shape {(images, 3, *space)}, got {image.shape}"
        )
    for field in ("theta_alpha", "theta_beta", "theta_gamma"):
        if not 0 < getattr(options, field) < math.inf:
            raise FieldError(field, f"must be positive, got {getattr(options, field):g}")
    if positive("num_iterations", options.num_iterations) > _MOST_ITERATIONS:
        raise FieldError("num_iterations", f"must be at most {_MOST_ITERATIONS}, got {options.num_iterations}")
    diagonals = [[] if layer.blobs else _first_weights(options, kernel, labels) for kernel in ("spatial", "bilateral")]
    spatial, bilateral, compatibility = (
        layer.param((1, 1, labels, labels), partial(_diagonal, numbers)) for numbers in (*diagonals, [-1.0] * labels)
    )
    places = ops.concat([ops.broadcast(ops.positions(image, axis), (1, 1, *space)) for axis in (3, 2)], 1)
    coloured = ops.concat([ops.broadcast(places, (images, 2, *space)), ops.stop_gradient(image)], 1)
    near = _messenger(compatibility, spatial, places, (options.theta_gamma,) * 2)
    alike = _messenger(compatibility, bilateral, coloured, (options.theta_alpha,) * 2 + (options.theta_beta,) * 3)
    scores = start
    for _ in range(options.num_iterations):
        chances = ops.Softmax(1)(scores)
        scores = ops.add(ops.add(unary, near(chances)), alike(chances))
    return scores
