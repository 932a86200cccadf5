"""Turns label cells, as people type them, into class numbers or rows of flags."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from dpcnn.console import shorten, some
from dpcnn.errors import InputError
from dpcnn.tables.reader import Records
from dpcnn.tables.settings import Reading

_SEPARATORS = re.compile(r"[,;|]")
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


class LabelCells:
    """Gathers the label cell of each row. Only all the cells together tell whether "a,b" is one label or two."""

    def __init__(self, reading: Reading, option: str = "dataset.") -> None:
        self._reading, self._option = reading, option
        self._codes: dict[str, int] = {}
        self._first_seen: list[str] = []  # by code
        self._rows: list[np.ndarray] = []

    def add(self, records: Records) -> None:
        for cell, row in zip(records.labels, records.rows, strict=True):
            if cell not in self._codes:
                self._codes[cell] = len(self._codes)
                self._first_seen.append(f"{records.source}, row {row}")
        self._rows.append(np.fromiter(map(self._codes.__getitem__, records.labels), np.int32))

    def is_multilabel(self) -> bool:
        if self._reading.multilabel is not None:
            return self._reading.multilabel
        cells = {cell.strip() for cell in self._codes}
        if any(len(names) != 1 for cell in cells if (names := _bracketed(cell)) is not None):
            return True
        # "sport,news" is a list if its parts turn up in other cells too; "Food, Drink & Tobacco" is a name.
        uses = Counter(part for cell in cells for part in set(_split(cell)))
        lists = {cell: parts for cell in sorted(cells) if len(parts := _split(cell)) > 1 and not _bracketed(cell)}
        shared = [cell for cell, parts in lists.items() if all(uses[part] > 1 for part in parts)]
        if 2 * len(shared) > len(lists):
            return True
        if doubtful := [cell for cell, parts in lists.items() if not cells.isdisjoint(["", *parts])]:
            raise InputError(
                f"Cannot tell whether {some(doubtful, 1)} is one label or several. "
                "Set dataset.multilabel=true or dataset.multilabel=false."
            )
        return False

    def encode(self, multilabel: bool, known: Sequence[str] = ()) -> tuple[list[str], np.ndarray]:
        """The labels, `known` first, and the targets: [rows] class numbers, or [rows, labels] flags."""
        parsed = [self._names(cell, self._first_seen[code], multilabel) for cell, code in self._codes.items()]
        found = sorted({name for names in parsed for name in names}, key=_natural_order)
        labels = list(dict.fromkeys([*known, *self._reading.classes, *found]))
        numbers = {label: number for number, label in enumerate(labels)}
        if multilabel:
            targets = np.zeros((len(parsed), len(labels)), bool)
            for code, names in enumerate(parsed):
                targets[code, [numbers[name] for name in names]] = True
        else:
            targets = np.array([numbers[name] for (name,) in parsed], np.int64)
        return labels, targets[np.concatenate(self._rows)]

    def with_stray_spaces(self) -> list[str]:
        return sorted({cell.strip() for cell in self._codes if cell != cell.strip() and cell.strip()})

    @cached_property
    def _has_bare_lists(self) -> bool:
        """Beside "[a, b]", "[a]" is a list too."""
        return any(cell.strip().startswith("[") and "," in cell for cell in self._codes)

    def _names(self, cell: str, where: str, multilabel: bool) -> list[str]:
        cell = cell.strip()
        names = _bracketed(cell)
        if names is None and multilabel:
            names = _split(cell[1:-1] if self._has_bare_lists and cell.startswith("[") else cell)
        elif names is None:
            names = [cell] * bool(cell)
        if not multilabel and len(names) != 1:
            raise InputError(
                f"{where} has {'several labels' if names else 'no label'}. Give it one, "
                "or train with dataset.multilabel=true if a text may have any number."
            )
        return [self._class_name(name, where) for name in names]

    def _class_name(self, name: str, where: str) -> str:
        classes, first = self._reading.classes, self._reading.first_class
        if not classes or name in classes:
            return name
        if name.isdecimal() and 0 <= int(name) - first < len(classes):
            return classes[int(name) - first]
        raise InputError(
            f"{where}: the label {shorten(name)!r} is neither a number from {first} to {first + len(classes) - 1} "
            f"nor one of {some(classes)}. Check {self._option}label and the list in dataset.classes."
        )


def look_alikes(labels: Sequence[str]) -> list[list[str]]:
    """Groups of labels that differ only in letter case or spaces."""
    groups = defaultdict(list)
    for label in labels:
        groups["".join(label.casefold().split())].append(label)
    return [group for group in groups.values() if len(group) > 1]


def _split(cell: str) -> list[str]:
    return [part.strip() for part in _SEPARATORS.split(cell) if part.strip()]


def _bracketed(cell: str) -> list[str] | None:
    """The items of a list as JSON, Python or numpy writes it. "[none]" and "(other)" are plain labels."""
    inside = cell[1:-1].strip()
    if cell[:1] + cell[-1:] not in ("[]", "()"):
        return None
    if not _QUOTED.sub("", inside).strip(", \n"):
        with suppress(ValueError, SyntaxError):
            return [name for item in _QUOTED.findall(inside) if (name := ast.literal_eval(item).strip())]
    if re.fullmatch(r"[\d\s,]+", inside):
        return re.findall(r"\d+", inside)
    return _split(inside) if cell[0] == "[" and "," in inside else None


def _natural_order(label: str) -> tuple[bool, int, str]:
    return not label.isdecimal(), len(label) if label.isdecimal() else 0, label
