"""What a finished run shows in W&B."""

from typing import Any

import numpy as np

from dpcnn.data.corpus import Corpus
from dpcnn.text.tokenizer import join_tokens
from dpcnn.training.module import Evaluation

_MISTAKES = 100
_TOKENS_SHOWN = 200
_CONFUSION_CELLS = 10_000  # W&B cuts longer tables


def summary_of(result: dict[str, Any]) -> dict[str, Any]:
    """Flat keys, which dashboards and sweeps can sort by."""
    summary: dict[str, Any] = {key: value for key, value in result.items() if isinstance(value, int | float | str)}
    for part in ("val", "test"):
        summary |= {f"{part}_{name}": (result[part] or {}).get(name) for name in ("macro_f1", "micro_f1", "roc_auc")}
        summary[f"baseline_{part}_error"] = (result["baseline"] or {}).get(f"{part}_error")
    return {key: value for key, value in summary.items() if value is not None}


def tables_of(result: dict[str, Any], corpus: Corpus, evaluation: Evaluation | None, with_text: bool) -> dict[str, Any]:
    """On the test rows, or on the validation rows if there are none."""
    import wandb

    scores = result["test"] or result["val"]
    if not scores:
        return {}
    labels = scores["labels"]
    tables: dict[str, Any] = {"per_class": wandb.Table(list(labels[0]), [list(label.values()) for label in labels])}
    if scores["confusion"]:
        cells = scores["confusion"][:_CONFUSION_CELLS]
        rows = [[labels[true]["label"], labels[chosen]["label"], count] for true, chosen, count in cells]
        tables["confusion_matrix"] = wandb.plot_table(
            "wandb/confusion_matrix/v1",
            wandb.Table(["Actual", "Predicted", "nPredictions"], rows),
            {name: name for name in ("Actual", "Predicted", "nPredictions")},
            {"title": "Confusion matrix"},
        )
    if evaluation:
        columns: list[str | int] = ["row", "true", "predicted", "score", *["text"] * with_text]
        tables["worst_mistakes"] = wandb.Table(columns, [row[: len(columns)] for row in _mistakes(corpus, evaluation)])
    return tables


def _mistakes(corpus: Corpus, evaluation: Evaluation) -> list[list[Any]]:
    """The wrong answers that the model was surest of."""
    probabilities, targets = evaluation.probabilities, corpus.targets[evaluation.numbers]
    names = np.array(corpus.labels + corpus.unseen_labels)
    if evaluation.thresholds is None:
        chosen = probabilities.argmax(1)
        sureness = probabilities.max(1) * (chosen != targets)
    else:
        chosen, truth = probabilities >= np.array(evaluation.thresholds), targets[:, : len(corpus.labels)]
        sureness = (np.abs(probabilities - truth) * (chosen != truth)).max(1)

    def spelt(answer: Any) -> str:
        return ", ".join(names[np.flatnonzero(answer)]) if answer.ndim else str(names[answer])

    rows = []
    for index in np.argsort(-sureness, kind="stable")[: min(_MISTAKES, np.count_nonzero(sureness))]:
        number = evaluation.numbers[index]
        ids = corpus.documents.take(np.array([number])).ids[:_TOKENS_SHOWN]
        text = join_tokens([corpus.words[word] for word in ids])
        rows.append(
            [int(corpus.rows[number]), spelt(targets[index]), spelt(chosen[index]), float(sureness[index]), text]
        )
    return rows
