"""Writes CSV and TSV in which users' text stays text when a spreadsheet opens it."""

import csv
import re
from collections.abc import Callable, Iterable
from typing import Any, TextIO

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[-+]\d+(\.\d+)?")
_PLAIN_ID = re.compile(r"-[\w-]*")  # such as -A17: it has no bracket to call a function, and no bar to start a program


def as_text(cell: str) -> str:
    """The cell, with an apostrophe before it if a spreadsheet would run it as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell


def as_id(cell: str) -> str:
    """The same for a cell that rows are joined on, which is changed only if it could do harm."""
    return cell if _PLAIN_ID.fullmatch(cell) else as_text(cell)


def row_writer(output: TextIO, delimiter: str) -> Callable[[Iterable[Any], Iterable[Any]], object]:
    """A function that writes a row: its ids, and then its other cells."""
    # Text is always quoted, since a spreadsheet set to split at semicolons would otherwise find a formula inside it.
    rows = csv.writer(output, delimiter=delimiter, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)

    def write(ids: Iterable[Any], cells: Iterable[Any]) -> None:
        row = [as_id(cell) if isinstance(cell, str) else cell for cell in ids]
        row += [as_text(cell) if isinstance(cell, str) else cell for cell in cells]
        rows.writerow(row)

    return write
