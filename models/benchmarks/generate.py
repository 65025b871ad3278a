"""Write the benchmark nets beside this file, from the architectures in their papers. They have no weights."""

from pathlib import Path


class Net:
    """Each method adds layers, and returns the name of the last top."""

    def __init__(self, size, channels=3):
        self.lines = []
        self.data = self.add("Input", [], f"input_param {{ shape {{ dim: [1, {channels}, {size}, {size}] }} }}", "data")

    def add(self, kind, bottoms, fields="", top=None):
        name = f"{kind.lower()}{len(self.lines)}"
        blobs = "".join(f'bottom: "{bottom}" ' for bottom in bottoms) + f'top: "{top or name}"'
        self.lines.append(f'layer {{ name: "{name}" type: "{kind}" {f"{blobs} {fields}".strip()} }}\n')
        return top or name

    def relu(self, x):
        return self.add("ReLU", [x], top=x)

    def conv(self, x, outputs, kernel=1, stride=1, pad=None, group=1, *, norm=False, relu=True):
        geometry = f"kernel_size: {kernel} stride: {stride} pad: {kernel // 2 if pad is None else pad} group: {group}"
        x = self.add(
            "Convolution", [x], f"convolution_param {{ num_output: {outputs} {geometry} bias_term: {int(not norm)} }}"
        )
        if norm:
            self.add("BatchNorm", [x], top=x)
            self.add("Scale", [x], "scale_param { bias_term: true }", x)
        return self.relu(x) if relu else x

    def pool(self, x, kernel=3, stride=2, pad=0, method="MAX"):
        return self.add(
            "Pooling", [x], f"pooling_param {{ pool: {method} kernel_size: {kernel} stride: {stride} pad: {pad} }}"
        )

    def average(self, x):
        return self.add("Pooling", [x], "pooling_param { pool: AVE global_pooling: true }")

    def lrn(self, x):
        return self.add("LRN", [x], "lrn_param { local_size: 5 alpha: 0.0001 beta: 0.75 }")

    def dense(self, x, *widths, relu=True):
        for at, outputs in enumerate(widths):
            x = self.add(
                "InnerProduct", [self.relu(x) if at and relu else x], f"inner_product_param {{ num_output: {outputs} }}"
            )
        return x


def lenet(net):
    x = net.pool(net.conv(net.data, 20, 5, pad=0, relu=False), 2)
    return net.dense(net.pool(net.conv(x, 50, 5, pad=0, relu=False), 2), 500, 10)


def cifar10_quick(net):
    x = net.relu(net.pool(net.conv(net.data, 32, 5, relu=False)))
    for outputs in (32, 64):
        x = net.pool(net.conv(x, outputs, 5), method="AVE")
    return net.dense(x, 64, 10, relu=False)


def alexnet(net):
    x = net.pool(net.lrn(net.conv(net.data, 96, 11, 4, 0)))
    x = net.conv(net.pool(net.lrn(net.conv(x, 256, 5, group=2))), 384, 3)
    return net.dense(net.pool(net.conv(net.conv(x, 384, 3, group=2), 256, 3, group=2)), 4096, 4096, 1000)


def vgg16(net):
    x = net.data
    for outputs, count in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(count):
            x = net.conv(x, outputs, 3)
        x = net.pool(x, 2)
    return net.dense(x, 4096, 4096, 1000)


def googlenet(net):
    stages = [
        [(64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)],
        [
            (192, 96, 208, 16, 48, 64),
            (160, 112, 224, 24, 64, 64),
            (128, 128, 256, 24, 64, 64),
            (112, 144, 288, 32, 64, 64),
            (256, 160, 320, 32, 128, 128),
        ],
        [(256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)],
    ]
    x = net.lrn(net.conv(net.conv(net.lrn(net.pool(net.conv(net.data, 64, 7, 2))), 64), 192, 3))
    for stage in stages:
        x = net.pool(x)
        for ones, before_threes, threes, before_fives, fives, pooled in stage:
            branches = [net.conv(x, ones), net.conv(net.conv(x, before_threes), threes, 3)]
            branches += [net.conv(net.conv(x, before_fives), fives, 5), net.conv(net.pool(x, 3, 1, 1), pooled)]
            x = net.add("Concat", branches)
    return net.dense(net.average(x), 1000)


def squeezenet11(net):
    x = net.conv(net.data, 64, 3, 2, 0)
    for stage in ((16, 16), (32, 32), (48, 48, 64, 64)):
        x = net.pool(x)
        for width in stage:
            x = net.conv(x, width)
            x = net.add("Concat", [net.conv(x, 4 * width), net.conv(x, 4 * width, 3)])
    return net.average(net.conv(x, 1000))


def resnet50(net):
    x = net.pool(net.conv(net.data, 64, 7, 2, norm=True))
    for width, count in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(count):
            stride = 2 if not block and width > 64 else 1
            shortcut = x if block else net.conv(x, 4 * width, 1, stride, norm=True, relu=False)
            x = net.conv(net.conv(x, width, 1, stride, norm=True), width, 3, norm=True)
            x = net.relu(net.add("Eltwise", [shortcut, net.conv(x, 4 * width, norm=True, relu=False)]))
    return net.dense(net.average(x), 1000)


def mobilenet_v1(net):
    x, width = net.conv(net.data, 32, 3, 2, norm=True), 32
    for outputs in (64, 128, 128, 256, 256, *[512] * 6, 1024, 1024):
        x = net.conv(x, width, 3, 2 if outputs > width >= 64 else 1, group=width, norm=True)
        x, width = net.conv(x, outputs, norm=True), outputs
    return net.conv(net.average(x), 1000, relu=False)


def mobilenet_v2(net):
    """With ReLU for ReLU6, and the third halving one stage later than in the paper, as in its usual Caffe port."""
    x, width = net.conv(net.data, 32, 3, 2, norm=True), 32
    stages = (1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 1), (6, 96, 3, 2), (6, 160, 3, 2), (6, 320, 1, 1)
    for growth, outputs, count, stride in stages:
        for block in range(count):
            y = net.conv(x, growth * width, norm=True)
            y = net.conv(y, growth * width, 3, 1 if block else stride, group=growth * width, norm=True)
            y = net.conv(y, outputs, norm=True, relu=False)
            x, width = net.add("Eltwise", [x, y]) if block else y, outputs
    return net.conv(net.average(net.conv(x, 1280, norm=True)), 1000, relu=False)


INPUTS = {lenet: (28, 1), cifar10_quick: (32,), alexnet: (227,), squeezenet11: (227,)}
INPUTS |= dict.fromkeys([vgg16, googlenet, resnet50, mobilenet_v1, mobilenet_v2], (224,))


def prototxts():
    for architecture, shape in INPUTS.items():
        net = Net(*shape)
        net.add("Softmax", [architecture(net)], top="prob")
        yield (
            f"{architecture.__name__}.prototxt",
            f'# Written by generate.py.\nname: "{architecture.__name__}"\n' + "".join(net.lines),
        )


if __name__ == "__main__":
    for name, text in prototxts():
        Path(__file__).with_name(name).write_text(text)
