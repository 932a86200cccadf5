"""Gathers runs by their data, and within that by settings, so that seeds and folds can be averaged."""

from collections import Counter
from dataclasses import dataclass
from statistics import fmean, stdev

import pyarrow as pa
import pyarrow.parquet as pq

from dpcnn.config.schema import REPEATS
from dpcnn.report.differences import Estimate, Outcome, error_difference, influences_of, time_ratio
from dpcnn.sweeps.comparison import Run, by_data, spelt, varying_keys


@dataclass
class Setting:
    name: str
    runs: list[Run]  # one for each seed and fold

    def values(self, figure: str) -> list[float]:
        return [getattr(run.result, figure) for run in self.runs if getattr(run.result, figure) is not None]

    def mean(self, figure: str) -> float:
        return fmean(self.values(figure))

    def spread(self, figure: str) -> float:
        """The sample standard deviation."""
        values = self.values(figure)
        return stdev(values) if len(values) > 1 else 0.0

    def error_against(self, other: "Setting", part: str) -> Estimate | None:
        """`part` is "val" or "test". None if the two have no fold in common."""
        pairs = [(_outcome(own, part), _outcome(others, part)) for own, others in self._paired_with(other)]
        return error_difference(pairs) if pairs else None

    def time_against(self, other: "Setting", figure: str) -> Estimate | None:
        times = [tuple(getattr(run.result, figure) for run in pair) for pair in self._paired_with(other)]
        pairs = [(own, others) for own, others in times if own and others]
        return time_ratio(pairs) if pairs else None

    def _paired_with(self, other: "Setting") -> list[tuple[Run, Run]]:
        """Runs on the same fold, with the same seed where there is one. A run without a partner is left out."""
        pairs: list[tuple[Run, Run]] = []
        for fold in sorted({run.settings.dataset.fold for run in self.runs}):
            sides = [[run for run in own.runs if run.settings.dataset.fold == fold] for own in (self, other)]
            shared = set.intersection(*({run.settings.seed for run in side} for side in sides))
            for side in sides:
                side.sort(key=lambda run: (run.settings.seed not in shared, run.settings.seed))
            pairs += zip(sides[0], sides[1], strict=False)
        return pairs


@dataclass
class Group:
    """Runs on the same rows, whose errors can be compared."""

    title: str
    settings: list[Setting]  # by validation error, the best first
    keys: list[str]  # in which the settings differ
    base: Setting | None  # in an ablation, the one that each of the others changes in one way

    @property
    def runs(self) -> list[Run]:
        return [run for setting in self.settings for run in setting.runs]

    @property
    def best_run(self) -> Run:
        return min(self.runs, key=lambda run: run.result.val_error)

    @property
    def parts(self) -> list[str]:
        return ["val", "test"] if self.runs[0].result.test_rows else ["val"]

    @property
    def figure(self) -> str:
        return f"{self.parts[-1]}_error"

    @property
    def trials(self) -> list[Run]:
        """The runs that a search made."""
        return [run for run in self.runs if run.settings.trial.number is not None]


def is_unofficial(run: Run) -> bool:
    """A benchmark's name on files that are not known to be its own."""
    return bool(run.settings.dataset.download) and not run.result.official


def group_runs(runs: list[Run]) -> list[Group]:
    same_data = sorted(by_data(runs), key=lambda own: _title(own[0]))
    titles = [_title(own[0]) for own in same_data]
    groups = []
    for title, own in zip(titles, same_data, strict=True):
        if titles.count(title) > 1:  # as when a file was edited between runs
            title += f", as in run {own[0].name}"
        groups.append(_group(title, own))
    return groups


def _title(run: Run) -> str:
    dataset = run.settings.dataset
    title = dataset.title
    if is_unofficial(run):
        title += " (unofficial split)"
    if dataset.folds:
        title += f", in {dataset.folds} folds"
    if dataset.split_seed:
        title += f", with split seed {dataset.split_seed}"
    return title


def _group(title: str, runs: list[Run]) -> Group:
    keys = varying_keys(runs, ignoring=REPEATS)
    by_values: dict[str, Setting] = {}
    for run in runs:
        values = repr({key: value for key, value in run.values.items() if key not in REPEATS})  # names are rounded
        by_values.setdefault(values, Setting(spelt(run, keys), [])).runs.append(run)
    settings = sorted(by_values.values(), key=lambda setting: setting.mean("val_error"))
    return Group(title, settings, keys, _name_by_change(settings, keys))


def _name_by_change(settings: list[Setting], keys: list[str]) -> Setting | None:
    """If all the settings but one change one key of that base, names each by its change and returns the base."""
    phrases = [[spelt(setting.runs[0], [key]) for key in keys] for setting in settings]
    usual = [Counter(column).most_common(1)[0][0] for column in zip(*phrases, strict=True)]
    changes = [[phrase for phrase in own if phrase not in usual] for own in phrases]
    if len(keys) < 2 or sorted(map(len, changes)) != [0] + [1] * (len(settings) - 1):
        return None
    for setting, own in zip(settings, changes, strict=True):
        setting.name = own[0] if own else "base"
    return settings[changes.index([])]


def _outcome(run: Run, part: str) -> Outcome:
    """Without influences for a run of format 1, or one whose predictions are lost."""
    error = getattr(run.result, f"{part}_error")
    try:
        predictions = pq.read_table(run.folder.predictions, filters=[("part", "=", part)])
    except (OSError, pa.ArrowInvalid):
        return Outcome(error, None)
    return Outcome(error, influences_of(predictions), run.settings.dataset.fold if part == "val" else None)
