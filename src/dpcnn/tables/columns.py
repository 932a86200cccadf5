"""A table's columns: finds them by name or position, and says what a sample of each is like."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from dpcnn.console import some
from dpcnn.errors import InputError
from dpcnn.tables.names import ID_NAMES, plain_name
from dpcnn.tables.settings import argument, as_list

FLAGS = {"1": True, "1.0": True, "true": True, "yes": True, "0": False, "0.0": False, "false": False, "no": False}
_PASTEABLE_NAME = re.compile(r"[^\W\d][\w ().?-]{0,60}")


@dataclass
class FileColumns:
    """The columns that were read from a file, each by its name or else its position."""

    text: list[str | int]
    label: list[str | int]
    width: int
    title_rows: int  # above the header
    unused: list[str | int] = field(default_factory=list)  # filled, and not the id
    label_names_in_cells: bool = False  # whether several label columns hold names rather than flags

    @property
    def flags(self) -> list[str]:
        """The labels that 0/1 columns stand for."""
        return list(map(str, self.label)) if len(self.label) > 1 and not self.label_names_in_cells else []

    @property
    def has_names(self) -> bool:
        return any(isinstance(column, str) for column in self.text + self.label)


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
        """The positions of the columns that a setting names."""
        columns = self._rejoined(as_list(wanted))
        for column in columns:
            matches = self._matches(column)
            if len(matches) > 1:
                choices = " or ".join(argument(self.option, setting, position) for position in matches)
                raise InputError(f"{self.where} has more than one column {column!r}. Give its position: {choices}")
            if not matches:
                raise InputError(f"{self.where} has no column {column!r}. {self.advice(setting, range(self.width))}")
        return [self._matches(column)[0] for column in columns]

    def find_id(self) -> list[int]:
        return self.named(ID_NAMES, [])[:1]

    def named(self, names: Sequence[str], taken: list[int]) -> list[int]:
        """The columns with the first of these names, or else those with any of them."""
        own = {position: plain_name(name) for position, name in enumerate(self.names or []) if position not in taken}
        wanted = names[:1] if names[0] in own.values() else names
        return [position for position, name in own.items() if name in wanted]

    def free(self, taken: list[int]) -> list[int]:
        """The columns that are not taken, not empty and not the id."""
        skipped = {*taken, *self.find_id()}
        return [position for position in range(self.width) if position not in skipped and self.cells(position)]

    def cells(self, position: int) -> list[str]:
        """The sample's filled cells."""
        cells = (row[position].strip() for row in self.sample if position < len(row))
        return [cell for cell in cells if cell]

    def pairs(self, first: int, second: int) -> set[tuple[str, str]]:
        """The distinct values that two columns hold together, where both are filled."""
        rows = (row for row in self.sample if len(row) > max(first, second))
        return set(filter(all, ((row[first].strip(), row[second].strip()) for row in rows)))

    def size(self, position: int) -> int:
        return sum(map(len, self.cells(position)))

    def variety(self, position: int) -> int:
        return len(set(self.cells(position)))

    def repeats(self, position: int) -> bool:
        return self.variety(position) < 0.8 * len(self.sample)

    def is_prose(self, position: int) -> bool:
        cells = self.cells(position)
        worded = {cell for cell in cells if (" " in cell or not cell.isascii()) and any(map(str.isalpha, cell))}
        return len(worded) > len(cells) / 2

    def is_flag(self, position: int) -> bool:
        return all(cell.lower() in FLAGS for cell in self.cells(position))

    def argument(self, setting: str, positions: Sequence[int]) -> str:
        """The setting that chooses these columns, to paste. An awkward name is given by its position."""
        names = [self.name(position) for position in positions]
        values = [
            str(name if _PASTEABLE_NAME.fullmatch(str(name)) and self.has(name) else position)
            for name, position in zip(names, positions, strict=True)
        ]
        return argument(self.option, setting, values[0] if len(values) == 1 else f"[{','.join(values)}]")

    def advice(self, setting: str, candidates: Sequence[int]) -> str:
        """A sentence that lists the columns, and offers a setting for each candidate."""
        listed = f"Its columns are {some(self.names, 12)}" if self.names else f"It has {self.width} column(s), from 0"
        choices = " or ".join(self.argument(setting, [position]) for position in candidates[:6])
        return f"{listed}. Add {choices}" if choices else f"{listed}. Add a column for the {setting}."

    def _matches(self, column: str | int) -> list[int]:
        if isinstance(column, str) and (named := self.named([plain_name(column)], [])):
            return named
        return [int(column)] if str(column).isdecimal() and int(column) < self.width else []

    def _rejoined(self, wanted: list[Any]) -> list[Any]:
        """Puts together the names that a command line cut at their commas, or took for a list by their brackets."""
        awkward = {"".join(name.casefold().split()): name for name in self.names or [] if re.search(r"[,\[]", name)}
        if not awkward or self.has(wanted):
            return wanted
        joined = "".join(",".join(map(str, wanted)).casefold().split())
        if f"[{joined}]" in awkward:
            return [awkward[f"[{joined}]"]]
        for start in range(len(wanted)):
            for end in range(len(wanted), start + 1, -1):
                joined = "".join(",".join(map(str, wanted[start:end])).casefold().split())
                if joined in awkward:
                    return [*wanted[:start], awkward[joined], *self._rejoined(wanted[end:])]
        return wanted
