"""Seeded nets of the forks' layers, and of those whose data says where to look."""

import numpy as np
from random_nets import RandomNet
from support import build, source


class RandomForkNet(RandomNet):
    """Whatever rounding could tip, such as a maximum or a lattice, depends on an input of its own."""

    def __init__(self, seed, most_weights):
        self.further = {}
        """For each further input: the blob that it goes with, and its shape and its values given that blob's shape."""
        super().__init__(seed, most_weights)
        self.random.choice([self.proposal, self.yolo, self.detection, self.loss, self.volume, self.volume])(self.last)

    def steps(self):
        forks = [self.meanfield, self.regions, self.unpooling, self.resizing, self.unfolding, self.statistics]
        return [*forks * 2, self.lookup, self.classes]

    def chain(self, x):
        return x

    def given(self, like, shape_for=tuple, values=lambda random, shape, like: random.standard_normal(shape)):
        name = f"given{len(self.further)}"
        self.further[name] = like, shape_for, values
        self.shapes[name] = shape_for(self.shapes[like])
        self.text += source(name, *self.shapes[name])
        return name

    def inputs(self, seed, shape=None):
        """For `data` of that shape. Raises NetError if the net cannot take it."""
        random, text = np.random.default_rng(seed), ""
        arrays = {"data": random.standard_normal(shape or self.shapes["data"])}
        for line in self.text.splitlines(keepends=True):
            if (name := line.split('"')[1]) in self.further:
                like, shape_for, values = self.further[name]
                found = build(text).blobs[like].shape if shape else self.shapes[like]
                arrays[name] = values(random, shape_for(found), found)
            text += source(name, *arrays[name].shape) if name in arrays else line
        build(text)
        return arrays

    def with_channels(self, x, count):
        return self.filter(x, count, "kernel_size: 1")

    def without_ties(self, x):
        return self.add("Eltwise", f"{x} {self.given(x)}")

    def meanfield(self, x):
        x = self.with_channels(x, self.random.choice([1, 2, 5, 16, 21, 33]))
        spread = self.random.choice([0, 3, 255, 1e4])
        image = self.given(
            x, lambda like: (like[0], 3, *like[2:]), lambda random, shape, _: random.random(shape) * spread
        )
        thetas = self.random.choice(["", "theta_alpha: 160 theta_beta: 3 theta_gamma: 0.25"])
        options = f"multi_stage_meanfield_param {{ num_iterations: {self.random.randint(1, 2)} {thetas} }}"
        return self.add("MultiStageMeanfield", f"{x} {x} {image}", options)

    def regions(self, x):
        def boxes(random, shape, like):
            return np.c_[random.integers(like[0], size=count), random.uniform(-9, 60, (count, 4))]

        count, scale = self.random.randint(1, 4), f"spatial_scale: {self.random.choice([1, 0.5, 0.0625])}"
        rois, height, width = self.given(x, lambda _: (count, 5), boxes), *self.random.choices(range(1, 6), k=2)
        if self.random.random() < 0.5:
            options = f"roi_pooling_param {{ pooled_h: {height} pooled_w: {width} {scale} }}"
            return self.add("ROIPooling", f"{self.without_ties(x)} {rois}", options)
        options = f"psroi_pooling_param {{ group_size: {height} output_dim: {width} {scale} }}"
        return self.add("PSROIPooling", f"{self.with_channels(x, width * height**2)} {rois}", options)

    def unpooling(self, x):
        scale = self.random.randint(1, 3)

        def places(random, shape, _):
            return random.integers(-1, shape[2] * shape[3] * scale**2, shape)

        if self.random.random() < 0.5:
            return self.add("Upsample", f"{x} {self.given(x, tuple, places)}", f"upsample_param {{ scale: {scale} }}")
        mask, window = f"mask{len(self.text)}", f"pooling_param {{ kernel_size: {scale} stride: {scale} }}"
        pooled = self.add("Pooling", self.without_ties(x), f'top: "{mask}" {window}')
        return self.add("Upsample", f"{pooled} {mask}", f"upsample_param {{ scale: {scale} }}")

    def resizing(self, x):
        first, second = (self.random.randint(1, 4) for _ in "12")
        kind, fields = self.random.choice(
            [
                ("Upsample", f"upsample_param {{ scale_h: {first} scale_w: {second} }}"),
                ("Interp", f"interp_param {{ zoom_factor: {first} shrink_factor: {second} }}"),
                ("Interp", f"interp_param {{ height: {first**2} width: {second**2} pad_beg: {-(first % 2)} }}"),
            ]
        )
        return self.add(kind, x, fields)

    def unfolding(self, x):
        if (choice := self.random.random()) < 0.3:
            even = self.add("Interp", self.with_channels(x, 36), "interp_param { height: 6 width: 18 }")
            return self.add("Reorg", even, f"reorg_param {{ stride: {self.random.randint(1, 3)} }}")
        if choice < 0.6:
            return self.add("Im2col", self.with_channels(x, 3), f"convolution_param {{ {self.geometry()} }}")
        fields = [f"{name}_{side}: {self.random.randint(1, 3)}" for name in ("block", "stride", "pad") for side in "hw"]
        self.add("BlockExpand", x, f"block_expand_param {{ {' '.join(fields)} }}")
        return x

    def statistics(self, x):
        kind, fields = self.random.choice(
            [
                ("BN", "bn_param { bn_mode: INFERENCE }"),
                ("BN", ""),
                ("BN", "bn_param { frozen: true }"),
                ("BN", "bn_param { momentum: 0.5 } phase: TRAIN"),
                ("BatchNorm", "batch_norm_param { scale_bias: true }"),
                ("BatchNorm", "batch_norm_param { use_global_stats: false }"),
            ]
        )
        # A variance near zero would magnify the rounding without end.
        return self.add(kind, self.without_ties(x), fields) if np.prod(self.shapes[x][2:]) > 8 else x

    def lookup(self, x):
        count = self.random.randint(1, 5)
        rows = self.given(x, lambda _: (count,), lambda random, shape, like: random.integers(like[0], size=shape))
        ids = self.given(x, lambda like: like[2:], lambda random, shape, _: random.integers(count, size=shape))
        self.add("Embed", ids, f"embed_param {{ input_dim: {count} num_output: {self.channels()} }}")
        self.add("ArgMax", self.given(x), f"argmax_param {{ axis: {self.random.randrange(4)} out_max_val: true }}")
        return self.add("BatchReindex", f"{x} {rows}")

    def classes(self, x):
        return self.add("Softmax", self.with_channels(x, self.random.choice([8, 16, 21, 33, 159, 160, 161])))

    def volume(self, x):
        axes, method = self.random.choice([1, 3, 3, 4]), self.random.choice(["MAX", "AVE"])
        depths = self.random.choices(range(1, 5), k=max(0, axes - 2))
        x = self.given(x, lambda like: (like[0], min(like[1], 20), *depths, *like[2:][:axes]))
        kernel = self.random.choices(range(1, 4), k=axes)
        if axes == 3 and self.random.random() < 0.4:
            window = f"kernel_depth: {kernel[0]} kernel_size: {kernel[1]} stride: {kernel[2]} temporal_stride: 2"
            window = window if kernel[2] <= kernel[1] and kernel[0] > 1 else "kernel_depth: 1 kernel_size: 2"
            self.add("Pooling3D", x, f"pooling3d_param {{ pool: {method} {window} }}")
            return
        sizes = {"kernel": kernel, "stride": [self.random.randint(1, size) for size in kernel]}
        sizes["pad"] = [self.random.randrange(size) for size in kernel]
        window = " ".join(f"{name}_shape {{ dim: {dims} }}" for name, dims in sizes.items())
        choices = " ".join(f"{name}: {self.random.randint(0, 1)}" for name in ("all_ties", "exclude_pad"))
        self.filter(
            self.add("Pooling", x, f"pooling_param {{ pool: {method} {window} {choices} }}"), 5, "kernel_size: 2 pad: 1"
        )

    def proposal(self, x):
        scores, deltas = (self.given(x, lambda like, n=n: (1, n, *like[2:])) for n in (18, 36))
        info = self.given(x, lambda _: (1, 3), lambda *_: np.array([[300.0, 400, 1]]))
        limits = f"pre_nms_topn: {self.random.choice([1, 17, 200])} post_nms_topn: {self.random.choice([1, 16, 300])}"
        self.add("Proposal", f"{scores} {deltas} {info}", f"proposal_param {{ {limits} }}")

    def yolo(self, x):
        classes = self.random.choice([1, 3, 20])
        cells = self.given(x, lambda like: (like[0], 2 * (5 + classes), *(1 + size % 7 for size in like[2:])))
        anchors = "num_box: 2 biases: [9, 12, 30, 20] mask: [0, 1] mask_group_num: 1 anchors_scale: 16"
        options = f"yolov3_detection_output_param {{ num_classes: {classes} confidence_threshold: 0.3 {anchors} }}"
        self.add("Yolov3DetectionOutput", cells, options)

    def detection(self, x):
        priors = self.add("PriorBox", f"{x} data", "prior_box_param { min_size: 3 variance: 0.1 }")
        loc, conf = (self.given(x, lambda like, n=n: (like[0], n * like[2] * like[3])) for n in (4, 3))
        nms = f"nms_param {{ nms_threshold: 0.4371 top_k: {self.random.choice([1, 16, 50])} }}"
        self.add("DetectionOutput", f"{loc} {conf} {priors}", f"detection_output_param {{ num_classes: 3 {nms} }}")

    def loss(self, x):
        def labels(random, shape, like):
            return random.integers(-1, like[1], shape)

        given = self.given(x, lambda like: (like[0], 1, *like[2:]), labels)
        self.add("SoftmaxWithLoss", f"{x} {given}", "loss_param { ignore_label: -1 }")
        self.add("Dropout", x, "phase: TRAIN")
        self.add("SmoothL1Loss", f"{x} {self.given(x)}")
