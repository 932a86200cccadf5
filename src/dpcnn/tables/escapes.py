"""Undoes the escapes that the benchmarks' CSV files leave in their text."""

import html
import re
from collections.abc import Callable

_BACKSLASHED = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\[nrt"\\]')
_BREAK_TAG = re.compile(r"<br\s*/?>", re.IGNORECASE)
_ENTITY_WITHOUT_AMPERSAND = re.compile(r" ?(?<!&)(#\d{2,4}|\bquot|\bamp|\bnbsp|\bhellip);")


def _undo_backslash(match: re.Match[str]) -> str:
    escape = match[0]
    if escape[1] == "u":  # UTF-16 units, so an emoji takes two
        return bytes.fromhex(escape.replace("\\u", "")).decode("utf-16-be", "replace")
    return {"n": "\n", "r": "\r", "t": "\t"}.get(escape[1], escape[1])


def _undo_ag(text: str) -> str:
    # Here a backslash is a line break even before an n: "social\network".
    text = text.replace("\\$", "$").replace("\\", " ")
    return html.unescape(_ENTITY_WITHOUT_AMPERSAND.sub(r"&\1;", text)) if ";" in text else text


ESCAPES: dict[str, Callable[[str], str]] = {
    "ag": _undo_ag,
    "newline": lambda text: text.replace("\\n", "\n"),
    "backslash": lambda text: _BACKSLASHED.sub(_undo_backslash, text),
    "br": lambda text: _BREAK_TAG.sub("\n", text),
}
