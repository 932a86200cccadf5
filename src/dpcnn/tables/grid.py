"""What every format is read into: rows of cells. Every cell is a string, as it was typed."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

Row = tuple[int, list[str]]  # its number as an editor or spreadsheet shows it, and its cells
SAMPLE_ROWS = 1000  # the rows from which columns are guessed


class Null(str):
    """The empty cell of a null or a NaN. Unlike an empty string, it is never an empty list of labels."""


class Absent(Null):
    """The empty cell of a JSON record that lacks the key."""


@dataclass
class Grid:
    rows: Iterator[Row]  # without blank lines
    names: list[str] | None = None  # set by formats that name their columns themselves
    spellings: list[str] | None = None  # `names` as the file has them, where the format has changed their case
    label_names: dict[int, dict[str, str]] = field(default_factory=dict)  # for a column, the name of each number
    # For formats that can skip columns: all the rows again, with only the given positions filled.
    read_only: Callable[[list[int]], Iterator[Row]] | None = None


def as_cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or value != value:  # pandas writes a missing value as NaN
        return Null()
    if isinstance(value, list):
        return json.dumps([as_cell(item) for item in value], ensure_ascii=False)
    if isinstance(value, bytes):
        return value.decode()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
