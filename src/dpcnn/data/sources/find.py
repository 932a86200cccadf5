"""The kinds of dataset: what each must be told, and how it finds its files. Free of heavy imports."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from dpcnn.data.files import PARTS, Files
from dpcnn.data.format1.folder import part_in as format1_part_in
from dpcnn.data.settings import DatasetSettings
from dpcnn.data.sources.benchmarks import benchmark_files, own_folder
from dpcnn.data.sources.folder import part_in
from dpcnn.errors import InputError
from dpcnn.tables.settings import as_list


@dataclass(frozen=True)
class Source:
    find: Callable[[DatasetSettings, Files], Files]  # completes the files that the settings name
    needs: tuple[str, ...]  # one of these settings must be given
    refuses: tuple[str, ...]  # these would be ignored
    advice: str  # for either mistake


def find_files(dataset: DatasetSettings) -> Files:
    named = {part: getattr(dataset, part) for part in PARTS}
    train, val, test, extra = ([Path(str(path)) for path in as_list(value) if path] for value in named.values())
    return source_of(dataset).find(dataset, Files(train, val, test, extra))


def source_of(dataset: DatasetSettings) -> Source:
    """A dataset of any other name is the user's own files."""
    if dataset.download:
        return SOURCES["download"]
    return SOURCES[dataset.name if dataset.name in ("demo", "toxic") else "custom"]


def _own_files(dataset: DatasetSettings, files: Files, parts: tuple[str, ...] = ("train", "val", "test")) -> Files:
    if not dataset.dir:
        return files
    folder = Path(dataset.dir)
    found = files.by_part()
    taken = [path for paths in found.values() for path in paths if path.exists()]
    for part in parts:
        if not found[part]:
            found[part] = format1_part_in(folder, part) if dataset.format_version == 1 else part_in(folder, part, taken)
    if not found["train"]:
        raise InputError(f"{folder} has no train.csv, or other file or folder called train. Add dataset.train=FILE")
    return Files(found["train"], found["val"], found["test"], found["unlabeled"])


def _demo(dataset: DatasetSettings, files: Files) -> Files:
    from dpcnn.data.sources.demo import demo_files

    train, test = demo_files(dataset.format_version)
    return replace(files, train=train, test=test)


def _benchmark(dataset: DatasetSettings, files: Files) -> Files:
    assert dataset.download
    folder = own_folder(Path(dataset.dir), dataset.name, dataset.download) if dataset.dir else None
    train, test, official = benchmark_files(dataset.download, folder)
    return replace(files, train=train, test=test, official=official)


def _toxic(dataset: DatasetSettings, files: Files) -> Files:
    from dpcnn.data.sources.toxic import toxic_test_file

    files = _own_files(dataset, files, ("train", "val"))
    return replace(files, test=toxic_test_file(Path(dataset.dir))) if dataset.dir and not files.test else files


SOURCES = {
    "custom": Source(_own_files, ("train", "dir"), (), "needs a file. Add dataset.train=FILE."),
    "demo": Source(
        _demo, (), ("dir", "train", "val", "test"), "has its own data. To train on your files, add dataset=custom."
    ),
    "download": Source(
        _benchmark, (), ("train", "test"), "reads train.csv and test.csv from dataset.dir. Or use dataset=custom."
    ),
    "toxic": Source(_toxic, ("train", "dir"), (), "needs Kaggle's Jigsaw files. Unpack them and add dataset.dir=DIR."),
}
