"""A dataset as memory-mapped word ids. Its word list covers all its files; a model picks its own words from that."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from dpcnn.storage import read_json
from dpcnn.text.documents import Documents


@dataclass(frozen=True)
class Corpus:
    key: str  # stands for the files' content and the way they were read
    words: list[str]  # by id
    documents: Documents
    labels: list[str]  # a model's outputs
    unseen_labels: list[str]  # only in validation or test files; `targets` numbers them after `labels`
    targets: np.ndarray  # [labelled documents] class numbers, or [labelled documents, labels] flags
    rows: np.ndarray  # [documents] the row of its file that each came from
    train: np.ndarray  # document numbers, as are the next three
    val: np.ndarray
    test: np.ndarray
    unlabeled: np.ndarray
    facts: Any  # what preparation noticed about the files

    @classmethod
    def load(cls, folder: Path) -> "Corpus":
        with np.load(folder / "documents.npz") as saved:
            arrays = dict(saved)
        ids = np.asarray(np.memmap(folder / "ids.int32", np.int32, "r"))
        documents = Documents(ids, arrays.pop("lengths"))
        described = read_json(folder / "corpus.json")
        return cls(
            key=folder.name,
            documents=documents,
            **arrays,
            **described | {"facts": SimpleNamespace(**described["facts"])},
        )

    @property
    def multilabel(self) -> bool:
        return self.targets.ndim == 2

    @cached_property
    def text_keys(self) -> np.ndarray:
        return self.documents.fingerprints()

    @cached_property
    def train_word_counts(self) -> np.ndarray:
        return self.count_words(self.train)

    @cached_property
    def pretraining_word_counts(self) -> np.ndarray:
        """Over the text that frozen inputs may see: the training documents and the unlabelled ones."""
        return self.train_word_counts + self.count_words(self.unlabeled)

    @property
    def train_label_counts(self) -> np.ndarray:
        targets = self.targets[self.train]
        return (targets.sum(0) if self.multilabel else np.bincount(targets, minlength=len(self.labels)))[
            : len(self.labels)
        ]

    def count_words(self, numbers: np.ndarray) -> np.ndarray:
        counts = np.zeros(len(self.words), np.int64)
        for chunk in self.documents.chunks(numbers):
            counts += np.bincount(chunk.ids, minlength=len(counts))
        return counts
