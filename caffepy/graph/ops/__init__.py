"""The ops, and the functions that build them. Layers are written in these."""

from caffepy.graph.ops.arithmetic import (
    Broadcast,
    Elementwise,
    Reduce,
    Reshape,
    Result,
    Simultaneous,
    WithSlopes,
    add,
    align,
    apply,
    apply_together,
    broadcast,
    elementwise,
    flatten,
    mean,
    multiply,
    reduce,
    reshape,
    stop_gradient,
    sum_to,
    total,
    with_slopes,
)
from caffepy.graph.ops.boxes import Suppress
from caffepy.graph.ops.composite import (
    ChannelSum,
    Composite,
    Crop,
    Moment,
    ResponseNorm,
    ResponseNormGradient,
    Softmax,
    Standardize,
)
from caffepy.graph.ops.indexing import CheckedIndex, Gather, KeepRows, RestoreRows, Scatter, ScatterAdd, TopIndices
from caffepy.graph.ops.lattice import LatticeFilter
from caffepy.graph.ops.leaves import (
    Input,
    Listed,
    Positions,
    Stored,
    Uniform,
    ZerosLike,
    positions,
    uniform,
    zeros_like,
)
from caffepy.graph.ops.linear import (
    ONE_TAP,
    Convolution,
    ConvolutionWeightGradient,
    MatMul,
    TransposedConvolution,
    Window,
    matmul,
)
from caffepy.graph.ops.movement import Concat, Cut, Paste, Slice, Transpose, concat, pad, split, take, transpose
from caffepy.graph.ops.pooling import Pool, PoolGradient, PoolWinner
from caffepy.graph.ops.regions import Bins, RegionPool, RegionPoolGradient
from caffepy.graph.ops.resizing import Interpolate

__all__ = [
    "ONE_TAP",
    "Bins", "Broadcast", "ChannelSum", "CheckedIndex", "Composite", "Concat", "Convolution",
    "ConvolutionWeightGradient", "Crop", "Cut", "Elementwise", "Gather", "Input", "Interpolate", "KeepRows",
    "LatticeFilter", "Listed", "MatMul", "Moment", "Paste", "Pool", "PoolGradient", "PoolWinner", "Positions",
    "Reduce", "RegionPool", "RegionPoolGradient", "Reshape", "ResponseNorm", "ResponseNormGradient", "RestoreRows",
    "Result", "Scatter", "ScatterAdd", "Simultaneous", "Slice", "Softmax", "Standardize", "Stored", "Suppress",
    "TopIndices", "Transpose", "TransposedConvolution", "Uniform", "Window", "WithSlopes", "ZerosLike", "add", "align",
    "apply", "apply_together", "broadcast", "concat", "elementwise", "flatten", "matmul", "mean", "multiply", "pad",
    "positions", "reduce", "reshape", "split", "stop_gradient", "sum_to", "take", "total", "transpose", "uniform",
    "with_slopes", "zeros_like",
]  # fmt: skip
