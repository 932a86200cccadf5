"""Finds a table's header row, below a title if there is one, or finds that it has none."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from statistics import median

from dpcnn.tables.grid import Row
from dpcnn.tables.names import plain_name

_TITLE_ROWS = 20
_NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*\s*")


class UnclearHeaderError(Exception):
    """The first row reads as well as column names as it does as data."""


def find_header(sample: Sequence[Row], known_names: Collection[str], has_header: bool | None) -> int | None:
    """The header's index in `sample`. Rows above it are a title."""
    if has_header is False:
        return None
    rows = [[cell.strip() for cell in cells] for _, cells in sample]
    filled = [sum(map(bool, cells)) for cells in rows]

    def names_recognised(index: int) -> int:
        # A class may be called "review" too, but then it comes again in its column.
        count = sum(
            plain_name(cell) in known_names and cell not in _column(rows, index, position)
            for position, cell in enumerate(rows[index])
        )
        return count if count > 1 or max(filled[:index], default=0) < filled[index] else 0

    best = max(range(min(_TITLE_ROWS, len(rows))), key=lambda index: (names_recognised(index), -index))
    if names_recognised(best):
        return best
    is_wide = Counter(filled).most_common(1)[0][0] > 1
    first = next(index for index, count in enumerate(filled) if count > 1 or not is_wide)
    return first if has_header or _reads_as_names(rows, first) else None


def _column(rows: list[list[str]], below: int, position: int) -> list[str]:
    """The filled cells under row `below`, leaving out copies of that row."""
    later = (cells for cells in rows[below + 1 :] if cells != rows[below] and position < len(cells))
    return [cells[position] for cells in later if cells[position]]


def _reads_as_names(rows: list[list[str]], index: int) -> bool:
    columns = [(cell, _column(rows, index, position)) for position, cell in enumerate(rows[index]) if cell]
    if [cell for cell, _ in columns] == [str(number) for number in range(max(len(columns), 2))]:
        return True  # pandas numbers unnamed columns
    if any(cell in column or _NUMBER.fullmatch(cell) for cell, column in columns):
        return False
    if any(column and all(map(_NUMBER.fullmatch, column)) for _, column in columns):
        return True
    if any(len(cell.split()) > 4 or len(cell) > 40 or cell[-1] in ".!。！" for cell, _ in columns):
        return False
    # Short cells over long texts, and the only label that occurs just once, are names.
    over_texts = any(column and median(map(len, column)) > 1.5 * len(cell) + 4 for cell, column in columns)
    over_labels = any(min(Counter(column).values()) > 1 for _, column in columns if column)
    if over_texts and over_labels:
        return True
    raise UnclearHeaderError
