"""What a dataset can be told. Free of heavy imports, so that settings can be checked at once."""

from dataclasses import dataclass

from dpcnn.tables.settings import Reading


@dataclass
class PaperColumn:
    lr: float
    region_size: int


@dataclass
class PaperSettings:
    epochs: int
    dropout: float
    lr: float
    region_size: int
    with_tv: PaperColumn
    without_tv: PaperColumn
    tv_dim: int
    tv_epochs: float
    tv_max_regions: int | None
    errors: dict[str, float]


@dataclass
class DownloadSettings:
    url: str
    checksum: str
    file_md5s: list[str]


@dataclass(kw_only=True)
class DatasetSettings(Reading):
    name: str
    dir: str | None
    train: str | None
    val: str | None
    test: str | None
    split_seed: int  # apart from the run's seed, so that all runs are judged on the same rows
    baseline: bool
    min_updates: int
    download: DownloadSettings | None
    paper: PaperSettings
