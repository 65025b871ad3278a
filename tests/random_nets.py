"""Seeded nets of awkward sizes, with groups, branches and in-place chains."""

import math
import random

import numpy as np
from support import build, layer, source

import caffepy

CHANNELS = [1, 2, 3, 4, 5, 7, 8, 12, 15, 16, 17, 24, 31, 32, 33, 48, 50, 64, 70, 80, 96, 130]


def smooth(text):
    """Without kinks, at which rounding may choose the other side."""
    text = text.replace('"ReLU"', '"TanH"').replace('"PReLU"', '"Sigmoid"')
    return text.replace("pool: MAX", "pool: AVE").replace("operation: MAX", "")


class RandomNet:
    def __init__(self, seed, most_weights=math.inf):
        self.most_weights = most_weights
        self.random = random.Random(seed)
        sizes = [self.random.randint(1, self.random.choice([9, 24, 45])) for _ in "hw"]
        shape = (self.random.choice([1, 1, 2, 3]), self.random.choice(CHANNELS[:14]), *sizes)
        self.text = source("data", *shape)
        self.shapes = {"data": shape}
        x = "data"
        for _ in range(self.random.randint(2, 6)):
            step, maps = self.random.choice(self.steps()), [name for name in self.shapes if len(self.shapes[name]) == 4]
            x = step(x if self.random.random() < 0.85 else self.random.choice(maps))
        self.last = x
        if self.random.random() < 0.4:
            self.chain(self.add("InnerProduct", x, f"inner_product_param {{ num_output: {self.channels() * 5} }}"))

    def steps(self):
        steps = [self.convolution] * 4 + [self.same_size, self.depthwise, self.deconvolution, self.pooling]
        return [
            *steps,
            self.residual,
            self.bottleneck,
            self.inception,
            self.normalisation,
            self.rearrangement,
            self.gate,
        ]

    def inputs(self, seed, shape=None):
        return {"data": np.random.default_rng(seed).standard_normal(shape or self.shapes["data"])}

    def channels(self):
        return self.random.choice(CHANNELS)

    def add(self, kind, bottoms, fields="", in_place=False):
        """Returns the top; or, if the layer does not fit or its top is too large, the first bottom."""
        name = f"{kind.lower()}{self.text.count(chr(10))}"
        top = bottoms if in_place else name
        text = self.text + layer(kind, name, bottoms, fields, top)
        try:
            net = build(text)
        except caffepy.NetError:
            return bottoms.split()[0]
        blob, weights = net.blobs[top], net.params.get(name, ())
        if blob.count > 400_000 or any(x.count > self.most_weights for x in weights):
            return bottoms.split()[0]
        self.text, self.shapes[top] = text, blob.shape
        return top

    def chain(self, x):
        """Caffe refuses an in-place layer on a blob that has been read."""
        if x == "data" or f'bottom: "{x}"' in self.text:
            return x
        activations = [("ReLU", "")] * 4 + [("ReLU", "relu_param { negative_slope: 0.1 }"), ("PReLU", ""), ("TanH", "")]
        options = [("BatchNorm", ""), ("Scale", "scale_param { bias_term: true }"), self.random.choice(activations)]
        for kind, fields in options:
            if self.random.random() < 0.55:
                self.add(kind, x, fields, in_place=True)
        return x

    def filter(self, x, outputs, fields, kind="Convolution", groups=1):
        bias = self.random.choice(["true", "false"])
        options = f"convolution_param {{ num_output: {outputs} group: {groups} bias_term: {bias} {fields} }}"
        return self.chain(self.add(kind, x, options))

    def geometry(self):
        kernel = [self.random.choice([1, 2, 3, 3, 4, 5, 8])] * 2
        if self.random.random() < 0.3:
            kernel[1] = self.random.randint(1, 7)
        pad = [self.random.randint(0, size // 2 + 1) for size in kernel]
        stride, dilation = ([self.random.choice([1, 1, 1, 2, top]) for _ in "hw"] for top in (3, 1))
        return f"kernel_size: {kernel} pad: {pad} stride: {stride} dilation: {dilation}"

    def groups(self, x):
        return self.random.choice([1, 1] + [count for count in (2, 3, 4, 8) if self.shapes[x][1] % count == 0])

    def convolution(self, x, kind="Convolution"):
        groups = self.groups(x)
        return self.filter(x, -(-self.channels() // groups) * groups, self.geometry(), kind, groups)

    def deconvolution(self, x):
        return (
            self.depthwise(x, "Deconvolution") if self.random.random() < 0.3 else self.convolution(x, "Deconvolution")
        )

    def depthwise(self, x, kind="Convolution"):
        channels = self.shapes[x][1]
        return self.filter(x, channels * self.random.choice([1, 1, 1, 2]), self.geometry(), kind, channels)

    def same_size(self, x, outputs=None):
        kernel, groups = self.random.choice([1, 3, 3, 5]), 1 if outputs else self.groups(x)
        outputs = outputs or self.channels() * groups
        return self.filter(x, outputs, f"kernel_size: {kernel} pad: {kernel // 2}", groups=groups)

    def pooling(self, x):
        kernel = self.random.choice([2, 3, 3, 5, 8])
        # A stride above the kernel can leave a window empty, whose -FLT_MAX would swamp the comparison.
        window = f"kernel_size: {kernel} stride: {self.random.randint(1, 2)} pad: {self.random.randrange(kernel)}"
        window = "global_pooling: true" if self.random.random() < 0.15 else window
        return self.chain(
            self.add("Pooling", x, f"pooling_param {{ pool: {self.random.choice(['MAX', 'AVE'])} {window} }}")
        )

    def residual(self, x):
        branch = self.same_size(self.same_size(x), self.shapes[x][1])
        operation = self.random.choice(["", "", "operation: MAX", "operation: PROD", "coeff: 0.5 coeff: -2"])
        return self.chain(self.add("Eltwise", f"{x} {branch}", f"eltwise_param {{ {operation} }}"))

    def bottleneck(self, x):
        x, outputs = self.residual(self.same_size(x)), self.channels()
        sides = [self.filter(x, outputs, "kernel_size: 1 stride: 2") for _ in "ab"]
        return self.add("Eltwise", " ".join(sides))

    def inception(self, x):
        branches = [self.same_size(x) for _ in range(self.random.randint(1, 3))] + [x] * self.random.randint(0, 1)
        return self.chain(
            self.add("Concat", " ".join(branches), f"concat_param {{ axis: {self.random.choice([1, 1, 1, 0, 2])} }}")
        )

    def normalisation(self, x):
        size = self.random.choice([3, 5, 11])
        kind, fields = self.random.choice(
            [
                ("LRN", f"lrn_param {{ local_size: {size} alpha: 0.3 beta: {self.random.choice([0.75, 0.6])} }}"),
                ("LRN", f"lrn_param {{ local_size: {size} norm_region: WITHIN_CHANNEL }}"),
                ("Softmax", f"softmax_param {{ axis: {self.random.randrange(4)} }}"),
                ("MVN", f"mvn_param {{ eps: 0.1 across_channels: {self.random.randint(0, 1)} }}"),
                (
                    "Normalize",
                    f"norm_param {{ eps: 0.1 channel_shared: false across_spatial: {self.random.randint(0, 1)} }}",
                ),
            ]
        )
        return self.chain(self.add(kind, x, fields))

    def rearrangement(self, x):
        kind, fields = self.random.choice(
            [
                ("Permute", f"permute_param {{ order: {self.random.sample(range(4), 4)} }}"),
                ("Reshape", "reshape_param { shape { dim: [0, -1, 1, 0] } }"),
                ("Tile", f"tile_param {{ axis: {self.random.randrange(4)} tiles: 2 }}"),
                ("CropCenter", f"crop_center_param {{ crop_size: {[min(1, (n - 1) // 2) for n in self.shapes[x]]} }}"),
            ]
        )
        return self.add(kind, x, fields)

    def gate(self, x):
        squeezed = self.add("Pooling", x, "pooling_param { pool: AVE global_pooling: true }")
        weights = self.add("Sigmoid", self.filter(squeezed, self.shapes[x][1], "kernel_size: 1"))
        return self.add("Axpy", f"{weights} {x} {x}")
