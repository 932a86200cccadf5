"""An exported model on onnxruntime: from raw strings to labels, without torch."""

import json
import os
from pathlib import Path

import numpy as np
import pyarrow as pa

from dpcnn.errors import InputError, require_extra
from dpcnn.inference.description import Description
from dpcnn.inference.onnx.sessions import Sessions
from dpcnn.inference.predictor import Predictor
from dpcnn.text.documents import Documents
from dpcnn.text.tokenizer import Tokens
from dpcnn.text.vocabulary import Vocabulary

FILE_NAME = "model.onnx"
# Keys of the file's metadata.
DESCRIPTION_KEY = "dpcnn.description"
VOCABULARY_KEY = "dpcnn.vocabulary"

_MOST_THREADS_IN_A_PASS = 4  # its operations are small


class OnnxClassifier(Predictor):
    """Threads share many texts pass by pass, and a few texts operation by operation. Between calls no thread runs."""

    tokens_per_pass = 2048

    def __init__(self, content: bytes, threads: int | None = None, source: object = "The model") -> None:
        """`content` is the exported file's. `source` names it in messages."""
        require_extra("onnx", "onnxruntime")
        if threads is not None and (type(threads) is not int or threads < 1):
            raise InputError(f"threads={threads!r} cannot be used. It must be a whole number from 1.")
        self.threads = threads
        self._sessions = Sessions(content)
        self._is_int8 = b"QGemm" in content  # the operator that `int8` puts in
        try:
            metadata = self._sessions.on(self._threads_in_a_pass()).get_modelmeta().custom_metadata_map
            description = json.loads(metadata[DESCRIPTION_KEY])
            words = json.loads(metadata[VOCABULARY_KEY])
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError(f"{source} is damaged, or was not written by dpcnn export: {error}") from None
        super().__init__(Description.from_json(description, source), Vocabulary(words))

    @classmethod
    def load(cls, path: str | os.PathLike[str], threads: int | None = None) -> "OnnxClassifier":
        """`path` is the exported file, or the folder that holds model.onnx. By default it may use every core."""
        path = Path(path).expanduser()
        if path.is_dir():
            path /= FILE_NAME
        if not path.is_file():
            raise InputError(f"There is no file {path}. Write one with dpcnn export.")
        return cls(path.read_bytes(), threads, path)

    def __reduce__(self) -> tuple[type, tuple[bytes, int | None]]:
        """A pickle holds the whole model, so it opens on a machine that lacks the file."""
        return type(self), (self._sessions.content, self.threads)

    def workers(self) -> int:
        return self.threads or pa.cpu_count()

    def inputs(self, documents: Documents, characters: np.ndarray) -> dict[str, np.ndarray]:
        """The graph's, for one of `passes`."""
        inputs = {"ids": documents.ids.astype(np.int64), "lengths": documents.lengths}
        if len(characters):
            inputs["characters"] = np.ascontiguousarray(characters)
        return inputs

    def score_tokens(self, tokens: Tokens) -> np.ndarray:
        session = self._sessions.on(1 if self._workers_for(tokens) > 1 else self._threads_in_a_pass())
        return self._each_pass(lambda *inputs: session.run(None, self.inputs(*inputs))[0], tokens)

    def _threads_in_a_pass(self) -> int:
        """An int8 pass is so short that waking other threads costs what they save."""
        return 1 if self._is_int8 else min(self.workers(), _MOST_THREADS_IN_A_PASS)
