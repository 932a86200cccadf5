"""The ways in which one cell holds several labels."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress

from dpcnn.tables.columns import FLAGS
from dpcnn.tables.labels.spelling import label_key

_SEPARATORS = re.compile(r"[,;|]")
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_NESTED = re.compile(r"""\[?\s*["']?\{(\s*|.*:.*)\}["']?\s*\]?|\[\s*["']?\[.*,.*\]["']?\s*\]""", re.DOTALL)
_DECIMAL_COMMA = re.compile(r"-?\d+,(0|00|5|50)")


def split(cell: str, separator: str | None = None) -> list[str]:
    parts = cell.split(separator) if separator else _SEPARATORS.split(cell)
    return [part.strip() for part in parts if part.strip()]


def bracketed(cell: str) -> list[str] | None:
    """The items of a list as JSON, Python or numpy writes it. "[none]" and "(other)" are plain labels."""
    inside = cell[1:-1].strip()
    if cell[:1] + cell[-1:] not in ("[]", "()"):
        return None
    if not _QUOTED.sub("", inside).strip(", \n"):
        with suppress(ValueError, SyntaxError):
            items = [ast.literal_eval(item).strip() for item in _QUOTED.findall(inside)]
            return [item for item in items if item]
    if re.fullmatch(r"[\d\s,]+", inside):
        return re.findall(r"\d+", inside)
    return split(inside) if cell[0] == "[" and "," in inside else None


def as_flags(cell: str) -> list[bool] | None:
    """The flags of a cell such as `[0, 1, 0]`, `[0. 1.]` or `0|1|0`. None for any other cell."""
    items = [item.removesuffix(".") for item in re.findall(r"""[^\s,;|"'\[\]()]+""", cell.lower())]
    fewest = 2 if cell[:1] in "[(" else 3  # 1,0 may be a number
    if len(items) < fewest or not all(item in FLAGS for item in items):
        return None
    return [FLAGS[item] for item in items]


def is_nested(cell: str) -> bool:
    """Whether a cell is a JSON object, or a list of objects or lists, as annotation tools export them."""
    return bool(_NESTED.fullmatch(cell))


def are_lists(cells: Collection[str]) -> bool | None:
    """Whether a column's commas, semicolons and bars part several labels. None if it can be read either way.

    "sport,news" is a list if its parts turn up in other cells too; "Food, Drink & Tobacco" is a name.
    """
    parted = [split(key) for key in set(map(label_key, cells)) if split(key)]
    lists = [parts for parts in parted if len(parts) > 1]
    if not lists:
        return False
    if len(set(map(len, parted))) == 1:
        return None
    uses = Counter(part for parts in parted for part in set(parts))
    shared = [parts for parts in lists if all(uses[part] > 1 for part in parts)]
    if 2 * len(shared) > len(lists):
        # In Hardware|Repair and in 1,5 each part keeps its place. In a list, any label may come first.
        leading = {parts[0] for parts in parted}
        mixes = any(not leading.isdisjoint(parts[1:]) for parts in lists)
        are_numbers = len(lists) > 1 and all(_DECIMAL_COMMA.fullmatch(",".join(parts)) for parts in lists)
        return True if mixes and not are_numbers else None
    alone = {parts[0] for parts in parted if len(parts) == 1}
    return None if any(not alone.isdisjoint(parts) for parts in lists) else False


def likely_separator(labels: Sequence[str]) -> tuple[str, str] | None:
    """A label that reads as several of the others, and the mark between them."""
    known = set(labels)
    for label in labels:
        for mark in dict.fromkeys(re.findall(r"[^\w\s]+|\s", label)):
            parts = split(label, mark)
            if len(parts) > 1 and known.issuperset(parts):
                return label, mark
    return None
