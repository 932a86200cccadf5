"""How to read a user's file. Free of heavy imports, so that settings can be checked at once."""

import io
from dataclasses import dataclass, field
from typing import Any

TAB_NAMES = ("tab", r"\t")


@dataclass(kw_only=True)
class Reading:
    """None means "work it out from the file"."""

    text: Any = None  # a column's name or position from 0, or a list of them to join
    label: Any = None  # one column, or a list of 0/1 columns
    header: bool | None = None
    delimiter: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    multilabel: bool | None = None
    classes: list[str] = field(default_factory=list)  # names for labels that the file gives as numbers
    first_class: int = 0  # the number of the first of `classes`
    escapes: list[str] = field(default_factory=list)  # keys of `escapes.ESCAPES`


def as_list(value: Any) -> list[Any]:
    """For settings that take one value or several."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def is_encoding(name: str) -> bool:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        return False
    return True


def is_delimiter(text: str) -> bool:
    return text in TAB_NAMES or (len(text) == 1 and text not in ' "\r\n')
