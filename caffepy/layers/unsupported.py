"""What the schema can parse but no layer computes. Ignoring any of it would give wrong numbers."""

from caffepy.errors import FieldError
from caffepy.schema import messages as pb

_DATA_LAYERS = "Data DummyData HDF5Data HDF5Output ImageData MemoryData WindowData"
_FORK_LAYERS = {
    "the SSD fork": "AnnotatedData DetectionEvaluate MultiBoxLoss VideoData",
    "the R-CNN forks": "BoxAnnotatorOHEM Proposal PSROIPooling ROIPooling SmoothL1Loss SmoothL1LossOHEM",
    "the segmentation forks": "BN DenseImageData Interp MultiStageMeanfield Upsample",
    "the mobile-net forks": "ConvolutionDepthwise ReLU6 ShuffleChannel",
    "the YOLO ports": "RegionLoss Reorg Yolov3 Yolov3DetectionOutput",
    "C3D": "Convolution3D Pooling3D",
}

MISSING_TYPES = {
    "Python": ("a layer written in Python", "write it in ops with caffepy.register_layer"),
    **dict.fromkeys(_DATA_LAYERS.split(), ("a data layer", "use the deploy net, or an Input layer in its place")),
    **{name: (f"a layer of {fork}", "") for fork, names in _FORK_LAYERS.items() for name in names.split()},
}

_MISSING_FIELDS = {
    "batch_norm_param": "bias_filler filler relu scale_bias scale_filler stats_batch_size",
    "convolution_param": "coeff fusion_type kernel_depth relu shared_bias temporal_pad temporal_stride",
    "detection_output_param": "normalized_bbox",
    "inner_product_param": "relu",
    "loss_param": "class_weighting label_smoothing label_weights pre_fixed_normalizer weight_by_label_freqs",
    "pooling_param": "all_ties avg_include_pad axis exclude_pad kernel_depth kernel_shape kernel_size_3d pad_3d "
    "pad_shape stride_3d stride_shape temporal_stride",
    "prior_box_param": "height offset_h offset_w width",
    "reshape_param": "pixelshuffler",
}


def check_fields(spec: pb.LayerParameter) -> None:
    for block_field, block in spec.ListFields():
        if block_field.name in _MISSING_FIELDS:
            for field, value in block.ListFields():
                if field.name in _MISSING_FIELDS[block_field.name].split() and value != field.default_value:
                    raise FieldError(field.name, "is an option of a fork of Caffe, which caffepy does not run yet")
