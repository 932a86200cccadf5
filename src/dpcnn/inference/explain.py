"""Finds the phrases that decided a label: those whose deletion lowers its score the most."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dpcnn.text.tokenizer import EMPTY, Tokens, join_tokens

if TYPE_CHECKING:
    from dpcnn.inference.classifier import Classifier

_PHRASE_TOKENS = 3
_CANDIDATES = 8


class Phrase(NamedTuple):
    text: str
    start: int  # in tokens
    end: int
    effect: float  # how far the label's log-odds fall without it
    label: str


def explain(model: "Classifier", words: list[str], label: int, most: int = 3) -> list[Phrase]:
    """Saliency proposes a few phrases, and deleting each in turn ranks them. So time grows only with length."""
    from dpcnn.inference.saliency import saliency

    distinct = {word: index for index, word in enumerate(dict.fromkeys([EMPTY, *words]))}
    indices = np.fromiter(map(distinct.__getitem__, words), np.int32)
    text = Tokens(list(distinct), indices, np.array([len(words)]))
    # The linear part reads even an unknown word, by its characters.
    is_read = indices > 0 if model.description.spelt_words else model.vocabulary.lookup(words) > 0
    size = min(_PHRASE_TOKENS, -(-len(words) // 4))
    starts = _propose(saliency(model, text, label) * is_read, is_read, size)

    whole, *without = log_odds_without(model, text, [slice(0, 0), *(slice(at, at + size) for at in starts)], label)
    phrases = [
        Phrase(join_tokens(words[start : start + size]), start, start + size, whole - odds, model.labels[label])
        for start, odds in zip(starts, without, strict=True)
    ]
    return sorted((phrase for phrase in phrases if phrase.effect > 0), key=lambda phrase: -phrase.effect)[:most]


def log_odds_without(model: "Classifier", text: Tokens, spans: list[slice], label: int) -> list[float]:
    """The label's log-odds with each span deleted. The text's first word must be the empty one."""
    variants = [np.delete(text.indices, span) for span in spans]
    variants = [variant if len(variant) else np.zeros(1, np.int32) for variant in variants]
    tokens = Tokens(text.words, np.concatenate(variants), np.array([len(variant) for variant in variants]))
    return log_odds(model.logits_of(tokens), label, model.multilabel).tolist()


def log_odds(logits: np.ndarray, label: int, multilabel: bool) -> np.ndarray:
    """[texts] Unlike a probability, they still move when the model is sure."""
    if multilabel:
        return logits[:, label]
    return logits[:, label] - np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1)


def _propose(saliency: np.ndarray, known: np.ndarray, size: int) -> list[int]:
    """The starts of the most salient phrases that have a known word and do not overlap."""
    window = np.ones(size)
    totals = np.where(np.convolve(known, window, "valid") > 0, np.convolve(saliency, window, "valid"), -np.inf)
    starts: list[int] = []
    while len(starts) < _CANDIDATES and totals.max() > -np.inf:
        starts.append(int(totals.argmax()))
        totals[max(0, starts[-1] - size + 1) : starts[-1] + size] = -np.inf
    return starts
