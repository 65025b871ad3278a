"""The command lines of the `caffe` binary and of its tools."""
