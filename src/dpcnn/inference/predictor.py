"""From strings to labels, whatever computes the probabilities. Needs no torch."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import numpy as np

from dpcnn.errors import InputError
from dpcnn.inference.answers import Answers, to_probabilities
from dpcnn.inference.calibration import text_scores
from dpcnn.inference.description import Description
from dpcnn.tables.frames import texts_of
from dpcnn.tables.records import JOINER, tokenize_rows
from dpcnn.text.characters import NO_CHARACTERS, spell_out
from dpcnn.text.documents import Documents
from dpcnn.text.tokenizer import BadTextError, Tokens
from dpcnn.text.vocabulary import Vocabulary

_TEXTS_PER_CHUNK = 8192
_SCORES_PER_CHUNK = 1 << 23  # so that a model with many labels takes fewer texts at a time


class Predictor:
    """`texts` is strings, or the training file's text columns in a data frame, a dict, or a dict for each row."""

    tokens_per_pass = 4096

    def __init__(self, description: Description, vocabulary: Vocabulary) -> None:
        self.description = description
        self.vocabulary = vocabulary

    @property
    def labels(self) -> list[str]:
        return list(self.description.labels)

    @property
    def multilabel(self) -> bool:
        return self.description.thresholds is not None

    def predict(self, texts: Any, min_score: float | None = None) -> list[Any]:
        """A label for each text; from a multi-label model, a list of labels. None below `min_score`."""
        if min_score is not None and not 0 <= min_score <= 1:
            raise InputError(f"min_score={min_score} cannot be used. It must be from 0 to 1.")
        chunks = (self.decide(self.score_tokens(tokens), min_score) for tokens in self.tokenize(texts))
        return [answer for chunk in chunks for answer in chunk]

    def predict_proba(self, texts: Any) -> np.ndarray:
        """[texts, labels] in float32"""
        return self._joined([self.score_tokens(tokens) for tokens in self.tokenize(texts)])

    def tokenize(self, texts: Any) -> Iterator[Tokens]:
        """The tokens that training would have made of these texts, in chunks that are small enough to score."""
        description = self.description
        remaining = texts_of(texts, description.columns.text)
        size = max(1, min(_TEXTS_PER_CHUNK, _SCORES_PER_CHUNK // len(description.labels)))
        done = 0
        while chunk := list(islice(remaining, size)):
            try:
                tokens = tokenize_rows(chunk, description.reading.escapes, description.tokenizer_version)
            except BadTextError as error:
                raise BadTextError(done + error.index, error.fault) from None
            yield tokens
            done += len(chunk)

    def score_tokens(self, tokens: Tokens) -> np.ndarray:
        """[texts, labels] probabilities. Every interface gets them here."""
        return self._each_pass(lambda *inputs: to_probabilities(self.logits(*inputs), self.multilabel), tokens)

    def logits_of(self, tokens: Tokens) -> np.ndarray:
        """[texts, labels] Not from an ONNX file, which gives only probabilities."""
        return self._each_pass(self.logits, tokens)

    def workers(self) -> int:
        """How many passes may run side by side. A core for each pass is faster than all cores on every operation."""
        return 1

    def _start_worker(self) -> None:
        """Runs first in each worker's thread."""

    def _workers_for(self, tokens: Tokens) -> int:
        return min(self.workers(), len(tokens.lengths), len(tokens.indices) // self.tokens_per_pass)

    def _each_pass(self, work: Callable[[Documents, np.ndarray], np.ndarray], tokens: Tokens) -> np.ndarray:
        workers = self._workers_for(tokens)
        if workers < 2:
            return self._joined([work(*inputs) for inputs in self.passes(tokens)])
        # The pool ends with the call, so that a model can be pickled and its process forked.
        with ThreadPoolExecutor(workers, initializer=self._start_worker) as pool:
            return self._joined(list(pool.map(lambda inputs: work(*inputs), self.passes(tokens))))

    def passes(self, tokens: Tokens) -> Iterator[tuple[Documents, np.ndarray]]:
        """A pass's worth of texts at a time: their word ids, and the characters of their unknown words."""
        word_ids = self.vocabulary.lookup(tokens.words)
        texts = Documents(tokens.indices, tokens.lengths)
        is_one_pass = 0 < len(texts.ids) <= self.tokens_per_pass
        for chunk in [texts] if is_one_pass else texts.chunks(tokens=self.tokens_per_pass):
            ids = word_ids[chunk.ids]
            characters = NO_CHARACTERS
            if self.description.spelt_words:
                unknown = np.flatnonzero((ids == 0) | (ids >= self.description.spelt_words))
                if len(unknown):
                    owners = chunk.lengths.cumsum().searchsorted(unknown, side="right")
                    characters = spell_out(tokens.words, chunk.ids[unknown], owners)
            yield Documents(ids, chunk.lengths), characters

    def count_known_words(self, tokens: Tokens) -> np.ndarray:
        """[texts] how many of its tokens the model knows. The bar that joins columns is not the text's own."""
        is_known = self.vocabulary.lookup(tokens.words) > 0
        if JOINER in tokens.words:
            is_known[tokens.words.index(JOINER)] = False
        return Documents(tokens.indices, tokens.lengths).sum_each(is_known[tokens.indices].astype(np.int64))

    def decide(self, probabilities: np.ndarray, min_score: float | None = None) -> list[Any]:
        """`predict`'s answers, from probabilities."""
        labels = self.description.labels
        answers = Answers.of(probabilities, self.description.thresholds)
        decided: list[Any]
        if answers.multilabel:
            decided = [[labels[index] for index in np.flatnonzero(row)] for row in answers.chosen]
        else:
            decided = [labels[index] for index in answers.chosen]
        if min_score is not None:
            for row in np.flatnonzero(text_scores(answers) < min_score):
                decided[row] = None
        return decided

    def _joined(self, parts: list[np.ndarray]) -> np.ndarray:
        return np.concatenate(parts) if parts else np.zeros((0, len(self.description.labels)), np.float32)

    def logits(self, documents: Documents, characters: np.ndarray) -> np.ndarray:
        """[documents, labels] For one of `passes`."""
        raise NotImplementedError
