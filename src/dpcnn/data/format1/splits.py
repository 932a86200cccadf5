"""Format 1's split, which shuffled rows."""

import numpy as np

from dpcnn.errors import InputError

_MOST_HELD_OUT = 10_000


def hold_out(targets: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Sorted row indices for training and for validation: a tenth, at most 10,000 and at least one.

    Each class gives its share and keeps at least one row. A multi-label row counts as its rarest label.
    """
    strata = targets
    if targets.ndim == 2:
        rarest_first = targets[:, targets.sum(0).argsort(kind="stable")]
        strata = np.where(targets.any(1), rarest_first.argmax(1) + 1, 0)
    sizes = np.bincount(strata)
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    rows = shuffled[strata[shuffled].argsort(kind="stable")]  # class by class
    size = sizes[strata[rows]]
    rank = np.arange(len(rows)) - (sizes.cumsum() - sizes)[strata[rows]]

    spare = rank < size - 1
    if not spare.any():
        raise InputError("No label has two rows, so none can be held out. Check dataset.label, or give dataset.val.")
    by_share = rows[spare][((rank + 0.5) / size)[spare].argsort(kind="stable")]
    held = np.zeros(len(rows), bool)
    held[by_share[: max(1, min(_MOST_HELD_OUT, len(rows) // 10))]] = True
    return np.flatnonzero(~held), np.flatnonzero(held)
