"""The file of `dpcnn evaluate --mistakes`: the rows that the model disputes, the surest first."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from dpcnn.commands.files import FORMATS, open_output
from dpcnn.commands.spreadsheet import row_writer
from dpcnn.commands.writers import DIGITS
from dpcnn.inference.answers import Answers
from dpcnn.inference.calibration import disputes
from dpcnn.tables.records import Records

_HEADER = ("row", "text", "given", "predicted", "score")


def list_mistakes(
    answers: Answers, targets: np.ndarray, labels: list[str], rows: np.ndarray, batches: Iterable[Records]
) -> list[list[Any]]:
    """`rows` is each answer's row in the file. `batches` reads that again, so that only disputed texts are held."""
    disputed, sureness = disputes(answers, targets)
    wanted = set(rows[disputed].tolist())
    texts: dict[int, str] = {}
    for records in batches:
        texts |= {row: text for row, text in zip(records.rows, records.texts, strict=True) if row in wanted}

    def spelt(answer: np.ndarray) -> str | list[str]:
        return [labels[index] for index in np.flatnonzero(answer)] if answers.multilabel else labels[int(answer)]

    return [
        [row, texts.get(row, ""), spelt(targets[index]), spelt(answers.chosen[index]), round(score, DIGITS)]
        for index, row, score in zip(disputed, rows[disputed].tolist(), sureness.tolist(), strict=True)
    ]


def write_mistakes(path: Path, mistakes: list[list[Any]]) -> None:
    form = FORMATS[path.suffix.lower()]
    with open_output(path) as output:
        if form == "jsonl":
            for mistake in mistakes:
                output.write(json.dumps(dict(zip(_HEADER, mistake, strict=True)), ensure_ascii=False) + "\n")
            return
        write = row_writer(output, "\t" if form == "tsv" else ",")
        write([], _HEADER)
        for mistake in mistakes:
            write([], ("|".join(cell) if isinstance(cell, list) else cell for cell in mistake))
