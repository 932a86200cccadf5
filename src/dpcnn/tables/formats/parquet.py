"""Parquet files, with the label names that Hugging Face's datasets keep in their metadata."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import pyarrow as pa

from dpcnn.tables.grid import SAMPLE_ROWS, Null, as_cell


class ParquetTable:
    def __init__(self, file: BinaryIO) -> None:
        from pyarrow.parquet import ParquetFile

        self._file = ParquetFile(file)
        self.names: list[str] = self._file.schema_arrow.names

    def rows(self, only: list[int] | None = None) -> Iterator[list[str]]:
        """Rows of all the columns, in which one that is not text is empty; or of `only` these, which must be text."""
        wanted = None if only is None else [self.names[position] for position in only]
        for batch in self._file.iter_batches(SAMPLE_ROWS, columns=wanted):
            columns: list[list[str]] = [[Null()] * len(batch) for _ in self.names]
            if only is None:
                for position, column in enumerate(batch.columns):
                    with suppress(ValueError, OverflowError, pa.ArrowException):
                        columns[position] = _cells(column)
            else:
                for position in only:
                    columns[position] = _cells(batch.column(self.names[position]))
            yield from map(list, zip(*columns, strict=True))

    def label_names(self) -> dict[int, dict[str, str]]:
        """For the position of each `ClassLabel` column, the name of each number. -1 stands for no label."""
        try:
            features = json.loads(self._file.schema_arrow.metadata[b"huggingface"])["info"]["features"]
            found = {position: _class_names(features.get(name)) for position, name in enumerate(self.names)}
        except (TypeError, KeyError, ValueError, AttributeError):
            return {}
        return {
            position: {"-1": ""} | {str(number): str(name) for number, name in enumerate(names)}
            for position, names in found.items()
            if names
        }


def _cells(column: pa.Array) -> list[str]:
    try:
        values = column.to_pylist()
    except (ValueError, OverflowError):  # a time that Python cannot hold
        values = column.cast(pa.string()).to_pylist()
    return list(map(as_cell, values))


def _class_names(feature: Any) -> list[str]:
    """The names of a `ClassLabel`, or of a list of them."""
    if isinstance(feature, list) and feature:
        return _class_names(feature[0])
    if not isinstance(feature, dict):
        return []
    return feature["names"] if isinstance(feature.get("names"), list) else _class_names(feature.get("feature"))
