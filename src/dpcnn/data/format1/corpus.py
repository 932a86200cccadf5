"""Builds format 1's corpus, with the keys that its runs have stored."""

import hashlib
from dataclasses import asdict
from pathlib import Path

import numpy as np

from dpcnn.data.corpus import Corpus, Facts
from dpcnn.data.encoding import encode_files, put_unseen_last
from dpcnn.data.files import Files
from dpcnn.data.format1.labels import Format1Labels
from dpcnn.data.format1.reader import Format1Reader
from dpcnn.data.format1.splits import hold_out
from dpcnn.data.settings import DatasetSettings
from dpcnn.storage import content_digest, digest
from dpcnn.text.documents import Documents

_TOKENIZER_VERSION = 1
_CORPUS_VERSION = 3
_READING = (
    *("text", "label", "header", "delimiter", "encoding", "sheet"),
    *("multilabel", "classes", "first_class", "escapes"),
)


def build_corpus(folder: Path, files: Files, dataset: DatasetSettings) -> Corpus:
    reading = dataset.reading()
    cells = Format1Labels(reading)
    encoded = encode_files(folder, files, reading, cells, _TOKENIZER_VERSION, Format1Reader)
    flags = encoded.columns["train"].flags
    if flags:
        reading.multilabel = True  # whatever the user had set
    found = cells.encode(flags)
    parts = encoded.parts
    labels, unseen, targets = put_unseen_last(found.names, found.targets(), parts["train"], [*flags, *reading.classes])
    if not files.val:
        parts["train"], parts["val"] = hold_out(targets[parts["train"]], dataset.split_seed)

    fingerprints = _fingerprints(encoded.documents)
    leaked = np.isin(fingerprints[parts["unlabeled"]], fingerprints[np.concatenate([parts["val"], parts["test"]])])
    parts["unlabeled"] = parts["unlabeled"][~leaked]
    hashes = [hashlib.sha256(array.tobytes()).hexdigest() for array in (fingerprints, targets, *parts.values())]
    facts = Facts(
        content_key=digest(hashes, labels, encoded.words),
        labelled_key=_labelled_key(files, dataset),
        format_version=1,
        tokenizer_version=_TOKENIZER_VERSION,
        keeps_one_off_tokens=True,
        columns=encoded.columns,
    )
    return encoded.corpus(labels, unseen, targets, parts, facts)


def _labelled_key(files: Files, dataset: DatasetSettings) -> str:
    labelled = {part: paths[0] for part, paths in files.by_part().items() if paths and part != "unlabeled"}
    contents = {part: [path.suffixes[-2:], content_digest(path)] for part, path in labelled.items()}
    reading = {name: value for name, value in asdict(dataset.reading()).items() if name in _READING}
    return digest(contents, [_CORPUS_VERSION, _TOKENIZER_VERSION, reading, dataset.split_seed])


def _fingerprints(documents: Documents) -> np.ndarray:
    """[documents] 64-bit hashes of their word ids."""
    hashes = []
    for chunk in documents.chunks():
        positions = np.arange(len(chunk.ids)) - np.repeat(chunk.offsets[:-1], chunk.lengths)
        mixed = (positions << 32 | chunk.ids).view(np.uint64)
        for odd in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
            mixed *= np.uint64(odd)
            mixed ^= mixed >> np.uint64(31)
        hashes.append(chunk.sum_each(mixed))
    return np.concatenate(hashes)
