"""Deep Pyramid CNN text classifiers (Johnson and Zhang, 2017)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dpcnn.errors import InputError

if TYPE_CHECKING:
    from dpcnn.api import build, train
    from dpcnn.estimator import DPCNNClassifier
    from dpcnn.experiment.result import Result
    from dpcnn.inference.classifier import Classifier
    from dpcnn.inference.onnx.classifier import OnnxClassifier

__version__ = "0.2.0"
__all__ = ["Classifier", "DPCNNClassifier", "InputError", "OnnxClassifier", "Result", "build", "train"]

# Imported on first use, so that `--help` does not wait for torch and ONNX users need not install it.
_MODULES = {
    "Classifier": "dpcnn.inference.classifier",
    "DPCNNClassifier": "dpcnn.estimator",
    "OnnxClassifier": "dpcnn.inference.onnx.classifier",
    "Result": "dpcnn.experiment.result",
    "build": "dpcnn.api",
    "train": "dpcnn.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'dpcnn' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
