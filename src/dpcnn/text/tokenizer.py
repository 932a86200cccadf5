"""Splits texts into lower-case tokens, the same way for training and prediction. `rules` says what a token is.

Texts are cut at spaces first, so the regular expressions see each distinct piece only once.
"""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpcnn.errors import InputError
from dpcnn.text import rules
from dpcnn.text.short import split_short

VERSION = 2  # part of every cache key and model folder: raise it when any text would be split differently
MAX_TOKENS = 1_000_000
MAX_CHARACTERS = 20_000_000
TOO_LONG = f"is over the limit of {MAX_TOKENS:,} tokens and {MAX_CHARACTERS:,} characters. Split it or shorten it."
EMPTY = ""  # the one token of a text that has none

_SHORT_CHARACTERS = 4000  # up to here, plain Python is faster than pyarrow
_ASCII_TOKEN = rules.token_pattern("[a-z]", r"\S")  # much quicker to compile than Unicode's classes
# One character of Thai, Lao, Myanmar, Khmer, kana or Han, with its marks.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff]\W*")


class BadTextError(InputError):
    """One of several texts cannot be tokenised. A caller that knows where it came from raises it again with `where`."""

    def __init__(self, index: int, fault: str, where: str = "") -> None:
        super().__init__(f"{where or f'Text {index}'} {fault}")
        self.index = index
        self.fault = fault


class Tokens(NamedTuple):
    words: list[str]  # each distinct token once
    indices: np.ndarray  # [tokens] into `words`, all texts end to end
    lengths: np.ndarray  # [texts], each at least 1

    def as_lists(self) -> list[list[str]]:
        tokens = np.array(self.words, dtype=object)[self.indices]
        return [part.tolist() for part in np.split(tokens, self.lengths.cumsum())[:-1]]


def tokenize(texts: Sequence[str], version: int = VERSION) -> Tokens:
    try:
        if sum(map(len, texts)) <= _SHORT_CHARACTERS and (tokens := _tokenize_short(texts, version)):
            return tokens
        return _tokenize_long(texts, version)
    except UnicodeEncodeError as error:
        fault = "holds half of a UTF-16 surrogate pair. Remove it."
        raise BadTextError(list(texts).index(error.object), fault) from None


def join_tokens(tokens: Sequence[str]) -> str:
    """Readable text from tokens: spaces between them, except before a clitic and in scripts that have none."""
    text = ""
    previous = ""
    for token in tokens:
        unspaced = _UNSPACED.fullmatch(token) and _UNSPACED.fullmatch(previous)
        clitic = token.startswith("'") and len(token) > 1
        text += token if unspaced or clitic or not text else f" {token}"
        previous = token
    return text


def _tokenize_short(texts: Sequence[str], version: int) -> Tokens | None:
    words: dict[str, int] = {}
    indices = []
    lengths = []
    for text in texts:
        tokens = split_short(text, version)
        if tokens is None:
            return None
        indices += [words.setdefault(token, len(words)) for token in tokens or [EMPTY]]
        lengths.append(len(tokens) or 1)
    return Tokens(list(words), np.array(indices, np.int32), np.array(lengths, np.int64))


def _tokenize_long(texts: Sequence[str], version: int) -> Tokens:
    _check_limit(np.fromiter(map(len, texts), np.int64), MAX_CHARACTERS)
    pieces = pc.ascii_split_whitespace(pa.array(texts, pa.large_string()))
    distinct = pieces.values.dictionary_encode()
    words, piece_tokens = _split_pieces(distinct.dictionary, version)

    tokens = piece_tokens.take(distinct.indices)
    lengths = np.diff(tokens.offsets.to_numpy()[pieces.offsets.to_numpy()]).astype(np.int64)
    _check_limit(lengths, MAX_TOKENS)
    indices = tokens.values.to_numpy()
    if not lengths.all():
        indices = np.insert(indices, lengths.cumsum()[lengths == 0], len(words))
        words.append(EMPTY)
    return Tokens(words, indices, np.maximum(lengths, 1))


def _check_limit(sizes: np.ndarray, limit: int) -> None:
    if sizes.max() > limit:
        raise BadTextError(int(np.argmax(sizes > limit)), TOO_LONG)


def _split_pieces(pieces: pa.Array, version: int) -> tuple[list[str], pa.ListArray]:
    """The distinct tokens, and for each piece the indices of its own."""
    pieces = pc.ascii_lower(pieces)
    is_ascii = pc.string_is_ascii(pieces)
    has_punctuation = pc.and_not(is_ascii, pc.ascii_is_alnum(pieces))
    rewrites = [
        (has_punctuation, partial(_space_out, token=_ASCII_TOKEN)),
        (pc.invert(is_ascii), partial(_space_out_unicode, version=version)),
    ]
    for chosen, rewrite in rewrites:
        if chosen.true_count:
            pieces = pc.replace_with_mask(pieces, chosen, rewrite(pieces.filter(chosen)))

    parts = pc.utf8_split_whitespace(pieces)
    filled = pc.binary_length(parts.values).to_numpy() > 0
    tokens = parts.values.filter(filled).dictionary_encode()
    offsets = np.concatenate([[0], filled.cumsum()])[parts.offsets.to_numpy()]
    return tokens.dictionary.to_pylist(), pa.ListArray.from_arrays(offsets.astype(np.int32), tokens.indices)


def _space_out(pieces: pa.Array, token: str) -> pa.Array:
    """Puts a space after each token."""
    return pc.replace_substring_regex(pc.replace_substring_regex(pieces, rules.SEPARATOR, " "), token, r"\0 ")


def _space_out_unicode(pieces: pa.Array, version: int) -> pa.Array:
    pieces = rules.normalize(pc.replace_substring_regex(pieces, rules.INVISIBLE, ""), version)
    token = rules.token_pattern(rules.letter_pattern(version), f"[^{rules.SPACE}]{rules.MARK}*")
    return _space_out(rules.lower_case(pieces), token)
