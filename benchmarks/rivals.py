"""The classifiers that people would use in dpcnn's place, each trained on a run's own rows.

Each function trains one, or finds it in `folder`, and returns its ways to go from raw strings to label indices.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytorch_lightning as pl
import torch

from dpcnn.data.corpus import Corpus
from dpcnn.inference.scores import error_of
from dpcnn.model.compute import has_bfloat16
from dpcnn.pretrained.encoder_teacher import EncoderTeacher
from dpcnn.pretrained.encoders import load_encoder
from dpcnn.pretrained.settings import TeacherSettings
from dpcnn.training.loss import LabelLoss

Predict = Callable[[list[str]], np.ndarray]
_WORD = re.compile(r"\w+|[^\w\s]")
_ENCODER_BATCH = 16


@dataclass
class Rows:
    texts: list[str]
    targets: np.ndarray

    def error_of(self, predict: Predict) -> float:
        return error_of(predict(self.texts), self.targets)


def fasttext_bigrams(train: Rows, val: Rows, folder: Path) -> dict[str, Predict]:
    """As Joulin et al. (2017) set it up, with the learning rate and the epochs chosen on validation."""
    import fasttext

    def spaced(text: str) -> str:
        return " ".join(_WORD.findall(text.lower()))

    path = folder / "fasttext.txt"
    lines = (f"__label__{target} {spaced(text)}\n" for text, target in zip(train.texts, train.targets, strict=True))
    path.write_text("".join(lines), encoding="utf-8")

    def trained(lr: float, epochs: int) -> Predict:
        # With fewer than ten threads, fastText leaves part of its table uninitialised, and may meet NaN.
        model = fasttext.train_supervised(str(path), dim=10, wordNgrams=2, lr=lr, epoch=epochs, thread=12, verbose=0)

        def predict(texts: list[str]) -> np.ndarray:
            labels, _ = model.predict(list(map(spaced, texts)))
            return np.array([int(own[0].removeprefix("__label__")) for own in labels])

        return predict

    return {"fastText": min((trained(lr, epochs) for lr in (0.25, 0.5) for epochs in (5, 15)), key=val.error_of)}


def tfidf_svm(train: Rows, val: Rows) -> dict[str, Predict]:
    """Word 1- and 2-grams, with C chosen on validation."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.svm import LinearSVC

    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    features = vectorizer.fit_transform(train.texts)

    def trained(cost: float) -> Predict:
        svm = LinearSVC(C=cost, random_state=0).fit(features, train.targets)
        svm.coef_ = np.asfortranarray(svm.coef_)  # or each call would copy it
        return lambda texts: svm.predict(vectorizer.transform(texts))

    return {"scikit-learn": min(map(trained, (0.1, 0.3, 1.0)), key=val.error_of)}


def fine_tuned_encoder(corpus: Corpus, settings: TeacherSettings, folder: Path) -> dict[str, Predict]:
    """On onnxruntime, in float32 and with its own dynamic int8."""
    import onnxruntime

    paths = {"MiniLM, ONNX": folder / "encoder.onnx", "MiniLM, int8": folder / "encoder-int8.onnx"}
    if not all(path.exists() for path in paths.values()):
        _export(_fine_tune(corpus, settings, folder / "encoder.pt"), *paths.values())
    splitter = load_encoder(str(settings.model), "--encoder")[0].backend_tokenizer
    splitter.enable_truncation(settings.max_tokens)
    splitter.no_padding()

    def on_onnxruntime(path: Path) -> Predict:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        session = onnxruntime.InferenceSession(path, options)

        def predict(texts: list[str]) -> np.ndarray:
            pieces = [encoding.ids for encoding in splitter.encode_batch(texts)]
            order = np.argsort(list(map(len, pieces)))
            chosen = np.zeros(len(texts), np.int64)
            for rows in np.split(order, range(_ENCODER_BATCH, len(order), _ENCODER_BATCH)):
                lengths = np.array([len(pieces[row]) for row in rows])
                mask = np.arange(lengths.max()) < lengths[:, None]
                ids = np.zeros(mask.shape, np.int64)
                ids[mask] = np.concatenate([pieces[row] for row in rows])
                chosen[rows] = session.run(None, {"ids": ids, "mask": mask.astype(np.int64)})[0].argmax(1)
            return chosen

        return predict

    return {name: on_onnxruntime(path) for name, path in paths.items()}


def _fine_tune(corpus: Corpus, settings: TeacherSettings, weights: Path) -> EncoderTeacher:
    torch.manual_seed(0)
    module = EncoderTeacher(corpus, settings, LabelLoss.of(corpus, 0.0, False), None)
    if not weights.exists():
        precision = "bf16-mixed" if has_bfloat16(torch.device("cpu")) or torch.cuda.is_available() else "32-true"
        pl.Trainer(max_epochs=1, devices=1, precision=precision, barebones=True).fit(module)
        torch.save(module.state_dict(), weights)
    module.load_state_dict(torch.load(weights, "cpu"))
    return module


class _FromPieces(torch.nn.Module):
    def __init__(self, module: EncoderTeacher) -> None:
        super().__init__()
        self.module = module

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.module.classify(ids, mask)


def _export(module: EncoderTeacher, exact: Path, rounded: Path) -> None:
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    module.activations = torch.float32
    examples = torch.ones(3, 17, dtype=torch.int64), torch.ones(3, 17, dtype=torch.int64)
    shapes = [{0: "texts", 1: "pieces"}] * 2
    program = torch.onnx.export(_FromPieces(module).eval(), examples, dynamic_shapes=shapes, verbose=False)
    graph = program.model_proto
    del graph.graph.value_info[:]  # the quantiser infers shapes again, and trips over these
    onnx.save(graph, exact)
    quantize_dynamic(exact, rounded, ["MatMul"], per_channel=True, reduce_range=True)
