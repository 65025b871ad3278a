"""Another name for `caffepy.schema.messages`."""

import sys

from caffepy.scripting.proto import caffe_pb2

sys.modules[__name__] = caffe_pb2
