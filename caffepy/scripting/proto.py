"""`caffepy.proto.caffe_pb2`, as pycaffe spells the messages."""

# Scripts import only google.protobuf, and count on pycaffe to have imported this.
import google.protobuf.text_format  # noqa: F401

from caffepy.schema import messages as caffe_pb2

__all__ = ["caffe_pb2"]
