"""Gathers runs by their data, and within that by settings, so that seeds can be averaged."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

from dpcnn.sweeps.comparison import Run, by_data, varying_settings
from dpcnn.tables.settings import as_list


@dataclass
class Setting:
    name: str
    runs: list[Run]  # one for each seed

    def values(self, figure: str) -> list[float]:
        return [getattr(run.result, figure) for run in self.runs if getattr(run.result, figure) is not None]

    def mean(self, figure: str) -> float:
        return fmean(self.values(figure))

    def spread(self, figure: str) -> float:
        """The sample standard deviation."""
        values = self.values(figure)
        return stdev(values) if len(values) > 1 else 0.0


@dataclass
class Group:
    """Runs on the same rows, whose errors can be compared."""

    settings: list[Setting]  # by validation error, the best first

    @property
    def runs(self) -> list[Run]:
        return [run for setting in self.settings for run in setting.runs]

    @property
    def best_run(self) -> Run:
        return min(self.runs, key=lambda run: run.result.val_error)

    @property
    def figure(self) -> str:
        return "test_error" if self.runs[0].result.test_rows else "val_error"

    @property
    def is_unofficial(self) -> bool:
        """A benchmark's name on files that are not known to be its own."""
        return bool(self.runs[0].settings.dataset.download) and not self.runs[0].result.official

    @property
    def title(self) -> str:
        dataset = self.runs[0].settings.dataset
        files = ["/".join(Path(path).parts[-2:]) for path in as_list(dataset.train) if path]
        source = f": {', '.join(files)}" if files else ""
        caveat = " (unofficial split)" if self.is_unofficial else ""
        return dataset.name + source + caveat


def group_runs(runs: list[Run]) -> list[Group]:
    ordered = sorted(runs, key=lambda run: (run.result.dataset, run.result.rows_digest))
    return [Group(_by_setting(own)) for own in by_data(ordered)]


def _by_setting(runs: list[Run]) -> list[Setting]:
    settings: dict[str, Setting] = {}
    for run, name in zip(runs, varying_settings(runs, ignoring=("seed",)), strict=True):
        key = repr({key: value for key, value in run.values.items() if key != "seed"})  # names are rounded
        settings.setdefault(key, Setting(name, [])).runs.append(run)
    return sorted(settings.values(), key=lambda setting: setting.mean("val_error"))
