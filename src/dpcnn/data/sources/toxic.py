"""Kaggle's Jigsaw files, whose test texts and test labels come apart."""

import csv
from pathlib import Path

from dpcnn.data.sources.benchmarks import local_file
from dpcnn.errors import InputError
from dpcnn.storage import cached, digest, file_digest, watch
from dpcnn.tables.formats.opener import Opener
from dpcnn.tables.settings import Reading

_UNSCORED = "-1"


def toxic_test_file(folder: Path) -> Path | None:
    """The test rows that Kaggle scored, laid out as train.csv is. None if the folder has no test labels."""
    if not any(folder.glob("test_labels.csv*")):
        return None
    texts = local_file(folder, "test")
    labels = local_file(folder, "test_labels")
    check_unchanged = watch([texts, labels])

    def build(entry: Path) -> None:
        _join(texts, labels, entry)
        check_unchanged()

    return cached("toxic", digest(file_digest(texts), file_digest(labels)), build) / "test.csv"


def _by_id(path: Path) -> dict[str, list[str]]:
    opener = Opener(path, Reading(), "dataset.")
    with opener.file:
        return {cells[0].strip(): cells[1:] for _, cells in opener.grid().rows}


def _join(texts_file: Path, labels_file: Path, folder: Path) -> None:
    texts = _by_id(texts_file)  # the header too, under "id"
    with (folder / "test.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for key, flags in _by_id(labels_file).items():
            if key not in texts:
                raise InputError(f"{labels_file} has the id {key!r}, which {texts_file} lacks. Download both again.")
            if _UNSCORED not in flags:
                writer.writerow([key, *texts[key], *flags])
