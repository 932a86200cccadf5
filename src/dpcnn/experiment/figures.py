"""Scores a model on a corpus's rows. Its validation figure is not flattered by the choices made on those rows."""

from collections.abc import Callable, Iterator

import numpy as np

from dpcnn.blending.weights import Weights
from dpcnn.console import progress
from dpcnn.data.corpus import Corpus
from dpcnn.inference.answers import Answers, to_probabilities, tune_thresholds
from dpcnn.inference.predictor import Predictor
from dpcnn.inference.scores import score
from dpcnn.text.tokenizer import Tokens
from dpcnn.training.evaluation import Evaluation
from dpcnn.training.folds import each_fold

_TOKENS_AT_ONCE = 1 << 18
_SCORES_AT_ONCE = 1 << 22

FitWeights = Callable[[np.ndarray, np.ndarray], Weights]  # from some rows' parts, and their indices


def as_tokens(corpus: Corpus, indices: np.ndarray) -> Tokens:
    """These documents as a model's tokeniser would give them."""
    documents = corpus.documents.take(indices)
    used, places = np.unique(documents.ids, return_inverse=True)
    return Tokens([corpus.words[word] for word in used], places.astype(np.int32), documents.lengths)


def tokens_of(corpus: Corpus, indices: np.ndarray, title: str = "Scoring") -> Iterator[Tokens]:
    """The same, a bounded number at a time, with a progress bar."""
    with progress(title, len(indices), " texts", leave=False) as bar:
        for group in corpus.documents.groups(indices, _TOKENS_AT_ONCE):
            for rows in np.array_split(group, 1 + len(group) * len(corpus.labels) // _SCORES_AT_ONCE):
                yield as_tokens(corpus, rows)
                bar.update(len(rows))


def answers_of(corpus: Corpus, model: Predictor, indices: np.ndarray) -> Answers:
    thresholds = model.description.thresholds
    return Answers.join([Answers.of(model.score_tokens(own), thresholds) for own in tokens_of(corpus, indices)])


def evaluation_of(corpus: Corpus, indices: np.ndarray, answers: Answers) -> Evaluation:
    targets = corpus.targets[indices]
    scores = score(answers, targets, corpus.labels + corpus.unseen_labels, corpus.text_keys[indices])
    return Evaluation(indices, targets, answers, scores)


def score_test(corpus: Corpus, model: Predictor) -> Evaluation | None:
    return evaluation_of(corpus, corpus.test, answers_of(corpus, model, corpus.test)) if len(corpus.test) else None


def fair_validation(
    corpus: Corpus, model: Predictor, indices: np.ndarray, parts: np.ndarray, fit_weights: FitWeights
) -> Evaluation:
    """`indices` are the rows that `model`'s choices were made on, and `parts` [rows, labels, parts] their logits.

    Each fold of them is answered with weights and thresholds from the other folds. `model` answers any other rows.
    """

    def probabilities_by(others: np.ndarray) -> np.ndarray:
        return to_probabilities(fit_weights(parts[others], indices[others]).apply(parts), corpus.multilabel)

    rest = np.setdiff1d(corpus.val, indices)
    answers = [answers_by_folds(corpus, indices, probabilities_by)] if len(indices) else []
    if len(rest):
        answers.append(answers_of(corpus, model, rest))
    indices = np.concatenate([indices, rest])
    return evaluation_of(corpus, np.sort(indices), Answers.join(answers).take(indices.argsort()))


def answers_by_folds(
    corpus: Corpus, indices: np.ndarray, probabilities_by: Callable[[np.ndarray], np.ndarray]
) -> Answers:
    """`probabilities_by` takes the positions of the other folds' rows, and gives all the rows' probabilities."""
    order = []
    answers = []
    for own, others in each_fold(corpus.text_keys[indices]):
        probabilities = probabilities_by(others)
        thresholds = None
        if corpus.multilabel:
            thresholds = tune_thresholds(probabilities[others], corpus.targets[indices[others]])
        order.append(own)
        answers.append(Answers.of(probabilities[own], thresholds))
    return Answers.join(answers).take(np.concatenate(order).argsort())
