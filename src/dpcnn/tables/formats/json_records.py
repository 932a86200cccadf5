"""JSON objects, one a line or in one array. The first of them give the columns."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from dpcnn.errors import InputError
from dpcnn.tables.grid import SAMPLE_ROWS, Absent, as_cell

Record = dict[str, Any] | None  # None stands for a blank line


def json_lines(path: Path, lines: Iterator[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            yield None
            continue
        try:
            record = json.loads(line)
        except ValueError:
            record = None
        yield _checked(record, path, number)


def json_array(path: Path, text: TextIO) -> Iterator[Record]:
    try:
        records = json.load(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno} is not JSON: {error.msg}. Save the file again.") from None
    return (_checked(record, path, number) for number, record in enumerate(records, 1))


def record_rows(records: Iterator[Record]) -> tuple[dict[str, str], Iterator[list[str]]]:
    """Each column's name in lower case with its first spelling, and the rows."""
    sample = list(islice(records, SAMPLE_ROWS))
    spellings: dict[str, str] = {}
    for key in chain.from_iterable(filter(None, sample)):
        spellings.setdefault(key.strip().casefold(), key)

    def row(record: Record) -> list[str]:
        if not record:
            return [] if record is None else [""]
        values = {key.strip().casefold(): value for key, value in record.items()}
        return [as_cell(values[name]) if name in values else Absent() for name in spellings]

    return spellings, map(row, chain(sample, records))


def _checked(record: Any, path: Path, number: int) -> Record:
    if not isinstance(record, dict):
        raise InputError(f"{path}, row {number} is not a JSON object. Write one {{...}} a line, or an array of them.")
    return record
