"""Splits a short text in plain Python, since calling pyarrow costs more than the work itself.

Python's `re` has no Unicode classes. So it runs on the text's shape, in which each character beyond ASCII is replaced
by a stand-in for its class. pyarrow says what those classes are, once for each block of Unicode that is met.
"""

import re
import unicodedata
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpcnn.text import rules

_LETTER, _LETTER_MARK, _OTHER_MARK, _OTHER, _TOO_NEW = "\x80\x81\x82\x83\x84"
_TOKEN = re.compile(
    rules.token_pattern(f"[a-z{_LETTER}{_LETTER_MARK}]", rf"[^\x00-\x20\x7f][{_LETTER_MARK}{_OTHER_MARK}]*"), re.ASCII
)
_INVISIBLE = re.compile(rules.INVISIBLE)
_BLOCK = 1024


def split_short(text: str, version: int) -> list[str] | None:
    """The text's tokens, or None if it holds a character that this Python is too old to normalise."""
    if text.isascii():
        return _TOKEN.findall(text.lower())
    text = text.encode().lower().decode()  # ASCII letters are lowered first, as in `tokenizer`
    text = unicodedata.normalize(rules.normal_form(version), _INVISIBLE.sub("", text))
    text = text.translate(_lower_cases())
    shape = text.translate(_shapes(version))
    if _TOO_NEW in shape:
        return None
    return [text[match.start() : match.end()] for match in _TOKEN.finditer(shape)]


class _Table(dict[int, str]):
    """A table for `str.translate` that fills itself, a block of code points at a time."""

    def __missing__(self, code: int) -> str:
        first = code - code % _BLOCK
        codes = range(first, first + _BLOCK)
        self.update(zip(codes, self.translate(list(map(chr, codes))), strict=True))
        return self[code]

    def translate(self, characters: list[str]) -> list[str]:
        raise NotImplementedError


class _LowerCases(_Table):
    def translate(self, characters: list[str]) -> list[str]:
        return rules.lower_case(pa.array(characters)).to_pylist()


class _Shapes(_Table):
    def __init__(self, version: int) -> None:
        self.version = version

    def translate(self, characters: list[str]) -> list[str]:
        array = pa.array(characters)

        def matches(pattern: str) -> np.ndarray:
            return pc.match_substring_regex(array, pattern).to_numpy(zero_copy_only=False)

        is_letter = matches(rules.letter_pattern(self.version))
        is_mark = matches(rules.MARK)
        is_space = matches(f"{rules.SPACE}|{rules.SEPARATOR}")
        is_too_new = np.array([unicodedata.category(character) == "Cn" for character in characters])
        shapes = np.select(
            [is_too_new, is_space, is_letter & is_mark, is_letter, is_mark],
            [_TOO_NEW, " ", _LETTER_MARK, _LETTER, _OTHER_MARK],
            _OTHER,
        )
        return [own if own.isascii() else shape for own, shape in zip(characters, shapes.tolist(), strict=True)]


_lower_cases = cache(_LowerCases)
_shapes = cache(_Shapes)
