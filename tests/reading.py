"""Ways to save a small file, and to see what the product reads from it."""

import csv
import gzip
import io

import numpy as np
from support import dpcnn

from dpcnn.data.prepare import prepare_corpus
from dpcnn.data.settings import DatasetSettings
from dpcnn.data.sources.find import find_files
from dpcnn.data.summary import summarize
from dpcnn.tables.labels.cells import LabelCells
from dpcnn.tables.reader import Reader
from dpcnn.tables.records import tokenize_rows
from dpcnn.tables.settings import Reading
from dpcnn.text.tokenizer import VERSION

HEADER = ("text", "label")
_COMPLAINTS = {"bill": "the invoice is too high", "door": "my key does not turn", "post": "a letter went astray"}


def tickets(count):
    """Distinct texts, with three labels in turn."""
    labels = [list(_COMPLAINTS)[row % 3] for row in range(count)]
    return [(f"{_COMPLAINTS[label]} in week {row}", label) for row, label in enumerate(labels)]


def as_csv(rows, **options):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | options).writerows(rows)
    return text.getvalue()


def saved(tmp_path, name, content):
    data = content if isinstance(content, bytes) else content.encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return tmp_path / name


def read(path, **settings):
    """Each row's text, with its label, its list of labels, or None."""
    reading = Reading(**settings)
    reader = Reader(path, reading)
    cells = LabelCells(reading)
    texts = []
    for records in reader:
        with records.naming_rows():
            tokenize_rows(records.texts, [], VERSION)
        cells.add(records)
        texts += records.texts
    found = cells.encode(reader.columns.flags, has_flags=bool(reader.columns.flags))
    names = np.array(found.names, object)
    labels = [names[row].tolist() if found.multilabel else names[row] for row in found.targets()]
    labels = [label if is_labelled else None for label, is_labelled in zip(labels, found.is_labelled, strict=True)]
    return list(zip(texts, labels, strict=True))


def prepare(train, **settings):
    dataset = DatasetSettings(train=train, **settings)
    return prepare_corpus(find_files(dataset), dataset)


def notes_of(corpus):
    return "\n".join(text for name, text in summarize(corpus, corpus.train_word_counts > 0) if name == "Note")


def output_of(capsys, *arguments):
    capsys.readouterr()
    dpcnn(*arguments)
    return capsys.readouterr().out
