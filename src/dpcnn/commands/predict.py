"""`dpcnn predict`"""

import codecs
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dpcnn.commands.files import FORMATS, check_output, open_output, open_texts, reading_of
from dpcnn.commands.models import load_classifier, load_predictor
from dpcnn.commands.writers import WRITERS, Answer, Fields
from dpcnn.errors import InputError
from dpcnn.inference.answers import Answers
from dpcnn.inference.calibration import text_scores
from dpcnn.inference.predictor import Predictor
from dpcnn.storage import watch
from dpcnn.tables.records import Records
from dpcnn.text.tokenizer import MAX_CHARACTERS, TOO_LONG

if TYPE_CHECKING:
    from dpcnn.inference.explain import Phrase

Explain = Callable[[list[str], int], list["Phrase"]]  # from a text's tokens and a label's index


def run(options: Namespace) -> None:
    form = _choose_format(options)
    path = options.input if str(options.input) != "-" else None
    _check_options(options, form, has_file=path is not None)
    model, explain = _load(options)

    batches: Iterable[Records]
    copied: list[int] = []
    names: list[str] = []
    check_unchanged = watch([path] if path else [])
    if path:
        batches = reader = open_texts(path, options, model.description, every_row=True)
        copied = list(range(reader.columns.width)) if options.keep_columns else reader.id_positions
        names = [reader.column_names[position] for position in copied]
    elif options.texts:
        batches = [Records("The arguments", list(range(1, len(options.texts) + 1)), options.texts)]
    else:
        batches = _lines_of_standard_input(reading_of(options, model.description).encoding)
    if form == "kaggle" and not copied:
        raise InputError("A Kaggle submission needs ids. Give --input a file with an id column, or name it with --id.")

    fields = Fields(
        labels=model.labels,
        multilabel=model.multilabel,
        copied=names,
        with_text=not options.keep_columns,
        top_k=min(options.top_k or 0, len(model.labels)),
        min_score=options.min_score,
        explained=options.explain,
    )
    with open_output(options.output) as output:
        write = WRITERS[form](output, fields)
        for records in batches:
            with records.naming_rows():
                for answer in _answer(model, records, copied, fields, explain):
                    write(answer)
            output.flush()
        check_unchanged()


def _choose_format(options: Namespace) -> str:
    if options.format:
        return options.format
    if not options.output:
        return "csv" if options.input or not (options.texts or sys.stdin.isatty()) else "table"
    if options.output.suffix.lower() not in FORMATS:
        raise InputError(f"Name the output {', '.join(FORMATS)}, or choose a --format.")
    return FORMATS[options.output.suffix.lower()]


def _check_options(options: Namespace, form: str, has_file: bool) -> None:
    if options.texts and options.input:
        raise InputError("Give texts or --input, not both.")
    if (options.keep_columns or options.id) and not has_file:
        raise InputError("--keep-columns and --id copy the columns of a file. Add --input FILE.")
    if options.keep_columns and form in ("table", "kaggle"):
        raise InputError(f"--format {form} has no room for --keep-columns. Use --format csv, tsv or jsonl.")
    if options.min_score is not None and form == "kaggle":
        raise InputError("A Kaggle submission holds every probability. Leave out --min-score.")
    if options.output:
        check_output(options.output, "--output", [options.input, options.model])


def _load(options: Namespace) -> tuple[Predictor, Explain | None]:
    if not options.explain:
        return load_predictor(options), None
    model = load_classifier(options, "--explain")
    from dpcnn.inference.explain import explain

    return model, partial(explain, model)


def _lines_of_standard_input(encoding: str) -> Iterator[Records]:
    """Each batch is the lines that have arrived, so a pipe is fast and a person gets each answer at once."""
    decoder = codecs.getincrementaldecoder(encoding)()
    unfinished = ""
    row = 1
    while True:
        block = sys.stdin.buffer.read1(1 << 20)  # type: ignore[union-attr]
        try:
            *lines, unfinished = (unfinished + decoder.decode(block, final=not block)).split("\n")
        except UnicodeError:
            raise InputError(f"Standard input is not {encoding} text. Name its encoding with --encoding.") from None
        if len(unfinished) > MAX_CHARACTERS:
            raise InputError(f"Standard input, row {row + len(lines)} {TOO_LONG}")
        if unfinished and not block:
            lines.append(unfinished)
        if lines:
            texts = [line.removesuffix("\r") for line in lines]
            yield Records("Standard input", list(range(row, row + len(texts))), texts)
            row += len(texts)
        if not block:
            return


def _answer(
    model: Predictor, records: Records, copied: list[int], fields: Fields, explain: Explain | None
) -> Iterator[Answer]:
    """One answer for each row. A row that holds no data gets an empty one."""
    rows = zip(records.rows, records.texts, records.cells or [[text] for text in records.texts], strict=True)
    for tokens in model.tokenize(records.texts):
        probabilities = model.score_tokens(tokens)
        answers = Answers.of(probabilities, model.description.thresholds)
        is_answered = (text_scores(answers) >= (fields.min_score or 0)).tolist()
        known_words = model.count_known_words(tokens).tolist()
        words = tokens.as_lists() if explain else []
        for index, scores in enumerate(probabilities):
            row, text, cells = next(rows)
            own = [cells[position] if position < len(cells) else "" for position in copied]
            if not cells:
                yield Answer(row, own, text, None, False, [], [], 0, {})
                continue
            if answers.multilabel:
                chosen = _likeliest_first(scores, np.flatnonzero(answers.chosen[index]))
            else:
                chosen = [int(answers.chosen[index])]
            phrases = (
                {label: explain(words[index], label) for label in chosen} if explain and is_answered[index] else {}
            )
            top = _top(scores, fields.top_k)
            yield Answer(row, own, text, scores, is_answered[index], chosen, top, known_words[index], phrases)


def _top(scores: np.ndarray, count: int) -> list[int]:
    """The indices of the likeliest labels, without sorting them all."""
    if not count:
        return []
    lowest = np.partition(scores, -count)[-count]
    return _likeliest_first(scores, np.flatnonzero(scores >= lowest))[:count]


def _likeliest_first(scores: np.ndarray, labels: np.ndarray) -> list[int]:
    return labels[np.argsort(-scores[labels], kind="stable")].tolist()
