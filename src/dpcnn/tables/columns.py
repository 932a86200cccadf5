"""Decides which columns hold the text, the label and the id: as the user says, else by name, else by content."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dpcnn.console import some
from dpcnn.errors import InputError
from dpcnn.tables.names import ID_NAMES, LABEL_NAMES, TEXT_NAMES, plain_name
from dpcnn.tables.settings import as_list

FLAGS = {"1": True, "1.0": True, "true": True, "yes": True, "0": False, "0.0": False, "false": False, "no": False}


@dataclass
class Columns:
    where: str  # the file, for messages
    option: str
    names: list[str] | None
    sample: Sequence[list[str]]
    width: int

    def name(self, position: int) -> str | int:
        return (self.names[position].strip() or position) if self.names else position

    def has(self, wanted: Any) -> bool:
        return all(len(self._matches(column)) == 1 for column in as_list(wanted))

    def find(self, wanted: Any, setting: str) -> list[int]:
        for column in as_list(wanted):
            if len(self._matches(column)) != 1:
                fault = "more than one column" if self._matches(column) else "no column"
                raise InputError(f"{self.where} has {fault} {column!r}. {self._advice(setting)}")
        return [self._matches(column)[0] for column in as_list(wanted)]

    def find_id(self) -> list[int]:
        return self._named(ID_NAMES, [])[:1]

    def guess_text(self, taken: list[int]) -> list[int]:
        free = self._free(taken + self._named(LABEL_NAMES, []))
        prose = [position for position in free if self._is_prose(position)]
        flags = [position for position in free if self._is_flag(position)]
        if named := self._named(TEXT_NAMES, taken + flags):
            # "Title" beside a long "Review Body" is not the whole text.
            rivals = [position for position in prose if self._size(position) > sum(map(self._size, named))]
            if rivals and not self._named(TEXT_NAMES[:1], []):
                raise self._unclear("text")
            return self.find([self.name(position) for position in named], "text")
        if len(prose) == 1 or (prose and not self.names and len(prose) < len(free)):
            return prose
        if len(free) in (1, 2):
            variety = {position: (len(set(self._cells(position))), self._size(position)) for position in free}
            return [max(free, key=variety.__getitem__)]
        raise self._unclear("text")

    def guess_label(self, taken: list[int]) -> list[int]:
        named, free = self._named(LABEL_NAMES, taken), self._free(taken)
        flags = [position for position in free if self._is_flag(position)]
        repeating = [position for position in free if len(set(self._cells(position))) < 0.8 * len(self.sample)]
        if not named and len(flags) > 1 and set(repeating) <= set(flags):
            return flags
        if len(candidates := named or repeating or free) == 1:
            return candidates
        raise self._unclear("label")

    def _matches(self, column: str | int) -> list[int]:
        if isinstance(column, str) and (named := self._named([plain_name(column)], [])):
            return named
        return [int(column)] if str(column).isdecimal() and int(column) < self.width else []

    def _named(self, names: Sequence[str], taken: list[int]) -> list[int]:
        own = {position: plain_name(name) for position, name in enumerate(self.names or []) if position not in taken}
        wanted = names[:1] if names[0] in own.values() else names
        return [position for position, name in own.items() if name in wanted]

    def _free(self, taken: list[int]) -> list[int]:
        skipped = taken + self.find_id()
        return [position for position in range(self.width) if position not in skipped and self._cells(position)]

    def _cells(self, position: int) -> list[str]:
        return [cell for cells in self.sample if position < len(cells) and (cell := cells[position].strip())]

    def _size(self, position: int) -> int:
        return sum(map(len, self._cells(position)))

    def _is_prose(self, position: int) -> bool:
        cells = self._cells(position)
        worded = {cell for cell in cells if (" " in cell or not cell.isascii()) and any(map(str.isalpha, cell))}
        return len(worded) > len(cells) / 2

    def _is_flag(self, position: int) -> bool:
        return all(cell.lower() in FLAGS for cell in self._cells(position))

    def _unclear(self, setting: str) -> InputError:
        return InputError(f"{self.where}: cannot tell which column holds the {setting}. {self._advice(setting)}")

    def _advice(self, setting: str) -> str:
        names = f"one of {some(self.names, 12)}, or " if self.names else ""
        return f"Set {self.option}{setting} to {names}a position from 0 to {self.width - 1}."
