"""Refuses what came out of a dataset's files, whatever their format, if a model of it would give a false figure."""

import numpy as np

from dpcnn.console import some
from dpcnn.data.encoding import Encoded, Parts
from dpcnn.data.files import Files
from dpcnn.data.splits import distinct
from dpcnn.errors import InputError
from dpcnn.tables.labels.cells import RowLabels
from dpcnn.tables.labels.spelling import Blanks
from dpcnn.tables.settings import Reading


def check_training_rows(files: Files, reading: Reading, encoded: Encoded, found: RowLabels, train: np.ndarray) -> None:
    """`train` is the labelled rows of the training files. It needs no targets, which ids would make huge."""
    where = files.named("train")
    reader = encoded.training_reader
    columns = reader.all_columns
    label = some(reader.columns.label)
    others = columns.free(reader.text_positions + reader.label_positions)
    if not len(train):
        raise InputError(f"{where} has no label in the column {label}. {columns.advice('label', others)}")
    if not any(chunk.ids.any() for chunk in encoded.documents.chunks(train, 1 << 16)):
        raise InputError(f"{where}: the column {some(reader.columns.text)} is empty. {columns.advice('text', others)}")

    rows = np.bincount(found.codes[train], minlength=len(found.sets))
    rows_by_label = np.zeros(len(found.names), np.int64)
    for labels, count in zip(found.sets, rows.tolist(), strict=True):
        rows_by_label[list(labels or ())] += count
    used = np.count_nonzero(rows_by_label)
    if not found.multilabel and used < 2:
        only = some(found.names[index] for index in np.flatnonzero(rows_by_label))
        raise InputError(
            f"{where} has too few labels to learn from: every labelled row has {only} in the column {label}. "
            "Add rows of another label, or choose another column with dataset.label."
        )
    if not used:
        raise InputError(f"{where} has no label in the column {label}. {columns.advice('label', others)}")
    if everywhere := [found.names[index] for index in np.flatnonzero(rows_by_label == len(train))]:
        way_out = (
            f"Add rows without it, or leave it out with {Blanks(reading.no_label).argument('dataset.', everywhere)}"
        )
        if reader.columns.flags:
            way_out = "Add rows without it, or leave its column out of dataset.label."
        raise InputError(
            f"{where}: every labelled row has {some(everywhere)}, so any model would get that right. {way_out}"
        )

    texts = len(distinct(encoded.text_keys[train]))
    single_uses = np.count_nonzero(rows_by_label == 1)
    is_nearly_unique = single_uses > texts / 2 or used > 0.8 * texts
    if reading.label is None and not reader.columns.flags and used > 5 and is_nearly_unique:
        raise InputError(
            f"{where}: the column {label} has {used:,} different values for {texts:,} texts, so it does not look like "
            "a label. Add a column of labels, or if this is one, say so: "
            + columns.argument("label", reader.label_positions)
        )
    if reading.text is None and encoded.revealing:
        rest = [position for position in reader.text_positions if position not in encoded.revealing]
        raise InputError(
            f"{where}: the few values of the column {some(map(columns.name, encoded.revealing))} give the label away, "
            f"so the error would be false if new texts lack it. Add {columns.argument('text', rest)} or, "
            f"to join it anyway, {columns.argument('text', reader.text_positions)}"
        )


def check_scored_rows(files: Files, labels: list[str], unseen: list[str], targets: np.ndarray, parts: Parts) -> None:
    for part in ("val", "test"):
        own = targets[parts[part]]
        if own.ndim == 2:
            shares_none = bool(own.any()) and not own[:, : len(labels)].any()
        else:
            shares_none = len(own) > 0 and own.min() >= len(labels)
        if shares_none:
            raise InputError(
                f"{files.named(part)} has the labels {some(unseen)}, and the training file has {some(labels)}. "
                "Spell them alike, or check dataset.label."
            )
    if not len(parts["val"]):
        raise InputError(
            f"{files.named('train')}: no label has two different texts, so none can be held out for validation. "
            "Check dataset.text and dataset.label, or add dataset.val=FILE"
        )
