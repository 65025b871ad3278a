"""Arithmetic as OpenCV 4 counts it. Its rules are rough: a convolution's groups, for one, make no difference."""

import math

from caffepy.dnn.layer import Layer
from caffepy.dnn.runner import Runner
from caffepy.schema import messages as pb

_PER_OUTPUT = {
    "AbsVal": 1, "BatchNorm": 3, "BNLL": 5, "ELU": 2, "Exp": 3, "Log": 1, "Mish": 3, "PReLU": 1,
    "ReLU": 1, "ReLU6": 2, "Reorg": 21, "Scale": 2, "Sigmoid": 3, "Softmax": 4, "Swish": 3, "TanH": 1,
}  # fmt: skip


def _response_norm(options: pb.LRNParameter, images: int, channels: int, pixels: int) -> int:
    size, reach = options.local_size, options.local_size // 2
    if options.norm_region == options.WITHIN_CHANNEL:
        return images * channels * pixels * 2 * (size * size + 1)
    sliding = 2 * channels - size if reach < channels else 0
    return pixels * (images * (2 * min(reach, channels) + 4 * channels) + sliding)


def flops(layer: Layer, runner: Runner) -> int:
    spec = layer.spec
    if not spec.bottom or not spec.top or spec.type in runner.classes:
        return 0
    (x,), (y,) = runner.shapes(spec.bottom[:1]), runner.shapes(spec.top[:1])
    weights = next((blob.shape for blob in runner.net.params.get(layer.name, ())), ())
    outputs, taps = math.prod(y), math.prod(weights[2:])
    match layer.type:
        case "Convolution" | "DepthwiseConvolution":
            return outputs * (2 * taps * x[1] + 1)
        case "Deconvolution":
            return math.prod(x) * 2 * taps * x[1]
        case "InnerProduct":
            return outputs * 3 * math.prod(weights) // spec.inner_product_param.num_output
        case "Pooling":
            options = spec.pooling_param
            area = options.kernel_size**2 or options.kernel_h * options.kernel_w or math.prod(x[2:])
            return outputs * (area + (options.pool != options.MAX))
        case "Eltwise":
            return outputs * len(spec.bottom)
        case "PriorBox":
            return y[2] // math.prod(x[2:]) * sum(math.prod(shape[2:]) for shape in runner.shapes(spec.bottom))
        case "LRN":
            return _response_norm(spec.lrn_param, x[0], x[1], math.prod(x[2:]))
        case "MVN":
            return 6 * outputs + 3 * x[0] * x[1]
        case "Power":
            return outputs * (2 if spec.power_param.power == 1 else 10)
        case "Dropout":
            return 0 if spec.dropout_param.scale_train else 2 * outputs
    return outputs * _PER_OUTPUT.get(layer.type, 0)


def effort(layer: Layer, runner: Runner) -> float:
    """In proportion to the layer's true share of the arithmetic."""
    return flops(layer, runner) / max(1, layer.spec.convolution_param.group)
