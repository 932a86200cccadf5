"""How to read a user's file. Free of heavy imports, so that settings can be checked at once."""

import io
import shlex
from dataclasses import dataclass, field
from typing import Any

TAB_NAMES = ("tab", r"\t")


@dataclass(kw_only=True)
class Reading:
    """The settings for reading a file. None means "work it out from the file"."""

    text: Any = None  # a column's name or position from 0, or a list of them to join
    label: Any = None  # one column, or a list of 0/1 columns or of columns of label names
    header: bool | None = None
    delimiter: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    multilabel: bool | None = None
    label_separator: str | None = None  # between the labels of one cell; by default a comma, semicolon or bar
    no_label: Any = None  # a value that stands for a missing label, or a list of them
    classes: list[str] = field(default_factory=list)  # names for labels that the file gives as numbers
    first_class: int = 0  # the number of the first of `classes`
    escapes: list[str] = field(default_factory=list)  # keys of `escapes.ESCAPES`


def as_list(value: Any) -> list[Any]:
    """A setting that takes one value or several, as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def argument(option: str, setting: str, value: object) -> str:
    """A setting as it is pasted into a shell. `option` is "dataset." for training and "--" for the other commands."""
    name = setting.replace("_", "-") if option == "--" else setting
    return f"{option}{name}={shlex.quote(str(value))}"


def is_encoding(name: str) -> bool:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        return False
    return True


def is_delimiter(text: str) -> bool:
    return text in TAB_NAMES or (len(text) == 1 and text not in ' "\r\n')
