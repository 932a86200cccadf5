"""Splits rows by a hash of their text, so that copies stay together and new rows move almost none."""

from dataclasses import dataclass

import numpy as np

from dpcnn.storage import digest
from dpcnn.text.keys import mix

_SHARE = 0.1
_MOST_HELD_OUT = 10_000


@dataclass
class _Texts:
    """The distinct texts of some rows. Each is known by its rank in the order of the hashes."""

    of_row: np.ndarray  # [rows]
    copies: np.ndarray  # [texts]
    classes: np.ndarray  # [texts] the rank of each one's rarest label
    pairs: tuple[np.ndarray, np.ndarray]  # each text and label that go together, sorted by text

    @classmethod
    def of(cls, targets: np.ndarray, text_keys: np.ndarray, seed: object) -> "_Texts":
        salt = np.uint64(int(digest(seed)[:16], 16))
        _, of_row, copies = np.unique(mix(text_keys ^ salt), return_inverse=True, return_counts=True)
        rows, labels = np.nonzero(targets) if targets.ndim == 2 else (np.arange(len(targets)), targets)
        width = int(labels.max(initial=0)) + 1
        texts, labels = np.divmod(distinct(of_row[rows] * width + labels), width)
        return cls(of_row, copies, _rarest_labels(texts, labels, len(copies)), (texts, labels))

    def places_by_class(self) -> np.ndarray:
        """[texts] each one's place when they are sorted by class."""
        return self.classes.argsort(kind="stable").argsort()


def hold_out(targets: np.ndarray, text_keys: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Sorted row indices for training and for validation: about a tenth, and at most about 10,000.

    Each class gives its share, and one with two distinct texts is in both parts. If there is none, nothing is held out.
    """
    texts = _Texts.of(targets, text_keys, seed)
    count = len(texts.copies)
    wanted = min(int(count * _SHARE), _MOST_HELD_OUT * count // len(targets))
    is_held = _take_shares(texts.classes, texts.copies, wanted)
    _put_each_label_in_both(is_held, *texts.pairs)
    return np.flatnonzero(~is_held[texts.of_row]), np.flatnonzero(is_held[texts.of_row])


def assign_folds(targets: np.ndarray, text_keys: np.ndarray, seed: int, folds: int) -> np.ndarray:
    """[rows] each one's fold. A class's texts are dealt out in turn."""
    texts = _Texts.of(targets, text_keys, seed)
    return (texts.places_by_class() % folds)[texts.of_row]


def take_fraction(targets: np.ndarray, text_keys: np.ndarray, seed: int, fraction: float) -> np.ndarray:
    """Sorted row indices: that share of each class's texts, and at least one. A larger share includes a smaller."""
    texts = _Texts.of(targets, text_keys, ["fraction", seed])
    sizes = np.bincount(texts.classes)
    place_in_class = texts.places_by_class() - (sizes.cumsum() - sizes)[texts.classes]
    is_kept = place_in_class < np.maximum(1, np.round(fraction * sizes))[texts.classes]
    return np.flatnonzero(is_kept[texts.of_row])


def distinct(values: np.ndarray) -> np.ndarray:
    """The sorted distinct values. `np.unique` hashes them, which is many times slower when most differ."""
    values = np.sort(values)
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])


def _rarest_labels(texts: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """[texts] the rank of each one's rarest label, from the pairs of `texts` and `labels`. No label ranks last."""
    ranks = np.bincount(labels, minlength=1).argsort(kind="stable").argsort()
    classes = np.full(count, len(ranks))
    np.minimum.at(classes, texts, ranks[labels])
    return classes


def _take_shares(classes: np.ndarray, copies: np.ndarray, wanted: int) -> np.ndarray:
    """[texts] whether each is held out: one of each class that can spare it, then more by the classes' sizes."""
    sizes = np.bincount(classes)
    # A text with more copies than its class's whole share would swamp validation, so it comes last.
    swamps = copies > np.ceil(_SHARE * np.bincount(classes, copies))[classes]
    order = np.argsort(2 * classes + swamps, kind="stable")
    size = sizes[classes[order]]
    rank = np.arange(len(order)) - (sizes.cumsum() - sizes)[classes[order]]

    spare = rank < size - 1
    turn = np.where(rank == 0, 0, (rank + 0.5) / size)[spare]
    is_held = np.zeros(len(classes), bool)
    is_held[order[spare][turn.argsort(kind="stable")[: max(wanted, int((sizes > 1).sum()))]]] = True
    return is_held


def _put_each_label_in_both(is_held: np.ndarray, texts: np.ndarray, labels: np.ndarray) -> None:
    """Moves a text for each label that one part lacks, as happens when all its texts have a rarer label too."""
    totals = np.bincount(labels)
    held = np.bincount(labels[is_held[texts]], minlength=len(totals))

    def labels_of(text: int) -> np.ndarray:
        return labels[texts.searchsorted(text) : texts.searchsorted(text + 1)]

    for label in np.flatnonzero((totals > 0) & (held == totals)):
        if held[label] == totals[label]:
            text = texts[labels == label][-1]
            is_held[text] = False
            held[labels_of(text)] -= 1
    for label in np.flatnonzero((totals > 1) & (held == 0)):
        for text in texts[labels == label]:
            own = labels_of(text)
            if held[label] == 0 and (totals[own] - held[own] > 1).all():
                is_held[text] = True
                held[own] += 1
