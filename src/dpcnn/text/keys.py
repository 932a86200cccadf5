"""A 64-bit key for each text, from the spelling of its tokens. It is the same in every corpus and on every machine."""

from collections.abc import Sequence

import numpy as np

from dpcnn.text.documents import Documents
from dpcnn.text.tokenizer import Tokens

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_TOKENS_PER_CHUNK = 1 << 15  # few enough to stay in the processor's cache


def text_keys(words: Sequence[str], documents: Documents) -> np.ndarray:
    """[documents] uint64, equal for equal tokens in the same order. `documents` holds indices into `words`."""
    spelling = np.frombuffer("\n".join([*words, ""]).encode(), np.uint8)  # no token holds a line break
    lengths = np.diff(np.flatnonzero(spelling == ord("\n")), prepend=-1)
    byte_keys = mix(np.arange(1, 257, dtype=np.uint64))
    word_keys = _sequence_keys(byte_keys, Documents(spelling, lengths))
    return _sequence_keys(word_keys, documents)


def keys_of(tokens: Tokens) -> np.ndarray:
    return text_keys(tokens.words, Documents(tokens.indices, tokens.lengths))


def mix(values: np.ndarray) -> np.ndarray:
    """Scrambles uint64 values in place, with SplitMix64's finaliser."""
    values ^= values >> np.uint64(30)
    values *= np.uint64(0xBF58476D1CE4E5B9)
    values ^= values >> np.uint64(27)
    values *= np.uint64(0x94D049BB133111EB)
    values ^= values >> np.uint64(31)
    return values


def _sequence_keys(item_keys: np.ndarray, sequences: Documents) -> np.ndarray:
    """For each sequence, the sum of its items' keys, each mixed with its position."""
    keys = np.zeros(len(sequences), np.uint64)
    for group in sequences.groups(np.arange(len(sequences)), _TOKENS_PER_CHUNK):
        offsets = sequences.offsets[group[0] : group[-1] + 2]
        positions = np.arange(offsets[0], offsets[-1]) - np.repeat(offsets[:-1], sequences.lengths[group])
        values = item_keys.take(sequences.ids[offsets[0] : offsets[-1]])
        values += positions.view(np.uint64) * _GOLDEN_RATIO
        keys[group] = np.add.reduceat(mix(values), offsets[:-1] - offsets[0])
    return keys
