"""Finds the training, validation and test files in `dataset.dir`."""

import re
from pathlib import Path

from dpcnn.errors import InputError
from dpcnn.tables.settings import argument

_STEMS = {"train": "train", "val": "val|valid|validation|dev", "test": "test"}
_SUFFIX = r"(\.(csv|tsv|txt|json|jsonl|ndjson)(\.gz)?|\.(parquet|pq|xlsx|xlsm))"
_SHARD = r"-\d+-of-\d+(-\w+)?"  # as in Hugging Face's train-00000-of-00002.parquet


def part_in(folder: Path, part: str, taken: list[Path]) -> list[Path]:
    """A part's file, its shards or its folder of classes, unless another setting has `taken` it."""
    paths = [path for path in sorted(folder.iterdir()) if path.exists() and not any(map(path.samefile, taken))]

    def matching(ending: str) -> list[Path]:
        return [path for path in paths if re.fullmatch(f"({_STEMS[part]}){ending}", path.name, re.IGNORECASE)]

    files = matching(_SUFFIX)
    found = [path for path in files if path.name in (f"{part}.csv", f"{part}.csv.gz")][:1] or files
    found = found or [path for path in matching("") if path.is_dir()]
    if len(found) > 1:
        choices = " or ".join(argument("dataset.", part, path) for path in found)
        raise InputError(f"{folder} has more than one {part} file. Add {choices}")
    return found or matching(_SHARD + _SUFFIX)
