"""The report's figures, as SVG. Their text stays text, so the browser's fonts show any script."""

import csv
import io
import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from dpcnn.console import printable, shorten
from dpcnn.report.groups import Group
from dpcnn.sweeps.comparison import varying_settings

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "dpcnn",
    "text.parse_math": False,  # a label may hold dollar signs
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
}
_MOST_LINES = 8
_MOST_CLASSES = 20
_ERRORS = {"test_error": "Test error, %", "val_error": "Validation error, %"}


def figures(group: Group) -> dict[str, str]:
    """By title."""
    plots: dict[str, Callable[[Any, Group], None]] = {}
    if len({run.values.get("model.depth", 0) for run in group.runs}) > 1:
        plots["Error against depth"] = _depth
    plots |= {"Error against time": _time, "Training loss": _curve("train/loss", "Loss")}
    plots["Learning curves"] = _curve("val/error", _ERRORS["val_error"])
    if not group.best_run.result.multilabel:
        plots["Confusion matrix of the best run"] = _confusion
    return {title: _svg(title, plot, group) for title, plot in plots.items()}


def _svg(title: str, plot: Callable[[Any, Group], None], group: Group) -> str:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((5.2, 3.8), layout="constrained")
        axes = figure.add_subplot(title=title)
        plot(axes, group)
        if len(axes.get_legend_handles_labels()[0]) > 1:
            axes.legend()
        file = io.StringIO()
        figure.savefig(file, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    svg = file.getvalue()
    return svg[svg.index("<svg") :]


def _label(text: str, width: int = 50) -> str:
    return printable(shorten(text, width))


def _depth(axes: Any, group: Group) -> None:
    lines = defaultdict(list)
    firsts = [setting.runs[0] for setting in group.settings]
    for setting, name in zip(group.settings, varying_settings(firsts, ("seed", "model.depth")), strict=True):
        point = setting.runs[0].values.get("model.depth", 0), setting.mean(group.figure), setting.spread(group.figure)
        lines[name].append(point)
    for name, points in list(lines.items())[:_MOST_LINES]:
        depths, means, spreads = zip(*sorted(points), strict=True)
        axes.errorbar(depths, means, spreads if any(spreads) else None, marker="o", capsize=3, label=_label(name))
    axes.set(xlabel="Depth", ylabel=_ERRORS[group.figure])
    axes.set_xticks(sorted({run.values.get("model.depth", 0) for run in group.runs}))


def _time(axes: Any, group: Group) -> None:
    for rank, setting in enumerate(group.settings):
        style = {"label": _label(setting.name)} if rank < _MOST_LINES else {"color": "lightgray"}
        axes.scatter(setting.mean("train_seconds"), setting.mean(group.figure), **style)
    axes.set(xlabel="Training time, s", ylabel=_ERRORS[group.figure])
    axes.set_xlim(left=0)


def _curve(column: str, name: str) -> Callable[[Any, Group], None]:
    def plot(axes: Any, group: Group) -> None:
        for rank, setting in enumerate(group.settings[:_MOST_LINES]):
            for seed, run in enumerate(run for run in setting.runs if run.folder.metrics.exists()):
                with run.folder.metrics.open(newline="") as file:
                    points = [(float(row["epoch"]), float(row[column])) for row in csv.DictReader(file) if row[column]]
                label = None if seed else _label(setting.name)
                marker = "." if len(points) < 20 else None
                axes.plot(*zip(*points, strict=True), color=f"C{rank}", linewidth=1.2, marker=marker, label=label)
        axes.set(xlabel="Epoch", ylabel=name)

    return plot


def _confusion(axes: Any, group: Group) -> None:
    scores = group.best_run.result.test or group.best_run.result.val
    assert scores
    true, chosen, rows = np.array(scores.confusion).T
    mistakes = np.bincount(np.append(true, chosen), np.tile(rows * (true != chosen), 2), len(scores.labels))
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:_MOST_CLASSES])
    counts = (true == shown[:, None]) * rows @ (chosen == shown[:, None]).T
    shares = counts / np.array([[max(scores.labels[number].rows, 1)] for number in shown])

    size = 8 if len(shown) <= 10 else 5.5
    axes.pcolormesh(*[np.arange(len(shown))] * 2, shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, size=size)
    names = [_label(scores.labels[number].label, 22) for number in shown]
    axes.set_xticks(range(len(shown)), names, rotation=40, ha="right", rotation_mode="anchor", size=size)
    axes.set_yticks(range(len(shown)), names, size=size)
    part = f" (the {len(shown)} most confused of {len(mistakes)})" if len(shown) < len(mistakes) else ""
    axes.set(xlabel=f"Predicted{part}", ylabel="True")
    axes.invert_yaxis()
