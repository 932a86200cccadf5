"""Loads the model that a command names: a model folder, or an ONNX file, which needs no torch."""

import sys
from argparse import Namespace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dpcnn.errors import InputError
from dpcnn.inference.onnx.classifier import FILE_NAME, OnnxClassifier
from dpcnn.inference.predictor import Predictor

if TYPE_CHECKING:
    from dpcnn.inference.classifier import Classifier


def load_predictor(options: Namespace) -> Predictor:
    if not _is_onnx(options.model):
        return load_classifier(options, "This command")
    unusable = {
        "--device": options.device not in (None, "cpu"),
        "--bfloat16": options.bfloat16,
        "--network": options.network,
    }
    for option, is_given in unusable.items():
        if is_given:
            raise InputError(f"{options.model} is an ONNX model, to which {option} does not apply. Leave it out.")
    return OnnxClassifier.load(options.model)


def load_classifier(options: Namespace, purpose: str) -> "Classifier":
    """The model in torch, which `purpose` needs."""
    if _is_onnx(options.model):
        raise InputError(f"{purpose} needs the model folder, and {options.model} is an ONNX model. Give the folder.")
    try:
        from dpcnn.inference.classifier import Classifier
    except ModuleNotFoundError as error:
        raise InputError(f"{options.model} needs {error.name}. Install dpcnn in full, or give an .onnx file.") from None

    settings: dict[str, Any] = {"bfloat16": getattr(options, "bfloat16", False)}
    if getattr(options, "network", None):
        settings["network"] = _import_class(options.network)
    return Classifier.load(options.model, options.device, **settings)


def _is_onnx(path: Path) -> bool:
    if path.is_dir():  # `dpcnn export` may be given a folder, which may be the model's own
        return (path / FILE_NAME).is_file() and not any(map(Path.exists, [path / "model.json", path / "model"]))
    return path.suffix.lower() == ".onnx"


def _import_class(name: str) -> type:
    module, _, attribute = name.rpartition(".")
    if not module or not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f"--network={name} is not a class's full name. Write it as my_module.MyNetwork.")
    sys.path.append(str(Path.cwd()))  # last, so that no file there replaces a module that is installed
    try:
        found = getattr(import_module(module), attribute, None)
    except ImportError as error:
        raise InputError(f"--network={name}: {error}. Run this in the folder that holds it, or install it.") from None
    if not isinstance(found, type):
        raise InputError(f"--network={name}: {module} has no class {attribute}. Check the name.")
    return found
