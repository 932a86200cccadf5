"""Format 1's cells, and its guesses at the columns."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TextIO

from dpcnn.errors import InputError
from dpcnn.tables.columns import Columns, FileColumns
from dpcnn.tables.formats.fasttext import PREFIX
from dpcnn.tables.formats.opener import Opener
from dpcnn.tables.grid import Grid, as_cell
from dpcnn.tables.names import LABEL_NAMES, TEXT_NAMES
from dpcnn.tables.reader import Reader


class _Opener(Opener):
    sheet_values = staticmethod(lambda sheet, file: sheet.values)

    def grid(self) -> Grid:
        return replace(super().grid(), label_names={}, read_only=None)

    def lines(self, text: TextIO) -> Iterator[str]:
        text.seek(0)
        yield from iter(text.readline, "")

    def fasttext_rows(self, sample: str, lines: Iterator[str]) -> Iterator[list[str]] | None:
        first_words = sample.lstrip().partition("\n")[0].split()
        if self.suffix == ".csv" or not any(word.startswith(PREFIX) for word in first_words):
            return None
        return map(_fasttext_row, lines)


class Format1Cells(Reader):
    """Reads the cells as format 1 did, so that a model of that format meets its labels as it learnt them."""

    opener_class = _Opener

    def _find_name_column(self) -> None:
        return None

    def _describe_columns(self) -> FileColumns:
        return replace(super()._describe_columns(), label_names_in_cells=False)


class Format1Reader(Format1Cells):
    """Also guesses the columns as format 1 did. A stored run's guesses were accepted, so none is refused."""

    def _choose_columns(self, labelled: bool) -> tuple[list[int], list[int]]:
        label = self._settled("label") if labelled else []
        text = self._settled("text") or _guess_text(self.all_columns, label + self.id_positions)
        if labelled and not label:
            label = _guess_label(self.all_columns, text)
        if not text or (labelled and not label):
            raise InputError(f"{self.path} no longer has the columns that the run began on. Start a new run.")
        return text, label


def _fasttext_row(line: str) -> list[str]:
    labels = [word.removeprefix(PREFIX) for word in line.split() if word.startswith(PREFIX)]
    text = " ".join(word for word in line.split() if not word.startswith(PREFIX))
    return [as_cell(labels) if len(labels) > 1 else "".join(labels), text]


def _guess_text(columns: Columns, taken: list[int]) -> list[int]:
    free = columns.free(taken + columns.named(LABEL_NAMES, []))
    prose = list(filter(columns.is_prose, free))
    if named := columns.named(TEXT_NAMES, taken + list(filter(columns.is_flag, free))):
        return named
    if len(prose) == 1 or (prose and not columns.names and len(prose) < len(free)):
        return prose
    return sorted(free, key=lambda position: (-columns.variety(position), -columns.size(position)))[:1]


def _guess_label(columns: Columns, taken: list[int]) -> list[int]:
    named = columns.named(LABEL_NAMES, taken)
    free = columns.free(taken)
    flags = list(filter(columns.is_flag, free))
    repeating = list(filter(columns.repeats, free))
    if not named and len(flags) > 1 and set(repeating) <= set(flags):
        return flags
    return (named or repeating or free)[:1]
