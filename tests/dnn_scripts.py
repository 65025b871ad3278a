"""Scripts of `cv2.dnn` calls on small nets. Each yields its results.

Run this file with a Python that has OpenCV 4.14 and caffepy, to record OpenCV's results in dnn_recorded.npz.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from support import layer, source

from caffepy.schema import messages as pb

RECORDED = Path(__file__).with_name("dnn_recorded.npz")
SCRIPTS = {}
DATA = source("data", 1, 3, 8, 8)
THREE_CLASSES = "num_classes: 3 share_location: true background_label_id: 0"


def script(function):
    SCRIPTS[function.__name__] = function
    return function


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def caffemodel(*layers):
    """From tuples of a name, a type and arrays."""
    net = pb.NetParameter()
    for name, kind, *arrays in layers:
        blobs = [pb.BlobProto(shape=pb.BlobShape(dim=np.shape(x)), data=np.ravel(x)) for x in arrays]
        net.layer.add(name=name, type=kind, blobs=blobs)
    return net.SerializeToString()


def read(cv2, *pieces, weights=()):
    buffers = "".join(pieces).encode(), caffemodel(*weights)
    return cv2.dnn.readNetFromCaffe(*[np.frombuffer(buffer, np.uint8) for buffer in buffers])


def conv(name, bottom, outputs, kernel=3, fields=""):
    return layer(
        "Convolution", name, bottom, f"convolution_param {{ num_output: {outputs} kernel_size: {kernel} {fields} }}"
    )


CLASSIFIER = (
    DATA
    + conv("conv", "data", 4)
    + layer("PReLU", "prelu", "conv", tops="conv")
    + layer("Pooling", "pool", "conv", "pooling_param { kernel_size: 2 stride: 2 }")
    + layer("Pooling", "mean", "conv", "pooling_param { pool: AVE kernel_size: 3 }")
    + layer("LRN", "pool", "pool", "lrn_param { local_size: 3 }", tops="norm")
    + layer("InnerProduct", "fc", "norm", "inner_product_param { num_output: 5 }")
    + layer("Softmax", "softmax", "fc", tops="prob")
)
CLASSIFIER_WEIGHTS = [
    ("conv", "Convolution", normal(4, 3, 3, 3) / 5, normal(4)),
    ("prelu", "PReLU", normal(4, seed=1)),
    ("fc", "InnerProduct", normal(5, 36) / 6, normal(5)),
]


def classifier(cv2):
    return read(cv2, CLASSIFIER, weights=CLASSIFIER_WEIGHTS)


@script
def names_and_ids(cv2):
    net = classifier(cv2)
    yield from (net.getLayerNames(), net.getUnconnectedOutLayersNames(), net.getUnconnectedOutLayers())
    yield [net.getLayerId(name) for name in ("_input", "data", "pool_1", "prob", "softmax")]
    yield [net.getLayer(at).type for at in range(8)]
    yield from (net.getLayerTypes(), net.getLayersCount("Pooling"), net.empty(), net.getLayer("fc").name)


@script
def outputs_by_layer(cv2):
    net = classifier(cv2)
    net.setInput(normal(2, 3, 8, 8))
    earlier = net.forward()
    yield from (net.forward("conv"), net.forward(outputName="prelu"), *net.forward(["softmax", "conv", "mean"]))
    yield from (*net.forward(None, "fc"), *net.forwardAndRetrieve(["pool", "fc"])[1])
    net.setInput(normal(1, 3, 8, 8))
    yield from (net.forward(), earlier)


@script
def input_scale_and_mean(cv2):
    net = read(cv2, 'input: "data"', layer("Power", "same", "data"))
    for options in ({"mean": 3, "scalefactor": 2}, {"mean": (1, 2, 3)}, {"scalefactor": 0.5}, {"name": "data"}):
        net.setInput(np.arange(24, dtype=np.uint8).reshape(2, 3, 2, 2), **options)
        yield net.forward()
    for shape in ((5,), (2, 3), (1, 2, 7, 3)):
        net.setInput(normal(*shape).astype(np.float64))
        yield net.forward()


@script
def input_is_copied_and_kept(cv2):
    net = read(
        cv2,
        source("a", 1, 2),
        source("b", 1, 2),
        layer("ReLU", "relu", "a", "relu_param { negative_slope: 0.5 }", "a"),
        layer("Eltwise", "sum", "a b"),
    )
    for seed in range(2):
        given = normal(3, 4, seed=seed)
        net.setInput(given, "b")
        net.setInput(-given)
        given[...] = 0
        yield net.forward()


@script
def blobs_read_and_set(cv2):
    net = classifier(cv2)
    yield from (*net.getLayer("conv").blobs, *net.getLayer("fc").blobs, net.getParam("prelu"), net.getParam(1, 1))
    net.setParam("conv", 1, normal(4, 1, seed=5))
    net.setInput(normal(1, 3, 8, 8))
    yield from (net.forward(), *net.getLayer("fc").blobs)


@script
def colourisation(cv2):
    net = read(
        cv2, DATA, layer("Scale", "heat", "data"), conv("ab", "heat", 2, 1), layer("Silence", "end", "ab", tops="")
    )
    net.getLayer(net.getLayerId("ab")).blobs = [normal(2, 3, 1, 1)]
    net.getLayer(net.getLayerId("heat")).blobs = [np.full([1, 3], 2.606, "float32")]
    net.setInput(normal(1, 3, 4, 4))
    yield from (net.forward(), net.forward("ab"))


@script
def shapes_and_costs(cv2):
    net, shape = classifier(cv2), (2, 3, 8, 8)
    ids, bottoms, tops = net.getLayersShapes(shape)
    yield from (ids, *(x for shapes in bottoms + tops for x in shapes))
    yield [net.getFLOPS(at, shape) for at in range(1, 8)]
    yield from (net.getFLOPS([shape]), net.getMemoryConsumption(shape), net.getMemoryConsumption(1, shape))


@script
def layers_of_one_name_take_weights_in_turn(cv2):
    weights = [("scale", "Scale", normal(3, seed=seed)) for seed in range(2)]
    net = read(cv2, DATA, *[layer("Scale", "scale", "data", tops="data")] * 2, weights=weights)
    net.setInput(normal(1, 3, 2, 2))
    yield from (net.getLayerNames(), net.forward())


@script
def convolutions_are_named_after_their_tops(cv2):
    both = layer("Convolution", "conv", "data data", "convolution_param { num_output: 4 kernel_size: 3 }", "left right")
    net = read(cv2, DATA, both, weights=CLASSIFIER_WEIGHTS)
    net.setInput(normal(1, 3, 4, 4))
    yield from (net.getLayerNames(), *net.forward(["left", "right"]))


@script
def log_has_no_options(cv2):
    net = read(cv2, DATA, layer("Log", "log", "data", "log_param { base: 10 scale: 2 shift: 9 }"))
    net.setInput(np.abs(normal(2, 3)))
    yield net.forward()


@script
def registered_output(cv2):
    net = read(
        cv2,
        DATA,
        layer("Slice", "cut", "data", "slice_param { slice_point: 1 }", "a b"),
        layer("Concat", "join", "b a"),
    )
    yield net.registerOutput("rest", 1, 1)
    net.setInput(normal(1, 3, 2, 2))
    yield from (net.getUnconnectedOutLayersNames(), net.forward("rest"), *net.forward(None, "cut"))


class CentredCrop:
    def __init__(self, params, blobs):
        self.top = self.left = 0

    def getMemoryShapes(self, inputs):
        (images, channels, height, width), (*_, self.height, self.width) = inputs
        self.top, self.left = (height - self.height) // 2, (width - self.width) // 2
        return [[images, channels, self.height, self.width]]

    def forward(self, inputs):
        return [inputs[0][:, :, self.top : self.top + self.height, self.left : self.left + self.width]]


@script
def custom_layer_replaces_crop(cv2):
    text = (
        DATA,
        conv("wide", "data", 2, 1, "pad: 2"),
        layer("Crop", "crop", "wide data"),
        layer("Sigmoid", "edges", "crop"),
    )
    weights = [("wide", "Convolution", normal(2, 3, 1, 1), normal(2))]
    net = read(cv2, *text, weights=weights)
    cv2.dnn_registerLayer("Crop", CentredCrop)
    try:
        for size in (4, 6, 4):
            net.setInput(normal(1, 3, size, 5))
            yield net.forward()
    finally:
        cv2.dnn_unregisterLayer("Crop")
    net = read(cv2, *text, weights=weights)
    net.setInput(normal(1, 3, 4, 5))
    yield net.forward()


@script
def custom_layer_gets_params_and_blobs(cv2):
    seen = {}

    class Shift:
        def __init__(self, params, blobs):
            seen.update(params)
            self.shift = float(params["by"]) * blobs[0]

        def getMemoryShapes(self, inputs):
            return inputs

        def forward(self, inputs):
            return [inputs[0] + self.shift]

    fields = "shift_param { by: 2.5 } pooling_param { pool: AVE global_pooling: true }"
    fields += " convolution_param { pad: 1 pad: 2 stride: 3 }"
    cv2.dnn_registerLayer("Shift", Shift)
    try:
        net = read(cv2, DATA, layer("Shift", "shift", "data", fields), weights=[("shift", "Shift", normal(3))])
        net.setInput(normal(3, 4))
        yield net.forward()
    finally:
        cv2.dnn_unregisterLayer("Shift")
    yield [repr(seen[key]) for key in ("by", "pool", "global_pooling", "pad", "stride")]


def one_layer(kind, fields, shapes, weights, cv2):
    names = [f"x{at}" for at in range(len(shapes))]
    inputs = [f'input: "{name}"\n' for name in names]
    net = read(cv2, *inputs, layer(kind, "y", " ".join(names), fields), weights=[("y", kind, *weights)])
    for at, shape in enumerate(shapes):
        net.setInput(normal(*shape, seed=at), names[at])
    yield from (net.forward(), net.getLayerNames())


MAP, POOLED = (2, 3, 4, 5), (2, 3, 1, 1)
PRIORS = [(1, 1, 2, 3), (1, 3, 20, 30)]
STATISTICS = [normal(3), [2, 3, 4], [2]]
for title, *case in [
    ("unknown_block", "ReLU", "tuning_param { level: 3 } relu_param { negative_slope: 0.5 }", [MAP], []),
    ("rules_are_ignored", "TanH", "include { phase: TRAIN }", [MAP], []),
    ("mvn_eps", "MVN", "mvn_param { eps: 0.1 }", [MAP], []),
    ("mvn_across", "MVN", "mvn_param { eps: 0.1 across_channels: true }", [(2, 3, 4)], []),
    ("mvn_mean_only", "MVN", "mvn_param { normalize_variance: false }", [MAP], []),
    ("lrn_k", "LRN", "lrn_param { k: 3 alpha: 1 local_size: 3 }", [MAP], []),
    ("scale_by_number", "Scale", "", [MAP, (1,)], []),
    ("swish_beta", "Swish", "swish_param { beta: 3 }", [MAP], []),
    ("elu_lambda", "ELU", "elu_param { lambda: 3 }", [MAP], []),
    ("dropout_sampling", "Dropout", "dropout_param { sample_weights_test: true }", [MAP], []),
    ("mish", "Mish", "", [MAP], []),
    ("flat_output", "Flatten", "flatten_param { axis: 0 }", [MAP], []),
    ("eltwise_spreads", "Eltwise", "eltwise_param { operation: PROD }", [MAP, POOLED], []),
    ("scale_by_pooled", "Scale", "scale_param { axis: 0 }", [MAP, POOLED], []),
    ("scale_by_one_pooled", "Scale", "", [(1, 3, 4, 5), (1, 3, 1, 1)], []),
    ("one_slope", "PReLU", "", [MAP], [[0.5]]),
    ("normalize_without_scale", "Normalize", "norm_param { across_spatial: false }", [MAP], []),
    ("normalize_scales", "Normalize", "norm_param { across_spatial: false }", [MAP], [normal(3)]),
    ("batch_norm_two_blobs", "BatchNorm", "", [MAP], STATISTICS[:2]),
    (
        "batch_norm_of_batch",
        "BatchNorm",
        "batch_norm_param { use_global_stats: false eps: 0.1 }",
        [(1, 3, 4, 5)],
        STATISTICS,
    ),
    (
        "bias_follows_weights",
        "Convolution",
        "convolution_param { num_output: 2 kernel_size: 1 bias_term: false }",
        [MAP],
        [normal(2, 3, 1, 1), normal(2)],
    ),
    (
        "priors",
        "PriorBox",
        "prior_box_param { min_size: 15.84 max_size: 20.5 aspect_ratio: 2 variance: 0.1 img_size: 99 }",
        PRIORS,
        [],
    ),
    (
        "listed_priors",
        "PriorBox",
        "prior_box_param { width: [4.5, 9] height: [6, 3] "
        "offset_w: [0.1, 0.6] offset_h: [0.2, 0.9] variance: 0.1 clip: false }",
        PRIORS,
        [],
    ),
]:
    SCRIPTS[title] = partial(one_layer, *case)


def detections(fields, images, cv2, *, in_pixels=False):
    options = f"{THREE_CLASSES} nms_param {{ nms_threshold: 0.6 eta: 0.5 top_k: 9 }} {fields}"
    net = read(
        cv2,
        'input: ["loc", "conf", "priors", "image"]',
        layer("DetectionOutput", "out", "loc conf priors image", f"detection_output_param {{ {options} }}"),
    )
    random = np.random.default_rng(1)
    low = random.uniform(0, 0.3, (12, 2))
    priors = np.hstack([low, low + random.uniform(0.5, 0.8, (12, 2))]).reshape(1, 1, 48)
    net.setInput(normal(images, 48) / 10, "loc")
    net.setInput(random.random((images, 36)), "conf")
    net.setInput(priors * 12 if in_pixels else np.concatenate([priors, np.full_like(priors, 0.5)], 1), "priors")
    net.setInput(np.zeros((images, 1, 9, 11)), "image")
    yield net.forward()


IN_PIXELS = "keep_top_k: 20 normalized_bbox: false variance_encoded_in_target: true"
SCRIPTS |= {
    "detections_padded": partial(detections, "code_type: CENTER_SIZE keep_top_k: 20 confidence_threshold: 0.4", 2),
    "detections_cut": partial(detections, "code_type: CORNER keep_top_k: 3 clip: true", 2),
    "detections_none": partial(detections, "code_type: CORNER keep_top_k: 3 confidence_threshold: 2", 1),
    "detections_in_pixels": partial(detections, f"code_type: CENTER_SIZE clip: true {IN_PIXELS}", 1, in_pixels=True),
    "detections_in_pixel_corners": partial(detections, f"code_type: CORNER {IN_PIXELS}", 1, in_pixels=True),
}


@script
def proposals(cv2):
    for most in (5, 40):
        options = (
            f"proposal_param {{ feat_stride: 8 scale: [0.5, 2] ratio: 1 pre_nms_topn: 100 post_nms_topn: {most} }}"
        )
        net = read(
            cv2, 'input: ["scores", "deltas", "im_info"]', layer("Proposal", "rois", "scores deltas im_info", options)
        )
        net.setInput(np.abs(normal(1, 4, 3, 4)), "scores")
        net.setInput(normal(1, 8, 3, 4) / 5, "deltas")
        net.setInput(np.array([[24, 32, 1]], np.float32), "im_info")
        yield net.forward()


@script
def shrunk_weights(cv2):
    with tempfile.TemporaryDirectory() as folder:
        text, full, half = (Path(folder, name) for name in ("net.prototxt", "full", "half.caffemodel"))
        text.write_text(CLASSIFIER)
        full.write_bytes(caffemodel(*CLASSIFIER_WEIGHTS))
        for types in ((), (["PReLU"],)):
            cv2.dnn.shrinkCaffeModel(str(full), str(half), *types)
            for net in (cv2.dnn.readNet(str(text), str(half)), cv2.dnn.readNet(str(half), str(text))):
                yield from (net.getParam("conv"), net.getParam("prelu"))


# Pictures have the input's size, so that a stand-in for OpenCV need not resize them.
PICTURE = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)


@script
def classification_model(cv2):
    model = cv2.dnn.ClassificationModel(classifier(cv2))
    model.setInputParams(1 / 64, (8, 8), (100, 120, 140), True)
    model.setOutputNames(["softmax"])
    yield from (*model.classify(PICTURE), *model.predict(PICTURE))
    model.setOutputNames(["fc"])
    model.setEnableSoftmaxPostProcessing(True)
    model.setInputScale((0.01, 0.02, 0.03))
    yield from model.classify(PICTURE)


@script
def map_models(cv2):
    net = read(cv2, DATA, conv("conv", "data", 4), weights=CLASSIFIER_WEIGHTS)
    model = cv2.dnn_SegmentationModel(net)
    model.setInputMean((128, 128, 128))
    yield model.segment(PICTURE)
    yield from (cv2.dnn.KeypointsModel(net).estimate(PICTURE, threshold) for threshold in (-1e9, 100))


@script
def detection_model(cv2):
    heads = [
        conv(name, "data", outputs, 4, "stride: 4")
        + layer("Permute", f"{name}_last", name, "permute_param { order: [0, 2, 3, 1] }")
        + layer("Flatten", f"{name}_flat", f"{name}_last")
        for name, outputs in (("loc", 4), ("conf", 3))
    ]
    options = f"{THREE_CLASSES} code_type: CENTER_SIZE keep_top_k: 10 nms_param {{ nms_threshold: 0.5 }}"
    net = read(
        cv2, DATA, *heads,
        layer("Sigmoid", "scores", "conf_flat"),
        layer("PriorBox", "priors", "loc data", "prior_box_param { min_size: 4.5 variance: 0.2 }"),
        layer("DetectionOutput", "out", "loc_flat scores priors", f"detection_output_param {{ {options} }}"),
        weights=[(name, "Convolution", normal(outputs, 3, 4, 4) / 999) for name, outputs in (("loc", 4), ("conf", 3))],
    )  # fmt: skip
    model = cv2.dnn.DetectionModel(net)
    yield from (*model.detect(PICTURE, 0.3), model.detect(PICTURE, confThreshold=2), net.getFLOPS((1, 3, 8, 8)))


def results(name, cv2):
    return {f"{name}/{at}": np.asarray(result) for at, result in enumerate(SCRIPTS[name](cv2))}


if __name__ == "__main__":
    import cv2

    assert cv2.__version__.startswith("4.14")
    np.savez_compressed(RECORDED, **{key: x for name in SCRIPTS for key, x in results(name, cv2).items()})
