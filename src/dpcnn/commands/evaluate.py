"""`dpcnn evaluate`"""

import json
from argparse import Namespace
from dataclasses import asdict, dataclass

import numpy as np

from dpcnn.commands.files import FORMATS, check_output, open_labelled, reading_of, say_what_was_guessed
from dpcnn.commands.mistakes import list_mistakes, write_mistakes
from dpcnn.commands.models import load_predictor
from dpcnn.console import say, shorten, show_table, some
from dpcnn.data.format1.labels import Format1ModelLabels
from dpcnn.errors import InputError
from dpcnn.inference.answers import Answers
from dpcnn.inference.calibration import Calibration, calibration
from dpcnn.inference.predictor import Predictor
from dpcnn.inference.scores import Scores, score
from dpcnn.storage import watch
from dpcnn.tables.labels.cells import LabelCells, RowLabels
from dpcnn.tables.labels.spelling import Blanks, placeholders
from dpcnn.text.keys import keys_of

_WIDEST_MATRIX = 15
_CONFUSIONS_LISTED = 20


@dataclass
class _Scored:
    """A file's labelled rows, with the model's answers."""

    answers: Answers
    targets: np.ndarray
    labels: list[str]  # the model's, then any others of the file
    rows: np.ndarray  # their numbers in the file
    text_keys: np.ndarray


def run(options: Namespace) -> None:
    if options.mistakes:
        check_output(options.mistakes, "--mistakes", [options.file, options.model])
        if options.mistakes.suffix.lower() not in FORMATS:
            raise InputError(f"--mistakes {options.mistakes} has no known format. Name it {', '.join(FORMATS)}.")
    model = load_predictor(options)
    check_unchanged = watch([options.file])
    scored = _score_file(model, options)
    check_unchanged()
    _say_what_was_not_scored(model, scored)
    if options.mistakes:
        again = open_labelled(options.file, options, model.description)
        mistakes = list_mistakes(scored.answers, scored.targets, scored.labels, scored.rows, again)
        check_unchanged()
        write_mistakes(options.mistakes, mistakes)
        say(f"Wrote {len(mistakes):,} disputed row(s) to {options.mistakes}")

    scores = score(scored.answers, scored.targets, scored.labels, scored.text_keys)
    calibrated = calibration(scored.answers, scored.targets)
    if options.json:
        print(json.dumps(asdict(scores) | {"calibration": asdict(calibrated)}, ensure_ascii=False))
        return
    _show_overall(scores, calibrated)
    _show_thresholds(calibrated)
    _show_labels(scores)
    _show_confusion(scores)


def _score_file(model: Predictor, options: Namespace) -> _Scored:
    description = model.description
    reader = open_labelled(options.file, options, description)
    say_what_was_guessed(reader, options, description)
    cells_class = Format1ModelLabels if description.data_format_version == 1 else LabelCells
    cells = cells_class(reading_of(options, description), "--", description.label_names)
    answers = []
    rows = []
    keys = []
    for records in reader:
        cells.add(records)
        rows.append(np.array(records.rows))
        with records.naming_rows():
            for tokens in model.tokenize(records.texts):
                answers.append(Answers.of(model.score_tokens(tokens), description.thresholds))
                keys.append(keys_of(tokens))
    found = cells.encode(model.labels)
    _check_labels(model, found, options)
    kept = np.flatnonzero(found.is_labelled)
    return _Scored(
        Answers.join(answers).take(kept),
        found.targets()[kept],
        found.names,
        np.concatenate(rows)[kept],
        np.concatenate(keys)[kept],
    )


def _check_labels(model: Predictor, found: RowLabels, options: Namespace) -> None:
    known = model.labels
    unseen = found.names[len(known) :]
    if all(labels is None for labels in found.sets):
        raise InputError(f"{options.file} has no labelled row. Check --label, or use dpcnn predict.")
    if unseen and not any(labels[0] < len(known) for labels in found.sets if labels):
        raise InputError(
            f"{options.file} has the labels {some(unseen)}, and the model has {some(known)}. Check --label."
        )
    if unlabelled := int((~found.is_labelled).sum()):
        say(f"{unlabelled:,} row(s) have no label, and are left out.")
    for label, others in list(found.merged.items())[:6]:
        say(f"Reading {some(others)} as {some([label])}.")
    if unseen:
        say(f"Labels that the model does not have, which count as mistakes: {some(unseen)}")
    if doubtful := placeholders(unseen):
        say(f"If {some(doubtful)} stand for no label, add {Blanks(options.no_label).argument('--', doubtful)}")


def _say_what_was_not_scored(model: Predictor, scored: _Scored) -> None:
    labels = model.labels
    targets = scored.targets
    counts = targets.sum(0) if model.multilabel else np.bincount(targets, minlength=len(labels))
    if absent := [label for label, count in zip(labels, counts, strict=False) if not count]:
        say(f"Labels of the model that have no row here, so their recall is unknown: {some(absent)}")
    chosen = scored.answers.chosen
    if (chosen == chosen[0]).all() and not (targets == targets[0]).all():
        answer = some(labels[index] for index in (np.flatnonzero(chosen[0]) if model.multilabel else chosen[:1]))
        say(
            f"The model predicts one class for every row: {answer or 'no label'}. Check that --text is the right "
            "column, or train again with more rows, recipe.class_weights=true or vectors=encoder."
        )


def _show_overall(scores: Scores, calibrated: Calibration) -> None:
    assert scores.interval
    low, high = scores.interval
    figures = {
        "Macro-F1": scores.macro_f1,
        "Micro-F1": scores.micro_f1,
        "ROC-AUC": scores.roc_auc,
        "Expected calibration error": calibrated.expected_calibration_error,
    }
    show_table(
        [
            ("Rows", f"{scores.rows:,}"),
            ("Error", f"{scores.error:.2f}%"),
            ("95% interval", f"{low:.2f}% to {high:.2f}%"),
            *((name, f"{value:.4f}") for name, value in figures.items() if value is not None),
        ]
    )


def _show_thresholds(calibrated: Calibration) -> None:
    rows = [
        (own.min_score, f"{own.answered:.1%}", "-" if own.error is None else f"{own.error:.2f}%")
        for own in calibrated.thresholds
    ]
    print()
    show_table(rows, ["--min-score", "Answered", "Error of those"])


def _show_labels(scores: Scores) -> None:
    header = ["Label", "Rows", "Precision", "Recall", "F1"]
    if scores.confusion is None:
        header.append("ROC-AUC")
    rows = []
    for label in scores.labels:
        values = (label.precision, label.recall, label.f1, label.roc_auc)
        row = [shorten(label.label, 40), label.rows, *("-" if value is None else f"{value:.3f}" for value in values)]
        rows.append(row[: len(header)])
    print()
    show_table(rows, header)


def _show_confusion(scores: Scores) -> None:
    if scores.confusion is None:
        return
    names = [shorten(label.label, 40) for label in scores.labels]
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
