"""Notices a column, joined into the text, that gives the label away: an agent's note, or a class's description."""

from collections import Counter

from dpcnn.tables.records import Records

_MOST_VALUES = 20_000


class LeakWatch:
    """Counts each joined column's values with their labels, until the column has too many to be a list of classes."""

    def __init__(self, positions: list[int]) -> None:
        self._joined = len(positions)
        self._counts = {position: Counter[tuple[str, str]]() for position in positions if len(positions) > 1}
        self._rows = 0

    def add(self, records: Records) -> None:
        if not self._counts:
            return
        rows = [(cells, label) for cells, label in zip(records.cells, records.labels, strict=True) if label]
        self._rows += len(rows)
        for position, counts in list(self._counts.items()):
            counts.update([(cells[position], label) for cells, label in rows])
            if len(counts) > _MOST_VALUES:
                del self._counts[position]

    def revealing(self) -> list[int]:
        """The positions of the columns whose few repeated values determine the label."""
        # Where rows are copied, every column repeats. So "few" is measured against the most varied column.
        variety = self._rows if len(self._counts) < self._joined else max(map(len, self._counts.values()))
        return [position for position, counts in self._counts.items() if _reveals(counts, variety, self._rows)]


def _reveals(counts: Counter[tuple[str, str]], variety: int, rows: int) -> bool:
    by_label = Counter[str]()
    commonest_by_value = Counter[str]()
    for (value, label), count in counts.items():
        if value.strip():
            by_label[label] += count
            commonest_by_value[value] = max(commonest_by_value[value], count)
    if len(by_label) < 2 or len(commonest_by_value) > variety / 3 or by_label.total() < rows / 2:
        return False
    mistakes_knowing_it = by_label.total() - commonest_by_value.total()
    mistakes_without_it = by_label.total() - max(by_label.values())
    return mistakes_knowing_it <= 0.1 * mistakes_without_it
