"""What a finished run shows in W&B."""

from dataclasses import astuple, fields
from typing import Any

import numpy as np

from dpcnn.data.corpus import Corpus
from dpcnn.experiment.result import Result
from dpcnn.inference.calibration import disputes
from dpcnn.inference.scores import LabelScores
from dpcnn.text.tokenizer import join_tokens
from dpcnn.training.evaluation import Evaluation

_MISTAKES = 100
_TOKENS_SHOWN = 200
_CONFUSION_CELLS = 10_000  # W&B cuts longer tables


def summary_of(result: Result) -> dict[str, Any]:
    """The result as flat keys, which dashboards and sweeps can sort by."""
    summary: dict[str, Any] = {
        key: value for key, value in vars(result).items() if isinstance(value, int | float | str)
    }
    if result.commit:
        summary |= {"commit": result.commit.hash, "commit_changed": result.commit.changed}
    for part in ("val", "test"):
        for name in ("macro_f1", "micro_f1", "roc_auc"):
            summary[f"{part}_{name}"] = getattr(getattr(result, part), name, None)
        for model in ("network", "baseline", "teacher"):
            summary[f"{model}_{part}_error"] = getattr(getattr(result, model), f"{part}_error", None)
    return {key: value for key, value in summary.items() if value is not None}


def tables_of(corpus: Corpus, evaluation: Evaluation, with_text: bool) -> dict[str, Any]:
    import wandb

    labels = evaluation.scores.labels
    confusion = evaluation.scores.confusion
    names: list[Any] = [field.name for field in fields(LabelScores)]
    tables: dict[str, Any] = {"per_class": wandb.Table(names, [list(astuple(label)) for label in labels])}
    if confusion:
        rows = [[labels[true].label, labels[chosen].label, count] for true, chosen, count in confusion]
        tables["confusion_matrix"] = wandb.plot_table(
            "wandb/confusion_matrix/v1",
            wandb.Table(["Actual", "Predicted", "nPredictions"], rows[:_CONFUSION_CELLS]),
            {name: name for name in ("Actual", "Predicted", "nPredictions")},
            {"title": "Confusion matrix"},
        )
    columns: list[Any] = ["row", "true", "predicted", "score"]
    if with_text:
        columns.append("text")
    tables["worst_mistakes"] = wandb.Table(columns, [row[: len(columns)] for row in _mistakes(corpus, evaluation)])
    return tables


def _mistakes(corpus: Corpus, evaluation: Evaluation) -> list[list[Any]]:
    """The wrong answers that the model was surest of."""
    answers = evaluation.answers
    targets = evaluation.targets
    names = np.array(corpus.labels + corpus.unseen_labels)
    disputed, sureness = disputes(answers, targets)
    shown = min(_MISTAKES, np.count_nonzero(sureness))

    def spelt(answer: Any) -> str:
        return ", ".join(names[np.flatnonzero(answer)]) if answer.ndim else str(names[answer])

    rows = []
    for row, score in zip(disputed[:shown], sureness[:shown].tolist(), strict=True):
        document = evaluation.indices[row]
        ids = corpus.documents.take(np.array([document])).ids[:_TOKENS_SHOWN]
        text = join_tokens([corpus.words[word] for word in ids])
        true = spelt(targets[row])
        predicted = spelt(answers.chosen[row])
        rows.append([int(corpus.rows[document]), true, predicted, score, text])
    return rows
