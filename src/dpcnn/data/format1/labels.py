"""Format 1's labels: every spelling is a label of its own, and no row is unlabelled."""

from collections import Counter

from dpcnn.errors import InputError
from dpcnn.tables.labels.cells import LabelCells
from dpcnn.tables.labels.lists import bracketed, split


class Format1Labels(LabelCells):
    def _is_multilabel(self) -> bool:
        cells = {(cell or "").strip() for cell in self._codes}
        if any(len(names) != 1 for names in map(bracketed, cells) if names is not None):
            return True
        uses = Counter(part for cell in cells for part in set(split(cell)))
        lists = [split(cell) for cell in cells if len(split(cell)) > 1 and not bracketed(cell)]
        shared = [parts for parts in lists if all(uses[part] > 1 for part in parts)]
        return 2 * len(shared) > len(lists)

    def _parse(self, cell: str | None, multilabel: bool) -> list[str]:
        text = (cell or "").strip()
        names = bracketed(text)
        if names is None and multilabel:
            names = split(text[1:-1] if self._has_bare_lists and text.startswith("[") else text)
        elif names is None:
            names = [text] if text else []
        return [self._class_name(name, text) for name in names]

    @property
    def _filled(self) -> dict[str, str]:
        return {cell: cell.strip() for cell in self._codes if cell}

    def _class_name(self, name: str, cell: str) -> str:
        classes = self._reading.classes
        if not classes or name in classes:
            return name
        index = int(name) - self._reading.first_class if name.isdecimal() else -1
        if not 0 <= index < len(classes):
            raise InputError(f"The label {name!r} is not one of the classes that the run began with. Start a new run.")
        return classes[index]

    def _choose_spellings(self, parsed: list[list[str] | None], rows: object) -> dict[str, str]:
        return {name: name for names in parsed for name in names or []}


class Format1ModelLabels(LabelCells):
    """The current rules for scoring a model of format 1, to which `[0, 1, 0]` lists the labels 0 and 1."""

    @property
    def _flags_by_position(self) -> dict[str, list[str]]:
        return {}
