"""The files that commands read and write. One is read in the way that the model's training file was."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from dpcnn.console import say, some
from dpcnn.data.format1.reader import Format1Cells
from dpcnn.errors import InputError
from dpcnn.inference.description import Description
from dpcnn.storage import staged
from dpcnn.tables.reader import Reader
from dpcnn.tables.settings import Reading, as_list, is_delimiter, is_encoding

FORMATS = {".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl"}  # of output, by suffix


def reading_of(options: Namespace, description: Description) -> Reading:
    if not is_encoding(options.encoding):
        raise InputError(f"--encoding={options.encoding} is not an encoding. Try utf-8, cp1252 or gbk.")
    if options.delimiter is not None and not is_delimiter(options.delimiter):
        raise InputError("--delimiter must be one character, or tab.")
    trained = description.reading
    return replace(
        trained,
        text=options.text,
        label=getattr(options, "label", None),
        header=None if options.header is None else options.header == "true",
        delimiter=options.delimiter,
        encoding=options.encoding,
        sheet=options.sheet,
        multilabel=description.thresholds is not None,
        label_separator=getattr(options, "label_separator", None) or trained.label_separator,
        no_label=as_list(trained.no_label) + as_list(getattr(options, "no_label", None)),
    )


def open_texts(path: Path, options: Namespace, description: Description, *, every_row: bool = False) -> Reader:
    reader = Reader(
        path,
        reading_of(options, description),
        labelled=False,
        like=description.columns,
        id_column=getattr(options, "id", None),
        every_row=every_row,
        every_column=getattr(options, "keep_columns", False),
        option="--",
    )
    say_what_was_guessed(reader, options, description)
    return reader


def open_labelled(path: Path, options: Namespace, description: Description) -> Reader:
    reader_class = Format1Cells if description.data_format_version == 1 else Reader
    return reader_class(path, reading_of(options, description), like=description.columns, option="--")


def say_what_was_guessed(reader: Reader, options: Namespace, description: Description) -> None:
    columns = reader.columns
    if options.text is None and columns.width > 1 and columns.text != description.columns.text:
        say(f"Reading the text from column {some(columns.text)}; --text chooses another.")
    if columns.label and options.label is None and columns.label != description.columns.label:
        say(f"Reading the label from column {some(columns.label)}; --label chooses another.")
    if columns.title_rows:
        say(f"{columns.title_rows} row(s) above the header were taken as a title.")


def check_output(path: Path, option: str, inputs: list[Path | None]) -> None:
    """Refuses an output that is no plain file, or that would replace an input or a file inside one."""
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{option} {path} is not a plain file. Name a file.")
    is_answers = path.suffix.lower() in FORMATS
    for source in filter(None, inputs):
        is_inside = path.resolve().is_relative_to(source.resolve()) and not is_answers
        if is_inside or (source.exists() and path.samefile(source)):
            raise InputError(f"{option} {path} is an input of this command, which would be lost. Choose another name.")


@contextmanager
def open_output(path: Path | None) -> Iterator[TextIO]:
    """Standard output, or a file that appears only once it is whole."""
    if path is None:
        yield sys.stdout
        return
    with staged(path.resolve()) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        yield file
