"""The forms in which `dpcnn predict` writes its answers. Each writer starts the output, and returns what adds to it."""

import csv
import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

import numpy as np

from dpcnn.commands.spreadsheet import as_id, as_text, row_writer
from dpcnn.console import printable, shorten

if TYPE_CHECKING:
    from dpcnn.inference.explain import Phrase

DIGITS = 6


class Fields(NamedTuple):
    labels: list[str]
    multilabel: bool
    copied: list[str]  # the names of the input's columns that are copied
    with_text: bool
    top_k: int
    min_score: float | None
    explained: bool

    def own_name(self, name: str) -> str:
        """The name of one of our columns, which gives way to a copied column of that name."""
        while name in map(str.casefold, self.copied):
            name = f"input_{name}" if name.endswith(("row", "text")) else f"predicted_{name}"
        return name


class Answer(NamedTuple):
    row: int
    copied: list[str]
    text: str
    scores: np.ndarray | None  # [labels]; None for a row that holds no data
    is_answered: bool
    chosen: list[int]  # label indices, the likeliest first
    top: list[int]
    known_words: int
    phrases: dict[int, list["Phrase"]]  # for each chosen label

    def score(self, label: int) -> float:
        assert self.scores is not None
        return round(float(self.scores[label]), DIGITS)


Writer = Callable[[Answer], object]


def _decision(answer: Answer, fields: Fields) -> dict[str, Any]:
    """The label and its score, or lists of them. An unanswered text has None for its label."""
    labels = [fields.labels[label] for label in answer.chosen]
    scores = list(map(answer.score, answer.chosen))
    if not fields.multilabel:
        return {"label": labels[0] if answer.is_answered else None, "score": scores[0] if scores else None}
    return {"labels": labels, "scores": scores} if answer.is_answered else {"labels": None, "scores": None}


def _delimited(output: TextIO, fields: Fields, delimiter: str) -> Writer:
    shows_answered = fields.multilabel and fields.min_score is not None  # an empty cell may be an answer too
    header = ["text"] if fields.with_text else []
    header += ["labels", "scores"] if fields.multilabel else ["label", "score"]
    if shows_answered:
        header.append("answered")
    header += [f"{name}_{rank + 1}" for rank in range(fields.top_k) for name in ("label", "score")]
    header.append("known_words")
    if fields.explained:
        header.append("phrases")
    write = row_writer(output, delimiter)
    write([fields.own_name("row"), *fields.copied], map(fields.own_name, header))

    def add(answer: Answer) -> None:
        cells: list[Any] = [answer.text] if fields.with_text else []
        for value in _decision(answer, fields).values():
            cells.append("|".join(map(str, value)) if isinstance(value, list) else value)
        if shows_answered:
            cells.append(int(answer.is_answered))
        for label in answer.top:
            cells += [fields.labels[label], answer.score(label)]
        cells += [None] * 2 * (fields.top_k - len(answer.top))
        cells.append(answer.known_words)
        if fields.explained:
            cells.append(" | ".join(phrase.text for phrases in answer.phrases.values() for phrase in phrases))
        write([answer.row, *answer.copied], cells)

    return add


def _kaggle(output: TextIO, fields: Fields) -> Writer:
    rows = csv.writer(output, lineterminator="\n")
    quoted_rows = csv.writer(output, lineterminator="\n", quoting=csv.QUOTE_ALL)

    def write(cells: list[str]) -> None:
        may_be_split = any(mark in cell for cell in cells for mark in ";\t\r")  # by a spreadsheet, before a formula
        (quoted_rows if may_be_split else rows).writerow(cells)

    write(list(map(as_text, [*fields.copied, *fields.labels])))

    def add(answer: Answer) -> None:
        if answer.scores is not None:
            write([as_id(answer.copied[0]), *(f"{score:.6g}" for score in answer.scores.tolist())])

    return add


def _json_lines(output: TextIO, fields: Fields) -> Writer:
    def add(answer: Answer) -> None:
        own: dict[str, Any] = {"text": answer.text} if fields.with_text else {}
        own |= _decision(answer, fields)
        if fields.top_k:
            own["top"] = [{"label": fields.labels[label], "score": answer.score(label)} for label in answer.top]
        own["known_words"] = answer.known_words
        if fields.explained:
            own["phrases"] = [
                {"label": fields.labels[label], "text": phrase.text, "effect": round(phrase.effect, 3)}
                for label, phrases in answer.phrases.items()
                for phrase in phrases
            ]
        record: dict[str, Any] = {fields.own_name("row"): answer.row}
        record |= dict(zip(fields.copied, answer.copied, strict=True))
        record |= {fields.own_name(name): value for name, value in own.items()}
        output.write(json.dumps(record, ensure_ascii=False) + "\n")

    return add


def _table(output: TextIO, fields: Fields) -> Writer:
    def add(answer: Answer) -> None:
        def scored(labels: list[int]) -> str:
            return ", ".join(f"{fields.labels[label]} {answer.score(label):.3f}" for label in labels)

        decision = (scored(answer.chosen) or "(no label)") if answer.is_answered else "(no answer)"
        warning = "" if answer.known_words else "  (no known word)"
        lines = [f"{decision}  {shorten(answer.text)!r}{warning}"]
        if answer.top:
            lines.append(f"  top {fields.top_k}: {scored(answer.top)}")
        for label, phrases in answer.phrases.items():
            lines += [f"  {phrase.effect:+.2f} for {fields.labels[label]}: {phrase.text}" for phrase in phrases]
        output.write(printable("\n".join(lines)) + "\n")

    return add


WRITERS: dict[str, Callable[[TextIO, Fields], Writer]] = {
    "table": _table,
    "csv": partial(_delimited, delimiter=","),
    "tsv": partial(_delimited, delimiter="\t"),
    "jsonl": _json_lines,
    "kaggle": _kaggle,
}
