"""Kaggle's Jigsaw files, whose test texts and test labels come apart."""

import csv
from functools import partial
from pathlib import Path

from dpcnn.data.sources.benchmarks import local_file
from dpcnn.errors import InputError
from dpcnn.storage import cached, digest, file_digest
from dpcnn.tables.formats import open_grid
from dpcnn.tables.settings import Reading

_UNSCORED = "-1"


def toxic_test_file(folder: Path) -> Path | None:
    """The test rows that Kaggle scored, laid out as train.csv is. None if the folder has no test labels."""
    if not any(folder.glob("test_labels.csv*")):
        return None
    texts, labels = local_file(folder, "test"), local_file(folder, "test_labels")
    key = digest(file_digest(texts), file_digest(labels))
    return cached("toxic", key, partial(_join, texts, labels)) / "test.csv"


def _by_id(path: Path) -> dict[str, list[str]]:
    with path.open("rb") as file:
        return {cells[0].strip(): cells[1:] for _, cells in open_grid(path, file, Reading(), "dataset.").rows}


def _join(texts_file: Path, labels_file: Path, folder: Path) -> None:
    texts = _by_id(texts_file)  # the header too, under "id"
    with (folder / "test.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for key, flags in _by_id(labels_file).items():
            if key not in texts:
                raise InputError(f"{labels_file} has the id {key!r}, which {texts_file} lacks. Download both again.")
            if _UNSCORED not in flags:
                writer.writerow([key, *texts[key], *flags])
