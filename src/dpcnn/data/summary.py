"""What a person should know about a dataset before training on it."""

import numpy as np

from dpcnn.console import shorten, some
from dpcnn.data.corpus import Corpus
from dpcnn.tables.labels import look_alikes


def summarize(corpus: Corpus, is_known: np.ndarray) -> list[tuple[str, str]]:
    """Rows for a table. `is_known` marks the corpus's words that the model has."""
    sizes = {"training": corpus.train, "validation": corpus.val, "test": corpus.test, "unlabelled": corpus.unlabeled}
    layout = corpus.facts.layouts["train"]
    lengths = corpus.documents.lengths[corpus.train]
    val_counts = corpus.count_words(corpus.val)
    unknown = 1 - val_counts[is_known].sum() / val_counts.sum()
    return [
        ("Rows", ", ".join(f"{len(numbers):,} {name}" for name, numbers in sizes.items() if len(numbers))),
        ("Columns", f"text from {some(layout['text'])}; label from {some(layout['label'])}"),
        ("Labels", _balance(corpus)),
        ("Lengths", f"median {np.median(lengths):,.0f} tokens, mean {lengths.mean():,.0f}, longest {lengths.max():,}"),
        ("Unknown words", f"{unknown:.1%} of validation tokens, with {is_known.sum():,} words known"),
        *(("Note", note) for note in _notes(corpus)),
    ]


def _balance(corpus: Corpus) -> str:
    counts = corpus.train_label_counts
    shares = [
        f"{shorten(corpus.labels[number], 30)} {counts[number] / len(corpus.train):.1%}"
        for number in np.argsort(-counts, kind="stable")
    ]
    kind = "any number to a text" if corpus.multilabel else "one to a text"
    return f"{len(shares)}, {kind}: " + ", ".join(shares if len(shares) <= 6 else [*shares[:2], "…", *shares[-2:]])


def _notes(corpus: Corpus) -> list[str]:
    facts = vars(corpus.facts)
    notes = [
        f"{layout['title_rows']} row(s) above the {part} file's header were taken as its title"
        for part, layout in facts["layouts"].items()
        if layout["title_rows"]
    ]
    notes += [
        f"these labels differ only in case or spaces, and are kept apart: {some(group)}"
        for group in look_alikes(corpus.labels + corpus.unseen_labels)
    ]
    if stray := facts["labels_with_stray_spaces"]:
        notes.append(f"spaces around these labels were removed: {some(stray)}")
    if corpus.unseen_labels:
        notes.append(f"labels never seen in training, which count as mistakes: {some(corpus.unseen_labels)}")
    if empty := int((corpus.documents.ids[corpus.documents.offsets[:-1]] == 0).sum()):
        notes.append(f"{empty:,} row(s) have an empty text")
    if duplicates := facts["test_duplicates"]:
        notes.append(f"{duplicates:,} test text(s) are duplicates of training texts, which flatters the test error")
    if held_out := facts["unlabeled_held_out"]:
        notes.append(f"{held_out:,} unlabelled text(s) are also in validation or test, and are left out")
    return notes
