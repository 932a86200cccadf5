"""Estimates what each token of a text adds to a label's log-odds."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import torch

from dpcnn.inference.explain import log_odds_without
from dpcnn.model.compute import scoring_on
from dpcnn.model.network import PackedNetwork
from dpcnn.model.packed.pooling import document_maxima
from dpcnn.text.documents import Documents

if TYPE_CHECKING:
    from dpcnn.inference.classifier import Classifier

_MOST_SPANS = 32
_TOKENS_PER_PASS = 1 << 14


def saliency(model: "Classifier", ids: np.ndarray, label: int) -> np.ndarray:
    """[tokens] A long text is taken a part at a time, which bounds the memory."""
    if not isinstance(model.network, PackedNetwork):
        return _by_deletion(model, ids, label)
    parts = np.split(ids, range(_TOKENS_PER_PASS, len(ids), _TOKENS_PER_PASS))
    with scoring_on(model.device, model.compute):
        return np.concatenate([_by_gradient(model, model.network, part, label) for part in parts])


def _by_gradient(model: "Classifier", network: PackedNetwork, ids: np.ndarray, label: int) -> np.ndarray:
    """What each region adds, to first order, over a region of unknown words."""
    compute = model.compute
    word_ids, lengths = model.to_tensors(Documents(ids, np.array([len(ids)])))
    layout = network.lay_out(word_ids, lengths, compute)
    embedded = network.embed(layout.spread(word_ids), layout, compute)
    blank = network.embed(layout.spread(torch.zeros_like(word_ids)), layout, compute)
    with torch.enable_grad():
        top = network.encode(embedded.requires_grad_(), layout, compute)
        (logits,) = network.classify(document_maxima(top, layout, compute))
        log_odds = logits[label]
        if not model.multilabel:
            log_odds = log_odds - torch.cat([logits[:label], logits[label + 1 :]]).logsumexp(0)
        (gradient,) = torch.autograd.grad(log_odds, embedded)
    return (gradient.float() * (embedded.detach() - blank)).sum(1)[layout.live[0]].cpu().numpy()


def _by_deletion(model: "Classifier", ids: np.ndarray, label: int) -> np.ndarray:
    """For a network whose inside is not known: cuts the text into equal spans, and deletes each."""
    edges = np.linspace(0, len(ids), 1 + min(_MOST_SPANS, len(ids))).astype(int)
    whole, *without = log_odds_without(model, ids, [slice(0, 0), *(slice(*edge) for edge in pairwise(edges))], label)
    return np.repeat((whole - np.array(without)) / np.diff(edges), np.diff(edges))
