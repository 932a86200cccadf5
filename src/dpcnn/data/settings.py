"""What a dataset can be told. Free of heavy imports, so that settings can be checked at once."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, cast

from dpcnn.tables.settings import Reading, as_list

FORMAT_VERSION = 2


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
    url: str  # of a .tgz that holds train.csv and test.csv
    checksum: str  # as "sha256:..." or "md5:..."
    file_md5s: list[str]  # of those two files, where they are published


@dataclass(kw_only=True)
class DatasetSettings(Reading):
    name: str = "custom"
    dir: str | None = None
    train: Any = None  # a file, a folder with a folder for each class, or a list of those
    val: str | None = None
    test: str | None = None
    unlabeled: str | None = None
    split_seed: int = 0  # apart from the run's seed, so that all runs are judged on the same rows
    folds: int | None = None
    fold: int = 0
    fraction: float = 1.0
    format_version: int = FORMAT_VERSION  # 1 for a run that was stored in that format: see `format1`
    baseline: bool = False
    min_updates: int = 3000
    download: DownloadSettings | None = None
    paper: PaperSettings = cast(PaperSettings, "???")  # noqa: RUF009 (Hydra's mark for a value that conf/ gives)

    @property
    def title(self) -> str:
        """A benchmark's name, or else the last two parts of the path of the user's own files."""
        paths = [] if self.download else [Path(path) for path in as_list(self.train or self.dir) if path]
        return ", ".join("/".join(path.parts[-2:]) for path in paths) or self.name

    def reading(self) -> Reading:
        """Just the settings for reading a file, so that the others stay out of cache keys."""
        return Reading(**{field.name: getattr(self, field.name) for field in fields(Reading)})
