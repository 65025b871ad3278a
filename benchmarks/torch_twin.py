"""A net of models/benchmarks as PyTorch's users would write it, with the same layers and weights."""

import operator
from functools import partial

import torch
from torch import nn


def _convolution(spec, blobs):
    options, (outputs, inputs, *kernel) = spec.convolution_param, blobs[0].shape
    geometry = (kernel, options.stride[0], options.pad[0], 1, options.group)
    return nn.Conv2d(inputs * options.group, outputs, *geometry, bias=len(blobs) > 1)


def _pooling(spec, blobs):
    options = spec.pooling_param
    if options.global_pooling:
        return nn.AdaptiveAvgPool2d(1)
    kind = nn.MaxPool2d if options.pool == options.MAX else nn.AvgPool2d
    return kind(options.kernel_size, options.stride, options.pad, ceil_mode=True)


_MAKERS = {
    "BatchNorm": lambda spec, blobs: nn.BatchNorm2d(len(blobs[0])),
    "Concat": lambda spec, blobs: lambda *parts: torch.cat(parts, 1),
    "Convolution": _convolution,
    "Eltwise": lambda spec, blobs: operator.add,
    "InnerProduct": lambda spec, blobs: nn.Sequential(nn.Flatten(), nn.Linear(*blobs[0].shape[::-1])),
    "LRN": lambda spec, blobs: nn.LocalResponseNorm(
        spec.lrn_param.local_size, spec.lrn_param.alpha, spec.lrn_param.beta
    ),
    "Pooling": _pooling,
    "ReLU": lambda spec, blobs: nn.ReLU(inplace=True),
    "Softmax": lambda spec, blobs: partial(torch.softmax, dim=1),
}


class Twin(nn.Module):
    """Without a Softmax at its end it gives the scores. `learned` has the parameters by caffepy's layer names."""

    def __init__(self, net):
        super().__init__()
        self.steps, self.parts, self.learned, origins = [], nn.ModuleList(), {}, {}
        for name, layer in net.layer_dict.items():
            bottoms = [origins.get(blob, blob) for blob in layer.spec.bottom]
            blobs = [torch.tensor(blob.data) for blob in layer.blobs]
            if layer.type == "Split":
                origins.update(dict.fromkeys(layer.spec.top, bottoms[0]))
            elif layer.type not in ("Input", "Scale", "SoftmaxWithLoss"):
                step = _MAKERS[layer.type](layer.spec, blobs)
                self.steps.append((step, bottoms, layer.spec.top[0]))
                self.parts.extend([step] * isinstance(step, nn.Module))
            if layer.type == "BatchNorm":
                step.running_mean, step.running_var = blobs[0] / blobs[2], blobs[1] / blobs[2]
            elif blobs:  # A Scale's go to the BatchNorm before it.
                self.learned[name] = list(step.parameters())
                for parameter, values in zip(self.learned[name], blobs, strict=True):
                    parameter.data = values

    def forward(self, x):
        blobs = {"data": x}
        for step, bottoms, top in self.steps:
            x = blobs[top] = step(*[blobs[name] for name in bottoms])
        return x.flatten(1)
