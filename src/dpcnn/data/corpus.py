"""A dataset as memory-mapped word ids. Its word list covers all its files; a model picks its own words from that."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from dpcnn.data.settings import FORMAT_VERSION
from dpcnn.storage import read_json, write_json
from dpcnn.tables.columns import FileColumns
from dpcnn.text.documents import Documents

IDS_FILE = "ids.int32"
_ARRAYS = ("targets", "rows", "text_keys", "train", "val", "test", "unlabeled")
_TOKENS_PER_CHUNK = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Facts:
    """How a corpus was made, and what was noticed about its files."""

    content_key: str  # stands for its tokens, labels and split; unlike a cache key, the same in every release
    labelled_key: str  # equal for corpora that differ only in unlabelled text, the fold or the fraction
    format_version: int = FORMAT_VERSION
    tokenizer_version: int
    keeps_one_off_tokens: bool
    columns: dict[str, FileColumns]  # of each part's first file
    label_names: dict[str, str] = field(default_factory=dict)  # that the files give to numbers
    merged_labels: dict[str, list[str]] = field(default_factory=dict)  # each label's other spellings
    labels_with_stray_spaces: list[str] = field(default_factory=list)
    rows_without_label: dict[str, int] = field(default_factory=dict)  # by part
    copies_of_training_texts: dict[str, int] = field(default_factory=dict)  # rows, in the files of "val" and "test"
    conflicting_texts: int = 0  # training texts whose copies have different labels
    revealing_columns: list[str | int] = field(default_factory=list)  # joined columns that determine the label
    unlabeled_held_out: int = 0


@dataclass(frozen=True)
class Corpus:
    key: str  # stands for the files' content and the way they were read
    words: list[str]  # by id
    documents: Documents
    labels: list[str]  # a model's outputs
    unseen_labels: list[str]  # only in validation or test files; in `targets` they come after `labels`
    # [documents of the labelled files] class indices, or [those, labels] flags. Zeros for a row with no label.
    targets: np.ndarray
    rows: np.ndarray  # [documents] the row of its file that each came from
    text_keys: np.ndarray  # [documents] uint64, equal for equal tokens, in this corpus and in any other
    train: np.ndarray  # document indices, as are the next three
    val: np.ndarray
    test: np.ndarray
    unlabeled: np.ndarray
    facts: Facts

    @classmethod
    def load(cls, folder: Path) -> "Corpus":
        with np.load(folder / "documents.npz") as saved:
            arrays = dict(saved)
        documents = Documents(map_ids(folder), arrays.pop("lengths"))
        described = read_json(folder / "corpus.json")
        facts = described.pop("facts")
        facts["columns"] = {part: FileColumns(**columns) for part, columns in facts["columns"].items()}
        return cls(key=folder.name, documents=documents, facts=Facts(**facts), **arrays, **described)

    def save(self, folder: Path) -> None:
        """Writes all but the ids, which were streamed into the folder."""
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        np.savez(folder / "documents.npz", lengths=self.documents.lengths, **arrays)
        described = {"labels": self.labels, "unseen_labels": self.unseen_labels, "words": self.words}
        write_json(folder / "corpus.json", described | {"facts": asdict(self.facts)}, indent=None)

    @property
    def multilabel(self) -> bool:
        return self.targets.ndim == 2

    @property
    def tokenizer_version(self) -> int:
        return self.facts.tokenizer_version

    @cached_property
    def train_word_counts(self) -> np.ndarray:
        """[words] over the training documents. Zero for a one-off token."""
        return self._count_shared_words(self.train)

    @cached_property
    def pretraining_word_counts(self) -> np.ndarray:
        """The same over the text that frozen inputs may see: the training documents and the unlabelled ones."""
        if not len(self.unlabeled):
            return self.train_word_counts
        return self._count_shared_words(np.concatenate([self.train, self.unlabeled]))

    @property
    def train_label_counts(self) -> np.ndarray:
        return self.count_labels(self.train)

    def count_labels(self, indices: np.ndarray) -> np.ndarray:
        """[labels] how many of these documents have each."""
        targets = self.targets[indices]
        counts = targets.sum(0) if self.multilabel else np.bincount(targets, minlength=len(self.labels))
        return counts[: len(self.labels)]

    def count_words(self, indices: np.ndarray) -> np.ndarray:
        """[words] how often each occurs in these documents, one-off tokens included."""
        counts = np.zeros(len(self.words), np.int64)
        for chunk in self.documents.chunks(indices, _TOKENS_PER_CHUNK):
            counts += np.bincount(chunk.ids, minlength=len(counts))
        return counts

    def _count_shared_words(self, indices: np.ndarray) -> np.ndarray:
        """Word counts, with zero for a token that only one distinct text holds.

        Such a token may be a card number or a password, and a word with no count is written into no model.
        """
        if self.facts.keeps_one_off_tokens:
            return self.count_words(indices)
        counts = np.zeros(len(self.words), np.int64)
        holders = np.zeros(len(self.words), np.uint64)  # the key of a text that holds the word
        is_one_off = np.ones(len(self.words), bool)
        for group in self.documents.groups(indices, _TOKENS_PER_CHUNK):
            chunk = self.documents.take(group)
            in_doubt = np.flatnonzero(is_one_off.take(chunk.ids))
            ids = chunk.ids[in_doubt]
            keys = np.repeat(self.text_keys[group], np.diff(in_doubt.searchsorted(chunk.offsets)))
            is_new = counts.take(ids) == 0
            holders[ids[is_new]] = keys[is_new]
            is_one_off[ids[holders.take(ids) != keys]] = False
            counts += np.bincount(chunk.ids, minlength=len(counts))
        counts[is_one_off] = 0
        return counts


def map_ids(folder: Path) -> np.ndarray:
    return np.asarray(np.memmap(folder / IDS_FILE, np.int32, "r"))
