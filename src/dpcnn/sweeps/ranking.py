"""The table that ends a sweep."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dpcnn.console import show_table
from dpcnn.errors import InputError
from dpcnn.experiment.closing import dpcnn_command_line
from dpcnn.sweeps.comparison import Run, by_data, find_runs, spelt, varying_keys


@contextmanager
def ending_with_ranking(sweep: Path) -> Iterator[None]:
    """Shows the ranking after the block: also when jobs have failed, but not when the sweep is interrupted."""
    try:
        yield
    except InputError:
        _show_ranking(sweep)
        raise
    _show_ranking(sweep)


def _show_ranking(sweep: Path) -> None:
    runs, left_out = find_runs(sweep)
    keys = varying_keys(runs)
    groups = by_data(runs)
    for group in groups:
        title = "Ranked by validation error"
        if len(groups) > 1:
            title += f", on {group[0].result.dataset} with {group[0].result.train_rows:,} training rows"
        print(f"\n{title}")
        rows = [_row(run, spelt(run, keys)) for run in sorted(group, key=lambda run: run.result.val_error)]
        show_table(rows, ["Job", "Settings", "Validation %", "Test %", "Seconds"])

    closing = [("Not ranked", reason) for reason in left_out]
    if len(groups) > len({repr(group[0].settings.dataset) for group in groups}):
        closing.append(("Ranked apart", "the data files changed between jobs, so their errors cannot be compared"))
    if runs:
        closing.append(("Report", dpcnn_command_line("report", sweep)))
    show_table(closing)


def _row(run: Run, settings: str) -> tuple[str, ...]:
    result = run.result
    test_error = "-" if result.test_error is None else f"{result.test_error:.2f}"
    return run.name, settings, f"{result.val_error:.2f}", test_error, f"{result.train_seconds:.0f}"
