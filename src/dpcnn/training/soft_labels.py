"""A teacher's answers, as the targets that a student learns from."""

from dataclasses import dataclass

import numpy as np

from dpcnn.data.corpus import Corpus
from dpcnn.inference.answers import to_probabilities


@dataclass
class SoftLabels:
    indices: np.ndarray  # [rows] sorted, into the corpus: the training rows and the pool
    probabilities: np.ndarray  # [rows, labels]

    @classmethod
    def of(cls, corpus: Corpus, indices: np.ndarray, logits: np.ndarray, temperature: float) -> "SoftLabels":
        """The teacher's softened probabilities, averaged with the true label where there is one."""
        order = indices.argsort()
        indices = indices[order]
        probabilities = to_probabilities(logits[order].astype(np.float32) / temperature, corpus.multilabel)
        rows = np.flatnonzero(np.isin(indices, corpus.train))
        probabilities[rows] /= 2
        if corpus.multilabel:
            probabilities[rows] += corpus.targets[indices[rows], : len(corpus.labels)] / 2
        else:
            probabilities[rows, corpus.targets[indices[rows]]] += 0.5
        return cls(indices, probabilities)

    def take(self, indices: np.ndarray) -> np.ndarray:
        return self.probabilities[self.indices.searchsorted(indices)]
