"""From strings to labels, whatever computes the probabilities. Needs no torch."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

import numpy as np

from dpcnn.errors import InputError
from dpcnn.text import tokenizer
from dpcnn.text.documents import Documents
from dpcnn.text.vocabulary import Vocabulary

FORMAT_VERSION = 1
_TEXTS_PER_CHUNK = 8192


@dataclass
class Description:
    """All but the weights and words that prediction needs."""

    labels: list[str]
    thresholds: list[float] | None  # one a label for a multi-label model, else None
    reading: dict[str, Any]  # the classes, first_class and escapes of the training file
    layout: dict[str, Any]  # its columns

    @classmethod
    def of(cls, corpus: Any, dataset: Any, thresholds: list[float] | None) -> "Description":
        reading = {name: getattr(dataset, name) for name in ("classes", "first_class", "escapes")}
        return cls(corpus.labels, thresholds, reading, corpus.facts.layouts["train"])

    def to_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, "tokenizer_version": tokenizer.VERSION, **asdict(self)}

    @classmethod
    def from_json(cls, saved: dict[str, Any], source: object) -> "Description":
        if saved["format_version"] > FORMAT_VERSION or saved["tokenizer_version"] > tokenizer.VERSION:
            raise InputError(
                f"{source} was written by a newer dpcnn (format {saved['format_version']}; this one reads "
                f"format {FORMAT_VERSION}). Upgrade dpcnn."
            )
        description = cls(saved["labels"], saved["thresholds"], saved["reading"], saved["layout"])
        if description.thresholds is not None and len(description.thresholds) != len(description.labels):
            raise InputError(f"{source} is damaged: it needs one threshold for each label.")
        return description


class Predictor:
    tokens_per_pass = 4096

    def __init__(self, description: Description, vocabulary: Vocabulary) -> None:
        self.description, self.vocabulary = description, vocabulary

    @property
    def labels(self) -> list[str]:
        return list(self.description.labels)

    @property
    def multilabel(self) -> bool:
        return self.description.thresholds is not None

    def predict(self, texts: Iterable[str]) -> list[Any]:
        """A label for each text; from a multi-label model, a list of labels."""
        return self.decide(self.predict_proba(texts))

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """[texts, labels] in float32"""
        if isinstance(texts, str):
            raise InputError("Pass a list of texts, not one string: [text].")
        parts, done, remaining = [self.score(self.vocabulary.encode([]))], 0, iter(texts)
        while chunk := list(islice(remaining, _TEXTS_PER_CHUNK)):
            for index, text in enumerate(chunk, done):
                if not isinstance(text, str):
                    raise InputError(f"Text {index} is {type(text).__name__}, not a string. Use '' for a missing text.")
            try:
                parts.append(self.score(self.vocabulary.encode(chunk)))
            except tokenizer.TextTooLongError as error:
                raise tokenizer.TextTooLongError(done + error.index) from None
            except UnicodeEncodeError as error:
                raise InputError(f"Text {done + chunk.index(error.object)} is not valid Unicode.") from None
            done += len(chunk)
        return np.concatenate(parts)

    def tokenize(self, texts: Any) -> list[tokenizer.Tokens]:
        return [tokenizer.tokenize(list(texts))]

    def score_tokens(self, tokens: tokenizer.Tokens) -> np.ndarray:
        return self.score(self.vocabulary.encode_tokens(tokens))

    def score(self, documents: Documents) -> np.ndarray:
        """`predict_proba` for texts that `vocabulary` has encoded."""
        parts = [self._forward(chunk) for chunk in documents.chunks(tokens=self.tokens_per_pass)]
        return np.concatenate(parts) if parts else np.zeros((0, len(self.labels)), np.float32)

    def decide(self, probabilities: np.ndarray) -> list[Any]:
        labels, thresholds = self.description.labels, self.description.thresholds
        if thresholds is None:
            return [labels[number] for number in probabilities.argmax(1)]
        chosen = probabilities >= np.array(thresholds)
        return [[labels[number] for number in np.flatnonzero(row)] for row in chosen]

    def _forward(self, documents: Documents) -> np.ndarray:
        raise NotImplementedError
