"""CSV and TSV: finds the delimiter, and whether quotes are syntax or text."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice

from dpcnn.tables.names import USUAL_NAMES, plain_name
from dpcnn.text.tokenizer import MAX_CHARACTERS

_DELIMITERS = ",\t;|"
SAMPLE_CHARACTERS = 1 << 18


def find_delimiter(sample: str, expected: str | None) -> str | None:
    """The delimiter that cuts the most rows into the same number of cells, or `expected` if none does better."""

    def agreement(delimiter: str) -> float:
        csv.field_size_limit(MAX_CHARACTERS)
        rows = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True)
        widths = Counter(len(row) for row in islice(rows, 200) if "".join(row).strip())
        return max((count for width, count in widths.items() if width > 1), default=0) / max(widths.total(), 1)

    # Plain lines often hold commas, so only tabs or a header make a table of a file whose name promises none.
    header = sample.lstrip().partition("\n")[0]
    named = (mark for mark in _DELIMITERS if mark in header and USUAL_NAMES & set(map(plain_name, header.split(mark))))
    expected = expected or next(named, None)
    candidates = [expected, *_DELIMITERS.replace(expected, "")] if expected else ["\t"]
    best = max(candidates, key=agreement)
    return best if agreement(best) > 0.5 else expected


def read_delimited(lines: Callable[[], Iterator[str]], delimiter: str) -> Iterator[list[str]]:
    """The rows. Each call of `lines` starts at the top of the file."""
    csv.field_size_limit(MAX_CHARACTERS)
    if delimiter == "\t" and not _quotes_are_syntax(lines()):
        return csv.reader(lines(), delimiter=delimiter, quoting=csv.QUOTE_NONE)
    return csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=True)


def _quotes_are_syntax(file: Iterator[str]) -> bool:
    """Whether a TSV file quotes its cells. Spreadsheets do; scripts mostly do not, and a text may begin with one."""
    lines: list[str] = []  # of the row being read
    widths = Counter[int]()
    tabs_in_merged_lines = set[int]()

    def noted(line: str) -> str:
        lines.append(line)
        return line

    try:
        for row in csv.reader(map(noted, file), delimiter="\t", strict=True):
            widths[len(row)] += bool(row)
            if len(lines) > 1:
                tabs_in_merged_lines |= {line.count("\t") for line in lines if line.strip()}
            lines.clear()
    except csv.Error:
        return False
    # Stray quotes merge lines that are each a whole row; a cell's own line breaks leave shorter ones.
    return not tabs_in_merged_lines or min(tabs_in_merged_lines) < widths.most_common(1)[0][0] - 1
