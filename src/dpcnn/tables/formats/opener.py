"""Opens a file as a grid, in the format that its name and its first lines show."""

import csv
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, TextIO
from xml.etree.ElementTree import ParseError

import pyarrow as pa

from dpcnn.errors import InputError
from dpcnn.tables.formats import fasttext
from dpcnn.tables.formats.delimited import SAMPLE_CHARACTERS, find_delimiter, read_delimited
from dpcnn.tables.formats.folder import FOLDER_COLUMNS, folder_rows
from dpcnn.tables.formats.json_records import json_array, json_lines, record_rows
from dpcnn.tables.formats.parquet import ParquetTable
from dpcnn.tables.formats.workbook import sheet_rows, typed_values
from dpcnn.tables.grid import Grid, Row
from dpcnn.tables.settings import TAB_NAMES, Reading
from dpcnn.text.tokenizer import TOO_LONG

MAX_LINE_CHARACTERS = 25_000_000
MAX_COLUMNS = 100_000
_UNSUPPORTED = {".xls", ".ods", ".zip", ".bz2", ".xz", ".zst", ".tar", ".tgz", ".pkl", ".numbers", ".docx", ".pdf"}
_DAMAGE = (EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException, OSError, KeyError, ParseError, RecursionError)


class Opener:
    """Holds one file open. `option` is how the user spells a setting, "dataset." or "--", for messages."""

    sheet_values = staticmethod(typed_values)

    def __init__(self, path: Path, reading: Reading, option: str) -> None:
        if not (path.is_file() or path.is_dir()):
            raise InputError(f"{path} is not a file. Check the path.")
        self.path = path
        self.reading = reading
        self.option = option
        self.file: BinaryIO = io.BytesIO() if path.is_dir() else path.open("rb")
        self._is_zipped = path.suffix.lower() == ".gz"
        self.suffix = Path(path.stem if self._is_zipped else path.name).suffix.lower()
        self._encoding = "utf-8-sig" if reading.encoding.lower() in ("utf-8", "utf8") else reading.encoding
        self._rows_read = 0

    def grid(self) -> Grid:
        if self.path.is_dir():
            return Grid(self.numbered(folder_rows(self.path, self._encoding, self.option)), FOLDER_COLUMNS)
        if self.suffix in _UNSUPPORTED:
            raise InputError(f"{self.path}: {self.suffix} files are not read. Save it as CSV, JSON, Parquet or xlsx.")
        with self._explaining_faults():
            if self.suffix in (".parquet", ".pq"):
                return self._parquet_grid()
            if self.suffix in (".xlsx", ".xlsm"):
                rows = sheet_rows(self.path, self.file, self.reading.sheet, self.option, self.sheet_values)
                return Grid(self.numbered(rows))
            content = gzip.GzipFile(fileobj=self.file) if self._is_zipped else self.file
            return self._text_grid(io.TextIOWrapper(content, self._encoding, newline=""))

    def lines(self, text: TextIO) -> Iterator[str]:
        """The lines from the top, without the byte order marks that joining several exports leaves."""
        text.seek(0)
        for number, line in enumerate(iter(partial(text.readline, MAX_LINE_CHARACTERS + 1), ""), 1):
            if len(line) > MAX_LINE_CHARACTERS:
                raise InputError(
                    f"{self.path}, line {number} is over the limit of {MAX_LINE_CHARACTERS:,} characters. "
                    "Save the file with one row a line."
                )
            yield line.removeprefix("\ufeff")

    def fasttext_rows(self, sample: str, lines: Iterator[str]) -> Iterator[list[str]] | None:
        """A label and a text for each line, or None if the file is not in fastText's format."""
        return fasttext.rows(sample, lines) if fasttext.is_fasttext(sample, self.suffix) else None

    def numbered(self, rows: Iterator[list[str]]) -> Iterator[Row]:
        with self._explaining_faults():
            self._rows_read = 0
            for self._rows_read, cells in enumerate(rows, 1):
                if len(cells) > MAX_COLUMNS:
                    raise InputError(
                        f"{self.path}, row {self._rows_read} is over the limit of {MAX_COLUMNS:,} columns. "
                        "Save the file with one row a line."
                    )
                if cells:
                    yield self._rows_read, cells

    def _parquet_grid(self) -> Grid:
        table = ParquetTable(self.file)
        return Grid(
            self.numbered(table.rows()),
            table.names,
            label_names=table.label_names(),
            read_only=lambda positions: self.numbered(table.rows(positions)),
        )

    def _text_grid(self, text: TextIO) -> Grid:
        sample = text.read(SAMPLE_CHARACTERS)
        text.seek(0)
        if self.suffix in (".jsonl", ".ndjson", ".json"):
            is_array = sample.lstrip().startswith("[")
            records = json_array(self.path, text) if is_array else json_lines(self.path, self.lines(text))
            spellings, rows = record_rows(records)
            return Grid(self.numbered(rows), list(spellings), list(spellings.values()))
        if labelled_lines := self.fasttext_rows(sample, self.lines(text)):
            return Grid(self.numbered(labelled_lines), ["label", "text"])
        expected = {".csv": ",", ".tsv": "\t"}.get(self.suffix) or fasttext.delimiter_after_label(sample)
        delimiter = self.reading.delimiter or find_delimiter(sample, expected)
        if delimiter is None:
            return Grid(self.numbered([line.rstrip("\r\n")] for line in self.lines(text)), ["text"])
        delimiter = "\t" if delimiter in TAB_NAMES else delimiter
        return Grid(self.numbered(read_delimited(partial(self.lines, text), delimiter)))

    @contextmanager
    def _explaining_faults(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise InputError(
                f"{self.path} is not {self.reading.encoding} text. Save it as UTF-8, "
                f"or name its encoding: {self.option}encoding=cp1252, gbk or utf-16, for example."
            ) from None
        except csv.Error as error:
            where = f"{self.path}, row {self._rows_read + 1}"
            if "field limit" in str(error):
                raise InputError(f"{where} {TOO_LONG}") from None
            raise InputError(
                f"{where}: a quoted cell is not closed where it should be. "
                'Quote the whole cell, and double each " inside it.'
            ) from None
        except _DAMAGE as error:
            raise InputError(
                f"{self.path} is damaged, or is not what its name says ({error}). Save it again."
            ) from None
