"""The one reader behind training, evaluation and prediction: a file in, batches of texts and labels out."""

import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from dpcnn.console import progress, shorten, some
from dpcnn.errors import InputError
from dpcnn.tables.columns import FLAGS
from dpcnn.tables.escapes import ESCAPES
from dpcnn.tables.formats import Absent, open_grid
from dpcnn.tables.names import plain_name
from dpcnn.tables.settings import Reading, as_list
from dpcnn.tables.table import Table, has_content
from dpcnn.text.tokenizer import TextTooLongError, Tokens, tokenize

_BATCH_CHARACTERS = 1 << 22
_BATCH_ROWS = 1 << 15


@dataclass
class Records:
    source: str
    rows: list[int] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)  # as typed; 0/1 columns become a JSON list of names
    ids: list[str] = field(default_factory=list)

    def tokenize(self) -> Tokens:
        try:
            return tokenize(self.texts)
        except TextTooLongError as error:
            raise TextTooLongError(error.index, f"{self.source}, row {self.rows[error.index]}") from None
        except UnicodeEncodeError as error:
            row = self.rows[self.texts.index(error.object)]
            raise InputError(f"{self.source}, row {row} holds half of a UTF-16 surrogate pair. Remove it.") from None


class Reader:
    """Iterate once. `like` is the `layout` of an earlier file, whose columns are used where they fit this one."""

    def __init__(
        self,
        path: Path,
        reading: Reading,
        *,
        labelled: bool = True,
        like: dict[str, Any] | None = None,
        id_column: str | None = None,
        option: str = "dataset.",
    ) -> None:
        if not path.is_file():
            raise InputError(f"{path} is not a file. Check the path.")
        self.path, self.option, self._reading = path, option, reading
        self._file: BinaryIO = path.open("rb")
        like = like or {}
        expected = [*as_list(reading.text), *as_list(reading.label), *like.get("text", []), *like.get("label", [])]
        try:
            self._table = Table(path, open_grid(path, self._file, reading, option), expected, reading.header, option)
            self._choose_columns(labelled, like, id_column)
        except BaseException:
            self._file.close()
            raise

    @property
    def layout(self) -> dict[str, Any]:
        text, label = (list(map(self._table.columns.name, chosen)) for chosen in (self._text, self._label))
        return {"text": text, "label": label, "width": self._table.width, "title_rows": self._table.title_rows}

    @property
    def id_name(self) -> str | None:
        return str(self._table.columns.name(self._id[0])) if self._id else None

    def _choose_columns(self, labelled: bool, like: dict[str, Any], id_column: str | None) -> None:
        columns = self._table.columns

        def settled(setting: str) -> list[int]:
            asked, earlier = getattr(self._reading, setting), like.get(setting, [])
            same_shape = not columns.names and columns.width == like.get("width")
            if asked is None and (same_shape or all(isinstance(name, str) for name in earlier)):
                asked = earlier if columns.has(earlier) else None
            return columns.find(asked, setting)

        label = settled("label") if labelled else []
        self._id = columns.find(id_column, "id") or columns.find_id()
        self._text = settled("text") or columns.guess_text(label + self._id)
        self._label = label or (columns.guess_label(self._text) if labelled else [])
        if set(self._text) & set(self._label):
            raise InputError(f"{self.path}: {self.option}text and {self.option}label name the same column.")
        # 0/1 columns name their labels, which must be spelt as in the earlier file.
        earlier, own = like.get("label", []), self.layout["label"]
        spelling = dict(zip(own, earlier, strict=False)) if not columns.names else {}
        spelling |= {name: other for name in own for other in earlier if plain_name(name) == plain_name(other)}
        self._flag_names = [str(spelling.get(name, name)) for name in own]

    def __iter__(self) -> Iterator[Records]:
        size = self.path.stat().st_size
        with closing(self._file), progress(f"Reading {self.path.name}", size, "B", unit_scale=True) as bar:
            while (records := self._next_batch()).texts:
                yield records
                bar.update((size if self._file.closed else self._file.tell()) - bar.n)

    def _next_batch(self) -> Records:
        records, characters = Records(str(self.path)), 0
        width, needed = self._table.width, max(self._text + self._label + self._id) + 1
        for number, cells in self._table.rows:
            if len(cells) != width:
                if not has_content(cells):
                    continue
                self._table.check_length((number, cells), needed)
            if cells == self._table.header and width > 1:  # left by joining several exports
                continue
            text = " | ".join([cells[position] for position in self._text if cells[position].strip()])
            if not text and all(isinstance(cells[position], Absent) for position in self._text):
                raise InputError(f"{self.path}, row {number} lacks the key {some(self.layout['text'])}. Add it.")
            # A row with nothing in it is an empty text only where it cannot be a spacer.
            if not (text or has_content(cells)) and (self._label or self._table.has_spacers):
                continue
            records.rows.append(number)
            records.texts.append(text)
            if self._label:
                records.labels.append(cells[self._label[0]] if len(self._label) == 1 else self._flags(number, cells))
            if self._id:
                records.ids.append(cells[self._id[0]])
            characters += len(text)
            if characters >= _BATCH_CHARACTERS or len(records.rows) >= _BATCH_ROWS:
                break
        for escape in self._reading.escapes:
            records.texts = list(map(ESCAPES[escape], records.texts))
        return records

    def _flags(self, number: int, cells: list[str]) -> str:
        names = []
        for position, name in zip(self._label, self._flag_names, strict=True):
            flag = FLAGS.get(cells[position].strip().lower() or "0")
            if flag is None:
                raise InputError(
                    f"{self.path}, row {number}: column {name!r} holds {shorten(cells[position])!r}, not 0 or 1. "
                    f"Correct it, or choose the label's columns with {self.option}label."
                )
            if flag:
                names.append(name)
        return json.dumps(names, ensure_ascii=False)
