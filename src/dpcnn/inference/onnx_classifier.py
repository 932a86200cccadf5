"""An exported model on onnxruntime: from raw strings to labels, without torch."""

import json
import os
from pathlib import Path

import numpy as np

from dpcnn.errors import InputError, require_extra
from dpcnn.inference.description import Description
from dpcnn.inference.predictor import Predictor
from dpcnn.text.documents import Documents
from dpcnn.text.vocabulary import Vocabulary

FILE_NAME = "model.onnx"
# Keys of the file's metadata.
DESCRIPTION_KEY = "dpcnn.description"
VOCABULARY_KEY = "dpcnn.vocabulary"


class OnnxClassifier(Predictor):
    def __init__(self, path: Path, threads: int | None = None) -> None:
        require_extra("onnx", "onnxruntime")
        import onnxruntime

        if not path.is_file():
            raise InputError(f"There is no file {path}. Write one with dpcnn export.")
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = threads or 0  # 0 leaves it to onnxruntime
        settings.log_severity_level = 3  # it warns that an optional input's default cannot be folded
        try:
            self._session = onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
            metadata = self._session.get_modelmeta().custom_metadata_map
            description = json.loads(metadata[DESCRIPTION_KEY])
            words = json.loads(metadata[VOCABULARY_KEY])
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError(f"{path} is damaged, or was not written by dpcnn export: {error}") from None
        super().__init__(Description.from_json(description, path), Vocabulary(words))

    @classmethod
    def load(cls, path: str | os.PathLike[str], threads: int | None = None) -> "OnnxClassifier":
        """`path` is the exported file, or the folder that holds model.onnx. By default it uses every core."""
        path = Path(path).expanduser()
        return cls(path / FILE_NAME if path.is_dir() else path, threads)

    def _forward(self, documents: Documents, characters: np.ndarray) -> np.ndarray:
        inputs = {"ids": documents.ids.astype(np.int64), "lengths": documents.lengths}
        if len(characters):
            inputs["characters"] = np.ascontiguousarray(characters)
        return self._session.run(None, inputs)[0]
