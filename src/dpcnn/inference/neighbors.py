"""Searches a corpus for the regions that a tv-embedding puts nearest to a phrase."""

import heapq
from collections.abc import Iterable

import numpy as np
import torch
import torch.nn.functional as F

from dpcnn.console import some
from dpcnn.errors import InputError
from dpcnn.inference.classifier import Classifier
from dpcnn.model.architecture import TvView
from dpcnn.model.compute import scoring_on
from dpcnn.model.packed.layout import Layout
from dpcnn.text.documents import Documents
from dpcnn.text.tokenizer import Tokens, join_tokens

_TOKENS_PER_PASS = 1 << 15


def choose_view(model: Classifier, name: str | None) -> TvView:
    views = {str(view): view for view in model.network.frozen.views}
    if not views:
        raise InputError("This model has no tv-embeddings. Train one with tv=paper.")
    if name is not None and name not in views:
        raise InputError(f"This model has no embedding {name!r}. Set --embedding to one of {some(views)}.")
    return views[name or next(iter(views))]


def nearest_regions(
    model: Classifier, view: TvView, phrase: str, corpus: Iterable[Tokens], count: int
) -> list[tuple[str, float]]:
    """Distinct regions with their cosine similarity, nearest first."""
    asked = model.vocabulary.encode_tokens(next(model.tokenize([phrase])))
    if len(asked.ids) > view.size:
        raise InputError(f"The phrase has {len(asked.ids)} tokens, and a region of {view} holds {view.size}.")
    if not model.network.frozen.tv_ids.cpu().numpy()[asked.ids].any():
        raise InputError("The tv-embedding knows no word of that phrase.")
    query = _embed(model, view, asked)[len(asked.ids) // 2]

    best: dict[str, float] = {}
    for tokens in corpus:
        spelling = Documents(tokens.indices, tokens.lengths)
        ids = model.vocabulary.lookup(tokens.words)
        for chunk in spelling.chunks(tokens=_TOKENS_PER_PASS):
            similarity = _embed(model, view, Documents(ids[chunk.ids], chunk.lengths)) @ query
            floor = min(best.values()) if len(best) == count else -np.inf
            found: dict[str, float] = {}
            for position in np.argsort(-similarity, kind="stable"):
                if len(found) == count or similarity[position] <= floor:
                    break
                region = [tokens.words[index] for index in _region(chunk, position, view.size)]
                found.setdefault(join_tokens(region), float(similarity[position]))
            best = dict(heapq.nlargest(count, (best | found).items(), key=lambda item: item[1]))
    return list(best.items())


def _region(documents: Documents, centre: int, size: int) -> np.ndarray:
    after = documents.offsets.searchsorted(centre, side="right")
    first, end = documents.offsets[after - 1 : after + 1]
    return documents.ids[max(first, centre - size // 2) : min(end, centre + size // 2 + 1)]


@torch.inference_mode()
def _embed(model: Classifier, view: TvView, documents: Documents) -> np.ndarray:
    """[tokens, dimension], each of length 1"""
    ids, lengths = model.to_tensors(documents)
    layout = Layout(lengths, 1, len(ids), static=True)
    with scoring_on(model.device, model.compute):
        (embedded,) = model.network.frozen.tv([view], layout.spread(ids), layout, model.compute)
    return F.normalize(embedded[layout.live[0]]).cpu().numpy()
