"""Refuses a dataset's settings that cannot work together, and missing files, before any data is read."""

from pathlib import Path

from dpcnn.data.files import PARTS
from dpcnn.data.settings import DatasetSettings
from dpcnn.data.sources.find import source_of
from dpcnn.errors import InputError
from dpcnn.tables.settings import as_list


def check_dataset(dataset: DatasetSettings) -> None:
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
