"""OpenCV 4's `cv2.dnn` for Caffe models. docs/opencv.md describes it. Importing it does not import OpenCV."""

from caffepy.dnn.custom import registerLayer, unregisterLayer
from caffepy.dnn.installation import install
from caffepy.dnn.layer import Layer
from caffepy.dnn.models import ClassificationModel, DetectionModel, KeypointsModel, Model, SegmentationModel
from caffepy.dnn.net import Net
from caffepy.dnn.reading import readNet, readNetFromCaffe, shrinkCaffeModel
from caffepy.dnn.targets import (
    DNN_BACKEND_CUDA,
    DNN_BACKEND_DEFAULT,
    DNN_BACKEND_OPENCV,
    DNN_TARGET_CPU,
    DNN_TARGET_CUDA,
    DNN_TARGET_CUDA_FP16,
)

__all__ = [
    "DNN_BACKEND_CUDA", "DNN_BACKEND_DEFAULT", "DNN_BACKEND_OPENCV", "DNN_TARGET_CPU", "DNN_TARGET_CUDA",
    "DNN_TARGET_CUDA_FP16", "ClassificationModel", "DetectionModel", "KeypointsModel", "Layer", "Model", "Net",
    "SegmentationModel", "install", "readNet", "readNetFromCaffe", "registerLayer", "shrinkCaffeModel",
    "unregisterLayer",
]  # fmt: skip
