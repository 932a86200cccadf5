"""Makes a dataset's files into a corpus in the cache, once for each content and way of reading it."""

import hashlib
from dataclasses import asdict
from pathlib import Path

import numpy as np

from dpcnn.data.corpus import Corpus, Facts
from dpcnn.data.encoding import Encoded, Parts, encode_files, put_unseen_last
from dpcnn.data.files import Files
from dpcnn.data.format1 import corpus as format1
from dpcnn.data.outcome import check_scored_rows, check_training_rows
from dpcnn.data.settings import DatasetSettings
from dpcnn.data.splits import assign_folds, distinct, hold_out, take_fraction
from dpcnn.errors import InputError
from dpcnn.storage import cached, content_digest, digest, watch
from dpcnn.tables.labels.cells import LabelCells
from dpcnn.text import tokenizer

_VERSION = 5  # raise it when the same files and settings would give another corpus
_LABELLED = ("train", "val", "test")


def prepare_corpus(files: Files, dataset: DatasetSettings) -> Corpus:
    by_part = files.by_part()
    if dataset.folds and by_part["val"]:
        raise InputError(
            f"dataset.folds makes its own validation sets, so {files.named('val')} would not be used. "
            "In place of dataset.dir, name the files with dataset.train and dataset.test."
        )
    check_unchanged = watch([path for paths in by_part.values() for path in paths])
    contents = {part: [(path.suffixes[-2:], content_digest(path)) for path in paths] for part, paths in by_part.items()}
    versions = [_VERSION, tokenizer.VERSION, dataset.format_version]
    split = [dataset.split_seed, dataset.folds, dataset.fold, dataset.fraction]
    key = digest(contents, versions, asdict(dataset.reading()), split, bool(dataset.download))
    build_corpus = format1.build_corpus if dataset.format_version == 1 else _build_corpus

    def build(folder: Path) -> None:
        try:
            corpus = build_corpus(folder, files, dataset)
        except InputError:
            check_unchanged()  # a file that is half written has faults that are not its own
            raise
        check_unchanged()
        corpus.save(folder)

    return Corpus.load(cached("corpora", key, build))


def _build_corpus(folder: Path, files: Files, dataset: DatasetSettings) -> Corpus:
    reading = dataset.reading()
    cells = LabelCells(reading)
    encoded = encode_files(folder, files, reading, cells, tokenizer.VERSION)
    keys = encoded.text_keys
    flags = encoded.columns["train"].flags
    found = cells.encode(flags, has_flags=bool(flags), preferred_rows=len(encoded.parts["train"]))

    parts = {part: encoded.parts[part][found.is_labelled[encoded.parts[part]]] for part in _LABELLED}
    rows_without_label = {part: len(encoded.parts[part]) - len(parts[part]) for part in _LABELLED}
    training_rows = parts["train"]
    # A benchmark's columns are known, and a sample of one may be tiny.
    if not dataset.download or not len(training_rows):
        check_training_rows(files, reading, encoded, found, training_rows)
    labels, unseen, targets = put_unseen_last(found.names, found.targets(), training_rows, [*flags, *reading.classes])
    training_texts = distinct(keys[training_rows])
    copies = {part: int(_is_among(keys[parts[part]], training_texts).sum()) for part in ("val", "test")}

    def key_of(parts: Parts) -> str:
        return digest([_hashes(keys[parts[part]], targets[parts[part]]) for part in _LABELLED], labels, unseen)

    unsplit_key = key_of(parts)
    if not len(parts["val"]):
        is_held = _held_out(targets[training_rows], keys[training_rows], dataset)
        parts["train"] = training_rows[~is_held]
        parts["val"] = training_rows[is_held]
    check_scored_rows(files, labels, unseen, targets, parts)
    labelled_key = digest(unsplit_key, dataset.split_seed, dataset.folds) if dataset.folds else key_of(parts)
    if dataset.fraction < 1:
        train = parts["train"]
        parts["train"] = train[take_fraction(targets[train], keys[train], dataset.split_seed, dataset.fraction)]
    parts["unlabeled"], held_out = _unlabelled_pool(encoded, found.is_labelled, parts)

    facts = Facts(
        content_key=digest(key_of(parts), _hashes(keys[parts["unlabeled"]])),
        labelled_key=labelled_key,
        tokenizer_version=tokenizer.VERSION,
        keeps_one_off_tokens=bool(dataset.download),  # a benchmark's text is public
        columns=encoded.columns,
        label_names=cells.label_names,
        merged_labels=found.merged,
        labels_with_stray_spaces=cells.with_stray_spaces(),
        rows_without_label=rows_without_label,
        copies_of_training_texts=copies,
        conflicting_texts=_count_conflicts(keys[training_rows], found.codes[training_rows]),
        revealing_columns=list(map(encoded.training_reader.all_columns.name, encoded.revealing)),
        unlabeled_held_out=held_out,
    )
    return encoded.corpus(labels, unseen, targets, parts, facts)


def _held_out(targets: np.ndarray, keys: np.ndarray, dataset: DatasetSettings) -> np.ndarray:
    """[training rows] whether each goes to validation."""
    if dataset.folds:
        texts = len(distinct(keys))
        if texts < dataset.folds:
            raise InputError(f"dataset.folds={dataset.folds} is more than the {texts} different training texts.")
        return assign_folds(targets, keys, dataset.split_seed, dataset.folds) == dataset.fold
    _, held = hold_out(targets, keys, dataset.split_seed)
    if dataset.download and not len(held):  # a tiny sample of a benchmark, whose copies must then part
        _, held = hold_out(targets, np.arange(len(keys), dtype=np.uint64), dataset.split_seed)
    return np.isin(np.arange(len(keys)), held)


def _unlabelled_pool(encoded: Encoded, is_labelled: np.ndarray, parts: Parts) -> tuple[np.ndarray, int]:
    """The unlabelled documents that may be learnt from, and the count of those that are validation or test texts."""
    train = encoded.parts["train"]
    pool = np.concatenate([train[~is_labelled[train]], encoded.parts["unlabeled"]])
    pool = pool[encoded.documents.ids[encoded.documents.offsets[pool]] != 0]  # an empty text teaches nothing
    scored = np.concatenate([parts["val"], encoded.parts["val"], encoded.parts["test"]])
    leaks = _is_among(encoded.text_keys[pool], distinct(encoded.text_keys[scored]))
    return pool[~leaks], int(leaks.sum())


def _is_among(keys: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    return sorted_keys.take(sorted_keys.searchsorted(keys), mode="clip") == keys


def _count_conflicts(keys: np.ndarray, label_sets: np.ndarray) -> int:
    """The number of texts whose copies have different labels."""
    order = keys.argsort()
    keys = keys[order]
    differs = (keys[1:] == keys[:-1]) & (np.diff(label_sets[order]) != 0)
    return len(distinct(keys[1:][differs]))


def _hashes(*arrays: np.ndarray) -> list[str]:
    return [hashlib.sha256(array.tobytes()).hexdigest() for array in arrays]
