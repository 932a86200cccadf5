"""Which spellings are one label, and which stand for none."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from dpcnn.tables.settings import argument, as_list

_WHOLE_NUMBER_AS_FLOAT = re.compile(r"(-?\d+)\.0+")
_SPREADSHEET_ERRORS = {
    "#n/a",
    "#value!",
    "#ref!",
    "#div/0!",
    "#name?",
    "#num!",
    "#null!",
    "#spill!",
    "#calc!",
    "#error!",
}
# These often stand for a missing label, but may be real ones.
_PLACEHOLDERS = {"-1", "-", "--", "?", "\\n", "n/a", "na", "<na>", "nan", "none", "null", "tbd"}
_PLACEHOLDERS |= {"undefined", "unknown", "unlabeled", "unlabelled", "unsup"}


def label_key(label: str) -> str:
    """A form shared by spellings that differ in case, spacing or Unicode encoding, and by 1 and 1.0."""
    if not label.isascii():
        visible = "".join(character for character in label if unicodedata.category(character) != "Cf")
        label = unicodedata.normalize("NFKC", visible)
    key = " ".join(label.casefold().split())
    number = _WHOLE_NUMBER_AS_FLOAT.fullmatch(key)
    return number[1] if number else key


class Blanks:
    """The cells that stand for a missing label: a spreadsheet's error values, and the user's `no_label`."""

    def __init__(self, no_label: Any) -> None:
        self._chosen = list(map(str, as_list(no_label)))
        self._keys = _SPREADSHEET_ERRORS | set(map(label_key, self._chosen))

    def __contains__(self, cell: str) -> bool:
        return label_key(cell) in self._keys

    def argument(self, option: str, cells: Sequence[str]) -> str:
        """The setting that adds these cells to the blanks, to paste."""
        values = [f'"{cell}"' if re.search(r"[,\[\]']", cell) else cell for cell in [*self._chosen, *cells]]
        return argument(option, "no_label", f"[{','.join(values)}]")


def placeholders(labels: Sequence[str]) -> list[str]:
    return [label for label in labels if label_key(label) in _PLACEHOLDERS]


def look_alikes(labels: Sequence[str]) -> list[list[str]]:
    """Groups of labels that differ only in case, spaces or underscores."""
    groups = defaultdict(list)
    for label in labels:
        groups[re.sub(r"[ _]", "", label_key(label))].append(label)
    return [group for group in groups.values() if len(group) > 1]


def natural_order(label: str) -> tuple[bool, int, str]:
    """A sort key that puts numbers first, with 2 before 10."""
    return not label.isdecimal(), len(label) if label.isdecimal() else 0, label
