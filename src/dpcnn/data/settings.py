"""What a dataset can be told. Free of heavy imports, so that settings can be checked at once."""

from dataclasses import dataclass
from typing import Any

from dpcnn.tables.settings import Reading


@dataclass
class PaperSettings:
    epochs: int
    dropout: float
    lr: float
    region_size: int
    without_tv: dict[str, Any]  # those of `lr` and `region_size` that differ without tv-embeddings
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
    format_version: int = 2
