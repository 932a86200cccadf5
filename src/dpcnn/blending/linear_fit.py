"""Fits the linear part to a corpus's training rows, in bounded time and size."""

import time
from dataclasses import dataclass

import numpy as np
import torch

from dpcnn.blending.features import extract_features
from dpcnn.blending.svm import fit_label
from dpcnn.console import progress
from dpcnn.data.corpus import Corpus
from dpcnn.model.linear import Blend, LinearPart
from dpcnn.text.vocabulary import Vocabulary

# The power of the naive Bayes weighting, and the cost C. Many intents want the first, sentiment and topics the
# second, and most data a mixture: validation weighs them, and their sum is still one linear model.
VARIANTS = ((0.0, 0.7), (1.0, 0.3))
_MOST_TOKENS = 8_000_000  # past it, a random part of the rows is used


@dataclass
class LinearFit:
    keys: np.ndarray  # [rows] as in `LinearPart`
    weights: np.ndarray  # [variants, rows, labels], times each feature's idf
    squared_idf: np.ndarray  # [rows]
    biases: np.ndarray  # [variants, labels]
    spelt_words: int  # word ids below this have a row for their characters
    train_rows: int
    seconds: float

    def blend(self, network_scale: float, scales: np.ndarray, bias: np.ndarray | float = 0.0) -> Blend:
        """The variants in these proportions, beside the network."""
        scales = scales.astype(np.float32)
        table = np.column_stack([np.tensordot(scales, self.weights, 1), self.squared_idf])
        linear = LinearPart(torch.from_numpy(self.keys), torch.from_numpy(table))
        return Blend(torch.tensor(float(network_scale)), torch.from_numpy(scales @ self.biases + bias), linear)


def fit_linear(corpus: Corpus, vocabulary: Vocabulary, class_weights: np.ndarray | None) -> LinearFit:
    """`class_weights` [labels] weigh the rows of single-label data."""
    started = time.perf_counter()
    random = np.random.default_rng(0)
    rows = np.sort(corpus.documents.groups(random.permutation(corpus.train), _MOST_TOKENS)[0])
    is_first = np.zeros(len(rows), bool)
    is_first[np.unique(corpus.text_keys[rows], return_index=True)[1]] = True
    labels = len(corpus.labels)
    features = extract_features(corpus.documents.take(rows), corpus.words, vocabulary, is_first, labels)

    targets = corpus.targets[rows]
    row_weights = None if class_weights is None else class_weights[targets]
    counts = features.matrix.getnnz(0)
    weights = np.zeros((len(VARIANTS), len(features.keys), labels), np.float32)
    biases = np.zeros((len(VARIANTS), labels), np.float32)
    for label in progress("Linear part", labels, " labels", iterable=range(labels)):
        is_positive = targets[:, label] if corpus.multilabel else targets == label
        fitted = fit_label(features.matrix, is_positive, VARIANTS, counts, labels, row_weights, random)
        weights[:, :, label], biases[:, label] = fitted
    weights *= features.idf[:, None]

    # Ahead of the features go the words' own rows, each the sum of its character n-grams'. Row 0 is empty.
    spellings = features.spellings
    keys = np.concatenate([np.arange(spellings.shape[0]), features.keys])
    order = keys.argsort()
    word_rows, feature_rows = np.split(order.argsort(), [spellings.shape[0]])
    table = np.empty((len(VARIANTS), len(keys), labels), np.float32)  # filled in place, since it may be large
    for variant, own in enumerate(weights):
        table[variant, word_rows] = spellings @ own
        table[variant, feature_rows] = own
    squared_idf = np.concatenate([spellings @ features.idf**2, features.idf**2])[order]
    spelt_words = spellings.shape[0] if spellings.nnz else 0
    return LinearFit(keys[order], table, squared_idf, biases, spelt_words, len(rows), time.perf_counter() - started)
