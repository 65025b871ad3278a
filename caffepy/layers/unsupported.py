"""What the schema can parse but no layer computes. Ignoring any of it would give wrong numbers."""

from caffepy.errors import FieldError
from caffepy.schema import messages as pb

_FORK_LAYERS = {
    "the SSD fork": "AnnotatedData DetectionEvaluate MultiBoxLoss VideoData",
    "the R-CNN forks": "BoxAnnotatorOHEM Proposal PSROIPooling ROIPooling SmoothL1Loss SmoothL1LossOHEM",
    "the segmentation forks": "BN DenseImageData Interp MultiStageMeanfield Upsample",
    "the mobile-net forks": "ConvolutionDepthwise ReLU6 ShuffleChannel",
    "the YOLO ports": "RegionLoss Reorg Yolov3 Yolov3DetectionOutput",
    "C3D": "Convolution3D Pooling3D",
}

MISSING_TYPES = {name: fork for fork, names in _FORK_LAYERS.items() for name in names.split()}

_MISSING_FIELDS = {
    "batch_norm_param": "filler relu stats_batch_size",
    "convolution_param": "coeff fusion_type kernel_depth relu shared_bias temporal_pad temporal_stride",
    "detection_output_param": "normalized_bbox",
    "inner_product_param": "relu",
    "loss_param": "class_weighting label_smoothing label_weights pre_fixed_normalizer weight_by_label_freqs",
    "pooling_param": "all_ties avg_include_pad axis exclude_pad kernel_depth kernel_shape kernel_size_3d pad_3d "
    "pad_shape stride_3d stride_shape temporal_stride",
    "prior_box_param": "height offset_h offset_w width",
    "data_param": "shuffle side task_class_num",
    "image_data_param": "ignore_label label_type mean_value min_height min_width regression short_side task_class_num",
    "memory_data_param": "label_size",
    "transform_param": "add_noise bgr2rgb contrast_brightness_adjustment crop_h crop_height crop_w crop_width "
    "cvt_bgr2rgb distort_param enable_classf_aug expand_param flow forward_packing horizontal_stretch_lower "
    "img_rand_resize_lower "
    "max_color_shift max_rotation_angle min_side min_side_min noise_param pad rand_resize_ratio_lower "
    "random_aspect_ratio_param random_resize_param resize_param scale_factors smooth_filtering vertical_stretch_lower",
    "reshape_param": "pixelshuffler",
}


def check_fields(spec: pb.LayerParameter) -> None:
    for block_field, block in spec.ListFields():
        unused = ("data" in block_field.name or block_field.name == "transform_param") and not spec.type.endswith(
            "Data"
        )
        if block_field.name in _MISSING_FIELDS and not unused:
            for field, value in block.ListFields():
                if field.name in _MISSING_FIELDS[block_field.name].split() and value != field.default_value:
                    raise FieldError(field.name, "is an option of a fork of Caffe, which caffepy does not run yet")
