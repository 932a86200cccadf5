"""What a person should know about a dataset before training on it."""

from collections.abc import Iterator

import numpy as np

from dpcnn.console import shorten, some
from dpcnn.data.corpus import Corpus
from dpcnn.tables.labels.lists import likely_separator
from dpcnn.tables.labels.spelling import Blanks, look_alikes, placeholders
from dpcnn.tables.settings import argument

_PART_NAMES = {"train": "training", "val": "validation", "test": "test", "unlabeled": "unlabelled"}


def summarize(corpus: Corpus, is_known: np.ndarray) -> list[tuple[str, str]]:
    """Rows for a table. `is_known` marks the corpus's words that the model has."""
    sizes = {name: len(getattr(corpus, part)) for part, name in _PART_NAMES.items()}
    columns = corpus.facts.columns["train"]
    lengths = corpus.documents.lengths[corpus.train]
    val_counts = corpus.count_words(corpus.val)
    unknown = 1 - val_counts[is_known].sum() / val_counts.sum()
    notes = [*_column_notes(corpus), *_label_notes(corpus), *_row_notes(corpus)]
    if not is_known.any():
        notes.append("no word is in two different training texts, so the model knows none. Add rows")
    return [
        ("Rows", ", ".join(f"{size:,} {name}" for name, size in sizes.items() if size)),
        ("Columns", f"text from {some(columns.text)}; label from {some(columns.label)}"),
        ("Labels", _balance(corpus)),
        ("Lengths", f"median {np.median(lengths):,.0f} tokens, mean {lengths.mean():,.0f}, longest {lengths.max():,}"),
        ("Unknown words", f"{unknown:.1%} of validation tokens, with {is_known.sum():,} words known"),
        *(("Note", note) for note in notes),
    ]


def _balance(corpus: Corpus) -> str:
    counts = corpus.train_label_counts
    shares = [
        f"{shorten(corpus.labels[index], 30)} {counts[index] / len(corpus.train):.1%}"
        for index in np.argsort(-counts, kind="stable")
    ]
    kind = "any number to a text" if corpus.multilabel else "one to a text"
    return f"{len(shares)}, {kind}: " + ", ".join(shares if len(shares) <= 6 else [*shares[:2], "…", *shares[-2:]])


def _column_notes(corpus: Corpus) -> Iterator[str]:
    training = corpus.facts.columns["train"]
    if training.unused:
        yield f"these columns are not used, so a row trains whatever they say of it: {some(training.unused, 12)}"
    if revealing := corpus.facts.revealing_columns:
        yield f"the column {some(revealing)} gives the label away, so the error is false if new texts lack it"
    for part, columns in corpus.facts.columns.items():
        if columns.title_rows:
            yield f"{columns.title_rows} row(s) above the {_PART_NAMES[part]} file's header were taken as its title"
        if columns.text != training.text:
            yield f"the {_PART_NAMES[part]} file's text is from {some(columns.text)}"
        if columns.label and columns.label != training.label:
            yield f"the {_PART_NAMES[part]} file's label is from {some(columns.label)}"


def _label_notes(corpus: Corpus) -> Iterator[str]:
    facts = corpus.facts
    labels = corpus.labels + corpus.unseen_labels
    if facts.merged_labels:
        merges = [f"{some(others, 3)} as {some([label])}" for label, others in facts.merged_labels.items()]
        listed = "; ".join(merges[:4] if len(merges) <= 4 else [*merges[:3], f"and {len(merges) - 3:,} more"])
        yield f"spellings of one label were merged: {listed}. To keep two apart, list both in dataset.classes"
    for group in look_alikes(labels)[:4]:
        yield f"these labels look alike, and are kept apart: {some(group)}"
    if facts.labels_with_stray_spaces:
        yield f"spaces around these labels were removed: {some(facts.labels_with_stray_spaces)}"
    if doubtful := placeholders(labels):
        way_out = Blanks(None).argument("dataset.", doubtful)
        yield f"{some(doubtful)} count as labels. If they stand for no label, add {way_out}"
    if not facts.columns["train"].flags and (joined := likely_separator(labels)):
        way_out = argument("dataset.", "label_separator", joined[1])
        yield f"{some(joined[:1])} counts as one label. If it is several, add {way_out}"
    if corpus.multilabel and (corpus.targets.sum(1)[corpus.train] == 1).all():
        yield "every training row has exactly one label. If every text will, add dataset.multilabel=false"
    if corpus.unseen_labels:
        yield f"labels never seen in training, which count as mistakes: {some(corpus.unseen_labels)}"
    if unscored := [corpus.labels[index] for index in np.flatnonzero(corpus.count_labels(corpus.val) == 0)]:
        yield f"labels with no validation row, which are not scored there: {some(unscored)}"


def _row_notes(corpus: Corpus) -> Iterator[str]:
    facts = corpus.facts
    for part, count in facts.rows_without_label.items():
        if count:
            fate = "are used only as unlabelled text" if part == "train" else "are left out"
            yield f"{count:,} row(s) of the {_PART_NAMES[part]} file have no label, and {fate}"
    if empty := int((corpus.documents.ids[corpus.documents.offsets[:-1]] == 0).sum()):
        yield f"{empty:,} row(s) have an empty text"
    if facts.conflicting_texts:
        yield (
            f"{facts.conflicting_texts:,} training text(s) occur more than once with conflicting labels. "
            "If a text may have several, list them in one row"
        )
    for part, count in facts.copies_of_training_texts.items():
        if count:
            name = _PART_NAMES[part]
            yield f"{count:,} {name} text(s) are duplicates of training texts, which flatters the {name} error"
    if facts.unlabeled_held_out:
        yield f"{facts.unlabeled_held_out:,} unlabelled text(s) are also in validation or test, and are left out"
