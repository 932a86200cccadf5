"""Gathers what a model said about the validation or test rows, from all batches and ranks."""

from dataclasses import dataclass

import numpy as np
import torch

from dpcnn.inference.answers import Answers
from dpcnn.inference.scores import Scores


@dataclass
class Evaluation:
    indices: np.ndarray  # [rows] into the corpus, in order
    targets: np.ndarray
    answers: Answers
    scores: Scores
    logits: np.ndarray | None = None  # [rows, labels], kept for validation only


class RowColumns:
    """Named arrays with an entry for each document, filled a batch at a time."""

    def __init__(self) -> None:
        self._batches: list[dict[str, np.ndarray]] = []

    def add(self, indices: np.ndarray, **columns: np.ndarray) -> None:
        self._batches.append({"indices": indices, **columns})

    def gather(self, ranks: int) -> dict[str, np.ndarray]:
        """Every rank's documents, in order and once each. Every rank must call it, and it starts again empty."""
        by_rank = [self._batches] * ranks
        if ranks > 1:
            torch.distributed.all_gather_object(by_rank, self._batches)
        self._batches = []
        batches = [batch for own in by_rank for batch in own]
        joined = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
        first = np.unique(joined["indices"], return_index=True)[1]
        return {name: column[first] for name, column in joined.items()}
