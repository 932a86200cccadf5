"""The table that ends a sweep."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dpcnn.console import show_table
from dpcnn.errors import InputError
from dpcnn.experiment.closing import dpcnn_command_line
from dpcnn.sweeps.comparison import find_runs, varying_settings


@contextmanager
def ending_with_ranking(sweep: Path) -> Iterator[None]:
    """Also when jobs have failed, but not when the sweep is interrupted."""
    try:
        yield
    except InputError:
        _show_ranking(sweep)
        raise
    _show_ranking(sweep)


def _show_ranking(sweep: Path) -> None:
    runs, left_out = find_runs(sweep)
    runs.sort(key=lambda run: (run.result["dataset"], run.result["val_error"]))
    rows = [
        (
            run.name,
            setting,
            f"{run.result['val_error']:.2f}",
            "-" if run.result["test_error"] is None else f"{run.result['test_error']:.2f}",
            f"{run.result['train_seconds']:.0f}",
        )
        for run, setting in zip(runs, varying_settings(runs), strict=True)
    ]
    if rows:
        print("\nRanked by validation error")
        show_table(rows, ["Job", "Settings", "Validation %", "Test %", "Seconds"])
    show_table(
        [("Not ranked", reason) for reason in left_out] + [("Report", dpcnn_command_line("report", sweep))] * bool(rows)
    )
