"""Refuses a dataset's settings that cannot work, before any data is read. Free of heavy imports."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from dpcnn.data.files import PARTS
from dpcnn.data.settings import FORMAT_VERSION, DatasetSettings
from dpcnn.data.sources.find import source_of
from dpcnn.errors import InputError
from dpcnn.tables.escapes import ESCAPES
from dpcnn.tables.settings import as_list, is_delimiter, is_encoding


def _each_is(*kinds: type) -> Callable[[Any], bool]:
    return lambda value: all(isinstance(item, kinds) for item in as_list(value))


_COLUMNS = (_each_is(str, int), "a column's name, its position from 0, or a list of those")
_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {  # a test, and what it asks for
    "text": _COLUMNS,
    "label": _COLUMNS,
    "train": (_each_is(str), "a path, or a list of paths such as [a.csv,b.csv]"),
    "delimiter": (is_delimiter, "one character, or tab"),
    "encoding": (is_encoding, "an encoding that Python knows, such as utf-8, cp1252 or gbk"),
    "escapes": (lambda names: set(names) <= set(ESCAPES), f"one of {', '.join(ESCAPES)}"),
    "label_separator": (bool, "one or more characters"),
    "no_label": (_each_is(str, int, float), "a value, or a list of values such as [NULL,-1]"),
    "split_seed": (lambda seed: seed >= 0, "0 or more"),
    "folds": (lambda folds: folds >= 2, "2 or more"),
    "fraction": (lambda share: 0 < share <= 1, "above 0 and at most 1"),
    "format_version": (lambda version: 1 <= version <= FORMAT_VERSION, f"from 1 to {FORMAT_VERSION}"),
}


def check_dataset(dataset: DatasetSettings) -> None:
    for name, (holds, wanted) in _RULES.items():
        value = getattr(dataset, name)
        if value is not None and not holds(value):
            raise InputError(f"dataset.{name}={value} cannot be used. It must be {wanted}.")

    if dataset.fold and not dataset.folds:
        raise InputError("dataset.fold needs the number of folds. Add dataset.folds=5.")
    if dataset.folds and not 0 <= dataset.fold < dataset.folds:
        raise InputError(f"dataset.fold={dataset.fold} cannot be used. It must be from 0 to {dataset.folds - 1}.")
    if dataset.folds and dataset.val:
        raise InputError("dataset.folds and dataset.val both give the validation set. Leave one of them out.")
    if dataset.format_version == 1 and (dataset.folds or dataset.fraction < 1):
        raise InputError("Format 1 has no folds or fractions. Leave out dataset.format_version.")

    source = source_of(dataset)
    lacks_one = source.needs and not any(getattr(dataset, name) for name in source.needs)
    if lacks_one or any(getattr(dataset, name) for name in source.refuses):
        raise InputError(f"dataset={dataset.name} {source.advice}")

    if dataset.dir and not Path(dataset.dir).is_dir():
        raise InputError(f"dataset.dir: there is no folder {dataset.dir}. Check the path.")
    for part in PARTS:
        for path in filter(None, as_list(getattr(dataset, part))):
            if not (Path(path).is_file() or Path(path).is_dir()):
                raise InputError(f"dataset.{part}: there is no file {path}. Check the path.")
