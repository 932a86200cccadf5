"""Distils a Hugging Face encoder into a static table with one vector a word."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from dpcnn.console import progress
from dpcnn.pretrained.encoders import load_encoder
from dpcnn.text.tokenizer import tokenize

_WORDS_PER_PASS = 512
_MOST_PIECES = 32


def distil(
    name: str, wanted: Sequence[str], max_words: int, dimension: int | None, device: torch.device, version: int
) -> tuple[list[str], np.ndarray]:
    """Vectors of length 1 for `wanted` and then for the encoder's own whole words, up to `max_words` in all."""
    splitter, encoder = load_encoder(name, "vectors.model")
    words = list(dict.fromkeys([*wanted, *_whole_words(splitter, version)]))[:max_words]
    vectors = _encode(splitter, encoder.eval().to(device), words)

    # Principal components of the task's own words, where there are enough to tell them.
    dimension = min(dimension or vectors.shape[1], vectors.shape[1])
    basis = vectors[: len(wanted)] if len(wanted) > 4 * dimension else vectors
    mean = basis.mean(0)
    components = torch.linalg.eigh((basis - mean).T @ (basis - mean)).eigenvectors[:, -dimension:]
    return words, torch.nn.functional.normalize((vectors - mean) @ components).numpy()


def _whole_words(splitter: Any, version: int) -> list[str]:
    """The encoder's pieces that are one word to this version of our tokeniser, and one piece to the encoder's."""
    pieces = splitter.batch_decode([[number] for number in range(len(splitter))], skip_special_tokens=True)
    spellings = tokenize(pieces, version).as_lists()
    words = list(dict.fromkeys(tokens[0] for tokens in spellings if len(tokens) == 1 and tokens[0]))
    encoded = splitter(words, add_special_tokens=False)["input_ids"]
    return [word for word, ids in zip(words, encoded, strict=True) if len(ids) == 1]


@torch.inference_mode()
def _encode(splitter: Any, encoder: Any, words: list[str]) -> torch.Tensor:
    """[words, width] The mean output of each word's pieces, passed alone. Words of equal length go together."""
    pieces = splitter(words, truncation=True, max_length=_MOST_PIECES)["input_ids"]
    lengths = torch.tensor([len(ids) for ids in pieces])
    vectors = torch.zeros(len(words), encoder.config.hidden_size)
    with progress("Encoding words", len(words), " words") as bar:
        for length in lengths[lengths > 0].unique():
            for group in (lengths == length).nonzero()[:, 0].split(_WORDS_PER_PASS):
                ids = torch.tensor([pieces[number] for number in group.tolist()], device=encoder.device)
                vectors[group] = encoder(input_ids=ids).last_hidden_state.mean(1).float().cpu()
                bar.update(len(group))
    return vectors
