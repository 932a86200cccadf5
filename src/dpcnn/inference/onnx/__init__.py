"""Exporting a model as ONNX, and running that file without torch."""

import os

# onnxruntime reports its use to its makers unless it is told not to before it is imported. The thread that does so
# also keeps a forked process from ending.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
