"""The table that ends a run."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from dpcnn.config.schema import Settings
from dpcnn.console import shorten, show_table
from dpcnn.experiment.run_folder import RunFolder

_PAPER_MODELS = {
    "dpcnn_with_tv": "depth 15 with tv",
    "dpcnn_without_tv": "depth 15 without tv",
    "shallow_with_tv": "ShallowCNN with tv",
}


def paper_reference(settings: Settings) -> dict[str, Any]:
    """The paper's test error on the whole official set, for the nearest network that it reports."""
    errors, tv = settings.dataset.paper.errors, "with_tv" if settings.tv.views else "without_tv"
    nearest = (f"{settings.model.name}_{tv}", f"{settings.model.name}_with_tv", "dpcnn_with_tv")
    key = next((key for key in nearest if key in errors), "")
    return {"paper_error": errors.get(key), "paper_model": _PAPER_MODELS.get(key)}


def show_result(folder: RunFolder) -> dict[str, Any]:
    result = folder.result()
    assert result
    rows = [("Validation error", _describe(result["val"]) if result["val"] else f"{result['val_error']:.2f}%")]
    if result["pruned"]:
        rows.append(("Pruned", f"after {result['epochs']:.3g} epochs, being behind the search's other trials"))
    else:
        rows += [("Test error", _describe(result["test"]) if result["test"] else "no test set"), *_comparisons(result)]
        rows += _weakest_labels(result["test"] or result["val"])
        time = (
            f"{result['total_seconds']:.0f} s in all; {result['train_seconds']:.0f} s for {result['updates']:,} updates"
        )
        rows += [
            ("Time", f"{time}, best after epoch {result['best_epoch']:.4g} of {result['epochs']:.4g}"),
            ("Model", str(folder.model)),
            ("Try it", dpcnn_command_line("predict", folder.model, "some text")),
        ]
    print()
    show_table(rows + _advice(result, folder.config()))
    return result


def _describe(scores: dict[str, Any]) -> str:
    text = f"{scores['error']:.2f}% on {scores['rows']:,} rows; macro-F1 {scores['macro_f1']:.3f}"
    if scores["roc_auc"] is not None:
        text += f", micro-F1 {scores['micro_f1']:.3f}, ROC-AUC {scores['roc_auc']:.3f}"
    return text


def _comparisons(result: dict[str, Any]) -> list[tuple[str, str]]:
    rows = []
    if result["paper_error"] is not None:
        caveat = "" if result["official"] else ", on the official files; these are not known to be those"
        rows.append(("The paper's", f"{result['paper_error']:.2f}% for {result['paper_model']}{caveat}"))
    if baseline := result["baseline"]:
        part = "test" if baseline["test"] else "val"
        sample = f"; from {baseline['train_rows']:,} training rows" * (baseline["train_rows"] < result["train_rows"])
        rows.append((f"Linear baseline, {part}", _describe(baseline[part]) + sample))
    return rows


def _weakest_labels(scores: dict[str, Any]) -> list[tuple[str, str]]:
    weakest = sorted((label for label in scores["labels"] if label["rows"]), key=lambda label: label["f1"])[:3]
    return [("Lowest F1", ", ".join(f"{shorten(label['label'], 30)} {label['f1']:.2f}" for label in weakest))]


def _advice(result: dict[str, Any], config: dict[str, Any]) -> list[tuple[str, str]]:
    error = "val_error" if result["test_error"] is None else "test_error"
    if not result["baseline"] or result["baseline"][error] >= result[error]:
        return []
    ideas = ["vectors=encoder"] * (config["vectors"]["name"] == "none")
    ideas += ["tv=paper tv.unlabeled=FILE with more text of the same kind"] * (not config["tv"]["unlabeled"])
    return [("Note", f"The linear baseline wins here. Try {', or '.join(ideas) or 'more labelled rows'}.")]


def dpcnn_command_line(*arguments: object) -> str:
    """Ready to paste: quoted, and with the command's full path when the environment is not activated."""
    script = Path(sys.executable).with_name("dpcnn")
    command = ["dpcnn" if shutil.which("dpcnn") == str(script) else script]
    return shlex.join(map(str, [*(command if script.exists() else [sys.executable, "-m", "dpcnn"]), *arguments]))
