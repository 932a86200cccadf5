"""Cuts the validation rows into folds, so that each row can be scored by choices that were made without it."""

from collections.abc import Iterator

import numpy as np

_FOLDS = 5


def each_fold(text_keys: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The positions of a fold's own rows, and of all the others. Copies of a text stay together."""
    folds = np.unique(text_keys, return_inverse=True)[1] % _FOLDS
    for fold in np.unique(folds):
        yield np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
