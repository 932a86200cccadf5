"""Excel workbooks: finds the sheet that holds the table, and reads its cells as they were typed."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from dpcnn.console import some
from dpcnn.errors import InputError
from dpcnn.tables.grid import as_cell
from dpcnn.tables.settings import argument

Values = Iterable[Iterable[Any]]  # row by row


def sheet_rows(
    path: Path, file: BinaryIO, name: str | None, option: str, values_of: Callable[[Any, BinaryIO], Values]
) -> Iterator[list[str]]:
    try:
        sheets = _sheets(file, formulas=False)
    except ModuleNotFoundError:
        raise InputError(f"{path} is a workbook, which needs openpyxl. Run: pip install openpyxl") from None
    widths = {title: _widest_row(sheet) for title, sheet in sheets.items() if sheet.sheet_state == "visible"}
    # A sheet of one column beside a table holds notes.
    tables = [title for title in widths if widths[title] > 1] or [title for title in widths if widths[title]]
    likeliest = (tables or list(sheets))[0]
    if name is None and len(tables) <= 1:
        name = likeliest
    if name not in sheets:
        raise InputError(f"{path} has the sheets {some(sheets)}. Choose one: {argument(option, 'sheet', likeliest)}")
    width = 0
    for row in values_of(sheets[name], file):
        cells = ["" if value is None else as_cell(value) for value in row]
        used = max((position + 1 for position, cell in enumerate(cells) if cell), default=0)
        width = max(width, used)  # a sheet may or may not store the empty cells at a row's end
        yield cells[:used] + [""] * (width - used) if used else []


def typed_values(sheet: Any, file: BinaryIO) -> Values:
    """A sheet's values. A text that starts with = is stored as a formula without a result, and is read from there."""
    formulas = enumerate(_formulas(file, sheet.title))  # read only as far as needed, since it doubles the time
    for index, row in enumerate(sheet.rows):
        values = [cell.value for cell in row]
        failed = [position for position, cell in enumerate(row) if _may_lack_a_result(cell)]
        if failed:
            typed = next(typed for own_index, typed in formulas if own_index == index)
            for position in failed:
                values[position] = typed[position] if isinstance(typed[position], str) else None
        yield [_unescaped(value) if isinstance(value, str) and "_x" in value else value for value in values]


def _sheets(file: BinaryIO, formulas: bool) -> dict[str, Any]:
    from openpyxl import load_workbook

    sheets = {sheet.title: sheet for sheet in load_workbook(file, read_only=True, data_only=not formulas).worksheets}
    for sheet in sheets.values():
        sheet.reset_dimensions()  # some programs record a wrong size, which would hide rows
    return sheets


def _formulas(file: BinaryIO, title: str) -> Iterator[Any]:
    yield from _sheets(file, formulas=True)[title].values


def _may_lack_a_result(cell: Any) -> bool:
    is_stored = hasattr(cell, "row")
    return cell.value == "#NAME?" or (is_stored and cell.value is None and cell.data_type == "n")


def _unescaped(text: str) -> str:
    """Undoes escapes such as `_x000D_`. They are UTF-16 units, so an emoji takes two."""
    from openpyxl.utils.escape import unescape

    return unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _widest_row(sheet: Any) -> int:
    return max((sum(cell is not None for cell in row) for row in islice(sheet.values, 100)), default=0)
