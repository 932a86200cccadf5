"""Streams a dataset's files into the corpus cache, once for each content and way of reading it."""

import hashlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dpcnn.console import some
from dpcnn.data.corpus import Corpus
from dpcnn.data.splits import hold_out
from dpcnn.errors import InputError
from dpcnn.storage import cached, digest, file_digest, write_json
from dpcnn.tables.labels import LabelCells
from dpcnn.tables.reader import Reader, Records
from dpcnn.tables.settings import Reading
from dpcnn.text import tokenizer
from dpcnn.text.documents import Documents
from dpcnn.text.vocabulary import Vocabulary

_VERSION = 3  # raise it when the same files and settings would give another corpus


@dataclass(frozen=True)
class Files:
    train: Path
    val: Path | None = None
    test: Path | None = None
    unlabeled: Path | None = None
    official: bool = False

    def given(self) -> dict[str, Path]:
        return {part: path for part, path in vars(self).items() if isinstance(path, Path)}


def prepare_corpus(files: Files, dataset: Any) -> Corpus:
    reading = Reading(**{name: getattr(dataset, name) for name in vars(Reading())})
    split_seed = dataset.split_seed
    contents = {part: [path.suffixes[-2:], file_digest(path)] for part, path in files.given().items()}
    settings = [_VERSION, tokenizer.VERSION, asdict(reading), split_seed]
    labelled_key = digest({part: content for part, content in contents.items() if part != "unlabeled"}, settings)
    build = partial(_build, files=files, reading=reading, split_seed=split_seed, labelled_key=labelled_key)
    return Corpus.load(cached("corpora", digest(contents, settings), build))


def _build(folder: Path, files: Files, reading: Reading, split_seed: int, labelled_key: str) -> None:
    vocabulary, cells = Vocabulary(), LabelCells(reading)
    lengths, rows, layouts = [], [], dict[str, Any]()
    parts = {part: np.zeros(0, np.int64) for part in ("train", "val", "test", "unlabeled")}
    count = 0
    with (folder / "ids.int32").open("wb") as ids:
        for part, path in files.given().items():
            labelled, first = part != "unlabeled", count
            how = reading if labelled else replace(reading, text=None, header=None, delimiter=None, sheet=None)
            reader = Reader(path, how, labelled=labelled, like=layouts.get("train"))
            layouts[part] = reader.layout
            for records, tokens in _tokenize_ahead(reader):
                vocabulary.add(tokens.words)[tokens.indices].tofile(ids)
                lengths.append(tokens.lengths)
                rows.append(np.array(records.rows))
                count += len(records.rows)
                if labelled:
                    cells.add(records)
            parts[part] = np.arange(first, count)

    flag_columns = layouts["train"]["label"] if len(layouts["train"]["label"]) > 1 else []
    declared = [*map(str, flag_columns), *reading.classes]
    names, targets = cells.encode(bool(flag_columns) or cells.is_multilabel(), declared)
    labels, unseen, targets = _put_unseen_last(names, targets, parts["train"], declared)
    if len(labels) < (1 if targets.ndim == 2 else 2):
        raise InputError(f"{files.train} has too few labels to learn from ({some(labels)}). Check dataset.label.")
    for part in ("val", "test"):
        if targets.ndim == 1 and len(parts[part]) and targets[parts[part]].min() >= len(labels):
            raise InputError(
                f"{getattr(files, part)} has the labels {some(unseen)}, and the training file has {some(labels)}. "
                "Spell them alike, or check dataset.label."
            )
    if not files.val:
        parts["train"], parts["val"] = hold_out(targets[parts["train"]], split_seed)

    documents = Documents(np.asarray(np.memmap(folder / "ids.int32", np.int32, "r")), np.concatenate(lengths))
    if not any(chunk.ids.any() for chunk in documents.chunks(parts["train"])):
        raise InputError(f"{files.train}: the column {some(layouts['train']['text'])} is empty. Check dataset.text.")
    fingerprints = documents.fingerprints()
    leaked = np.isin(fingerprints[parts["unlabeled"]], fingerprints[np.concatenate([parts["val"], parts["test"]])])
    parts["unlabeled"] = parts["unlabeled"][~leaked]
    facts = {
        "labelled_key": labelled_key,  # equal for corpora that differ only in unlabelled text
        "layouts": layouts,
        "labels_with_stray_spaces": cells.with_stray_spaces(),
        "test_duplicates": int(np.isin(fingerprints[parts["test"]], fingerprints[parts["train"]]).sum()),
        "unlabeled_held_out": int(leaked.sum()),
    }
    arrays: dict[str, Any] = {"lengths": documents.lengths, "targets": targets, "rows": np.concatenate(rows)}
    arrays |= parts
    np.savez(folder / "documents.npz", **arrays)
    numbers = [hashlib.sha256(array.tobytes()).hexdigest() for array in (fingerprints, targets, *parts.values())]
    facts["content_key"] = digest(numbers, labels, vocabulary.words)  # unlike a cache key, the same in every release
    described = {"labels": labels, "unseen_labels": unseen, "facts": facts, "words": vocabulary.words}
    write_json(folder / "corpus.json", described, indent=None)


def _tokenize_ahead(batches: Iterable[Records]) -> Iterator[tuple[Records, tokenizer.Tokens]]:
    """pyarrow frees the interpreter, so two batches are tokenised while the next is read."""
    with ThreadPoolExecutor(2) as pool:
        pending = []
        for records in batches:
            pending.append((records, pool.submit(records.tokenize)))
            if len(pending) > 2:
                records, tokens = pending.pop(0)
                yield records, tokens.result()
        for records, tokens in pending:
            yield records, tokens.result()


def _put_unseen_last(
    names: list[str], targets: np.ndarray, train: np.ndarray, declared: list[str]
) -> tuple[list[str], list[str], np.ndarray]:
    """Labels that the training file lacks get no output, but stay in the targets, to be counted as mistakes."""
    seen = targets[train].any(0) if targets.ndim == 2 else np.bincount(targets[train], minlength=len(names)) > 0
    seen[: len(set(declared))] = True
    order = np.argsort(~seen, kind="stable")
    names = [names[number] for number in order]
    targets = targets[:, order] if targets.ndim == 2 else order.argsort()[targets]
    return names[: seen.sum()], names[seen.sum() :], targets
