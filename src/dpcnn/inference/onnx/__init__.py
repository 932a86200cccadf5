"""Exporting a model as ONNX, and running that file without torch."""
