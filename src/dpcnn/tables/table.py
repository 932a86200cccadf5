"""The table inside a grid of cells: its header, its width, and its rows of data."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from dpcnn.console import shorten
from dpcnn.errors import InputError
from dpcnn.tables.columns import Columns
from dpcnn.tables.grid import SAMPLE_ROWS, Grid, Row
from dpcnn.tables.header import UnclearHeaderError, find_header
from dpcnn.tables.names import USUAL_NAMES, plain_name


def has_content(cells: list[str]) -> bool:
    return any(map(str.strip, cells))


class Table:
    def __init__(
        self, path: Path, grid: Grid, expected: Iterable[str | int], has_header: bool | None, option: str
    ) -> None:
        """`expected` are columns that the user or an earlier file has named, which help to find the header."""
        self._path = path
        self._option = option
        sample = list(islice(grid.rows, SAMPLE_ROWS))
        names = grid.names
        filled = [row for row in sample if has_content(row[1])]
        self.header: list[str] | None = None  # if it is a row of the grid
        self.header_row = 0
        self.title_rows = 0
        index = self._find_header(filled, expected, has_header) if filled and names is None else None
        if index is not None:
            self.header_row, names = filled[index]
            self.header = names
            self.title_rows = index
            filled = filled[index + 1 :]
            sample = [row for row in sample if row[0] > self.header_row]
        if not (filled or (names and sample)):
            raise InputError(f"{path} has no rows of data.")
        self.rows: Iterator[Row] = chain(sample, grid.rows)

        cells = [cells for _, cells in filled or sample]
        self._usual_length = Counter(map(len, cells)).most_common(1)[0][0]
        self.width = len(names) if names else self._usual_length
        self.is_sheet = grid.names is None  # a spreadsheet or its export, in which a blank line is a row too
        self.has_spacers = self.width > 1 and self.is_sheet  # whether a row of empty cells is just space
        self.columns = Columns(str(path), option, names, cells, self.width)
        self._last_is_filled = all(row[-1].strip() for row in cells if len(row) == self.width)
        for row in filled:  # a broken row would mislead the choice of columns
            self.check_length(row, needed=0)

    def check_length(self, row: Row, needed: int) -> None:
        """Refuses a row with fewer than `needed` cells, or with too many.

        An extra empty cell is harmless, unless it may be the last column's, pushed along by a stray delimiter.
        """
        number, cells = row
        pushed_along = len(cells) > max(self.width, self._usual_length) and not self._last_is_filled
        if len(cells) < needed or pushed_along or has_content(cells[self.width :]):
            raise InputError(
                f"{self._path}, row {number} has {len(cells)} cells where the table has {self.width}. "
                f"Quote a text that holds the delimiter or a line break, or set {self._option}delimiter."
            )

    def _find_header(self, rows: list[Row], expected: Iterable[str | int], has_header: bool | None) -> int | None:
        known_names = USUAL_NAMES | {plain_name(name) for name in expected if not str(name).isdecimal()}
        try:
            return find_header(rows, known_names, has_header)
        except UnclearHeaderError:
            raise InputError(
                f"{self._path}: cannot tell whether the first row ({shorten(', '.join(rows[0][1]))}) "
                f"names the columns. Add {self._option}header=true or {self._option}header=false"
            ) from None
