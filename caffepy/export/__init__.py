"""Nets to ONNX. `exporting.export` is the way in; docs/onnx.md says what it promises."""
