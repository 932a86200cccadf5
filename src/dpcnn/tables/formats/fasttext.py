"""fastText's format: a line holds a text, and its labels marked with `__label__`."""

import csv
import re
from collections.abc import Iterator

from dpcnn.tables.formats.delimited import find_delimiter
from dpcnn.tables.grid import as_cell

PREFIX = "__label__"
_LABEL_AND_DELIMITER = rf"{PREFIX}(?P<label>[^\t,;]*)(?P<delimiter>[,;])"
_FIRST_CELL = re.compile(rf"{_LABEL_AND_DELIMITER}(?!\s|{PREFIX})")
_FIRST_CELL_BEFORE_A_SPACE = re.compile(rf"{_LABEL_AND_DELIMITER}\s")


def is_fasttext(sample: str, suffix: str) -> bool:
    """Whether these are fastText's lines. A table whose label cells have the prefix is read as a table."""
    if delimiter_after_label(sample):
        return False
    lines = _whole_lines(sample)
    if not lines or not _has_label(lines[0]):  # the first text may have no label
        return any(line.startswith(PREFIX) for line in lines) and suffix != ".csv" and not find_delimiter(sample, None)
    if suffix not in (".csv", ".tsv") or "\t" in lines[0]:
        return True
    return not any(_is_table(lines, delimiter) for delimiter in ",;")


def delimiter_after_label(sample: str) -> str | None:
    """That of a table whose first column has the prefix. After a space, one line's comma may be its text's."""
    lines = [line for line in _whole_lines(sample) if line.startswith(PREFIX)]
    cells = [_FIRST_CELL.match(line) for line in lines]
    if not cells or not cells[0]:
        return _delimiter_after_repeated_phrases(lines)
    is_table = " " not in cells[0]["label"] or (len(cells) > 1 and all(cells))
    return cells[0]["delimiter"] if is_table else None


def rows(sample: str, lines: Iterator[str]) -> Iterator[list[str]]:
    """The label cell and the text of each line. Where labelled lines have a tab, a label may hold spaces."""
    has_tabs = all("\t" in line.strip() for line in _whole_lines(sample) if _has_label(line))
    for line in lines:
        parts = line.split("\t") if has_tabs and "\t" in line.strip() else line.split()
        labels = [label for part in parts if part.lstrip().startswith(PREFIX) for label in prefixed_labels(part)]
        text = " ".join(part for part in parts if not part.lstrip().startswith(PREFIX))
        yield [as_cell(labels) if len(labels) > 1 else "".join(labels), " ".join(text.split())]


def prefixed_labels(cell: str) -> list[str]:
    """`__label__a, __label__b` → a and b"""
    labels = (part.strip().rstrip(",;").strip() for part in cell.split(PREFIX))
    return [label for label in labels if label]


def _delimiter_after_repeated_phrases(lines: list[str]) -> str | None:
    """`__label__red wine, text` reads both ways. But labels recur, and the first phrases of texts seldom do."""
    cells = [cell for line in lines if (cell := _FIRST_CELL_BEFORE_A_SPACE.match(line))]
    phrases = [cell["label"] for cell in cells if " " in cell["label"].strip() and PREFIX not in cell["label"]]
    is_table = phrases and len(cells) == len(lines) and 2 * len(set(phrases)) <= len(phrases)
    return cells[0]["delimiter"] if is_table else None


def _whole_lines(sample: str) -> list[str]:
    """The first lines that are not blank, without one that the sample's end may have cut."""
    *whole, last = re.split(r"[\r\n]", sample)
    return [line for line in whole if line.strip()][:200] or ([last] if last.strip() else [])


def _has_label(line: str) -> bool:
    return any(word.startswith(PREFIX) for word in line.split())


def _is_table(lines: list[str], delimiter: str) -> bool:
    widths = {len(row) for row in csv.reader((line[:10_000] for line in lines), delimiter=delimiter)}
    return len(widths) == 1 and widths != {1}
