"""What the schema can parse but no layer computes. Ignoring any of it would give wrong numbers."""

from caffepy.errors import FORK_OPTION, FieldError
from caffepy.schema import messages as pb

FORK_LAYERS = {
    "the SSD fork": "AnnotatedData DetectionEvaluate MultiBoxLoss",
    "the SSD and C3D forks": "VideoData",
    "C3D": "Deconvolution3D VideoSegmentationData VolumeData VoxelSoftmax VoxelSoftmaxLoss",
    "video-caffe": "NdConvolution NdDeconvolution NdPooling",
    "the R-FCN fork": "BoxAnnotatorOHEM SmoothL1LossOHEM SoftmaxWithLossOHEM",
    "the SegNet fork": "DenseImageData",
    "the DeepLab and PSPNet forks": "DenseCRF ImageSegData MatRead MatWrite SegAccuracy",
    "the HED fork": "ImageLabelmapData",
    "caffe-jacinto": "ImageLabelData",
    "NVCaffe": "DetectNetTransformation L1Loss",
    "Intel's fork": "EvalDetection SpatialDropout",
    "the YOLO ports": "RegionLoss YoloDetectionOutput Yolov3",
    "caffe_ocr": "CTCGreedyDecoder DenseBlock Lstm Reverse Transpose WarpCTCLoss",
}

MISSING_TYPES = {name: fork for fork, names in FORK_LAYERS.items() for name in names.split()}

_MISSING_FIELDS = {
    "batch_norm_param": "filler relu stats_batch_size",
    "convolution_param": "coeff fusion_type relu",
    "detection_output_param": "normalized_bbox",
    "inner_product_param": "relu",
    "loss_param": "class_weighting label_smoothing label_weights weight_by_label_freqs",
    "pooling_param": "avg_include_pad axis kernel_size_3d pad_3d stride_3d",
    "roi_pooling_param": "pooled_size",
    "yolov3_detection_output_param": "gaussian_box",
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
_DEPTH_FIELDS = ("kernel_depth", "temporal_pad", "temporal_stride")


def check_fields(spec: pb.LayerParameter) -> None:
    for block in () if spec.type.endswith("3D") else (spec.convolution_param, spec.pooling_param):
        for field, _ in block.ListFields():
            if field.name in _DEPTH_FIELDS:
                raise FieldError(field.name, "belongs to C3D's Convolution3D and Pooling3D")
    for block_field, block in spec.ListFields():
        unused = ("data" in block_field.name or block_field.name == "transform_param") and not spec.type.endswith(
            "Data"
        )
        if block_field.name in _MISSING_FIELDS and not unused:
            for field, value in block.ListFields():
                if field.name in _MISSING_FIELDS[block_field.name].split() and value != field.default_value:
                    raise FieldError(field.name, FORK_OPTION)
