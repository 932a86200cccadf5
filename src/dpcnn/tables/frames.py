"""Texts from what a Python caller has: strings, a data frame, a dict of columns, or dicts of rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from dpcnn.console import some
from dpcnn.errors import InputError
from dpcnn.tables.grid import as_cell
from dpcnn.tables.names import plain_name
from dpcnn.tables.records import join_columns


def texts_of(data: Any, text_columns: Sequence[str | int]) -> Iterator[str]:
    """One text for each row. Columns are joined as they were in training."""
    if isinstance(data, str | bytes) or not (isinstance(data, Iterable) or _column_names(data)):
        raise InputError(f"Pass a list of texts, a data frame or a dict of columns, not one {type(data).__name__}.")
    names = _column_names(data)
    if names is not None:
        columns = [_values(data[name], name) for name in _choose(names, text_columns)]
        if len(set(map(len, columns))) > 1:
            raise InputError(f"The columns {some(text_columns)} differ in length. Give each a value for every row.")
        for index, row in enumerate(zip(*columns, strict=True)):
            yield _joined(row, index)
        return
    for index, item in enumerate(data):
        if isinstance(item, str):
            yield item
        elif isinstance(item, Mapping):
            yield _joined([item[name] for name in _choose(list(item), text_columns)], index)
        else:
            raise InputError(f"Text {index} is {type(item).__name__}, not a string. Use '' for a missing text.")


def _column_names(data: Any) -> list[Any] | None:
    """The names of a dict's, pandas', Polars' or pyarrow's columns. None for anything else."""
    if isinstance(data, Mapping):
        return list(data)
    for attribute in ("column_names", "columns"):
        if hasattr(type(data), attribute) or attribute in getattr(data, "__dict__", ()):
            return list(getattr(data, attribute))
    return None


def _choose(names: list[Any], wanted: Sequence[str | int]) -> list[Any]:
    matches = [[name for name in names if plain_name(name) == plain_name(column)] for column in wanted]
    if any(len(found) != 1 for found in matches):
        raise InputError(
            f"The model reads the column(s) {some(wanted)}, and was given {some(names)}. "
            "Pass each of the model's columns once, or pass a list of texts."
        )
    return [found[0] for found in matches]


def _values(column: Any, name: object) -> list[Any]:
    if isinstance(column, str | bytes) or not isinstance(column, Iterable):
        raise InputError(f"The column {name!r} is not a list of values. For one row, pass [row].")
    if isinstance(column, Mapping):  # as pandas' to_dict() gives
        return list(column.values())
    return column.to_pylist() if hasattr(column, "to_pylist") else list(column)


def _joined(values: Sequence[Any], index: int) -> str:
    for value in values:
        if isinstance(value, Iterable) and not isinstance(value, str):
            raise InputError(f"Row {index} holds a {type(value).__name__} where a text should be.")
    is_missing = [type(value).__name__ == "NAType" for value in values]  # pandas' NA cannot be compared
    return join_columns(as_cell(value) for value, missing in zip(values, is_missing, strict=True) if not missing)
