"""Every gradient rule against finite differences, in float64."""

import numpy as np
import pytest
from support import build, layer, source

import caffepy
from caffepy.graph import ops
from caffepy.graph.core import evaluate, topological
from caffepy.graph.gradients import backpropagate

IMAGE, ROWS, STEPS = (2, 4, 5, 6), (3, 4), (3, 2, 4)
LABELS = np.array([0, 3, 1])
CONT = np.array([[0, 0], [1, 1], [0, 1]])
CLIP = (1, 2, 4, 5, 6)
PICTURE = np.random.default_rng(1).uniform(0, 30, (2, 3, 5, 6))
REGIONS = np.array([[1, 0, 1, 9, 7], [0, 3, 2, 4, 12], [1, 2, 2, 8, 8]])
SPATIAL_DROPOUT = """module: "spatial_dropout" layer: "SpatialDropoutLayer" param_str: "{phase: TRAIN, p: 0.3}" """
STEP = 1e-6

# A tuple is the shape of a bottom whose gradient is checked; an array is a bottom that has none.
CASES = [
    ("AbsVal", "", IMAGE),
    ("Axpy", "", (2, 4), IMAGE, IMAGE),
    ("BatchNorm", "", IMAGE),
    ("BatchNorm", "batch_norm_param { use_global_stats: true }", IMAGE),
    ("BatchReindex", "", ROWS, np.array([2, 0, 2, 2])),
    ("Bias", "bias_param { axis: 1 num_axes: 2 }", IMAGE),
    ("BlockExpand", "block_expand_param { block_h: 2 block_w: 3 stride_w: 2 pad_h: 1 }", IMAGE),
    ("BN", "", IMAGE),
    ("BN", "bn_param { bn_mode: INFERENCE }", IMAGE),
    ("BN", "bn_param { momentum: 0.9 }", IMAGE),
    ("BN", "bn_param { frozen: true }", IMAGE),
    ("BNLL", "", IMAGE),
    ("Clip", "clip_param { min: -0.5 max: 0.7 }", IMAGE),
    ("Concat", "concat_param { axis: 2 }", IMAGE, (2, 4, 1, 6)),
    ("ContrastiveLoss", "contrastive_loss_param { margin: 9 legacy_version: true }", ROWS, ROWS, np.array([1, 0, 0])),
    ("Convolution", "convolution_param { num_output: 6 group: 2 kernel_size: [3, 2] stride: 2 pad: 1 }", IMAGE),
    ("Convolution", "convolution_param { num_output: 2 kernel_size: 2 dilation: 2 }", (1, 2, 4, 3, 5)),
    ("Convolution", "convolution_param { num_output: 2 kernel_size: 2 shared_bias: false }", IMAGE),
    ("Convolution3D", "convolution3d_param { num_output: 2 kernel_size: 3 kernel_depth: 2 temporal_pad: 1 }", CLIP),
    ("ConvolutionDepthwise", "convolution_param { kernel_size: 3 stride: 2 }", IMAGE),
    ("Crop", "crop_param { offset: 1 }", IMAGE, np.zeros((1, 1, 3, 2))),
    ("CropCenter", "crop_center_param { crop_size: [0, 1, 2, 1] }", IMAGE),
    ("Deconvolution", "convolution_param { num_output: 6 group: 2 kernel_size: 3 stride: [2, 3] pad: 1 }", IMAGE),
    ("Deconvolution", "convolution_param { num_output: 2 kernel_size: 2 stride: 2 shared_bias: false }", IMAGE),
    ("Dropout", "", IMAGE),
    ("Eltwise", "eltwise_param { coeff: [2, -1] }", ROWS, ROWS),
    ("Eltwise", "eltwise_param { operation: MAX }", ROWS, ROWS, ROWS),
    ("Eltwise", "eltwise_param { operation: PROD }", ROWS, ROWS, ROWS),
    ("ELU", "elu_param { alpha: 0.4 lambda: 1.2 }", IMAGE),
    ("Embed", "embed_param { input_dim: 4 num_output: 3 }", np.array([[1, 3], [1, 0]])),
    ("EuclideanLoss", "", ROWS, ROWS),
    ("Exp", "exp_param { base: 2 scale: 0.5 shift: 1 }", IMAGE),
    ("Flatten", "", IMAGE),
    ("HingeLoss", "hinge_loss_param { norm: L2 }", ROWS, LABELS),
    ("Im2col", "convolution_param { kernel_size: 3 stride: 2 pad: 1 }", IMAGE),
    ("InfogainLoss", "", ROWS, LABELS, np.arange(16).reshape(4, 4)),
    ("InnerProduct", "inner_product_param { num_output: 3 axis: 2 transpose: true }", IMAGE),
    ("Interp", "interp_param { height: 9 width: 4 pad_beg: -1 }", IMAGE),
    ("Log", "log_param { base: 3 scale: 0.1 shift: 2 }", IMAGE),
    ("LRN", "lrn_param { local_size: 3 k: 2 }", IMAGE),
    ("LRN", "lrn_param { local_size: 3 norm_region: WITHIN_CHANNEL }", IMAGE),
    ("LSTM", "recurrent_param { num_output: 3 }", STEPS, CONT, (2, 5)),
    ("MultiStageMeanfield", "multi_stage_meanfield_param { num_iterations: 2 theta_gamma: 2 }", IMAGE, IMAGE, PICTURE),
    ("MVN", "mvn_param { eps: 0.3 }", IMAGE),
    ("Normalize", "norm_param { across_spatial: false channel_shared: false }", IMAGE),
    ("Permute", "permute_param { order: [2, 0] }", IMAGE),
    ("Pooling", "pooling_param { kernel_size: 3 stride: 2 pad: 1 }", IMAGE),
    ("Pooling", "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }", IMAGE),
    ("Pooling", "pooling_param { global_pooling: true }", IMAGE),
    ("Pooling", "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 exclude_pad: true }", CLIP),
    ("Pooling3D", "pooling3d_param { kernel_size: 3 kernel_depth: 2 stride: 2 }", CLIP),
    ("Power", "power_param { power: 1.7 scale: 0.1 shift: 2 }", IMAGE),
    ("PReLU", "", IMAGE),
    ("PSROIPooling", "psroi_pooling_param { spatial_scale: 0.5 output_dim: 1 group_size: 2 }", IMAGE, REGIONS),
    ("Python", f"python_param {{ {SPATIAL_DROPOUT} }}", IMAGE),
    ("Reduction", "reduction_param { operation: SUMSQ axis: 2 coeff: 3 }", IMAGE),
    ("ReLU", "relu_param { negative_slope: 0.2 }", IMAGE),
    ("ReLU6", "relu6_param { negative_slope: 0.2 }", IMAGE),
    ("Reorg", "reorg_param { stride: 2 }", (2, 4, 4, 6)),
    ("RNN", "recurrent_param { num_output: 3 }", STEPS, CONT),
    ("ROIPooling", "roi_pooling_param { pooled_h: 2 pooled_w: 3 spatial_scale: 0.5 }", IMAGE, REGIONS),
    ("Scale", "scale_param { axis: 0 bias_term: true }", IMAGE, (2, 4)),
    ("ShuffleChannel", "shuffle_channel_param { group: 2 }", IMAGE),
    ("Sigmoid", "", IMAGE),
    ("SigmoidCrossEntropyLoss", "loss_param { ignore_label: -1 }", (3, 1), np.array([[1], [-1], [0.3]])),
    ("SmoothL1Loss", "smooth_l1_loss_param { sigma: 1.5 }", ROWS, ROWS, np.eye(3, 4) + 0.5, np.ones(ROWS) * 2),
    ("Softmax", "softmax_param { axis: 2 }", IMAGE),
    ("SoftmaxWithLoss", "loss_param { ignore_label: 3 }", ROWS, LABELS),
    ("SPP", "spp_param { pyramid_height: 2 }", IMAGE),
    ("Swish", "swish_param { beta: 2 }", IMAGE),
    ("TanH", "", IMAGE),
    ("Tile", "tile_param { axis: 2 tiles: 3 }", IMAGE),
    ("Upsample", "upsample_param { scale: 3 }", IMAGE),
    ("Upsample", "", (1, 2, 1, 2), np.array([[[[5, 2]], [[0, -1]]]])),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_gradient_is_the_derivative(case):
    kind, fields, *bottoms = case
    names, random = [f"x{at}" for at in range(len(bottoms))], np.random.default_rng(0)
    arrays = [random.standard_normal(x) if isinstance(x, tuple) else x for x in bottoms]
    sources = [source(name, *array.shape) for name, array in zip(names, arrays, strict=True)]
    context = build(*sources, layer(kind, "y", " ".join(names), fields), phase=caffepy.TRAIN).layers[-1]
    inputs = [ops.Input(name, array.shape)() for name, array in zip(names, arrays, strict=True)]
    graph = context.trace(inputs)
    (top,), upstream = graph.tops, ops.Input("upstream", graph.tops[0].shape)()

    states = [value for value in topological([top]) if isinstance(value.op, ops.Input)]
    given = {value: random.uniform(0.5, 1.5, value.shape) for value in (*states, *graph.parameters, upstream)}
    given.update(zip(inputs, arrays, strict=True))
    targets = [value for value, x in zip(inputs, bottoms, strict=True) if isinstance(x, tuple)]
    targets += [value for at, value in enumerate(graph.parameters) if at not in context.statistics]
    gradients = evaluate(backpropagate([(top, upstream)], targets), given, np, np.float64)

    def objective(target, shift):
        return (evaluate([top], given | {target: given[target] + shift}, np, np.float64)[0] * given[upstream]).sum()

    for target, gradient in zip(targets, gradients, strict=True):
        assert gradient.any()
        for direction in random.standard_normal((4, *target.shape)):
            slope = (objective(target, STEP * direction) - objective(target, -STEP * direction)) / (2 * STEP)
            assert (gradient * direction).sum() == pytest.approx(slope, rel=1e-6, abs=1e-6)
