"""Finds the phrases that decided a label: those whose deletion lowers its score the most."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dpcnn.inference.classifier import Classifier
from dpcnn.model.compute import scoring_on
from dpcnn.text.documents import Documents
from dpcnn.text.tokenizer import join_tokens

_PHRASE_TOKENS = 3
_CANDIDATES = 8


class Phrase(NamedTuple):
    text: str
    start: int  # in tokens
    end: int
    effect: float  # how far the label's log-odds fall without it


def explain(model: Classifier, words: list[str], label: int, most: int = 3) -> list[Phrase]:
    """Gradients propose a few phrases, and deleting each in turn ranks them. So time grows only with length."""
    ids = model.vocabulary.lookup(words)
    size = min(_PHRASE_TOKENS, -(-len(ids) // 4))
    with scoring_on(model.device):
        starts = _propose(_saliency(model, ids, label) * (ids > 0), ids > 0, size)

    variants = _pack([ids, *(np.delete(ids, slice(start, start + size)) for start in starts)])
    logits = torch.cat([model.logits(chunk) for chunk in variants.chunks(tokens=model.tokens_per_pass)])
    whole, *without = _log_odds(model, logits, label).tolist()
    phrases = [
        Phrase(join_tokens(words[start : start + size]), start, start + size, whole - odds)
        for start, odds in zip(starts, without, strict=True)
    ]
    return sorted((phrase for phrase in phrases if phrase.effect > 0), key=lambda phrase: -phrase.effect)[:most]


def _pack(texts: list[np.ndarray]) -> Documents:
    filled = [ids if len(ids) else np.zeros(1, np.int32) for ids in texts]
    return Documents(np.concatenate(filled), np.array([len(ids) for ids in filled]))


def _log_odds(model: Classifier, logits: Tensor, label: int) -> Tensor:
    """[texts] Unlike a probability, they still move when the model is sure."""
    own, others = logits[:, label], torch.cat([logits[:, :label], logits[:, label + 1 :]], 1)
    return own if model.multilabel else own - others.logsumexp(1)


def _saliency(model: Classifier, ids: np.ndarray, label: int) -> np.ndarray:
    """[tokens] What each region adds to the log-odds, to first order, over a region of unknown words."""
    network, compute, (word_ids, lengths) = model.network, model.compute, model.to_tensors(_pack([ids]))
    layout = network.lay_out(word_ids, lengths, compute)
    embedded, blank = (network.embed(layout.spread(each), layout, compute) for each in (word_ids, 0 * word_ids))
    with torch.enable_grad():
        logits = network.classify(embedded.requires_grad_(), layout, compute)
        (gradient,) = torch.autograd.grad(_log_odds(model, logits, label), embedded)
    return (gradient * (embedded.detach() - blank)).sum(1)[layout.live[0]].cpu().numpy()


def _propose(saliency: np.ndarray, known: np.ndarray, size: int) -> list[int]:
    """The starts of the most salient phrases that have a known word and do not overlap."""
    window = np.ones(size)
    totals = np.where(np.convolve(known, window, "valid") > 0, np.convolve(saliency, window, "valid"), -np.inf)
    starts: list[int] = []
    while len(starts) < _CANDIDATES and totals.max() > -np.inf:
        starts.append(int(totals.argmax()))
        totals[max(0, starts[-1] - size + 1) : starts[-1] + size] = -np.inf
    return starts
