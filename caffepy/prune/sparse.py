"""Zeroing single weights."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from caffepy.errors import InputError
from caffepy.formats.reals import Reals, bits
from caffepy.prune import masks
from caffepy.prune.masks import Mask
from caffepy.prune.model import LINEAR, Model, Selection, filters, is_prunable
from caffepy.schema import messages as pb


class Threshold(NamedTuple):
    magnitude: float


class Sparsity(NamedTuple):
    fraction: float
    scope: str = "global"
    """global, layer, channel, or jacinto."""


class Pattern(NamedTuple):
    kept: int
    group: int


Rule = Threshold | Sparsity | Pattern


class Target(NamedTuple):
    """A blob of weights, under the first layer that has it."""

    spec: pb.LayerParameter
    position: int


class Zeroed(NamedTuple):
    model: Model
    layers: list[str]
    """Those that the rule was applied to."""
    obstacles: dict[str, str]
    """For each that was selected and yet left alone, why."""


def candidates(model: Model, selection: Selection) -> list[Target]:
    """The blobs to prune, a shared one once. The selection must be resolved."""
    spared = {model.key(name, at) for name in selection.exclude for at in model.blobs(name)}
    found = []
    for name in (name for name in model.names if name in selection.include or not selection.include):
        spec = model.specs[name]
        for at, values in model.blobs(name).items():
            wanted = is_prunable(spec.type, at, values.ndim) and (spec.type in LINEAR or selection.include)
            if wanted and values.size and model.key(name, at) not in spared:
                spared.add(model.key(name, at))
                found.append(Target(spec, at))
    return found


def _obstacle(rule: Rule, weights: Reals, spec: pb.LayerParameter, selection: Selection) -> str:
    """Why the rule leaves these weights alone, if it does."""
    frozen = bool(spec.param) and not spec.param[0].lr_mult
    if frozen and spec.convolution_param.weight_filler.type == "bilinear" and spec.name not in selection.include:
        return "it is a fixed interpolation, which no training could repair"
    if isinstance(rule, Pattern) and filters(weights, spec).shape[2] < rule.group:
        return f"each output reads fewer than {rule.group} channels"
    jacinto = isinstance(rule, Sparsity) and rule.scope == "jacinto"
    if jacinto and (
        spec.type != "Convolution" or not masks.jacinto_fraction(weights.shape, spec.convolution_param.group, 1)
    ):
        return "caffe-jacinto prunes only wide convolutions with kernels of 3x3 or more"
    return ""


def _mask(rule: Rule, weights: Reals, spec: pb.LayerParameter) -> Mask:
    if isinstance(rule, Threshold):
        return masks.by_threshold(weights, rule.magnitude)
    if isinstance(rule, Sparsity) and rule.scope == "layer":
        return next(masks.by_fraction([weights], rule.fraction))
    if isinstance(rule, Sparsity) and rule.scope == "jacinto":
        return masks.by_channel(
            weights, masks.jacinto_fraction(weights.shape, spec.convolution_param.group, rule.fraction)
        )
    mask, view = np.empty(weights.shape, np.bool_), filters(weights, spec)
    if isinstance(rule, Pattern):
        filters(mask, spec)[...] = masks.by_pattern(view, rule.kept, rule.group, axis=2)
    else:
        rows = view.reshape(-1, view[0, 0].size)
        filters(mask, spec)[...] = masks.by_fraction_of_rows(rows, rule.fraction).reshape(view.shape)
    return mask


def _masks(rule: Rule, chosen: Sequence[Target], arrays: Sequence[Reals]) -> Iterator[Mask]:
    if isinstance(rule, Sparsity) and rule.scope == "global":
        return masks.by_fraction(arrays, rule.fraction)
    return (_mask(rule, weights, spec) for (spec, _), weights in zip(chosen, arrays, strict=True))


def zeroed(model: Model, rule: Rule, selection: Selection) -> Zeroed:
    if not (found := candidates(model, selection)):
        help = "only the weights of Convolution, Deconvolution and InnerProduct, or of an included Embed, LSTM or RNN"
        raise InputError(f"{model.path} has no weights to prune{' in those layers' * any(selection)}", help=help)
    reasons = {spec.name: _obstacle(rule, model.weights(spec.name, at), spec, selection) for spec, at in found}
    chosen = [target for target in found if not reasons[target.spec.name]]
    pruned, arrays = model.copy(), [model.weights(spec.name, at) for spec, at in chosen]
    for (spec, at), weights, mask in zip(chosen, arrays, _masks(rule, chosen, arrays), strict=True):
        # On the bits, which is quick for float16 too, and leaves no -0.0.
        pruned.replace(spec.name, at, (bits(weights) * mask).view(weights.dtype))
    return Zeroed(pruned, [spec.name for spec, _ in chosen], {name: why for name, why in reasons.items() if why})
