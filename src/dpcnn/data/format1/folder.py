"""The files that format 1 took from `dataset.dir`."""

from pathlib import Path


def part_in(folder: Path, part: str) -> list[Path]:
    """Only CSV files, and never one for validation."""
    names = [] if part == "val" else [f"{part}.csv", f"{part}.csv.gz"]
    return [folder / name for name in names if (folder / name).is_file()][:1]
