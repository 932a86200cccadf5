"""The one reader behind training, evaluation and prediction: a file in, batches of texts and label cells out."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path

from dpcnn.console import progress, shorten, some
from dpcnn.errors import InputError
from dpcnn.tables import guess
from dpcnn.tables.columns import FLAGS, FileColumns
from dpcnn.tables.formats.opener import Opener
from dpcnn.tables.grid import Absent, Null, Row
from dpcnn.tables.labels.spelling import Blanks, label_key
from dpcnn.tables.names import plain_name
from dpcnn.tables.records import Records, join_columns
from dpcnn.tables.settings import Reading, as_list
from dpcnn.tables.table import Table, has_content

_BATCH_CHARACTERS = 1 << 22
_BATCH_CELLS = 1 << 17
_BYTES_WORTH_A_BAR = 1 << 22


class Reader:
    """Iterate once.

    `like` is the `columns` of the training file, which are used where this file has them.
    `every_row` also yields the rows that hold no data, with no cells, so that answers line up with the file.
    `every_column` fills the cells of unused columns too, in formats that can skip them.
    """

    opener_class = Opener

    def __init__(
        self,
        path: Path,
        reading: Reading,
        *,
        labelled: bool = True,
        like: FileColumns | None = None,
        id_column: str | None = None,
        every_row: bool = False,
        every_column: bool = False,
        option: str = "dataset.",
    ) -> None:
        self.path = path
        self._reading = reading
        self._option = option
        self._like = like
        self._every_row = every_row
        self._blanks = Blanks(reading.no_label)
        self._opener = self.opener_class(path, reading, option)
        expected = [*as_list(reading.text), *as_list(reading.label), *(like.text + like.label if like else [])]
        try:
            self._grid = self._opener.grid()
            self._table = Table(path, self._grid, expected, reading.header, option)
            self.all_columns = self._table.columns
            self.id_positions = self.all_columns.find(id_column, "id") or self.all_columns.find_id()
            self.text_positions, self.label_positions = self._choose_columns(labelled)
            self._name_position = self._find_name_column()
        except BaseException:
            self._opener.file.close()
            raise
        self._used = self.text_positions + self.label_positions + self.id_positions + as_list(self._name_position)
        self.columns = self._describe_columns()
        self._flag_names = self._spell_flags()
        if self._grid.read_only and not every_column:
            self._table.rows = self._grid.read_only(sorted(set(self._used)))

    @property
    def column_names(self) -> list[str]:
        """Each column's name as the file spells it, or else its position."""
        return self._grid.spellings or [str(self.all_columns.name(position)) for position in range(self._table.width)]

    def __iter__(self) -> Iterator[Records]:
        size = self.path.stat().st_size
        rows = self._with_blank_lines() if self._every_row and self._table.is_sheet else self._table.rows
        with closing(self._opener.file) as file, ExitStack() as stack:
            bar = None
            if size > _BYTES_WORTH_A_BAR and find_spec("tqdm"):  # ONNX models are served without it
                bar = stack.enter_context(progress(f"Reading {self.path.name}", size, "B", unit_scale=True))
            while (records := self._next_batch(rows)).rows:
                yield records
                if bar is not None:
                    bar.update((size if file.closed else file.tell()) - bar.n)

    def _choose_columns(self, labelled: bool) -> tuple[list[int], list[int]]:
        """The positions of the text and of the label: as the user says, else as in training, else guessed."""
        columns = self.all_columns
        label = self._settled("label") if labelled else []
        text = self._settled("text")
        if not text:
            text = guess.guess_text(columns, label + self.id_positions, needs_label=labelled and not label)
            if self._like:
                guess.check_stand_in(columns, text, "text", self._like)
        if labelled and not label:
            label = self._guess_label(text)
        if set(text) & set(label):
            raise InputError(f"{self.path}: {self._option}text and {self._option}label name the same column.")
        return text, label

    def _guess_label(self, text: list[int]) -> list[int]:
        if not self._like:
            return guess.guess_label(self.all_columns, text)
        try:
            label = guess.guess_label(self.all_columns, text)
        except InputError:
            raise guess.lacking(self.all_columns, "label", self._like, self.all_columns.free(text)[:1]) from None
        guess.check_stand_in(self.all_columns, label, "label", self._like)
        return label

    def _settled(self, setting: str) -> list[int]:
        """The columns that the user named, or else the training file's if this file has them."""
        columns = self.all_columns
        asked = getattr(self._reading, setting)
        if asked is None and self._like:
            earlier = getattr(self._like, setting)
            same_shape = not columns.names and columns.width == self._like.width
            if (same_shape or all(isinstance(name, str) for name in earlier)) and columns.has(earlier):
                asked = earlier
        return columns.find(asked, setting)

    def _find_name_column(self) -> int | None:
        if len(self.label_positions) != 1 or self._reading.classes:
            return None
        return guess.find_name_column(self.all_columns, self.label_positions[0])

    def _describe_columns(self) -> FileColumns:
        columns = self.all_columns
        label = list(map(columns.name, self.label_positions))
        names_in_cells = guess.holds_label_names(columns, self.label_positions)
        if self._like and self._like.label == label:
            names_in_cells = self._like.label_names_in_cells
        return FileColumns(
            text=list(map(columns.name, self.text_positions)),
            label=label,
            width=self._table.width,
            title_rows=self._table.title_rows,
            unused=list(map(columns.name, columns.free(self._used))),
            label_names_in_cells=names_in_cells,
        )

    def _spell_flags(self) -> list[str]:
        """The labels that 0/1 columns stand for, spelt as in the training file."""
        earlier = self._like.label if self._like else []
        spelling = {} if self.all_columns.names else dict(zip(self.columns.label, earlier, strict=False))
        by_plain_name = {plain_name(name): name for name in earlier}
        return [str(by_plain_name.get(plain_name(name), spelling.get(name, name))) for name in self.columns.label]

    def _with_blank_lines(self) -> Iterator[Row]:
        """The table's rows, and the blank lines among them."""
        previous = self._table.header_row
        for number, cells in self._table.rows:
            yield from ((blank, []) for blank in range(previous + 1, number))
            yield number, cells
            previous = number

    def _next_batch(self, rows: Iterator[Row]) -> Records:
        records = Records(str(self.path), [], [])
        table = self._table
        needed = max(self._used) + 1
        most_rows = max(1, _BATCH_CELLS // table.width)
        characters = 0
        for number, cells in rows:
            if len(cells) != table.width and has_content(cells):
                table.check_length((number, cells), needed)
            elif len(cells) != table.width or (cells == table.header and table.width > 1):
                cells = []  # a blank line, or a header left by joining several exports
            text = join_columns([cells[position] for position in self.text_positions]) if cells else ""
            if not text and self._holds_no_data(number, cells):
                if not self._every_row:
                    continue
                cells = []
            records.rows.append(number)
            records.texts.append(text)
            records.cells.append(cells)
            characters += len(text)
            if characters >= _BATCH_CHARACTERS or len(records.rows) >= most_rows:
                break
        if self.label_positions:
            self._add_labels(records)
        return records

    def _holds_no_data(self, number: int, cells: list[str]) -> bool:
        """Whether a row without a text is just space. Where it cannot be, it is an empty text."""
        if not cells:
            return True
        if all(isinstance(cells[position], Absent) for position in self.text_positions):
            raise InputError(f"{self.path}, row {number} lacks the key {some(self.columns.text)}. Add it.")
        return not has_content(cells) and bool(self.label_positions or self._table.has_spacers)

    def _add_labels(self, records: Records) -> None:
        if self.columns.flags:
            records.labels = list(map(self._flagged, records.rows, records.cells))
        elif len(self.label_positions) > 1:
            records.labels = list(map(self._listed, records.cells))
        else:
            (position,) = self.label_positions
            records.labels = [None if isinstance(cells[position], Null) else cells[position] for cells in records.cells]
            records.label_names = list(self._grid.label_names.get(position, {}).items())
            if self._name_position is not None:
                pairs = Counter((cells[position], cells[self._name_position]) for cells in records.cells)
                records.label_names = [
                    (label_key(number), name.strip()) for (number, name), _ in pairs.most_common() if number and name
                ]

    def _listed(self, cells: list[str]) -> str:
        names = [cells[position] for position in self.label_positions if cells[position].strip()]
        return json.dumps(names, ensure_ascii=False)

    def _flagged(self, number: int, cells: list[str]) -> str | None:
        """The names of the columns that hold 1, as a JSON list. None if all are blank."""
        names = []
        is_labelled = False
        for position, name in zip(self.label_positions, self._flag_names, strict=True):
            cell = cells[position].strip()
            flag = FLAGS.get(cell.lower())
            if flag is None and cell and cell not in self._blanks:
                raise InputError(
                    f"{self.path}, row {number}: column {name!r} holds {shorten(cell)!r}, not 0 or 1. Correct it, "
                    f"choose other columns with {self._option}label, or if it stands for no label, add "
                    + self._blanks.argument(self._option, [cell])
                )
            is_labelled = is_labelled or flag is not None
            if flag:
                names.append(name)
        return json.dumps(names, ensure_ascii=False) if is_labelled else None
