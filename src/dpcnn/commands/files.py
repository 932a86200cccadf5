"""Opens a file named on the command line in the way that a model's training file was read."""

from argparse import Namespace
from pathlib import Path

from dpcnn.console import say, some
from dpcnn.errors import InputError
from dpcnn.inference.predictor import Description
from dpcnn.tables.reader import Reader
from dpcnn.tables.settings import Reading, is_delimiter, is_encoding


def reading_of(options: Namespace, description: Description) -> Reading:
    if not is_encoding(options.encoding):
        raise InputError(f"--encoding={options.encoding} is not an encoding. Try utf-8, cp1252 or gbk.")
    if options.delimiter is not None and not is_delimiter(options.delimiter):
        raise InputError("--delimiter must be one character, or tab.")
    return Reading(
        text=options.text,
        label=getattr(options, "label", None),
        header=None if options.header is None else options.header == "true",
        delimiter=options.delimiter,
        encoding=options.encoding,
        sheet=options.sheet,
        multilabel=description.thresholds is not None,
        **description.reading,
    )


def open_file(path: Path, options: Namespace, description: Description, *, labelled: bool = False) -> Reader:
    reading, id_column = reading_of(options, description), getattr(options, "id", None)
    reader = Reader(path, reading, labelled=labelled, like=description.layout, id_column=id_column, option="--")
    layout = reader.layout
    if options.text is None and layout["width"] > 1 and layout["text"] != description.layout["text"]:
        say(f"Reading the text from column {some(layout['text'])}; --text chooses another.")
    if layout["title_rows"]:
        say(f"{layout['title_rows']} row(s) above the header were taken as a title.")
    return reader
