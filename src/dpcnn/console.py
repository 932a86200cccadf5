"""What a person sees in the terminal. Results go to standard output, everything else to standard error."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: object) -> str:
    """The text without control characters, so that users' text cannot steer the terminal."""
    return _CONTROL_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", str(text))


def shorten(text: str, width: int = 60) -> str:
    line = " ".join(text[: 4 * width].split())
    return line if len(line) <= width else line[: width - 1] + "…"


def some(names: Iterable[object], most: int = 6) -> str:
    """The first few names, quoted, for a message."""
    quoted = [repr(shorten(str(name), 40)) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def is_main_process() -> bool:
    return all(os.environ.get(name, "0") == "0" for name in ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID"))


def say(message: str) -> None:
    if is_main_process():
        print(printable(message), file=sys.stderr, flush=True)


def progress(description: str, total: int | None, unit: str, **options: Any) -> Any:
    """A bar with the time left. Quick stages show none, and a log file gets a line every half minute."""
    from tqdm import tqdm

    if not sys.stderr.isatty():
        options |= {"mininterval": 30, "maxinterval": 60}
    return tqdm(desc=description, total=total, unit=unit, delay=1, disable=not is_main_process(), **options)


def show_table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> None:
    """Prints aligned columns. Nothing is wrapped or cut, so that paths and commands can be copied."""
    lines = [[printable(cell) for cell in row] for row in ([header, *rows] if header else rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (cell + " " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True))
        print("  ".join(cells).rstrip(), flush=True)


def _width(text: str) -> int:
    """The terminal's columns that a text fills: two for a wide character, and none for a combining one."""
    visible = [character for character in text if unicodedata.category(character) not in ("Mn", "Me", "Cf")]
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in visible)
