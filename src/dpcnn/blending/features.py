"""The linear part's features of the training texts, as a sparse matrix. `model/linear.py` describes them.

Only features that two different texts share are kept, and of those the commonest that fit the table's size.
"""

from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy import sparse

from dpcnn.text.characters import character_keys
from dpcnn.text.documents import Documents
from dpcnn.text.ngrams import BASE, ngram_keys
from dpcnn.text.vocabulary import Vocabulary

_MOST_CELLS = 24_000_000  # of the whole table, which is then about 100 MB
_MOST_FEATURES = 1_000_000  # of each kind
_MOST_CHARACTER_ENTRIES = 20_000_000


@dataclass
class Features:
    matrix: sparse.csr_matrix  # [texts, features]: word n-grams, then character n-grams
    keys: np.ndarray  # [features]
    idf: np.ndarray  # [features]
    spellings: sparse.csr_matrix  # [word ids with a row of their own, features] 1 for each of its character n-grams


def extract_features(
    documents: Documents, words: list[str], vocabulary: Vocabulary, is_first: np.ndarray, labels: int
) -> Features:
    """`documents` hold indices into `words`. `is_first` marks one copy of each text."""
    rows = _MOST_CELLS // (labels + 1)
    most = min(_MOST_FEATURES, rows // 3)
    owner = np.repeat(np.arange(len(documents), dtype=np.int32), documents.lengths)

    ids = vocabulary.lookup(words)[documents.ids].astype(np.int64)
    ngrams, keys = _word_ngrams(ids * (ids < BASE), owner, is_first)
    ngrams, keys, idf = _commonest(ngrams, keys, is_first, most)
    ngrams = _scaled_to_length_1(ngrams @ sparse.diags(idf), ngrams @ idf**2)

    has_word, used = _incidence(owner, documents.ids, len(documents))
    spellings, spelling_keys = _spellings([words[index] for index in used])
    if has_word.getnnz(0) @ spellings.getnnz(1) > _MOST_CHARACTER_ENTRIES:  # so much text that words suffice
        spellings = spellings[:, :0]
        spelling_keys = spelling_keys[:0]
    characters, kept, character_idf = _commonest(has_word @ spellings, np.arange(len(spelling_keys)), is_first, most)
    squared_lengths = has_word @ (spellings[:, kept] @ character_idf**2)
    characters = _scaled_to_length_1(characters @ sparse.diags(character_idf), squared_lengths)

    known = vocabulary.words[: max(1, min(rows // 3, BASE)) if len(kept) else 1]
    known_spellings = _spellings(known, spelling_keys[kept])[0]
    return Features(
        sparse.hstack([ngrams, characters], format="csr", dtype=np.float64),  # as liblinear takes it
        np.concatenate([keys, spelling_keys[kept]]),
        np.concatenate([idf, character_idf]),
        sparse.hstack([sparse.csr_matrix((len(known), len(keys)), dtype=np.float32), known_spellings], format="csr"),
    )


def _incidence(owner: np.ndarray, keys: np.ndarray, rows: int) -> tuple[sparse.csc_matrix, np.ndarray]:
    """[rows, distinct keys] 1 where a row has a key, and those keys in order."""
    distinct, columns = np.unique(keys, return_inverse=True)
    matrix = sparse.csc_matrix((np.ones(len(keys), np.float32), (owner, columns)), (rows, len(distinct)))
    matrix.data[:] = 1
    return matrix, distinct


def _word_ngrams(ids: np.ndarray, owner: np.ndarray, is_first: np.ndarray) -> tuple[sparse.csc_matrix, np.ndarray]:
    """The n-grams of known words that lie within one text, and that two texts have."""
    matrices = []
    all_keys = []
    is_whole = np.ones(len(ids), bool)
    for extra, keys in enumerate(ngram_keys(ids)):
        is_whole = is_whole[: len(keys)] & (ids[extra:] > 0) & (owner[extra:] == owner[: len(keys)])
        matrix, distinct = _incidence(owner[: len(keys)][is_whole], keys[is_whole], len(is_first))
        matrix, distinct, _ = _commonest(matrix, distinct, is_first, _MOST_FEATURES)
        matrices.append(matrix)
        all_keys.append(distinct)
    return sparse.hstack(matrices, format="csc"), np.concatenate(all_keys)


def _spellings(words: list[str], keys: np.ndarray | None = None) -> tuple[sparse.csr_matrix, np.ndarray]:
    """[words, keys] 1 for each of a word's character n-grams, and the sorted keys: those given, or else all."""
    spelt = list(map(character_keys, words))
    own_keys = np.fromiter(chain.from_iterable(spelt), np.int64)
    owner = np.repeat(np.arange(len(words)), list(map(len, spelt)))
    keys = np.unique(own_keys) if keys is None else keys
    is_kept = np.isin(own_keys, keys)
    entries = (np.ones(is_kept.sum(), np.float32), (owner[is_kept], keys.searchsorted(own_keys[is_kept])))
    return sparse.csr_matrix(entries, (len(words), len(keys))), keys


def _commonest(
    matrix: sparse.spmatrix, keys: np.ndarray, is_first: np.ndarray, most: int
) -> tuple[sparse.csc_matrix, np.ndarray, np.ndarray]:
    """The columns that are kept, with their keys and their idf."""
    matrix = matrix.tocsc()
    texts = matrix.sign().T @ is_first.astype(np.float32)
    kept = np.sort(np.argsort(-texts, kind="stable")[: min(most, int((texts >= 2).sum()))])
    idf = 1 + np.log((1 + is_first.sum()) / (1 + texts[kept]))
    return matrix[:, kept], keys[kept], idf.astype(np.float32)


def _scaled_to_length_1(matrix: sparse.spmatrix, squared_lengths: np.ndarray) -> sparse.csr_matrix:
    return (sparse.diags(1 / np.sqrt(np.maximum(squared_lengths, 1e-6))) @ matrix).tocsr()
