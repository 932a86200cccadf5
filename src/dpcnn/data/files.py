"""The files that a dataset is read from."""

from dataclasses import dataclass
from pathlib import Path

from dpcnn.tables.settings import as_list

PARTS = ("train", "val", "test", "unlabeled")
Paths = Path | list[Path] | None  # several are read one after another


@dataclass(frozen=True)
class Files:
    train: Paths
    val: Paths = None
    test: Paths = None
    unlabeled: Paths = None
    official: bool = False  # whether they are known to be a benchmark's original files

    def by_part(self) -> dict[str, list[Path]]:
        return {part: as_list(getattr(self, part)) for part in PARTS}

    def named(self, part: str) -> str:
        """A part's files, for a message."""
        return " with ".join(map(str, self.by_part()[part]))
