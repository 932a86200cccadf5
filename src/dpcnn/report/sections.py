"""What a report says, whatever it is written as."""

from collections.abc import Sequence
from dataclasses import dataclass

from dpcnn.config.arguments import key_of
from dpcnn.experiment.closing import dpcnn_command_line
from dpcnn.experiment.paper import PAPER_MODELS
from dpcnn.report.differences import Estimate
from dpcnn.report.groups import Group, Setting, is_unofficial
from dpcnn.report.plots import figures
from dpcnn.sweeps.comparison import Run, spelt, varying_keys
from dpcnn.sweeps.grid import ADDED_BY_A_SWEEP

_METHOD = (
    "Errors are in per cent: the mean ± standard deviation over seeds and folds. Settings are ranked by validation "
    "error. A difference has its paired 95% interval, over rows and runs, and ≈ marks one that may be zero."
)
_PARTS = {"val": "Validation", "test": "Test"}
_TIMES = {"train_seconds": "Training", "predict_seconds": "Predicting 10,000"}
_NOTHING = "–"


@dataclass
class Heading:
    text: str


@dataclass
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass
class Command:
    line: str


@dataclass
class Figures:
    svgs: dict[str, str]  # by title


Block = str | Heading | Table | Command | Figures  # a string is a paragraph


def report_blocks(groups: list[Group]) -> list[Block]:
    blocks: list[Block] = [_METHOD]
    if len(groups) > 1:
        blocks += _models_by_datasets(groups)
    for group in groups:
        blocks += [Heading(group.title), _about(group), _ranking(group)]
        if group.base:
            blocks += [f"Each change against the base, which has {spelt(group.base.runs[0], group.keys)}:"]
            blocks += [_changes(group, group.base)]
        if group.trials:
            blocks += ["The best trial:", _command_of(min(group.trials, key=lambda run: run.result.val_error))]
        blocks.append(Figures(figures(group)))
    return blocks


def _models_by_datasets(groups: list[Group]) -> list[Block]:
    """The paper's own table: a row for each model, a column for each dataset, and its figures beneath."""
    firsts = [setting.runs[0] for group in groups for setting in group.settings]
    choices = [key for key in varying_keys(firsts) if key in ("model", "recipe", "tv", "vectors", "teacher")]
    keys = list(dict.fromkeys([*choices, *(key for group in groups for key in group.keys)])) or ["model"]
    cells: dict[str, list[str]] = {}
    for column, group in enumerate(groups):
        for setting in reversed(group.settings):  # so that the better stands where two names are rounded alike
            row = cells.setdefault(spelt(setting.runs[0], keys), [_NOTHING] * len(groups))
            row[column] = _error_cell(setting, group.figure)
    rows = [[name, *cells[name]] for name in sorted(cells)]
    for key, model in PAPER_MODELS.items():
        errors = [group.runs[0].settings.dataset.paper.errors.get(key) for group in groups]
        if any(errors):
            rows.append([f"The paper: {model}", *(f"{error:.2f}" if error else _NOTHING for error in errors)])
    titles = [group.title + ("" if "test" in group.parts else " (validation)") for group in groups]
    return [Heading("Test error on each dataset"), Table(["Settings", *titles], rows)]


def _about(group: Group) -> str:
    first = group.runs[0]
    sizes = []
    for name in ("train_rows", "val_rows", "test_rows"):
        counts = sorted({getattr(run.result, name) for run in group.runs})
        sizes.append(f"{counts[0]:,}" if len(counts) == 1 else f"{counts[0]:,} to {counts[-1]:,}")
    sentences = ["{} training, {} validation and {} test rows.".format(*sizes)]
    if first.result.multilabel:
        sentences.append("The error is 100 minus macro-F1.")
    papers = {run.result.paper_model: run.result.paper_error for run in group.runs if run.result.paper_model}
    if papers:
        sentences.append(
            f"The paper has {', and '.join(f'{error:.2f} for {model}' for model, error in papers.items())}."
        )
    if is_unofficial(first):
        sentences.append("These are not the official files, so its figures are not comparable.")
    if len(group.settings) > 1 and any(len(setting.runs) == 1 for setting in group.settings):
        sentences.append("For a setting with one run, an interval covers the rows alone, and not the seed.")
    if len(group.settings) > 1 and not all(run.folder.predictions.exists() for run in group.runs):
        sentences.append("A run without predictions.parquet gets no interval.")
    return " ".join(sentences)


def _ranking(group: Group) -> Table:
    best = group.settings[0]
    columns = {"Runs": [str(len(setting.runs)) for setting in group.settings]}
    for part in group.parts:
        columns[f"{_PARTS[part]} error"] = [_error_cell(setting, f"{part}_error") for setting in group.settings]
        if len(group.settings) > 1:
            differences = [_difference_cell(setting.error_against(best, part)) for setting in group.settings[1:]]
            columns[f"{_PARTS[part]}, from the best"] = ["", *differences]
    for figure, name in _TIMES.items():
        columns[f"{name}, s"] = [_time_cell(setting, figure) for setting in group.settings]
    names = [setting.name for setting in group.settings]
    return Table(["Settings", *columns], list(zip(names, *columns.values(), strict=True)))


def _changes(group: Group, base: Setting) -> Table:
    rows = []
    for setting in group.settings:
        if setting is not base:
            errors = [_difference_cell(setting.error_against(base, part)) for part in group.parts]
            times = [_ratio_cell(setting.time_against(base, figure)) for figure in _TIMES]
            rows.append([setting.name, *errors, *times])
    errors = [f"{_PARTS[part]} error" for part in group.parts]
    return Table(["Change", *errors, "Training time", "Prediction time"], rows)


def _command_of(trial: Run) -> Command:
    """As one run, outside its search."""
    command = trial.folder.state().command
    own = [
        override.removeprefix("++")
        for override in command.overrides
        if not key_of(override).startswith(("hydra", "trial.", *ADDED_BY_A_SWEEP)) and override != "sweeps=search"
    ]
    if "sweeps" in map(key_of, own):  # a user's file, which may hold settings too
        own.append("hydra.mode=RUN")
    return Command(dpcnn_command_line("train", *command.flags, *own))


def _error_cell(setting: Setting, figure: str) -> str:
    if len(setting.runs) == 1:
        return f"{setting.mean(figure):.2f}"
    return f"{setting.mean(figure):.2f} ± {setting.spread(figure):.2f}"


def _time_cell(setting: Setting, figure: str) -> str:
    if not setting.values(figure):
        return _NOTHING
    seconds = setting.mean(figure)
    return f"{seconds:,.0f}" if seconds >= 100 else f"{seconds:.3g}"


def _difference_cell(difference: Estimate | None) -> str:
    if difference is None:
        return _NOTHING
    text = f"{difference.value:+.2f}"
    if difference.interval:
        text += " ({:+.2f} to {:+.2f})".format(*difference.interval)
    return f"≈ {text}" if difference.may_be_zero else text


def _ratio_cell(ratio: Estimate | None) -> str:
    if ratio is None:
        return _NOTHING
    return f"{ratio.value:.2f}×" + (" ({:.2f} to {:.2f})".format(*ratio.interval) if ratio.interval else "")
