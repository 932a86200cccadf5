"""Counts 1-, 2- and 3-grams of word ids, each held as one 64-bit key."""

from typing import Any

import numpy as np

from dpcnn.console import progress
from dpcnn.text.documents import Documents

ORDERS = 3
BASE = 1 << 20  # word ids must be below this
_KEYS_PER_PASS = 1 << 27  # 1 GB of keys to sort


def ngram_keys(ids: Any) -> list[Any]:
    """For n = 1, 2, 3, the key of the n-gram that starts at each position: [tokens - n + 1] int64, numpy or torch.

    A key is the ids as digits after a leading 1, which keeps n-grams of different lengths apart.
    """
    keys = [ids + BASE]
    for later in range(1, ORDERS):
        keys.append(keys[-1][:-1] * BASE + ids[later:])
    return keys


def frequent_ngrams(documents: Documents, limit: int, min_count: int) -> np.ndarray:
    """The sorted keys of the `limit` most frequent n-grams. None holds an unknown word or crosses a document's end.

    Counts are exact. To bound memory, each pass takes only the n-grams whose first word is in one class of ids.
    """
    passes = -(-ORDERS * len(documents.ids) // _KEYS_PER_PASS)
    keys = counts = np.zeros(0, np.int64)
    with progress("Counting n-grams", passes * len(documents.ids), " tokens", unit_scale=True) as bar:
        for remainder in range(passes):
            in_class = np.arange(BASE) % passes == remainder
            in_class[0] = False
            found = []
            for group in documents.groups(np.arange(len(documents)), 1 << 20):
                offsets = documents.offsets[group[0] : group[-1] + 2]
                found += _keys_in_class(documents.ids[offsets[0] : offsets[-1]], offsets[1:] - offsets[0], in_class)
                bar.update(int(offsets[-1] - offsets[0]))
            new_keys, new_counts = _count_repeats(found, min_count)
            keys = np.concatenate([keys, new_keys])
            counts = np.concatenate([counts, new_counts])
            best = np.lexsort((keys, -counts))[:limit]
            keys = keys[best]
            counts = counts[best]
            if len(keys) == limit:
                min_count = int(counts[-1])  # nothing rarer can get in any more
    return np.sort(keys)


def _keys_in_class(ids: np.ndarray, ends: np.ndarray, in_class: np.ndarray) -> list[np.ndarray]:
    ids = np.insert(ids, np.repeat(ends, ORDERS - 1), 0)  # unknown words between documents
    starts = np.flatnonzero(in_class[ids])
    keys = [ids[starts].astype(np.int64) + BASE]
    for later in range(1, ORDERS):
        words = ids[starts + later]
        known = words > 0
        keys.append((keys[-1] * BASE + words)[known])
        starts = starts[known]
    return keys


def _count_repeats(parts: list[np.ndarray], min_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Empties `parts`. Unlike `np.unique`, spends no memory on the many keys that are too rare."""
    keys = np.concatenate(parts)
    parts.clear()
    keys.sort()
    span = max(len(keys) - min_count + 1, 0)
    first = keys[:span] == keys[min_count - 1 :]
    first[1:] &= keys[1:span] != keys[: max(span - 1, 0)]
    starts = np.flatnonzero(first)
    return keys[starts], keys.searchsorted(keys[starts], side="right") - starts
