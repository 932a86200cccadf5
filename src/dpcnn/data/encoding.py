"""Streams a dataset's files into word ids on disk. Only each row's length and label cell stay in memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dpcnn.data.corpus import IDS_FILE, Corpus, Facts, map_ids
from dpcnn.data.files import Files
from dpcnn.errors import InputError
from dpcnn.tables.columns import FileColumns
from dpcnn.tables.labels.cells import LabelCells
from dpcnn.tables.leaks import LeakWatch
from dpcnn.tables.reader import Reader
from dpcnn.tables.records import Records, tokenize_rows
from dpcnn.tables.settings import Reading
from dpcnn.text.documents import Documents
from dpcnn.text.keys import text_keys
from dpcnn.text.tokenizer import Tokens
from dpcnn.text.vocabulary import Vocabulary

Parts = dict[str, np.ndarray]  # document indices, for each of `files.PARTS`


@dataclass
class Encoded:
    """All the files' rows, before they are split."""

    words: list[str]
    documents: Documents
    rows: np.ndarray
    text_keys: np.ndarray
    parts: Parts  # by the file that they came from
    columns: dict[str, FileColumns]  # of each part's first file
    training_reader: Reader  # of the first training file
    revealing: list[int]  # positions of its joined columns that determine the label

    def corpus(self, labels: list[str], unseen: list[str], targets: np.ndarray, parts: Parts, facts: Facts) -> Corpus:
        return Corpus(
            "", self.words, self.documents, labels, unseen, targets, self.rows, self.text_keys, **parts, facts=facts
        )


def encode_files(
    folder: Path,
    files: Files,
    reading: Reading,
    cells: LabelCells,
    tokenizer_version: int,
    reader_class: type[Reader] = Reader,
) -> Encoded:
    """Writes the ids into `folder`, and adds the label cells to `cells`."""

    def tokenize(records: Records) -> Tokens:
        with records.naming_rows():
            return tokenize_rows(records.texts, reading.escapes, tokenizer_version)

    first = reader_class(files.by_part()["train"][0], reading)
    leaks = LeakWatch(first.text_positions)
    vocabulary = Vocabulary()
    lengths = []
    rows = []
    columns: dict[str, FileColumns] = {}
    parts: Parts = {}
    count = 0
    with (folder / IDS_FILE).open("wb") as ids:
        for part, paths in files.by_part().items():
            start = count
            labelled = part != "unlabeled"
            how = reading if labelled else replace(reading, text=None, header=None, delimiter=None, sheet=None)
            for path in paths:
                reader = reader_class(path, how, labelled=labelled, like=first.columns) if columns else first
                columns.setdefault(part, reader.columns)
                for records, tokens in _tokenize_ahead(reader, tokenize):
                    ids.write(vocabulary.add(tokens.words)[tokens.indices].data)
                    lengths.append(tokens.lengths)
                    rows.append(np.array(records.rows))
                    count += len(records.rows)
                    if labelled:
                        cells.add(records)
                    if reader is first:
                        leaks.add(records)
            parts[part] = np.arange(start, count)
    if not len(parts["train"]):
        raise InputError(f"{files.named('train')} has no rows of data. Check the path.")

    words = vocabulary.words
    documents = Documents(map_ids(folder), np.concatenate(lengths))
    keys = text_keys(words, documents)
    return Encoded(words, documents, np.concatenate(rows), keys, parts, columns, first, leaks.revealing())


def put_unseen_last(
    names: list[str], targets: np.ndarray, train: np.ndarray, declared: list[str]
) -> tuple[list[str], list[str], np.ndarray]:
    """The labels that get an output, those that the training rows lack, and the targets in that order.

    The second kind stay in the targets, to be counted as mistakes.
    """
    seen = targets[train].any(0) if targets.ndim == 2 else np.bincount(targets[train], minlength=len(names)) > 0
    seen[: len(set(declared))] = True
    order = np.argsort(~seen, kind="stable")
    names = [names[index] for index in order]
    targets = targets[:, order] if targets.ndim == 2 else order.argsort()[targets]
    return names[: seen.sum()], names[seen.sum() :], targets


def _tokenize_ahead(
    batches: Iterable[Records], tokenize: Callable[[Records], Tokens]
) -> Iterator[tuple[Records, Tokens]]:
    """Each batch with its tokens. pyarrow frees the interpreter, so two are tokenised while the next is read."""
    with ThreadPoolExecutor(2) as pool:
        pending: deque[tuple[Records, Future[Tokens]]] = deque()
        for records in batches:
            pending.append((records, pool.submit(tokenize, records)))
            if len(pending) > 2:
                records, tokens = pending.popleft()
                yield records, tokens.result()
        for records, tokens in pending:
            yield records, tokens.result()
