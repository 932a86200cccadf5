"""Estimates what each token of a text adds to a label's log-odds."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import torch

from dpcnn.inference.explain import log_odds, log_odds_without
from dpcnn.model.compute import scoring_on
from dpcnn.model.linear import LinearPart
from dpcnn.model.network import PackedNetwork
from dpcnn.model.packed.pooling import document_maxima
from dpcnn.text.documents import Documents
from dpcnn.text.tokenizer import Tokens

if TYPE_CHECKING:
    from dpcnn.inference.classifier import Classifier

_MOST_SPANS = 32
_TOKENS_PER_PASS = 1 << 14


def saliency(model: "Classifier", text: Tokens, label: int) -> np.ndarray:
    """[tokens] A long text is taken a part at a time, which bounds the memory."""
    if not isinstance(model.network, PackedNetwork):
        return _by_deletion(model, text, label)
    ids = model.vocabulary.lookup(text.words)[text.indices]
    parts = np.split(ids, range(_TOKENS_PER_PASS, len(ids), _TOKENS_PER_PASS))
    with scoring_on(model.device, model.compute):
        own = np.concatenate([_by_gradient(model, model.network, part, label) for part in parts])
    blend = model.model.blend
    if blend is None or blend.linear is None:
        return own
    return float(blend.scale) * own + _by_margin(model, blend.linear, text, label)


def _by_margin(model: "Classifier", linear: LinearPart, text: Tokens, label: int) -> np.ndarray:
    """The linear part's view of each word alone, scaled as a word is in a text of this many."""
    alone = Tokens(text.words, np.arange(len(text.words), dtype=np.int32), np.ones(len(text.words), np.int64))
    parts = []
    for documents, characters in model.passes(alone):
        margins = linear(*model.to_tensors(documents), torch.from_numpy(characters).to(model.device))
        parts.append(log_odds(margins.cpu().numpy(), label, model.multilabel))
    odds = np.concatenate(parts)
    return (odds - odds[0])[text.indices] / np.sqrt(len(text.words))  # word 0 is the empty one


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
        odds = logits[label]
        if not model.multilabel:
            odds = odds - torch.cat([logits[:label], logits[label + 1 :]]).logsumexp(0)
        (gradient,) = torch.autograd.grad(odds, embedded)
    return (gradient.float() * (embedded.detach() - blank)).sum(1)[layout.live[0]].cpu().numpy()


def _by_deletion(model: "Classifier", text: Tokens, label: int) -> np.ndarray:
    """For a network whose inside is not known: cuts the text into equal spans, and deletes each."""
    edges = np.linspace(0, len(text.indices), 1 + min(_MOST_SPANS, len(text.indices))).astype(int)
    whole, *without = log_odds_without(model, text, [slice(0, 0), *(slice(*edge) for edge in pairwise(edges))], label)
    return np.repeat((whole - np.array(without)) / np.diff(edges), np.diff(edges))
