"""Holds out validation rows by a hash of their text, so that copies stay together and new rows move almost none."""

import numpy as np

from dpcnn.storage import digest
from dpcnn.text.keys import mix

_SHARE = 0.1
_MOST_HELD_OUT = 10_000


def hold_out(targets: np.ndarray, text_keys: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Sorted row indices for training and for validation: about a tenth, and at most about 10,000.

    Each class gives its share, and one with two distinct texts is in both parts. If there is none, nothing is held out.
    """
    salt = np.uint64(int(digest(seed)[:16], 16))
    # From here on, a text is known by its rank in the order of the hashes.
    _, text_of_row, copies = np.unique(mix(text_keys ^ salt), return_inverse=True, return_counts=True)
    rows, labels = np.nonzero(targets) if targets.ndim == 2 else (np.arange(len(targets)), targets)
    width = int(labels.max(initial=0)) + 1
    texts, labels = np.divmod(distinct(text_of_row[rows] * width + labels), width)

    wanted = min(int(len(copies) * _SHARE), _MOST_HELD_OUT * len(copies) // len(targets))
    is_held = _take_shares(_rarest_labels(texts, labels, len(copies)), copies, wanted)
    _put_each_label_in_both(is_held, texts, labels)
    return np.flatnonzero(~is_held[text_of_row]), np.flatnonzero(is_held[text_of_row])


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
