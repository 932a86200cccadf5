"""`dpcnn predict`"""

import codecs
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import numpy as np

from dpcnn.commands.files import open_file, reading_of
from dpcnn.commands.writers import WRITERS, Answer, Fields
from dpcnn.errors import InputError
from dpcnn.inference.classifier import Classifier
from dpcnn.inference.explain import explain
from dpcnn.storage import staged
from dpcnn.tables.reader import Records
from dpcnn.text.tokenizer import MAX_CHARACTERS, TextTooLongError, tokenize

_FORMATS = {".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl"}


def run(options: Namespace) -> None:
    form = _choose_format(options)
    if options.texts and options.input:
        raise InputError("Give texts or --input, not both.")
    if options.input and options.output and options.output.exists() and options.output.samefile(options.input):
        raise InputError("--output is the input file, which would be lost. Choose another name.")
    model = Classifier.load(options.model, options.device, bfloat16=options.bfloat16)

    batches: Iterable[Records]
    id_name = None
    if options.input and str(options.input) != "-":
        batches = reader = open_file(options.input, options, model.description)
        id_name = reader.id_name
    elif options.texts:
        batches = [Records("The arguments", list(range(1, len(options.texts) + 1)), options.texts)]
    else:
        batches = _lines_of_standard_input(reading_of(options, model.description).encoding)
    if form == "kaggle" and not id_name:
        raise InputError("A Kaggle submission needs ids. Give --input a file with an id column, or name it with --id.")

    top_k = min(options.top_k or 0, len(model.labels))
    with _open_output(options.output) as output:
        write = WRITERS[form](output, Fields(model.labels, model.multilabel, id_name, top_k, options.explain))
        for records in batches:
            for answer in _answer(model, records, top_k, options.explain):
                write(answer)
            output.flush()


def _choose_format(options: Namespace) -> str:
    if options.format:
        return options.format
    if not options.output:
        return "csv" if options.input or not (options.texts or sys.stdin.isatty()) else "table"
    if options.output.suffix.lower() not in _FORMATS:
        raise InputError(f"Name the output {', '.join(_FORMATS)}, or choose a --format.")
    return _FORMATS[options.output.suffix.lower()]


@contextmanager
def _open_output(path: Path | None) -> Iterator[TextIO]:
    """A file appears only once it is whole."""
    if path is None:
        yield sys.stdout
        return
    if path.exists() and not path.is_file():
        raise InputError(f"--output {path} is not a plain file. Name a file, or leave it out for standard output.")
    with staged(path.resolve()) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        yield file


def _lines_of_standard_input(encoding: str) -> Iterator[Records]:
    """Each batch is the lines that have arrived, so a pipe is fast and a person gets each answer at once."""
    decoder, unfinished, row = codecs.getincrementaldecoder(encoding)(), "", 1
    while True:
        block = sys.stdin.buffer.read1(1 << 20)  # type: ignore[union-attr]
        try:
            *lines, unfinished = (unfinished + decoder.decode(block, final=not block)).split("\n")
        except UnicodeError:
            raise InputError(f"Standard input is not {encoding} text. Name its encoding with --encoding.") from None
        if len(unfinished) > MAX_CHARACTERS:
            raise TextTooLongError(row, f"Standard input, row {row + len(lines)}")
        if lines := [line.removesuffix("\r") for line in lines + [unfinished] * bool(unfinished and not block)]:
            yield Records("Standard input", list(range(row, row + len(lines))), lines)
            row += len(lines)
        if not block:
            return


def _answer(model: Classifier, records: Records, top_k: int, explaining: bool) -> Iterator[Answer]:
    documents = model.vocabulary.encode_tokens(records.tokenize())
    probabilities, known = model.score(documents), documents.sum_each((documents.ids > 0).astype(np.int64)).tolist()
    numbers = {label: number for number, label in enumerate(model.labels)}
    rankings = np.argsort(-probabilities, axis=1, kind="stable")[:, :top_k].tolist()
    for index, decision in enumerate(model.decide(probabilities)):
        text, scores = records.texts[index], probabilities[index].tolist()
        chosen = sorted(
            map(numbers.__getitem__, decision if model.multilabel else [decision]), key=lambda n: -scores[n]
        )
        phrases = (
            {number: explain(model, tokenize([text]).as_lists()[0], number) for number in chosen} if explaining else {}
        )
        yield Answer(
            records.ids[index] if records.ids else "", text, scores, chosen, rankings[index], known[index], phrases
        )
