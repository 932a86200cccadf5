"""What a token is, in patterns that pyarrow's RE2 and Python's `re` both read.

A token is a word with its combining marks, a number such as 12.50, a clitic such as 'll, one character of a script
that is written without spaces, or one punctuation mark or symbol.
"""

import unicodedata
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

# The scripts that are read by character, for each version of the tokeniser. A model keeps its version.
_BY_CHARACTER = {
    1: r"\p{Han}",
    2: r"\p{Han}\p{Hiragana}\p{Katakana}\x{30fc}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}",  # 30fc lengthens a kana's vowel
}
MARK = r"\pM"
SPACE = r"\pZ"
SEPARATOR = "[\x00-\x1f\x7f-\x9f\u200b]"  # read as a space
# Soft hyphens, direction marks, byte order marks and variation selectors. Joiners are spelling, and stay.
INVISIBLE = "[\xad\u200e\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]"
_RESPELT = {"’": "'", "ς": "σ"}  # Σ has two lower cases
# Some releases of pyarrow leave NFKC's characters decomposed. Version 1 follows the one that is installed.
_PYARROW_COMPOSES = pc.utf8_normalize("e\u0301", "NFKC").as_py() == "é"


def token_pattern(letter: str, other: str) -> str:
    """The pattern of one token. `letter` matches what words are made of, less digits; `other` any further token."""
    return rf"(?:{letter}+|\d+(?:[.,]\d+)*)+|'(?:s|t|d|m|ll|re|ve)\b|{other}"


def letter_pattern(version: int) -> str:
    """The `letter` of `token_pattern` for all of Unicode, for RE2."""
    return rf"[^0-9{_BY_CHARACTER[version]}\pP\pS{SPACE}\p{{Cc}}]"


def normal_form(version: int) -> Literal["NFKC", "NFKD"]:
    return "NFKC" if _PYARROW_COMPOSES or version > 1 else "NFKD"


def normalize(strings: pa.Array, version: int) -> pa.Array:
    """The strings in `normal_form`."""
    strings = pc.utf8_normalize(strings, "NFKC")
    if _PYARROW_COMPOSES or normal_form(version) == "NFKD":
        return strings
    return pa.array([unicodedata.normalize("NFC", string) for string in strings.to_pylist()], strings.type)


def lower_case(strings: pa.Array) -> pa.Array:
    """Lowers each character by itself, and gives one spelling to those that have two."""
    strings = pc.utf8_lower(strings)
    for rare, usual in _RESPELT.items():
        strings = pc.replace_substring(strings, rare, usual)
    return strings
