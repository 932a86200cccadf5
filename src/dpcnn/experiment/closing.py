"""The table that ends a run."""

import shlex
import shutil
import sys
from pathlib import Path

from dpcnn.config.schema import OutsideModel, Settings
from dpcnn.console import shorten, show_table
from dpcnn.experiment.advice import next_to_try, notes_on
from dpcnn.experiment.result import Figures, Result, TeacherFigures
from dpcnn.experiment.run_folder import RunFolder
from dpcnn.inference.scores import Scores

Rows = list[tuple[str, str]]


def show_result(result: Result, settings: Settings) -> None:
    rows = [("Validation error", _describe(result.val) if result.val else f"{result.val_error:.2f}%")]
    if result.pruned:
        rows.append(("Pruned", f"after {result.epochs:.3g} epochs, being behind the search's other trials"))
    else:
        rows.append(("Test error", _describe(result.test) if result.test else "no test set"))
        rows += [*_comparisons(result), *_weakest_labels(result), _time(result), *_next_steps(result, settings)]
        rows += [("Note", note) for note in notes_on(result, settings)]
        rows += [("Next", idea) for idea in next_to_try(result, settings)]
    print()
    show_table(rows)


def _describe(scores: Scores) -> str:
    text = f"{scores.error:.2f}% on {scores.rows:,} rows"
    if scores.interval:
        text += f" (95% interval {scores.interval[0]:.1f} to {scores.interval[1]:.1f})"
    text += f"; macro-F1 {scores.macro_f1:.3f}"
    if scores.roc_auc is not None:
        text += f", micro-F1 {scores.micro_f1:.3f}, ROC-AUC {scores.roc_auc:.3f}"
    return text


def _comparisons(result: Result) -> Rows:
    rows = []
    if result.paper_error is not None:
        caveat = "" if result.official else ", on the official files; these are not known to be those"
        rows.append(("The paper's", f"{result.paper_error:.2f}% for {result.paper_model}{caveat}"))
    if result.blended and result.network:
        rows.append(("Network alone", _errors(result.network)))
    if result.baseline:
        text = _errors(result.baseline)
        if result.baseline.train_rows < result.train_rows:
            text += f"; from {result.baseline.train_rows:,} training rows"
        rows.append(("Linear part alone", text))
    if result.teacher:
        rows.append(("The teacher", f"{_errors(result.teacher)}; it labelled {result.teacher.texts:,} texts"))
    return rows


def _errors(figures: Figures | TeacherFigures) -> str:
    text = f"{figures.val_error:.2f}% in validation"
    return text if figures.test_error is None else f"{text}, {figures.test_error:.2f}% in the test"


def _weakest_labels(result: Result) -> Rows:
    scores = result.test or result.val
    labels = [label for label in scores.labels if label.rows] if scores else []
    weakest = sorted(labels, key=lambda label: label.f1)[:3]
    return [("Lowest F1", ", ".join(f"{shorten(label.label, 30)} {label.f1:.2f}" for label in weakest))]


def _time(result: Result) -> tuple[str, str]:
    return "Time", (
        f"{result.total_seconds:.0f} s in all; {result.train_seconds:.0f} s for {result.updates:,} updates, "
        f"best after epoch {result.best_epoch:.4g} of {result.epochs:.4g}"
    )


def _next_steps(result: Result, settings: Settings) -> Rows:
    model = RunFolder(result.folder).model
    network = ["--network", settings.model._target_] if isinstance(settings.model, OutsideModel) else []
    return [("Model", str(model)), ("Try it", dpcnn_command_line("predict", model, *network, "some text"))]


def dpcnn_command_line(*arguments: object) -> str:
    """A command that is ready to paste: quoted, and with its full path when the environment is not activated."""
    script = Path(sys.executable).with_name("dpcnn")
    command: list[object] = [sys.executable, "-m", "dpcnn"]
    if script.exists():
        command = ["dpcnn" if shutil.which("dpcnn") == str(script) else script]
    return shlex.join(map(str, [*command, *arguments]))
