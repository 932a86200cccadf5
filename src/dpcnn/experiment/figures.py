"""The validation figure that a run reports, which is not flattered by the choices that were made on those rows."""

import numpy as np

from dpcnn.data.corpus import Corpus
from dpcnn.inference.answers import Answers, to_probabilities, tune_thresholds
from dpcnn.inference.classifier import Classifier
from dpcnn.inference.scores import score
from dpcnn.training.evaluation import Evaluation
from dpcnn.training.folds import each_fold

_TOKENS_AT_ONCE = 1 << 20
_SCORES_AT_ONCE = 1 << 22


def fair_validation(corpus: Corpus, model: Classifier, indices: np.ndarray, logits: np.ndarray) -> Evaluation:
    """`indices` are the rows that choices were made on, and `logits` theirs from states chosen without them.

    Their thresholds too come from other folds. Any other validation row is simply scored by `model`.
    """
    order, parts = [], []
    probabilities = to_probabilities(logits, corpus.multilabel)
    for own, others in each_fold(corpus.text_keys[indices]):
        thresholds = None
        if corpus.multilabel:
            thresholds = tune_thresholds(probabilities[others], corpus.targets[indices[others]])
        order.append(indices[own])
        parts.append(Answers.of(probabilities[own], thresholds))
    rest = np.setdiff1d(corpus.val, indices)
    if len(rest):
        order.append(rest)
        parts.append(answers_of(corpus, model, rest))

    indices = np.concatenate(order)
    answers = Answers.join(parts).take(indices.argsort())
    indices = np.sort(indices)
    labels = corpus.labels + corpus.unseen_labels
    scores = score(answers, corpus.targets[indices], labels, corpus.text_keys[indices])
    return Evaluation(indices, corpus.targets[indices], answers, scores)


def answers_of(corpus: Corpus, model: Classifier, indices: np.ndarray) -> Answers:
    """What the model says about these documents, a bounded number at a time."""
    ids = model.vocabulary.lookup(corpus.words)
    parts = []
    for group in corpus.documents.groups(indices, _TOKENS_AT_ONCE):
        for rows in np.array_split(group, 1 + len(group) * len(corpus.labels) // _SCORES_AT_ONCE):
            documents = corpus.documents.take(rows)
            probabilities = model.score(type(documents)(ids[documents.ids], documents.lengths))
            parts.append(Answers.of(probabilities, model.description.thresholds))
    return Answers.join(parts)
