"""Caffe's protocol buffer messages, compiled from proto/caffe.proto."""
