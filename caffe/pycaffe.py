"""In pycaffe this module completes the classes of `_caffe`, and has them too."""

from caffe._caffe import __getattr__  # noqa: F401
