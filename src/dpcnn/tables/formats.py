"""Turns a file of any supported format into rows of cells. Every cell is a string, as it was typed."""

import csv
import gzip
import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO
from xml.etree.ElementTree import ParseError

import pyarrow as pa

from dpcnn.console import some
from dpcnn.errors import InputError
from dpcnn.tables.delimited import SAMPLE_CHARACTERS, find_delimiter, read_delimited
from dpcnn.tables.settings import TAB_NAMES, Reading
from dpcnn.text.tokenizer import TextTooLongError

Row = tuple[int, list[str]]  # its number as an editor or spreadsheet shows it, and its cells
SAMPLE_ROWS = 1000
_FASTTEXT = "__label__"
_UNSUPPORTED = {".xls", ".ods", ".zip", ".bz2", ".xz", ".zst", ".tar", ".tgz", ".pkl", ".numbers", ".docx", ".pdf"}
_DAMAGE = (EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException, OSError, KeyError, ParseError)


class Absent(str):
    """The empty cell of a JSON record that lacks the key."""


@dataclass
class Grid:
    rows: Iterator[Row]  # without blank lines
    names: list[str] | None = None  # set by formats that name their columns themselves


def open_grid(path: Path, file: BinaryIO, reading: Reading, option: str) -> Grid:
    """`option` is how the user spells a setting, "dataset." or "--", for messages."""
    zipped = path.suffix.lower() == ".gz"
    suffix = Path(path.stem if zipped else path.name).suffix.lower()
    if suffix in _UNSUPPORTED:
        raise InputError(f"{path}: {suffix} files are not read. Save it as CSV, TSV, JSON Lines, Parquet or xlsx.")
    try:
        if suffix in (".parquet", ".pq"):
            names, rows = _parquet(file)
        elif suffix in (".xlsx", ".xlsm"):
            names, rows = None, _xlsx(path, file, reading.sheet, option)
        else:
            encoding = "utf-8-sig" if reading.encoding.lower() in ("utf-8", "utf8") else reading.encoding
            text = io.TextIOWrapper(gzip.GzipFile(fileobj=file) if zipped else file, encoding, newline="")
            names, rows = _text(path, text, suffix, reading)
    except (UnicodeError, *_DAMAGE) as error:
        raise _explained(error, path, 1, reading, option) from None
    return Grid(_numbered(rows, path, reading, option), names)


def _numbered(rows: Iterator[list[str]], path: Path, reading: Reading, option: str) -> Iterator[Row]:
    number = 0
    try:
        for number, cells in enumerate(rows, 1):
            if cells:
                yield number, cells
    except (UnicodeError, csv.Error, *_DAMAGE) as error:
        raise _explained(error, path, number + 1, reading, option) from None


def _explained(error: Exception, path: Path, row: int, reading: Reading, option: str) -> InputError:
    if isinstance(error, UnicodeError):
        return InputError(
            f"{path} is not {reading.encoding} text. Save it as UTF-8, "
            f"or name its encoding: {option}encoding=cp1252, gbk or utf-16, for example."
        )
    if not isinstance(error, csv.Error):
        return InputError(f"{path} is damaged, or is not what its name says: {error}")
    if "field limit" in str(error):
        return TextTooLongError(row, f"{path}, row {row}")
    return InputError(
        f"{path}, row {row}: a quoted cell is not closed where it should be. "
        'Quote the whole cell, and double each " inside it.'
    )


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or value != value:  # pandas writes a missing value as NaN
        return ""
    if isinstance(value, list):
        return json.dumps([_cell(item) for item in value], ensure_ascii=False)
    if isinstance(value, bytes):
        return value.decode()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _text(path: Path, file: TextIO, suffix: str, reading: Reading) -> tuple[list[str] | None, Iterator[list[str]]]:
    sample = file.read(SAMPLE_CHARACTERS)
    file.seek(0)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return _json_lines(path, file)
    if suffix != ".csv" and any(word.startswith(_FASTTEXT) for word in sample.lstrip().partition("\n")[0].split()):
        return ["label", "text"], map(_fasttext_row, file)
    delimiter = reading.delimiter or find_delimiter(sample, {".csv": ",", ".tsv": "\t"}.get(suffix))
    if delimiter is None:
        return ["text"], ([line.rstrip("\r\n")] for line in file)
    return None, read_delimited(file, "\t" if delimiter in TAB_NAMES else delimiter)


def _fasttext_row(line: str) -> list[str]:
    words = line.split()
    labels = [word.removeprefix(_FASTTEXT) for word in words if word.startswith(_FASTTEXT)]
    text = " ".join(word for word in words if not word.startswith(_FASTTEXT))
    return [_cell(labels) if len(labels) > 1 else "".join(labels), text]


def _json_lines(path: Path, file: TextIO) -> tuple[list[str], Iterator[list[str]]]:
    def parse(number: int, line: str) -> dict[str, Any]:
        try:
            record = json.loads(line) if line.strip() else {}
        except json.JSONDecodeError:
            record = None
        if not isinstance(record, dict):
            raise InputError(f"{path}, row {number} is not a JSON object. JSON Lines has one {{...}} on each line.")
        return {key.strip().casefold(): value for key, value in record.items()}

    records = (parse(number, line) for number, line in enumerate(file, 1))
    sample = list(islice(records, SAMPLE_ROWS))
    names = list(dict.fromkeys(key for record in sample for key in record))
    rows = ([_cell(record.get(name, Absent())) for name in names if record] for record in chain(sample, records))
    return names, rows


def _parquet(file: BinaryIO) -> tuple[list[str], Iterator[list[str]]]:
    from pyarrow.parquet import ParquetFile

    table = ParquetFile(file)
    batches = (zip(*(column.to_pylist() for column in batch), strict=True) for batch in table.iter_batches(4096))
    return table.schema_arrow.names, (list(map(_cell, row)) for row in chain.from_iterable(batches))


def _widest_row(page: Any) -> int:
    return max((sum(cell is not None for cell in row) for row in islice(page.values, 100)), default=0)


def _xlsx(path: Path, file: BinaryIO, sheet: str | None, option: str) -> Iterator[list[str]]:
    from openpyxl import load_workbook

    sheets = {page.title: page for page in load_workbook(file, read_only=True, data_only=True).worksheets}
    for page in sheets.values():
        page.reset_dimensions()  # some programs record a wrong size, which would hide rows
    widths = {name: _widest_row(page) for name, page in sheets.items() if page.sheet_state == "visible"}
    # A sheet of one column beside a table holds notes.
    tables = [name for name in widths if widths[name] > 1] or [name for name in widths if widths[name]]
    if sheet is None and len(tables) <= 1:
        sheet = (tables or list(sheets))[0]
    if sheet not in sheets:
        raise InputError(f"{path} has the sheets {some(sheets)}. Choose one with {option}sheet=NAME.")
    width = 0
    for row in sheets[sheet].values:
        cells = list(map(_cell, row))
        used = max((position + 1 for position, cell in enumerate(cells) if cell), default=0)
        width = max(width, used)  # a sheet may or may not store the empty cells at a row's end
        yield cells[:used] + [""] * (width - used) if used else []
