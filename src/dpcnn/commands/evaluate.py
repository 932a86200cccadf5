"""`dpcnn evaluate`"""

import json
from argparse import Namespace
from dataclasses import asdict

import numpy as np

from dpcnn.commands.files import open_file, reading_of
from dpcnn.console import say, shorten, show_table, some
from dpcnn.errors import InputError
from dpcnn.inference.answers import Answers
from dpcnn.inference.classifier import Classifier
from dpcnn.inference.scores import Scores, score
from dpcnn.tables.labels import LabelCells

_WIDEST_MATRIX = 15
_CONFUSIONS_LISTED = 20


def run(options: Namespace) -> None:
    model = Classifier.load(options.model, options.device, bfloat16=options.bfloat16)
    cells, parts = LabelCells(reading_of(options, model.description), "--"), []
    for records in open_file(options.file, options, model.description, labelled=True):
        cells.add(records)
        parts.append(model.score(model.vocabulary.encode_tokens(records.tokenize())))
    labels, targets = cells.encode(model.multilabel, model.labels)

    if unseen := labels[len(model.labels) :]:
        if not (targets[:, : len(model.labels)] if model.multilabel else targets < len(model.labels)).any():
            raise InputError(
                f"{options.file} has the labels {some(unseen)}, and the model has {some(model.labels)}. Check --label."
            )
        say(f"Labels that the model does not have, which count as mistakes: {some(unseen)}")
    scores = score(Answers.of(np.concatenate(parts), model.description.thresholds), targets, labels)
    if options.json:
        print(json.dumps(asdict(scores), ensure_ascii=False))
    else:
        _show(scores)


def _show(scores: Scores) -> None:
    figures = {"Macro-F1": scores.macro_f1, "Micro-F1": scores.micro_f1, "ROC-AUC": scores.roc_auc}
    overall = [(name, f"{value:.4f}") for name, value in figures.items() if value is not None]
    show_table([("Rows", f"{scores.rows:,}"), ("Error", f"{scores.error:.2f}%"), *overall])

    names = [shorten(label.label, 40) for label in scores.labels]
    header = ["Label", "Rows", "Precision", "Recall", "F1"] + ["ROC-AUC"] * (scores.confusion is None)
    rows = []
    for name, label in zip(names, scores.labels, strict=True):
        values = (label.precision, label.recall, label.f1, label.roc_auc)
        rows.append([name, label.rows, *("-" if value is None else f"{value:.3f}" for value in values)][: len(header)])
    print()
    show_table(rows, header)

    if scores.confusion is None:
        return
    if len(names) <= _WIDEST_MATRIX:
        matrix = [[0] * len(names) for _ in names]
        for true, chosen, count in scores.confusion:
            matrix[true][chosen] = count
        print("\nConfusion matrix: a row for each true label, a column for each predicted one")
        show_table([[name, *row] for name, row in zip(names, matrix, strict=True)], ["", *names])
    else:
        mistakes = [(names[true], names[chosen], count) for true, chosen, count in scores.confusion if true != chosen]
        print("\nConfusion matrix: its commonest mistakes (--json gives all of it)")
        show_table(mistakes[:_CONFUSIONS_LISTED], ["True", "Predicted", "Rows"])
