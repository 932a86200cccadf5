"""The report's figures, as SVG. Their text stays text, so the browser's fonts show any script."""

import csv
import io
import math
import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator

from dpcnn.console import printable, shorten
from dpcnn.report.groups import Group
from dpcnn.sweeps.comparison import spelt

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
_MOST_LINES = 10
_MOST_CLASSES = 20
_ERRORS = {"test_error": "Test error, %", "val_error": "Validation error, %"}
_TRENDS = {"model.depth": "depth", "dataset.fraction": "the share of training rows"}
_TIMES = {
    "predict_seconds": ("prediction time", "Seconds for 10,000 documents"),
    "train_seconds": ("training time", "Seconds"),
}
_WIDTH = 4.8  # in inches
_HEIGHT = 3.4

Legend = list[str]  # what each colour stands for, in the order of matplotlib's colours
Plot = Callable[[Any, Group], Legend]


def figures(group: Group) -> dict[str, str]:
    """By title."""
    plots: dict[str, Plot] = {}
    if group.trials:
        plots |= {f"Error against {key}": _trials(key) for key in group.keys}
    else:
        plots |= {f"Error against {name}": _trend(key, name) for key, name in _TRENDS.items() if key in group.keys}
    for figure, (name, label) in _TIMES.items():
        if len(group.settings) > 1 and all(setting.values(figure) for setting in group.settings):
            plots[f"Error against {name}"] = _time(figure, label)
    plots["Training loss"] = _curve("train/loss", "Loss")
    plots["Validation error in training"] = _curve("val/error", _ERRORS["val_error"])
    if not group.best_run.result.multilabel:
        plots["Confusion matrix of the best run"] = _confusion
    return {title: _svg(title, plot, group) for title, plot in plots.items()}


def _svg(title: str, plot: Plot, group: Group) -> str:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((_WIDTH, _HEIGHT), layout="constrained")
        names = [_label(name, 70) for name in plot(figure.add_subplot(title=_label(title)), group)]
        if len(names) > 1:  # beneath the axes, and in swatches, so that it can be taken for no data
            columns = max(1, min(3, 70 // (8 + max(map(len, names)))))
            figure.set_figheight(_HEIGHT + 0.18 * math.ceil(len(names) / columns))
            swatches = [Patch(color=f"C{rank}") for rank in range(len(names))]
            figure.legend(swatches, names, loc="outside lower center", ncols=columns)
        file = io.StringIO()
        figure.savefig(file, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    svg = file.getvalue()
    return svg[svg.index("<svg") :]


def _label(text: str, width: int = 50) -> str:
    return printable(shorten(text, width))


def _trend(key: str, name: str) -> Plot:
    """A line for each choice of the other settings."""

    def plot(axes: Any, group: Group) -> Legend:
        lines = defaultdict(list)
        for setting in group.settings:
            run = setting.runs[0]
            if key in run.values:  # an outside network has no depth
                point = run.values[key], setting.mean(group.figure), setting.spread(group.figure)
                lines[spelt(run, [other for other in group.keys if other != key])].append(point)
        for points in list(lines.values())[:_MOST_LINES]:
            values, means, spreads = zip(*sorted(points), strict=True)
            axes.errorbar(values, means, spreads if any(spreads) else None, marker="o", capsize=3)
        ticks = sorted({point[0] for points in lines.values() for point in points})
        axes.set(xlabel=name.capitalize(), ylabel=_ERRORS[group.figure])
        if key == "dataset.fraction":
            axes.set_xscale("log")
            axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        return list(lines)[:_MOST_LINES]

    return plot


def _trials(key: str) -> Plot:
    def plot(axes: Any, group: Group) -> Legend:
        trials = sorted(group.trials, key=lambda run: run.result.val_error)
        values: list[Any] = [run.values.get(key) for run in trials]
        if not all(type(value) in (int, float) for value in values):
            values = [_label(spelt(run, [key]).partition("=")[2], 20) for run in trials]
        elif 0 < 10 * min(values) < max(values):
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
        errors = [run.result.val_error for run in trials]
        axes.scatter(values[1:], errors[1:], color="C1")
        axes.scatter(values[:1], errors[:1], color="C0")
        axes.set(xlabel=_label(key), ylabel=_ERRORS["val_error"])
        return ["The best trial", "The others"]

    return plot


def _time(figure: str, label: str) -> Plot:
    def plot(axes: Any, group: Group) -> Legend:
        for rank, setting in enumerate(group.settings):
            colour = f"C{rank}" if rank < _MOST_LINES else "lightgray"
            spread = setting.spread(group.figure) or None
            axes.errorbar(setting.mean(figure), setting.mean(group.figure), spread, marker="o", capsize=3, color=colour)
        axes.set(xlabel=label, ylabel=_ERRORS[group.figure])
        axes.set_xlim(0, 1.08 * max(setting.mean(figure) for setting in group.settings))
        return [setting.name for setting in group.settings[:_MOST_LINES]]

    return plot


def _curve(column: str, name: str) -> Plot:
    def plot(axes: Any, group: Group) -> Legend:
        for rank, setting in enumerate(group.settings[:_MOST_LINES]):
            for run in (run for run in setting.runs if run.folder.metrics.exists()):
                with run.folder.metrics.open(newline="") as file:
                    points = [(float(row["epoch"]), float(row[column])) for row in csv.DictReader(file) if row[column]]
                marker = "." if len(points) < 20 else None
                axes.plot(*zip(*points, strict=True), color=f"C{rank}", linewidth=1.2, marker=marker)
        axes.set(xlabel="Epoch", ylabel=name)
        return [setting.name for setting in group.settings[:_MOST_LINES]]

    return plot


def _confusion(axes: Any, group: Group) -> Legend:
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
    return []
