"""A logger that writes `metrics.csv` with fixed columns, and goes on with it when a run resumes."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TextIO

from pytorch_lightning.loggers import Logger
from pytorch_lightning.utilities import rank_zero_only

from dpcnn.storage import write_text

_PLACE = ("update", "epoch", "train_seconds")
_METRICS = (
    *("train/loss", "train/lr", "train/documents_per_second"),
    *("val/error", "val/macro_f1", "val/roc_auc", "val/loss", "test/error"),
)


def _writer(file: TextIO) -> "csv.DictWriter[str]":
    return csv.DictWriter(file, [*_PLACE, *_METRICS], extrasaction="ignore", lineterminator="\n")


class MetricsFile(Logger):
    name = "metrics"
    version = ""

    def __init__(self, path: Path, steps_done: int) -> None:
        super().__init__()
        self.path = path
        self._start(steps_done)

    @rank_zero_only
    def _start(self, steps_done: int) -> None:
        """Drops the rows that a killed run wrote after its checkpoint, and any that it left half written."""
        whole_lines = self.path.read_text().rpartition("\n")[0].splitlines() if self.path.exists() else []
        rows = [row for row in csv.DictReader(whole_lines) if int(row["update"]) <= steps_done]
        text = io.StringIO()
        _writer(text).writeheader()
        _writer(text).writerows(row for row in rows if not row.get("test/error"))
        write_text(self.path, text.getvalue())

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        if any(name in metrics for name in _METRICS):
            with self.path.open("a", newline="") as file:
                _writer(file).writerow({name: f"{value:.6g}" for name, value in metrics.items()} | {"update": step})

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """They are in the run's config.yaml."""
