"""Where OpenCV 4 computes something else than Caffe, or accepts more. docs/opencv.md lists the differences.

A rule edits a copy of the layer's definition and of its list of weights, and may return a function to run in its place.
"""

import math
from collections.abc import Callable

import numpy as np

from caffepy.dnn import detection
from caffepy.errors import FieldError
from caffepy.formats.reals import Reals
from caffepy.graph import expr, ops
from caffepy.graph.core import Value
from caffepy.layers import arithmetic
from caffepy.layers.context import LayerContext, canonical_axis, require_rank
from caffepy.layers.registry import Count, LayerFunction, LayerType
from caffepy.schema import messages as pb

Rule = Callable[[pb.LayerParameter, list[Reals]], LayerFunction | None]

# They are in no schema, but OpenCV's layers find them among the unknown fields.
_OPENCV_OPTIONS = {
    "Convolution": "pad_mode pad_t pad_l pad_b pad_r", "Deconvolution": "pad_mode adj_h adj_w",
    "Pooling": "pad_mode ave_pool_padded_area global_pooling_h global_pooling_w", "Softmax": "log_softmax",
    "LRN": "bias norm_by_size", "Normalize": "p", "DetectionOutput": "loc_pred_transposed group_by_classes",
}  # fmt: skip
_IGNORED = {
    "dropout_param": "sample_weights_test",
    "elu_param": "lambda",
    "log_param": "base scale shift",
    "lrn_param": "k",
    "swish_param": "beta",
}
_BOTTOMS: dict[str, Count] = {
    "DetectionOutput": (3, 4), "Eltwise": (2, None), "Identity": (1, None), "PriorBox": 2, "Proposal": 3, "Scale": 2,
    "Silence": (1, None),
}  # fmt: skip


def _convolution(spec: pb.LayerParameter, weights: list[Reals]) -> None:
    if weights:
        spec.convolution_param.bias_term = len(weights) > 1


def _prelu(spec: pb.LayerParameter, weights: list[Reals]) -> None:
    if weights:
        spec.prelu_param.channel_shared = weights[0].size == 1


def _normalize(spec: pb.LayerParameter, weights: list[Reals]) -> None:
    weights += [] if weights else [np.ones(1, np.float32)]
    spec.norm_param.channel_shared = weights[0].size == 1


def _crop(spec: pb.LayerParameter, weights: list[Reals]) -> None:
    """Offsets never come from the graph."""
    spec.crop_param.offset[:] = list(spec.crop_param.offset) or [0]


def _mvn(layer: LayerContext, x: Value) -> Value:
    """eps is under the root, and the top keeps its number of axes."""
    options = layer.spec.mvn_param
    require_rank(x, 2)
    axes = range(1 if options.across_channels else 2, x.rank)
    centred = ops.apply(lambda x, mean: x - mean, x, ops.mean(x, axes))
    if not options.normalize_variance:
        return centred
    variance = ops.mean(ops.multiply(centred, centred), axes)
    return ops.multiply(centred, ops.apply(lambda variance: 1 / expr.sqrt(variance + options.eps), variance))


def normalises_each_image(spec: pb.LayerParameter) -> bool:
    """Whether a BatchNorm leaves its statistics to an MVN before it."""
    return spec.batch_norm_param.HasField("use_global_stats") and not spec.batch_norm_param.use_global_stats


def _batch_norm(spec: pb.LayerParameter, weights: list[Reals]) -> None:
    weights += [np.ones(1, np.float32)] if len(weights) == 2 else []
    if normalises_each_image(spec):
        weights[:3] = [np.full_like(array, value) for array, value in zip(weights, (0, 1, 1), strict=False)]
    spec.batch_norm_param.use_global_stats = True


def _response_norm(spec: pb.LayerParameter, weights: list[Reals]) -> None:
    if not spec.lrn_param.HasField("alpha"):
        spec.lrn_param.alpha = 1e-4


def _eltwise(layer: LayerContext, *bottoms: Value) -> Value:
    """A bottom with one value for each channel is spread over the map."""
    full = max(bottoms, key=lambda x: sum(size != 1 for size in x.shape[2:]))
    spread = [
        ops.broadcast(ops.align(ops.flatten(x, 1, x.rank), 0, full.rank), full.shape)
        if x.rank > 1 and x.shape != full.shape and x.shape[:2] == full.shape[:2] and set(x.shape[2:]) <= {1}
        else x
        for x in bottoms
    ]
    return arithmetic.eltwise(layer, *spread)


def _scale_by_bottom(layer: LayerContext, x: Value, factor: Value) -> Value:
    """Only the number of factors has to fit, so a pooled (N, C, 1, 1) needs no Reshape."""
    axis = canonical_axis(layer.spec.scale_param.axis, x)
    spans = (x.shape[axis:stop] for stop in range(axis, x.rank + 1))
    shape = next((span for span in spans if math.prod(span) == factor.size), factor.shape)
    return arithmetic.scale(layer, x, ops.reshape(factor, shape))


def _identity(layer: LayerContext, *bottoms: Value) -> list[Value]:
    return list(bottoms[: layer.top_count])


def _mish(layer: LayerContext, x: Value) -> Value:
    return ops.apply(lambda x: x * expr.tanh(expr.log(1 + expr.exp(expr.minimum(x, 20)))), x)


_RULES: dict[str, Rule] = {
    "BatchNorm": _batch_norm,
    "Convolution": _convolution,
    "ConvolutionDepthwise": _convolution,
    "Crop": _crop,
    "Deconvolution": _convolution,
    "DetectionOutput": lambda spec, _: detection.detection_output(spec),
    "Eltwise": lambda *_: _eltwise,
    "Identity": lambda *_: _identity,
    "LRN": _response_norm,
    "Mish": lambda *_: _mish,
    "MVN": lambda *_: _mvn,
    "Normalize": _normalize,
    "PReLU": _prelu,
    "PriorBox": lambda spec, _: detection.prior_box(spec),
    "Proposal": lambda spec, _: detection.proposal(spec),
    "Scale": lambda spec, _: _scale_by_bottom if len(spec.bottom) == 2 else None,
    "Silence": lambda *_: _identity,
}


def adapt(spec: pb.LayerParameter, weights: list[Reals], strays: dict[str, str]) -> LayerType | None:
    """Edits its arguments. Returns what to run, unless that is caffepy's own layer."""
    for name in strays.keys() & _OPENCV_OPTIONS.get(spec.type, "").split():
        raise FieldError(name, "is an option of OpenCV's, which caffepy does not run")
    for field, block in spec.ListFields():
        for name in _IGNORED.get(field.name, "").split():
            block.ClearField(name)
    if spec.type in _RULES and (function := _RULES[spec.type](spec, weights)):
        return LayerType(spec.type, function, _BOTTOMS.get(spec.type, 1), (1, None))
    return None
