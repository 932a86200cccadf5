"""Gathers the label cell of each row, and turns them all into class indices or rows of flags."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dpcnn.console import shorten, some
from dpcnn.errors import InputError
from dpcnn.tables.formats.fasttext import PREFIX, prefixed_labels
from dpcnn.tables.labels.lists import are_lists, as_flags, bracketed, is_nested, split
from dpcnn.tables.labels.spelling import Blanks, label_key, natural_order
from dpcnn.tables.records import Records
from dpcnn.tables.settings import Reading


@dataclass
class RowLabels:
    """The labels of all rows. Each distinct set of labels is stored once, so that it is small until `targets`."""

    names: list[str]
    multilabel: bool
    sets: list[tuple[int, ...] | None]  # indices into `names`; None for no label
    codes: np.ndarray  # [rows] indices into `sets`
    merged: dict[str, list[str]]  # for a label, its other spellings

    @cached_property
    def is_labelled(self) -> np.ndarray:
        """[rows]"""
        return np.array([labels is not None for labels in self.sets])[self.codes]

    def targets(self) -> np.ndarray:
        """[rows] class indices, or [rows, labels] flags. A row with no label has zeros."""
        if not self.multilabel:
            return np.array([labels[0] if labels else 0 for labels in self.sets], np.int64)[self.codes]
        flags = np.zeros((len(self.sets), len(self.names)), bool)
        for code, labels in enumerate(self.sets):
            flags[code, list(labels or ())] = True
        return flags[self.codes]


class LabelCells:
    """Only all the cells together tell whether "a,b" is one label or two, and which spelling is the commonest."""

    def __init__(self, reading: Reading, option: str = "dataset.", label_names: dict[str, str] | None = None) -> None:
        self.label_names = dict(label_names or {})  # for labels that are numbers
        self._reading = reading
        self._option = option
        self._blanks = Blanks(reading.no_label)
        self._known: dict[str, None] = {}  # in order
        self._codes: dict[str | None, int] = {}
        self._first_seen: list[tuple[str, int]] = []  # by code: a file and a row
        self._rows: list[np.ndarray] = []

    def add(self, records: Records) -> None:
        first_rows = dict(zip(reversed(records.labels), reversed(records.rows), strict=True))
        for cell in sorted(first_rows.keys() - self._codes.keys(), key=first_rows.__getitem__):
            self._codes[cell] = len(self._codes)
            self._first_seen.append((records.source, first_rows[cell]))
        self._rows.append(np.fromiter(map(self._codes.__getitem__, records.labels), np.int32))
        for number, name in [] if self._reading.classes else records.label_names:
            if label_key(self.label_names.setdefault(number, name)) != label_key(name):
                raise InputError(
                    f"{records.source} calls the label {number} {name!r}, which was {self.label_names[number]!r} "
                    f"before. Number the labels alike, or set {self._option}label to a column of their names."
                )

    def encode(
        self, known: Sequence[str] = (), *, has_flags: bool = False, preferred_rows: int | None = None
    ) -> RowLabels:
        """Labels in `known` and in `classes` come first, keep their spelling and are never merged with each other.

        Any other takes its commonest spelling in the first `preferred_rows` rows, which are the training files'.
        """
        self._known = dict.fromkeys([*known, *self._reading.classes])
        multilabel = self._reading.multilabel
        if multilabel is None:
            multilabel = has_flags or self._is_multilabel()
        parsed = [self._parse(cell, multilabel) for cell in self._codes]
        codes = np.concatenate(self._rows) if self._rows else np.zeros(0, np.int32)
        spelling = self._choose_spellings(parsed, np.bincount(codes[:preferred_rows], minlength=len(parsed)))
        names = list(dict.fromkeys([*self._known, *sorted(set(spelling.values()), key=natural_order)]))

        indices = {name: index for index, name in enumerate(names)}
        sets: dict[tuple[int, ...] | None, int] = {}
        set_codes = []
        for cell, own in zip(self._codes, parsed, strict=True):
            labels = None if own is None else tuple(sorted({indices[spelling[name]] for name in own}))
            if not multilabel and labels and len(labels) > 1:
                raise InputError(
                    f"{self._where(cell)} has several labels. Give it one, "
                    "or if a text may have any number, train with dataset.multilabel=true"
                )
            set_codes.append(sets.setdefault(labels if multilabel else labels or None, len(sets)))
        merged = defaultdict(list)
        for name in sorted(name for name in spelling if spelling[name] != name):
            merged[spelling[name]].append(name)
        return RowLabels(names, multilabel, list(sets), np.array(set_codes, np.int32)[codes], dict(merged))

    def with_stray_spaces(self) -> list[str]:
        return sorted({cell.strip() for cell in self._codes if cell and cell != cell.strip() and cell.strip()})

    def _where(self, cell: str | None) -> str:
        source, row = self._first_seen[self._codes[cell]]
        return f"{source}, row {row}"

    @cached_property
    def _filled(self) -> dict[str, str]:
        """The cells that hold a label, each with its stripped form."""
        cells = {cell: cell.strip() for cell in self._codes if cell and label_key(cell) and cell not in self._blanks}
        for cell, stripped in cells.items():
            if is_nested(stripped) and stripped not in self._known:
                raise InputError(
                    f"{self._where(cell)}: the label {shorten(cell)!r} is nested JSON, not a name. Save the labels "
                    f"as names or lists of names, or choose another column with {self._option}label."
                )
        return cells

    @cached_property
    def _flags_by_position(self) -> dict[str, list[str]]:
        """If the cells are lists of 0 and 1, the labels of each. They are the classes, or else the positions."""
        found = {cell: as_flags(cell) for cell in self._filled if bracketed(cell.strip()) != []}
        flags = {cell: own for cell, own in found.items() if own and cell.strip() not in self._known}
        lengths = Counter(map(len, flags.values()))
        if not flags or (len(flags) < len(found) and max(lengths) == 2):  # [0, 1] beside [1] lists two labels
            return {}
        length = len(self._reading.classes) or lengths.most_common(1)[0][0]
        for cell in found:
            if len(flags.get(cell, [])) != length:
                raise InputError(
                    f"{self._where(cell)}: {shorten(cell)!r} is not a list of {length} flags, one for each label. "
                    "Give every row a 0 or 1 for each label, in the same order."
                )
        names = self._reading.classes or list(map(str, range(length)))
        return {cell: [name for name, flag in zip(names, own, strict=True) if flag] for cell, own in flags.items()}

    @cached_property
    def _has_bare_lists(self) -> bool:
        """Whether some cell is like "[a, b]", beside which "[a]" is a list too."""
        return any(cell.startswith("[") and "," in cell for cell in self._filled.values())

    def _listed(self, cell: str) -> list[str] | None:
        """The labels of a cell that is plainly a list, of any length."""
        if cell in self._flags_by_position:
            return self._flags_by_position[cell]
        cell = cell.strip()
        if cell in self._known:
            return [cell]
        return prefixed_labels(cell) if cell.startswith(PREFIX) else bracketed(cell)

    def _is_multilabel(self) -> bool:
        listed = {cell: self._listed(cell) for cell in self._filled}
        if self._flags_by_position or any(len(set(map(label_key, own or []))) > 1 for own in listed.values()):
            return True
        plain = [cell for cell, own in listed.items() if own is None]
        if self._reading.label_separator:
            return any(len(split(cell, self._reading.label_separator)) > 1 for cell in plain)
        verdict = are_lists(
            [*plain, *(cell for cell in listed if cell.strip() in self._known and len(split(cell)) == 1)]
        )
        if verdict is None:
            example = next(cell for cell in plain if len(split(label_key(cell))) > 1)
            raise InputError(
                f"{self._where(example)}: cannot tell whether {shorten(example)!r} is one label or several. "
                "For one, add dataset.multilabel=false; for several, add dataset.multilabel=true"
            )
        return verdict

    def _parse(self, cell: str | None, multilabel: bool) -> list[str] | None:
        """A cell's labels, or None if it says nothing about them."""
        if cell is None or (cell in self._blanks and not self._is_stored_error_value(cell)):
            return None
        if cell not in self._filled:
            return [cell.strip()] if cell.strip() in self._known else []
        names = self._listed(cell)
        if names is None:
            text = cell.strip()
            if multilabel and self._has_bare_lists and text.startswith("["):
                text = text[1:-1]
            names = split(text, self._reading.label_separator) if multilabel else [text]
        kept = [name for name in names if name not in self._blanks or self._is_stored_error_value(name)]
        kept = [self._class_name(name, cell) for name in kept]
        kept = [name for name in kept if name in self._known or label_key(name)]
        return None if names and not kept else kept

    def _is_stored_error_value(self, name: str) -> bool:
        """Whether a blank such as #N/A is one of the known labels, which it then stays."""
        return name.strip() in self._known and name in Blanks(None)

    def _class_name(self, name: str, cell: str) -> str:
        """The name that the user's `classes`, or the file, gives to a number."""
        key = label_key(name)
        classes = self._reading.classes
        if key in self._known_by_key:
            return name
        if not classes or self._classes_only_part_spellings:
            return self.label_names.get(key, name)
        first = self._reading.first_class
        if key.isdecimal() and 0 <= int(key) - first < len(classes):
            return classes[int(key) - first]
        raise InputError(
            f"{self._where(cell)}: the label {shorten(name)!r} is neither a number from {first} to "
            f"{first + len(classes) - 1} nor one of {some(classes)}. Check {self._option}label and the list in "
            f"dataset.classes, or if it stands for no label, add {self._blanks.argument(self._option, [name])}"
        )

    @cached_property
    def _known_by_key(self) -> dict[str, str]:
        return {label_key(name): name for name in reversed(self._known)}

    @cached_property
    def _classes_only_part_spellings(self) -> bool:
        """Whether `classes` lists nothing but spellings to keep apart, and so is not the list of all labels."""
        return min(Counter(map(label_key, self._reading.classes)).values()) > 1

    def _choose_spellings(self, parsed: list[list[str] | None], rows: np.ndarray) -> dict[str, str]:
        """For each name that occurs, the label that it stands for."""
        uses = Counter[str]()
        for names, count in zip(parsed, rows.tolist(), strict=True):
            uses.update(dict.fromkeys(names or [], count))
        chosen = dict(self._known_by_key)
        for name in sorted(uses, key=lambda name: (-uses[name], len(name), name)):
            chosen.setdefault(label_key(name), name)
        return {name: name if name in self._known else chosen[label_key(name)] for name in uses}
