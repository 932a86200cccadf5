"""Finds the files that a dataset's settings stand for."""

from pathlib import Path

from dpcnn.data.prepare import Files
from dpcnn.data.settings import DatasetSettings
from dpcnn.data.sources.benchmarks import Download, benchmark_files, local_file
from dpcnn.data.sources.demo import demo_files
from dpcnn.data.sources.toxic import toxic_test_file


def find_files(dataset: DatasetSettings, unlabeled: str | None) -> Files:
    """The files, and whether they are a benchmark's official ones."""
    folder, train, val, test, extra = (
        Path(path) if path else None for path in (dataset.dir, dataset.train, dataset.val, dataset.test, unlabeled)
    )
    official = False
    if dataset.name == "demo":
        train, test = demo_files()
    elif dataset.download:
        train, test, official = benchmark_files(Download(**vars(dataset.download)), folder)
    elif folder:
        train = train or local_file(folder, "train")
        if dataset.name == "toxic":
            test = test or toxic_test_file(folder)
        elif any(folder.glob("test.csv*")):
            test = test or local_file(folder, "test")
    assert train, "the checks insist on a source"
    return Files(train, val, test, extra, official)
